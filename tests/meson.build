cmocka = dependency('cmocka')

# Each folder names its programs here: 'ad/ops' is built from ad/test_ops.c.
unit_tests = []
subdir('ad')
subdir('nn')
subdir('flows')

support = static_library('support', 'support/allocations.c', 'support/expect.c',
  include_directories: includes, dependencies: cmocka)
unit_test_dependency = declare_dependency(
  include_directories: includes,
  link_whole: support,
  link_with: libtapeflow.get_static_lib(),
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strdup',
  dependencies: [cmocka, library_dependencies],
)
unit_test_environment = {
  'OMP_WAIT_POLICY': 'passive',
  'LSAN_OPTIONS': 'suppressions=' + meson.current_source_dir() / 'support/leaks.txt',
}
foreach name : unit_tests
  parts = name.split('/')
  program = executable(name.underscorify(), parts[0] / 'test_' + parts[1] + '.c',
    dependencies: unit_test_dependency)
  test(parts[1], program, suite: parts[0], timeout: 3600, env: unit_test_environment)
endforeach

subdir('tools')

if get_option('fuzz')
  subdir('fuzz')
endif
