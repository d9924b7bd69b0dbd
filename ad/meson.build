sleef = dependency('sleef')
dnnl = cc.find_library('dnnl', has_headers: 'dnnl.h', required: get_option('onednn'))
cc.has_header('Random123/philox.h', required: true)
library_dependencies += [sleef, dnnl, dependency('threads')]

library_sources += files(
  'apply.c',
  'arena.c',
  'check.c',
  'check_ops.c',
  'cpu_quota.c',
  'descent.c',
  'draws.c',
  'error.c',
  'forward_sweep.c',
  'jacobian.c',
  'multiply.c',
  dnnl.found() ? 'onednn.c' : 'onednn_absent.c',
  'op_cases.c',
  'parallel.c',
  'recycler.c',
  'replay.c',
  'reverse_sweep.c',
  'shape.c',
  'sweep.c',
  'tape.c',
  'tensor.c',
  'vision_cases.c',
  'walk.c',
  'windows.c',
  'conv/depthwise.c',
  'conv/shared.c',
  'conv/unfolded.c',
  'conv/winograd.c',
  'kernels/select.c',
  'ops/arithmetic.c',
  'ops/attention.c',
  'ops/conv.c',
  'ops/cumsum.c',
  'ops/functions.c',
  'ops/gather.c',
  'ops/group_norm.c',
  'ops/layout.c',
  'ops/matrices.c',
  'ops/normalize.c',
  'ops/pool.c',
  'ops/product.c',
  'ops/random.c',
  'ops/reduce.c',
  'ops/tokens.c',
)

kernel_templates = files(
  'kernels/attention_tmpl.c',
  'kernels/descent_tmpl.c',
  'kernels/function_tmpl.c',
  'kernels/gemm_tmpl.c',
  'kernels/group_tmpl.c',
  'kernels/random_tmpl.c',
  'kernels/rows_tmpl.c',
  'kernels/table_tmpl.c',
  'kernels/tile_tmpl.c',
  'kernels/window_tmpl.c',
  'kernels/winograd_tmpl.c',
)

tiers = {'scalar': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mprfchw']
  tiers += {'avx2': avx2, 'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512bw']}
elif host_machine.cpu_family() == 'aarch64'
  tiers += {'neon': []}
endif

foreach tier, tier_flags : tiers
  variants = {
    tier + '_f32': [kernel_templates, ['-DKERNEL_BITS=32']],
    tier + '_f64': [kernel_templates, ['-DKERNEL_BITS=64']],
  }
  if tier.startswith('avx')
    rounded = ['-DKERNEL_BITS=32', '-DKERNEL_ROUNDED']
    variants += {
      tier: ['kernels/rounded_tmpl.c', rounded],
      tier + '_vnni': ['kernels/rounded_tmpl.c', rounded + '-DKERNEL_VNNI'],
    }
  endif
  foreach variant, build : variants
    library_parts += static_library(variant, build[0],
      c_args: tier_flags + build[1] + ['-ffp-contract=fast', '-fno-math-errno', '-Wno-psabi',
                                       '-DKERNEL_' + tier.to_upper(),
                                       '-DKERNEL_VARIANT=' + variant],
      include_directories: includes,
      dependencies: sleef,
      gnu_symbol_visibility: 'hidden',
      pic: true,
    )
  endforeach
endforeach
