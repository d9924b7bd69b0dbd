/* Features that are looked up in hashed grids of many sizes.
 *
 * The lookup is linear in the table, and its transpose spreads features back into one. A derivative
 * of either in x is the same op with other interpolation weights, so the two are all that is
 * needed.
 */
#include "nn/store.h"
#include <math.h>
#include <string.h>
#include <tapeflow/ad/custom.h>
#include <tapeflow/ad/ops.h>
#include <tapeflow/nn/layers.h>

enum { MOST_AXES = 4, MOST_LEVELS = 32, MOST_FEATURES = 16, MOST_BITS = 24 };

typedef struct {
    nn_grid grid;
    int axes;
    int orders[MOST_AXES]; /* of the derivative along each axis */
} lookup;

/* 3 u^2 - 2 u^3, or one of its derivatives. */
static inline double smoothstep(double u, int order)
{
    return order == 0   ? u * u * (3 - 2 * u)
           : order == 1 ? 6 * u * (1 - u)
           : order == 2 ? 6 - 12 * u
                        : -12 * (order == 3);
}

/* The hashes and weights of the corners of a point's cell, which has the side 1 / `frequency`. */
static inline __attribute__((always_inline)) void find_corners(const lookup *how, int axes,
                                                               const double *point,
                                                               double frequency, uint32_t *hashes,
                                                               double *weights)
{
    static const uint32_t primes[MOST_AXES] = {1, 2654435761U, 805459861U, 3674653429U};
    hashes[0] = 0;
    weights[0] = 1;
    for (int axis = 0; axis < axes; axis++) {
        double x = point[axis] * frequency;
        int64_t cell = fabs(x) < 0x1p62 ? (int64_t)x : 0;
        cell -= x < (double)cell;
        double u = fabs(x) < 0x1p62 ? x - (double)cell : NAN,
               far = smoothstep(u, how->orders[axis]);
        for (int order = 0; order < how->orders[axis]; order++)
            far *= frequency;
        double near = (how->orders[axis] == 0) - far;
        for (int corner = 0, count = 1 << axis; corner < count; corner++) {
            hashes[corner + count] = hashes[corner] ^ (uint32_t)(cell + 1) * primes[axis];
            hashes[corner] ^= (uint32_t)cell * primes[axis];
            weights[corner + count] = weights[corner] * far;
            weights[corner] *= near;
        }
    }
}

/* Adds `count` numbers, times the weight, to others. */
static inline __attribute__((always_inline)) void
add_scaled(ad_dtype dtype, void *restrict to, int64_t to_at, const void *restrict from,
           int64_t from_at, int count, double weight)
{
    for (int i = 0; i < count; i++)
        if (dtype == AD_F32)
            ((float *)to)[to_at + i] += (float)weight * ((const float *)from)[from_at + i];
        else
            ((double *)to)[to_at + i] += weight * ((const double *)from)[from_at + i];
}

/* Adds to the features of each point, or with `spreads`, to the table. */
static inline __attribute__((always_inline)) void
exchange_as(const ad_call *call, void *output, bool spreads, ad_dtype dtype, int axes)
{
    const lookup *how = call->settings;
    const nn_grid grid = how->grid;
    const void *input = ad_data(call->inputs[0]), *points = ad_data(call->inputs[1]);
    int64_t count = ad_size(call->inputs[1]) / axes;
    uint32_t hashes[1 << MOST_AXES] = {0};
    double frequency = 1 / grid.cell, point[MOST_AXES], weights[1 << MOST_AXES] = {0};
    for (int level = 0; level < grid.levels; level++, frequency *= 2)
        for (int64_t i = 0; i < count; i++) {
            for (int axis = 0; axis < axes; axis++)
                point[axis] = ad_load(dtype, points, i * axes + axis);
            find_corners(how, axes, point, frequency, hashes, weights);
            int64_t own = (i * grid.levels + level) * grid.features;
            for (int corner = 0; corner < 1 << axes; corner++) {
                int64_t entry =
                    ((int64_t)level << grid.bits | (hashes[corner] & ((1U << grid.bits) - 1))) *
                    grid.features;
                add_scaled(dtype, output, spreads ? entry : own, input, spreads ? own : entry,
                           grid.features, weights[corner]);
            }
        }
}

static void exchange(const ad_call *call, void *output, bool spreads)
{
    int axes = ((const lookup *)call->settings)->axes;
    if (!call->accumulate)
        memset(output, 0, (size_t)ad_size(call->output) * ad_dtype_size(call->dtype));
    if (call->dtype == AD_F32 && axes == 2) /* the compiler unrolls the corners */
        exchange_as(call, output, spreads, AD_F32, 2);
    else if (call->dtype == AD_F32 && axes == 3)
        exchange_as(call, output, spreads, AD_F32, 3);
    else
        exchange_as(call, output, spreads, call->dtype, axes);
}

