cairo = dependency('cairo', required: get_option('cairo'))
mpi = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')

pictures = []
has_pictures = true
foreach name : ['libpng', 'libturbojpeg', 'libexif']
  library = dependency(name, required: get_option('pictures'), include_type: 'system')
  pictures += library
  has_pictures = has_pictures and library.found()
endforeach

shared_sources = files(
  'command.c',
  'figure.c',
  'inputs.c',
  'manual.c',
  'plot.c',
  'progress.c',
  'recipe_options.c',
  'team.c',
  'training.c',
)
if cairo.found()
  shared_sources += files('axes.c', 'panels.c')
endif
if has_pictures
  shared_sources += files('pictures/decode.c', 'pictures/read.c', 'pictures/resize.c',
    'pictures/write.c')
else
  shared_sources += files('pictures/absent.c')
endif
tool_support = static_library('tool_support', shared_sources,
  c_args: [
    '-DTAPEFLOW_CAIRO=@0@'.format(cairo.found().to_int()),
    '-DTAPEFLOW_MPI=@0@'.format(mpi.found().to_int()),
  ],
  include_directories: includes,
  dependencies: [cairo, mpi, openmp, pictures],
)

# tapeflow-NAME is built from NAME.c, with these dependencies of its own.
tool_dependencies = {
  'eval': dependency('jansson'),
  'gradcheck': [],
  'info': dependency('jansson'),
  'logp': [],
  'sample': [],
  'train': [],
}

tools = []
foreach name, dependencies : tool_dependencies
  tool = executable('tapeflow-' + name, name + '.c',
    include_directories: includes,
    link_with: tool_support,
    dependencies: [tapeflow, dependencies],
    install: true,
    kwargs: tool_place,
  )
  tools += tool
  if meson.can_run_host_binaries() and not is_wheel
    custom_target(output: 'tapeflow-' + name + '.1', command: [tool, '--man'], capture: true,
      install: true, install_dir: get_option('mandir') / 'man1')
  endif
endforeach
