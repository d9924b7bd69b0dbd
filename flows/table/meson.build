library_sources += files(
  'array.c',
  'builtin.c',
  'clock.c',
  'copy.c',
  'date.c',
  'entities.c',
  'number.c',
  'options.c',
  'personal.c',
  'retype.c',
  'rows.c',
  'settle.c',
  'style.c',
  'table.c',
  'text.c',
  'words.c',
)
library_dependencies += dependency('libutf8proc')
