library_sources += files(
  'bytes.c',
  'cells.c',
  'csv_text.c',
  'delimited.c',
  'dialect.c',
  'elements.c',
  'fill.c',
  'idx.c',
  'lines.c',
  'npy.c',
  'preview.c',
  'read.c',
  'records.c',
  'tally.c',
  'texts.c',
  'writer.c',
)
library_dependencies += cc.find_library('csv', has_headers: 'csv.h')
