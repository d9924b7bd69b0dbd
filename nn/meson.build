library_sources += files(
  'activations.c',
  'archive_read.c',
  'archive_write.c',
  'check.c',
  'file.c',
  'image_fields.c',
  'layers.c',
  'mlp.c',
  'network.c',
  'params.c',
  'plugin.c',
  'safetensors.c',
  'schedule.c',
  'scope.c',
  'trainer.c',
  'vision.c',
  'workers.c',
)
library_dependencies += [
  dependency('jansson'),
  dependency('zlib'),
  cc.find_library('dl', required: false),
]
