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

subdir('kernels_cy')
