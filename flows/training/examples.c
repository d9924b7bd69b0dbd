/* From random draws to the points on a path, and what the network should predict there. */
#include "ad/arena.h"
#include "flows/scratch.h"
#include "flows/training/batches.h"
#include <math.h>
#include <string.h>

/* One of each per row. `z` is NULL if the path has no gamma. */
typedef struct {
    int64_t count;
    flow_draws ends;
    double *t, *z;
} ingredients;

/* Where in (0, 1) a draw lies, given a uniform number for it. */
static double spread(const flow_batches *batches, int64_t draw, double uniform)
{
    if (batches
            ->held_out) { /* unlike strata, the golden sequence is unrelated to the rows' order */
        double turns = 0.5 + (double)draw * 0.6180339887498949;
        return turns - floor(turns);
    }
    if (batches->options.times == FLOW_TIMES_UNIFORM)
        return uniform;
    return ((double)(draw % batches->draws) + uniform) / (double)batches->draws;
}

static double *draw_times(const flow_batches *batches, ad_tape *tape, nn_slice draws)
{
    const flow_train_options *options = &batches->options;
    bool logit = options->times == FLOW_TIMES_LOGIT_NORMAL;
    double *t = flow_doubles((logit ? ad_normal : ad_uniform)(
        tape, flow_at_step(batches->times, draws.step), draws.first, AD_SHAPE(draws.count)));
    for (int64_t i = 0; t && i < draws.count; i++) {
        double share = logit ? 1 / (1 + exp(-options->logit_mean - options->logit_deviation * t[i]))
                             : spread(batches, draws.first + i, t[i]);
        if (options->times == FLOW_TIMES_POWER)
            share = pow(share, options->time_power);
        t[i] = batches->earliest + (batches->latest - batches->earliest) * share;
    }
    return t;
}

static bool draw(const flow_batches *batches, ad_tape *tape, nn_slice draws, ingredients *in)
{
    *in = (ingredients){draws.count, .t = draw_times(batches, tape, draws)};
    if (flow_path_has_gamma(&batches->flow.spec.path))
        in->z = flow_draw_law(FLOW_SOURCE_NORMAL, tape, batches->noise, draws, batches->flow.d);
    bool drawn = batches->pairing ? flow_pairing_read(batches->pairing, tape,
                                                      draws.step * batches->draws + draws.first,
                                                      draws.count, &in->ends)
                                  : flow_draw_ends(&batches->ends, tape, draws, &in->ends);
    return drawn && in->t;
}

/* Each draw makes two rows, with opposite noise. Early on a path with a gamma, x0 is not mirrored:
 * the two rows must stay close for the poles in their targets to cancel. */
static bool draw_mirrored(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                          ingredients *in)
{
    int64_t first = rows.first / 2, last = (rows.first + rows.count - 1) / 2, d = batches->flow.d;
    ingredients single;
    if (!draw(batches, tape, (nn_slice){rows.step, first, last - first + 1}, &single))
        return false;
    *in =
        (ingredients){rows.count, .t = ad_tape_alloc(tape, rows.count * sizeof(double)),
                      .z = single.z ? ad_tape_alloc(tape, rows.count * d * sizeof(double)) : NULL};
    if (!flow_draws_alloc(&batches->flow, tape, rows.count, &in->ends) || !in->t)
        return false;
    for (int64_t i = 0; i < rows.count; i++) {
        int64_t from = (rows.first + i) / 2 - first;
        double sign = (rows.first + i) % 2 ? -1 : 1;
        flow_draws_copy(&batches->flow, &in->ends, i, &single.ends, from, 1);
        in->t[i] = single.t[from];
        for (int64_t k = 0; in->z && single.z && k < d; k++)
            in->z[i * d + k] = sign * single.z[from * d + k];
        if (batches->source_is_symmetric && (!in->z || in->t[i] > 0.5))
            for (int64_t k = 0; k < d; k++)
                in->ends.x0[i * d + k] *= sign;
    }
    return true;
}

static bool has_own_parts(const flow_path *path)
{
    return flow_path_has_own_interpolant(path) || path->own.gamma;
}

/* An own I and its rate take the places of x1 and x0, so that one formula serves every path. */
static bool apply_own_parts(const flow_definition *flow, ad_tape *tape, ingredients *in,
                            flow_coefficients *c)
{
    const flow_path *path = &flow->spec.path;
    ad_tensor t = ad_from_doubles(tape, AD_SHAPE(in->count, 1), in->t);
    if (flow_path_has_own_interpolant(path)) {
        ad_shape shape = AD_SHAPE(in->count, flow->d);
        flow_motion own = flow_own_interpolant(path, t, ad_from_doubles(tape, shape, in->ends.x0),
                                               ad_from_doubles(tape, shape, in->ends.x1));
        ad_to_doubles(own.value, in->ends.x1);
        ad_to_doubles(own.rate, in->ends.x0);
        for (int64_t i = 0; i < in->count; i++)
            c[i] = (flow_coefficients){1, 0, c[i].gamma, 0, 1, c[i].gamma_rate};
    }
    if (path->own.gamma) {
        flow_motion own = flow_own_gamma(path, t);
        const double *gamma = flow_doubles(own.value), *rate = flow_doubles(own.rate);
        for (int64_t i = 0; gamma && rate && i < in->count; i++) {
            c[i].gamma = gamma[i];
            c[i].gamma_rate = rate[i];
        }
    }
    return ad_tape_ok(tape, NULL);
}

typedef enum { POINT, VELOCITY, DATA, ALL_NOISE, GAMMA_NOISE } quantity;

typedef struct {
    double x1, x0, z;
} weights;

