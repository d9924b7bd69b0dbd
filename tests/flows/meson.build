unit_tests += 'flows/transport'
unit_tests += 'flows/path'
unit_tests += 'flows/sweep'
unit_tests += 'flows/theory'
unit_tests += 'flows/solvers'
unit_tests += 'flows/density'
unit_tests += 'flows/training'
unit_tests += 'flows/couplings'

allocation_test = executable('flows_allocation', 'test_allocation.c', '../support/expect.c',
  include_directories: includes,
  link_with: libtapeflow.get_static_lib(),
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc',
  dependencies: [cmocka, library_dependencies],
)
test('allocation', allocation_test, suite: 'flows', timeout: 900,
  env: {'OMP_WAIT_POLICY': 'passive'})
