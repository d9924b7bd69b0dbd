# The package holds the library, the tools and the headers, in lib/, bin/ and include/.
python.extension_module('_core',
  files('core/models.c', 'core/module.c', 'core/rows.c', 'core/tables.c'),
  include_directories: includes,
  dependencies: tapeflow,
  limited_api: '3.11',
  link_args: '-Wl,-rpath,$ORIGIN/lib',
  install: true,
  subdir: 'tapeflow',
)
install_subdir('tapeflow', install_dir: python.get_install_dir(), install_tag: 'runtime',
  exclude_directories: '__pycache__')
install_subdir('../include/tapeflow', install_dir: package / 'include', install_tag: 'runtime')
python.install_sources('_tapeflow_tools.py')
