library_sources += files(
  'cells.c',
  'delimited.c',
  'dialect.c',
  'idx.c',
  'input.c',
  'lines.c',
  'npy.c',
  'preview.c',
  'read.c',
  'records.c',
  'writer.c',
)
library_dependencies += cc.find_library('csv', has_headers: 'csv.h')
