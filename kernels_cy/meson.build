cc = meson.get_compiler('c')

# Contraction would round differently from one instruction set to the next; ask for FMA by name.
c_args = ['-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing', '-fwrapv', '-Wno-psabi']
c_args += '-fno-trapping-math'  # or GCC does not vectorize loops that compare or round floats

# Every file in micro/ is compiled once per instruction set; processor.h chooses at run time.
micro_sources = files(
  'micro/blockwise.c',
  'micro/cell.c',
  'micro/copy.c',
  'micro/depthwise.c',
  'micro/elementwise_bytes.c',
  'micro/elementwise_common.c',
  'micro/elementwise_float.c',
  'micro/gemm.c',
  'micro/hybrid.c',
  'micro/normalize.c',
  'micro/reduce.c',
  'micro/resize.c',
  'micro/stage.c',
)
instruction_sets = {'portable': ['-DLANES=4']}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512vl', '-mavx512dq', '-mavx512vnni']
  if get_option('emulate_avx512')
    avx512 = ['-O1', '-include', meson.project_source_root() / 'tests/kernels/emulated_avx512.h']
    c_args += '-DEMULATE_AVX512'
  endif
  instruction_sets += {'avx2': avx2 + '-DLANES=8', 'avx512': avx2 + avx512 + '-DLANES=16'}
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets += {'neon': ['-march=armv8.2-a+dotprod', '-DNEON', '-DLANES=4']}
endif
micro = []
foreach isa, flags : instruction_sets
  micro += static_library(
    'micro_' + isa,
    micro_sources,
    c_args: c_args + flags + ['-DISA=' + isa],
    pic: true,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

modules = [
  'blockwise',
  'chain',
  'convolution',
  'depthwise',
  'matmul',
  'recurrent',
  'rescale',
  'elementwise',
  'indexing',
  'kernel',
  'detection',
  'fourier',
  'normalization',
  'old_cells',
  'pooling',
  'program',
  'sampling',
  'strided',
  'reduction',
  'resize',
  'threads',
]
foreach name : modules
  py.extension_module(
    name,
    name + '.pyx',
    name == 'threads' ? ['pool.c'] : [],
    cython_args: [
      '--module-name', 'onetui.kernels_cy.' + name,
      '-I', meson.project_source_root(),
      '-X', 'language_level=3,cdivision=True,auto_pickle=False,binding=False',
    ],
    override_options: ['optimization=2'],
    c_args: c_args,
    include_directories: 'micro',
    link_with: micro,
    dependencies: [cc.find_library('m', required: false), name == 'threads' ? dependency('threads') : []],
    install: true,
    subdir: 'onetui/kernels_cy',
  )
  py.install_sources(name + '.pyi', subdir: 'onetui/kernels_cy')
endforeach
py.install_sources('__init__.py', 'broadcast.py', 'fixed_point.py', 'q15.py', subdir: 'onetui/kernels_cy')
