examples = [
  'custom_op',
  'hyperbolic',
  'own_loop',
  'potential',
  'ring',
]
foreach name : examples
  executable(name, name + '.c', dependencies: tapeflow)
endforeach
shared_module('forecaster', 'forecaster.c', dependencies: tapeflow)
shared_module('gated_plugin', 'gated_plugin.c', dependencies: tapeflow)
shared_module('particles', 'particles.c', dependencies: tapeflow)
if mpi.found()
  executable('train_on_ranks', 'mpi/train_on_ranks.c', dependencies: [tapeflow, mpi])
endif
