library_sources += files(
  'comparison.c',
  'detection.c',
  'evaluate.c',
  'margins.c',
  'nearness.c',
  'pairs.c',
  'rules.c',
  'sum_rules.c',
  'trees.c',
  'value_rules.c',
  'whole_rows.c',
)
