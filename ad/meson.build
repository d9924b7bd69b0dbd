library_sources += files('draws.c', 'error.c', 'shape.c')