/* ---- The two ops. Input 0 is the table or the features, and input 1 the points. ---- */

static const ad_op look_up_op, spread_op;

static ad_shape table_shape(const nn_grid *grid)
{
    return AD_SHAPE(grid->levels, INT64_C(1) << grid->bits, grid->features);
}

static ad_shape looked_up_shape(const ad_call *call)
{
    const nn_grid *grid = &((const lookup *)call->settings)->grid;
    ad_shape shape = ad_shape_of(call->inputs[1]);
    shape.dims[shape.rank - 1] = (int64_t)grid->levels * grid->features;
    return shape;
}

static ad_shape spread_shape(const ad_call *call)
{
    return table_shape(&((const lookup *)call->settings)->grid);
}

static void look_up_forward(const ad_call *call, void *output)
{
    exchange(call, output, false);
}

static void spread_forward(const ad_call *call, void *output)
{
    exchange(call, output, true);
}

/* The op on the call's points, differentiated once more along `axis` unless that is -1. */
static ad_tensor again(const ad_op *op, const ad_call *call, ad_tensor values, int axis)
{
    lookup how = *(const lookup *)call->settings;
    if (axis >= 0)
        how.orders[axis]++;
    return ad_apply(op, 2, (ad_tensor[]){values, call->inputs[1]}, &how, sizeof how);
}

/* The gradient in the points of the product of `features` with those looked up in `table`. */
static ad_tensor pull_points(const ad_call *call, ad_tensor table, ad_tensor features)
{
    ad_tensor slopes[MOST_AXES];
    int axes = ((const lookup *)call->settings)->axes;
    for (int axis = 0; axis < axes; axis++)
        slopes[axis] = ad_sum(ad_mul(again(&look_up_op, call, table, axis), features), -1);
    return ad_concat_all(axes, slopes, -1);
}

static ad_tensor look_up_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return input ? pull_points(call, call->inputs[0], cotangent)
                 : again(&spread_op, call, cotangent, -1);
}

static ad_tensor spread_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return input ? pull_points(call, cotangent, call->inputs[0])
                 : again(&look_up_op, call, cotangent, -1);
}

static ad_tensor push(const ad_op *op, const ad_call *call, int input, ad_tensor tangent)
{
    if (!input)
        return again(op, call, tangent, -1);
    ad_tensor sum = AD_NONE;
    for (int axis = 0; axis < ((const lookup *)call->settings)->axes; axis++) {
        ad_tensor along = ad_slice(tangent, -1, axis, 1);
        ad_tensor term = op == &spread_op ? again(op, call, ad_mul(call->inputs[0], along), axis)
                                          : ad_mul(again(op, call, call->inputs[0], axis), along);
        sum = axis ? ad_add(sum, term) : term;
    }
    return sum;
}

static ad_tensor look_up_push(const ad_call *call, int input, ad_tensor tangent)
{
    return push(&look_up_op, call, input, tangent);
}

static ad_tensor spread_push(const ad_call *call, int input, ad_tensor tangent)
{
    return push(&spread_op, call, input, tangent);
}

static const ad_op look_up_op = {
    "hashed_grid",        .accumulates = true, .shape = looked_up_shape, .forward = look_up_forward,
    .pull = look_up_pull, .push = look_up_push};
static const ad_op spread_op = {"hashed_grid_spread",  .accumulates = true,
                                .shape = spread_shape, .forward = spread_forward,
                                .pull = spread_pull,   .push = spread_push};

ad_tensor nn_hashed_grid(nn_scope *net, const char *name, ad_tensor x, nn_grid grid)
{
    grid = (nn_grid){grid.levels ? grid.levels : 12, grid.features ? grid.features : 4,
                     grid.bits ? grid.bits : 13, grid.cell != 0 ? grid.cell : 1};
    int64_t axes = ad_shape_of(x).rank ? ad_dim(x, -1) : 0;
    if (axes < 1 || axes > MOST_AXES)
        return ad_tape_fail(x.tape, "hashed_grid: a point has 1 to %d coordinates, not %lld",
                            MOST_AXES, (long long)axes);
    if (grid.levels < 1 || grid.levels > MOST_LEVELS || grid.features < 1 ||
        grid.features > MOST_FEATURES || grid.bits < 1 || grid.bits > MOST_BITS || !(grid.cell > 0))
        return ad_tape_fail(x.tape,
                            "hashed_grid: it takes up to %d levels, %d features and %d bits, and a "
                            "positive cell",
                            MOST_LEVELS, MOST_FEATURES, MOST_BITS);
    ad_tensor table = nn_member(net, name, "weight", table_shape(&grid), (nn_init){.normal = 1e-4});
    lookup how = {grid, (int)axes};
    return ad_apply(&look_up_op, 2, (ad_tensor[]){table, x}, &how, sizeof how);
}
