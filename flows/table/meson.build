library_sources += files(
  'array.c',
  'builtin.c',
  'date.c',
  'entities.c',
  'number.c',
  'personal.c',
  'plan.c',
  'settle.c',
  'table.c',
  'tally.c',
  'text.c',
  'words.c',
)
library_dependencies += dependency('libutf8proc')
