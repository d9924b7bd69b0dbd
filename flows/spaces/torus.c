/* Angles, each of which takes the shorter way round. */
#include <math.h>
#include <tapeflow/flows/space.h>

#define TURN (2 * M_PI)

static ad_tensor wrap(const flow_block *block, ad_tensor x)
{
    (void)block;
    return ad_sub(x, ad_scale(ad_floor(ad_shift(ad_scale(x, 1 / TURN), 0.5)), TURN));
}

static ad_tensor draw(const flow_block *block, ad_tape *tape, ad_stream stream, int64_t first_row,
                      ad_shape shape)
{
    (void)block;
    return ad_scale(ad_shift(ad_uniform(tape, stream, first_row, shape), -0.5), TURN);
}

static ad_tensor log_density(const flow_block *block, ad_tensor x)
{
    (void)block;
    return ad_full(x.tape, ad_shape_of(x), -log(TURN));
}

static ad_tensor interpolate(const flow_block *block, ad_tensor x0, ad_tensor x1,
                             const flow_moment *at)
{
    return wrap(block, ad_mul_add(at->alpha, wrap(block, ad_sub(x1, x0)), x0));
}

static ad_tensor square_distance(const flow_block *block, ad_tensor a, ad_tensor b)
{
    return ad_sum(ad_square(wrap(block, ad_sub(a, b))), -1);
}

/* These have no seam, so neither has any field made of them. */
static ad_tensor features(const flow_block *block, ad_tensor x)
{
    (void)block;
    return ad_concat(ad_cos(x), ad_sin(x), -1);
}

const flow_space flow_torus = {
    "torus",          draw, log_density,          interpolate,
    square_distance,  wrap, .features = features, .features_per_entry = 2,
    .separable = true};
