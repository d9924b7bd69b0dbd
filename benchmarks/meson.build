executable('suite-runner',
  files(
    'suite/flops.c',
    'suite/flows.c',
    'suite/main.c',
    'suite/measure.c',
    'suite/ops.c',
    'suite/peak.c',
    'suite/peers.c',
    'suite/report.c',
    'suite/workloads.c',
  ),
  c_args: '-ffp-contract=fast',
  include_directories: includes,
  dependencies: [tapeflow, openmp, dependency('jansson')],
)

executable('ot-step', 'ot_step.c', dependencies: [tapeflow, openmp])
executable('solves', 'solves.c', dependencies: [tapeflow, openmp])
executable('quality', 'quality.c', dependencies: tapeflow)
executable('load', 'load.c', dependencies: [tapeflow, openmp])
executable('hashed-grid', 'hashed_grid.c', dependencies: [tapeflow, openmp])
