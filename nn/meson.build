library_sources += files('file.c')
library_sources += files(
  'check.c',
  'layers.c',
  'mlp.c',
  'network.c',
  'params.c',
  'schedule.c',
  'scope.c',
  'trainer.c',
  'workers.c',
)