static inline weights weights_of(quantity wanted, const flow_coefficients *c)
{
    switch (wanted) {
    case POINT:
        return (weights){c->alpha, c->beta, c->gamma};
    case VELOCITY:
        return (weights){c->alpha_rate, c->beta_rate, c->gamma_rate};
    case DATA:
        return (weights){.x1 = 1};
    case ALL_NOISE: {
        double sigma = sqrt(c->beta * c->beta + c->gamma * c->gamma);
        return (weights){0, c->beta / sigma, c->gamma / sigma};
    }
    default:
        return (weights){.z = 1};
    }
}

/* A tensor [rows, ...] of some quantity, while it is being filled in. */
typedef struct {
    quantity wanted;
    ad_tensor tensor;
    void *values;
} blend;

static void write_blend(const blend *out, int64_t first_row, int64_t d, const ingredients *in,
                        const flow_coefficients *c)
{
    ad_dtype dtype = ad_tape_settings(out->tensor.tape).dtype;
    void *values = (char *)out->values + first_row * d * ad_dtype_size(dtype);
    const double *x1 = in->ends.x1, *x0 = in->ends.x0, *z = in->z;
    for (int64_t i = 0; i < in->count; i++) {
        weights w = weights_of(out->wanted, c + i);
        for (int64_t k = i * d; k < (i + 1) * d; k++) {
            double ends = w.x1 * x1[k] + w.x0 * x0[k];
            ad_store(dtype, values, k, z ? ends + w.z * z[k] : ends);
        }
    }
}

typedef struct {
    nn_slice rows;
    double *t;
    flow_draws givens; /* without the ends */
    int blend_count;
    blend blends[3];
} slice_examples;

static void draw_chunk(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                       const slice_examples *out)
{
    const flow_definition *flow = &batches->flow;
    int64_t first = rows.first - out->rows.first;
    ingredients in;
    flow_coefficients *c = ad_tape_alloc(tape, rows.count * sizeof *c);
    if (!c || !(batches->antithetic ? draw_mirrored : draw)(batches, tape, rows, &in))
        return;
    for (int64_t i = 0; i < rows.count; i++)
        c[i] = flow_path_near(&flow->spec.path, in.t[i]);
    if (has_own_parts(&flow->spec.path) && !apply_own_parts(flow, tape, &in, c))
        return;
    memcpy(out->t + first, in.t, rows.count * sizeof *in.t);
    flow_draws_copy(flow, &out->givens, first, &in.ends, 0, rows.count);
    for (int i = 0; i < out->blend_count; i++)
        write_blend(&out->blends[i], first, flow->d, &in, c);
}

static nn_field_input draw_givens(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                                  const flow_draws *ends)
{
    const flow_definition *flow = &batches->flow;
    int *labels = ends->labels;
    if (flow->spec.condition_dropout) {
        labels = labels ? labels : flow_zeros(tape, rows.count, sizeof *labels);
        ad_stream stream = flow_at_step(batches->dropout, rows.step);
        for (int64_t i = 0; labels && i < rows.count; i++) {
            int64_t draw_index = batches->antithetic ? (rows.first + i) / 2 : rows.first + i;
            if (ad_draw_uniform(stream, draw_index) < flow->spec.condition_dropout)
                labels[i] = flow->network.classes;
        }
    }
    return flow_given_input(flow, tape, (flow_givens){ends->conditions, labels}, rows.count, NULL);
}

/* An even number whose ingredients stay in cache. The user's code is given the whole slice, since
 * the trainer checks that rows are independent only where it cuts the batch itself. */
static int64_t chunk_rows(const flow_batches *batches, nn_slice rows)
{
    enum { CACHED_NUMBERS = 4096 };
    bool calls_user = batches->options.source.fill || batches->options.target.fill ||
                      has_own_parts(&batches->flow.spec.path);
    return ad_round_up((calls_user ? rows.count : CACHED_NUMBERS / batches->flow.d) + 1, 2);
}

flow_examples flow_batches_draw(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                                ad_tensor *noise)
{
    static const quantity targets[] = {[FLOW_PREDICT_VELOCITY] = VELOCITY,
                                       [FLOW_PREDICT_DATA] = DATA,
                                       [FLOW_PREDICT_NOISE] = ALL_NOISE};
    const flow_definition *flow = &batches->flow;
    slice_examples out = {rows,
                          ad_tape_alloc(tape, rows.count * sizeof(double)),
                          flow_givens_alloc(flow, tape, rows.count),
                          2 + flow->spec.denoiser,
                          {{POINT},
                           {targets[flow->spec.prediction]},
                           {flow->source_is_noise ? ALL_NOISE : GAMMA_NOISE}}};
    for (blend *b = out.blends; b < out.blends + out.blend_count; b++)
        b->tensor = ad_empty(tape, ad_shape_batch(rows.count, flow->network.sample), &b->values);
    ad_mark mark = ad_tape_mark(tape);
    int64_t most = chunk_rows(batches, rows), end = rows.first + rows.count;
    for (int64_t row = rows.first, next; row < end && ad_tape_ok(tape, NULL); row = next) {
        next = row - row % 2 + most; /* even, so that mirrored rows stay together */
        next = next < end ? next : end;
        draw_chunk(batches, tape, (nn_slice){rows.step, row, next - row}, &out);
        ad_tape_rewind(tape, mark);
    }
    if (!ad_tape_ok(tape, NULL))
        return (flow_examples){0};
    *noise = out.blends[2].tensor;
    nn_field_input givens = draw_givens(batches, tape, rows, &out.givens);
    return (flow_examples){ad_from_doubles(tape, AD_SHAPE(rows.count, 1), out.t),
                           out.blends[0].tensor, out.blends[1].tensor, givens.condition,
                           givens.label};
}
