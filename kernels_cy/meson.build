cc = meson.get_compiler('c')

# Contraction would round differently from one instruction set to the next; ask for FMA by name.
c_args = ['-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing', '-fwrapv', '-Wno-psabi']
c_args += '-fno-trapping-math'  # or GCC does not vectorize loops that compare or round floats

# Every file in micro/ is compiled once per instruction set; processor.h chooses at run time.
micro_sources = files(
  'micro/blockwise.c',
  'micro/cell.c',
  'micro/copy.c',
  'micro/elementwise_float.c',
  'micro/hybrid.c',
  'micro/normalize.c',
  'micro/reduce.c',
  'micro/resize.c',
  'micro/stage.c',
)
# These unroll and specialize their loops themselves, so -O3 would only take twice as long.
specialized_sources = files(
  'micro/depthwise.c',
  'micro/elementwise_bytes.c',
  'micro/elementwise_common.c',
  'micro/gemm.c',
)
vectorizing = cc.get_supported_arguments('-ftree-vectorize', '-fvect-cost-model=dynamic')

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
if get_option('instruction_sets') == 'native'
  probe = '#include "processor.h"\nint main(void) { return best_isa(); }'
  rank = cc.run(probe, include_directories: include_directories('micro'), name: 'best set').returncode()
  if rank > 0
    names = []
    foreach isa, flags : instruction_sets
      names += isa
    endforeach
    instruction_sets = {
      'portable': instruction_sets['portable'],
      names[rank]: instruction_sets[names[rank]],
    }
    c_args += ['-DNATIVE_ISA=' + names[rank], '-DNATIVE_RANK=@0@'.format(rank)]
  endif
endif
micro = []
foreach isa, flags : instruction_sets
  common = {'pic': true, 'gnu_symbol_visibility': 'hidden'}
  isa_args = c_args + flags + ['-DISA=' + isa]
  precompile = isa.startswith('avx') and not get_option('emulate_avx512')
  micro += static_library(
    'micro_' + isa,
    micro_sources,
    c_args: isa_args,
    c_pch: precompile ? 'micro/precompiled/intrinsics.h' : [],
    kwargs: common,
  )
  micro += static_library(
    'specialized_' + isa,
    specialized_sources,
    c_args: isa_args + vectorizing,
    override_options: ['optimization=2'],
    kwargs: common,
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
# These prepare micro-kernels and call them, and have no loop that -O2 would make faster.
glue = [
  'blockwise',
  'chain',
  'convolution',
  'depthwise',
  'elementwise',
  'kernel',
  'recurrent',
  'strided',
  'threads',
]

pyx_sources = []
foreach name : modules
  pyx_sources += files(name + '.pyx')
endforeach
c_sources = []
foreach name : modules + compiled
  c_sources += fs.name(name) + '.c'
endforeach
declarations += files('convolution.pxd', 'kernel.pxd', 'number.pxd', 'reducer.pxd', 'threads.pxd')
translated = custom_target(
  'C from Cython',
  input: pyx_sources + compiled_sources,
  output: c_sources,
  depend_files: declarations,
  command: [
    meson.is_cross_build() ? find_program('python3', native: true) : py,
    files('../scripts/translate_cython.py'), '@OUTDIR@', '@INPUT@',
  ],
)

# Cython's shortcuts through Python's objects are much C, and speed up only a kernel's preparation.
no_shortcuts = []
foreach shortcut : ['PYLONG_INTERNALS', 'PYLIST_INTERNALS', 'UNICODE_INTERNALS', 'DICT_VERSIONS']
  no_shortcuts += '-DCYTHON_USE_@0@=0'.format(shortcut)
endforeach
# These two are on the path of every call from Python, so they keep the remaining shortcuts.
called = ['kernel', 'program']
fewer_shortcuts = []
foreach shortcut : ['ASSUME_SAFE_MACROS', 'ASSUME_SAFE_SIZE', 'FAST_THREAD_STATE', 'USE_TYPE_SLOTS']
  fewer_shortcuts += '-DCYTHON_@0@=0'.format(shortcut)
endforeach
no_inlining = '-DCYTHON_INLINE=__attribute__((unused))'

index = 0
foreach name : modules
  py.extension_module(
    name,
    translated[index],
    name == 'threads' ? ['pool.c'] : [],
    override_options: ['optimization=' + (name in glue ? '1' : '2'), 'warning_level=0'],
    c_args: [
      c_args,
      no_shortcuts,
      name in called ? [] : fewer_shortcuts,
      name in glue ? [no_inlining] : [],
    ],
    include_directories: 'micro',
    link_with: micro,
    dependencies: [cc.find_library('m', required: false), name == 'threads' ? dependency('threads') : []],
    install: true,
    subdir: 'onetui/kernels_cy',
  )
  py.install_sources(name + '.pyi', subdir: 'onetui/kernels_cy')
  index += 1
endforeach
py.install_sources('__init__.py', 'broadcast.py', 'fixed_point.py', 'q15.py', subdir: 'onetui/kernels_cy')
