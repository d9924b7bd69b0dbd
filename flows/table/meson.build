library_sources += files(
  'array.c',
  'builtin.c',
  'copy.c',
  'date.c',
  'entities.c',
  'number.c',
  'options.c',
  'personal.c',
  'settle.c',
  'table.c',
  'text.c',
  'words.c',
)
library_dependencies += dependency('libutf8proc')
