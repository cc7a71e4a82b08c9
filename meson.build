project(
  'onetui', 'c',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'buildtype=release'],
)

py = import('python').find_installation(pure: false)
package = py.get_install_dir() / 'onetui'

# onetui/ links to these folders for editors and mypy; the build installs the real ones.
folders = ['ir', 'formats', 'runtime', 'passes', 'tui', 'samples']
foreach folder : folders
  install_subdir(folder, install_dir: package)
endforeach
install_subdir(
  'onetui',
  install_dir: py.get_install_dir(),
  exclude_directories: folders + ['kernels_cy'],
  exclude_files: folders + ['kernels_cy'],
)

translate_cython = [
  meson.is_cross_build() ? find_program('python3', native: true) : py,
  files('scripts/translate_cython.py'),
]
subdir('kernels_cy')

# The classes and loops of the IR and the engine that the profile of a pass is made of.
compiled = [
  'ir/tensor_type',
  'ir/nodes',
  'ir/structure',
  'passes/engine/working_graph',
  'passes/engine/pattern',
  'passes/engine/agenda',
  'passes/engine/patching',
]
pyx_sources = []
c_sources = []
foreach path : compiled
  pyx_sources += path + '.pyx'
  c_sources += path.split('/')[-1] + '.c'
endforeach
translated = custom_target(
  'C from the IR and the engine',
  input: pyx_sources,
  output: c_sources,
  depend_files: files(
    'ir/nodes.pxd',
    'ir/tensor_type.pxd',
    'passes/engine/pattern.pxd',
    'passes/engine/working_graph.pxd',
  ),
  command: [translate_cython, '@OUTDIR@', '@INPUT@'],
)
index = 0
foreach path : compiled
  py.extension_module(
    import('fs').name(path),
    translated[index],
    override_options: ['optimization=1'],
    c_args: ['-fno-strict-aliasing', '-fwrapv', no_inlining],
    install: true,
    subdir: 'onetui' / import('fs').parent(path),
  )
  index += 1
endforeach
