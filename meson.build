project('tapeflow', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'optimization=3', 'debug=true', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wvla', '-Wno-missing-field-initializers',
  '-DTAPEFLOW_VERSION="@0@"'.format(meson.project_version()), language: 'c')

if get_option('b_sanitize') != 'none' # whose checks keep `omp simd` loops from being vectorised
  add_project_arguments(cc.get_supported_arguments('-Wno-pass-failed'), language: 'c')
endif

public_includes = include_directories('include')
includes = [public_includes, include_directories('.')]
libm = cc.find_library('m')
openmp = dependency('openmp')

# Each layer adds to these.
library_sources = []
library_parts = []
library_dependencies = [libm, openmp]
subdir('ad')
subdir('nn')
subdir('flows')

# A wheel keeps everything in the package's folder, and can hold no links.
is_wheel = get_option('python')
if is_wheel
  python = import('python').find_installation(pure: false)
  package = python.get_install_dir() / 'tapeflow'
  library_place = {'install_dir': package / 'lib', 'soversion': 0}
  tool_place = {'install_dir': package / 'bin', 'link_args': '-Wl,-rpath,$ORIGIN/../lib'}
else
  library_place = {'version': meson.project_version()}
  tool_place = {'install_rpath': get_option('prefix') / get_option('libdir')}
endif

libtapeflow = both_libraries('tapeflow', library_sources,
  include_directories: includes,
  dependencies: library_dependencies,
  link_whole: library_parts,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  install: true,
  kwargs: library_place,
)
tapeflow = declare_dependency(
  link_with: libtapeflow.get_shared_lib(),
  include_directories: public_includes,
  dependencies: libm,
)

meson.override_dependency('tapeflow', tapeflow)

install_subdir('include/tapeflow', install_dir: get_option('includedir'))
import('pkgconfig').generate(libtapeflow,
  description: 'Learns a flow from one distribution to another',
  libraries: libm,
)

subdir('tools')
if is_wheel
  subdir('python')
elif not meson.is_subproject()
  subdir('examples')
  subdir('benchmarks')
  if dependency('cmocka', required: get_option('tests')).found()
    subdir('tests')
  endif
endif
