library_sources += files(
  'evaluate.c',
)
