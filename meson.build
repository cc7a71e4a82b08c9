project(
  'onetui', 'c',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'buildtype=release'],
)

fs = import('fs')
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

# The classes and loops of the IR, the runtime and the engine that the profile of a pass is made of.
compiled = [
  'ir/tensor_type',
  'ir/nodes',
  'ir/structure',
  'runtime/calling',
  'passes/engine/working_graph',
  'passes/engine/pattern',
  'passes/engine/agenda',
  'passes/engine/patching',
]
compiled_sources = []
foreach path : compiled
  compiled_sources += files(path + '.pyx')
endforeach
declarations = files(
  'ir/nodes.pxd',
  'ir/tensor_type.pxd',
  'passes/engine/pattern.pxd',
  'passes/engine/working_graph.pxd',
)

# It also translates those modules, after its own: one Cython process is quicker than two.
subdir('kernels_cy')

index = modules.length()
foreach path : compiled
  py.extension_module(
    fs.name(path),
    translated[index],
    override_options: ['optimization=1', 'warning_level=0'],
    c_args: ['-fno-strict-aliasing', '-fwrapv', no_inlining],
    install: true,
    subdir: 'onetui' / fs.parent(path),
  )
  index += 1
endforeach
