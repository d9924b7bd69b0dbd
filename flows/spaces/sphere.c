/* Unit vectors, joined by great circles. */
#include <math.h>
#include <tapeflow/flows/space.h>

/* Far below any real direction, and far above what rounding leaves of none. */
#define TIE_BREAK 1e-12

static ad_tensor dot(ad_tensor a, ad_tensor b)
{
    return ad_sum(ad_mul(a, b), -1);
}

static ad_tensor length(ad_tensor x)
{
    return ad_sqrt(ad_sum(ad_square(x), -1));
}

static ad_tensor project(const flow_block *block, ad_tensor x)
{
    (void)block;
    return ad_div(x, length(x));
}

static ad_tensor tangent(const flow_block *block, ad_tensor x, ad_tensor v)
{
    (void)block;
    return ad_sub(v, ad_mul(dot(x, v), x));
}

static ad_tensor draw(const flow_block *block, ad_tape *tape, ad_stream stream, int64_t first_row,
                      ad_shape shape)
{
    if (block->size < 2)
        return ad_tape_fail(tape, "a point of a sphere has at least 2 entries, not %d",
                            block->size);
    return project(block, ad_normal(tape, stream, first_row, shape));
}

static ad_tensor log_density(const flow_block *block, ad_tensor x)
{
    int sign;
    double half = block->size / 2.0, log_area = M_LN2 + half * log(M_PI) - lgamma_r(half, &sign);
    return ad_full(x.tape, AD_SHAPE(ad_dim(x, 0), 1), -log_area);
}

/* Unlike the arc cosine of a b, this is accurate near 0 and pi. */
static ad_tensor angle_between(ad_tensor a, ad_tensor b)
{
    return ad_scale(ad_atan2(length(ad_sub(a, b)), length(ad_add(a, b))), 2);
}

static ad_tensor square_distance(const flow_block *block, ad_tensor a, ad_tensor b)
{
    (void)block;
    return ad_square(angle_between(a, b));
}

/* Towards an antipode every heading is as good, so a random one breaks the tie. The second
 * projection removes what rounding leaves of the first, which there is all of it. */
static ad_tensor interpolate(const flow_block *block, ad_tensor x0, ad_tensor x1,
                             const flow_moment *at)
{
    ad_tensor any = ad_normal(x0.tape, at->stream, at->first_row, ad_shape_of(x0));
    ad_tensor towards = ad_add(tangent(block, x0, tangent(block, x0, x1)),
                               ad_scale(tangent(block, x0, any), TIE_BREAK));
    ad_tensor heading = project(block, tangent(block, x0, project(block, towards)));
    ad_tensor turned = ad_mul(at->alpha, angle_between(x0, x1));
    return ad_mul_add(ad_cos(turned), x0, ad_mul(ad_sin(turned), heading));
}

const flow_space flow_sphere = {"sphere",        draw,    log_density, interpolate,
                                square_distance, project, tangent};
