#include "flows/spaces/flat.h"
#include <math.h>

#define UNIFORM_REACH 1.7320508075688772 /* gives a variance of 1 */
#define LOG_ROOT_TWO_PI 0.9189385332046727

static ad_tensor draw_normal(const flow_block *block, ad_tape *tape, ad_stream stream,
                             int64_t first_row, ad_shape shape)
{
    (void)block;
    return ad_normal(tape, stream, first_row, shape);
}

static ad_tensor draw_uniform(const flow_block *block, ad_tape *tape, ad_stream stream,
                              int64_t first_row, ad_shape shape)
{
    (void)block;
    return ad_scale(ad_shift(ad_uniform(tape, stream, first_row, shape), -0.5), 2 * UNIFORM_REACH);
}

/* log P(z > x) for a standard normal z, also where erfc() would underflow. */
static double log_tail(double x)
{
    return x < 30 ? log(erfc(x * M_SQRT1_2) / 2)
                  : -x * x / 2 - LOG_ROOT_TWO_PI - log(x) + log1p(-1 / (x * x));
}

static void blurred_uniform(const ad_call *call, void *output)
{
    const flow_blurred_source *law = call->settings;
    const void *x = ad_data(call->inputs[0]);
    double reach = law->beta * UNIFORM_REACH;
    for (int64_t i = 0, size = ad_size(call->output); i < size; i++) {
        double distance = fabs(ad_load(call->dtype, x, i)),
               inside = distance <= reach ? 0 : -INFINITY;
        if (law->blur) {
            double near = log_tail((distance - reach) / law->blur);
            inside = near + log1p(-exp(log_tail((distance + reach) / law->blur) - near));
        }
        ad_store(call->dtype, output, i, inside - log(2 * reach));
    }
}

ad_tensor flow_blurred_log_density(const flow_block *block, flow_blurred_source law, ad_tensor x)
{
    static const ad_op uniform = {"blurred uniform", AD_POINTWISE, .forward = blurred_uniform};
    if (block->space == &flow_flat_from_uniform)
        return ad_apply(&uniform, 1, &x, &law, sizeof law);
    double variance = law.beta * law.beta + law.blur * law.blur;
    return ad_shift(ad_scale(ad_square(x), -0.5 / variance), -log(variance) / 2 - LOG_ROOT_TWO_PI);
}

static ad_tensor log_density(const flow_block *block, ad_tensor x)
{
    return flow_blurred_log_density(block, (flow_blurred_source){.beta = 1}, x);
}

static ad_tensor interpolate(const flow_block *block, ad_tensor x0, ad_tensor x1,
                             const flow_moment *at)
{
    (void)block;
    return ad_present(at->beta) ? ad_mul_add(at->alpha, x1, ad_mul(at->beta, x0))
                                : ad_mul_add(at->alpha, ad_sub(x1, x0), x0);
}

const flow_space flow_flat = {"flat", draw_normal, log_density, interpolate, .separable = true};
const flow_space flow_flat_from_uniform = {"flat", draw_uniform, log_density, interpolate,
                                           .separable = true};
