# End-to-end tests, one pytest file each. Debian's packages serve its own Python, whatever is first
# on PATH.
python = find_program('/usr/bin/python3', 'python3', required: get_option('tests'))
sanitizers = get_option('b_sanitize')
tools_environment = {
  'TAPEFLOW_BUILD': meson.project_build_root(),
  'TAPEFLOW_CC': ' '.join(cc.cmd_array()),
  'TAPEFLOW_CFLAGS': sanitizers == 'none' ? '' : '-fsanitize=' + sanitizers,
  'TAPEFLOW_CAIRO': cairo.found() ? '1' : '',
  'TAPEFLOW_PICTURES': has_pictures ? '1' : '',
  'TAPEFLOW_MPI': mpi.found() ? '1' : '',
  'PYTHONDONTWRITEBYTECODE': '1',
}
tool_tests = [
  'arrays',
  'calls',
  'docs',
  'engine_examples',
  'eval',
  'flow_examples',
  'install',
  'logp',
  'model_file',
  'mpi',
  'nothing_lost',
  'objectives',
  'people',
  'places',
  'pictures',
  'plugins',
  'sample',
  'sequences',
  'snapshots',
  'tables',
  'train',
]
foreach name : python.found() ? tool_tests : []
  test(name, python,
    args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', files('test_' + name + '.py')],
    env: tools_environment, depends: tools, suite: 'tools', timeout: 900)
endforeach
