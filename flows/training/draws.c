/* Everything random about some rows of a batch: times, ends, noise, and what the rows are told. */
#include "flows/training/batches.h"
#include <math.h>

/* Nearer to an end, float32 would divide 0 by 0. */
#define LEAST_TIME 0x1p-20

static ad_stream stream_of(const flow_batches *batches, const char *name, nn_slice rows)
{
    return ad_stream_named(batches->options.train.seed, name, rows.step);
}

/* Where in (0, 1) a draw lies, given a uniform number for it. */
static double spread(const flow_batches *batches, int64_t draw, double uniform)
{
    if (batches->held_out) {
        /* Unlike strata, the golden sequence is unrelated to the rows' order. */
        double turns = 0.5 + (double)draw * 0.6180339887498949;
        return turns - floor(turns);
    }
    if (batches->options.times == FLOW_TIMES_UNIFORM)
        return uniform;
    return ((double)(draw % batches->draws) + uniform) / (double)batches->draws;
}

static ad_tensor draw_times(const flow_batches *batches, ad_tape *tape, nn_slice draws)
{
    const flow_train_options *options = &batches->options;
    bool logit = options->times == FLOW_TIMES_LOGIT_NORMAL;
    ad_shape shape = AD_SHAPE(draws.count, 1);
    const void *random = ad_data((logit ? ad_normal : ad_uniform)(
        tape, stream_of(batches, "times", draws), draws.first, shape));
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    void *times;
    ad_tensor t = ad_empty(tape, shape, &times);
    for (int64_t i = 0; times && i < draws.count; i++) {
        double drawn = ad_load(dtype, random, i);
        double share = logit
                           ? 1 / (1 + exp(-options->logit_mean - options->logit_deviation * drawn))
                           : spread(batches, draws.first + i, drawn);
        if (options->times == FLOW_TIMES_POWER)
            share = pow(share, options->time_power);
        double time = batches->earliest + (batches->latest - batches->earliest) * share;
        ad_store(dtype, times, i,
                 time < LEAST_TIME       ? LEAST_TIME
                 : time > 1 - LEAST_TIME ? 1 - LEAST_TIME
                                         : time);
    }
    return t;
}

/* 1 inside a random box of each sample, or else outside it. Each side of the box lies at the
 * sample's edge half of the time, which makes it the start of a series or half of an image. */
static ad_tensor draw_boxes(const flow_batches *batches, ad_tape *tape, nn_slice draws)
{
    ad_shape sample = batches->flow.network.sample, ones = {1 + sample.rank, {draws.count}};
    for (int axis = 1; axis < ones.rank; axis++)
        ones.dims[axis] = 1;
    ad_tensor uniform = ad_uniform(tape, stream_of(batches, "known boxes", draws), draws.first,
                                   AD_SHAPE(draws.count, 2 * sample.rank + 1));
    ad_tensor inside = ad_scalar(tape, 1);
    for (int axis = 0; axis < sample.rank; axis++) {
        ad_tensor low = ad_reshape(ad_slice(uniform, 1, 2 * axis + 1, 1), ones);
        ad_tensor high = ad_reshape(ad_slice(uniform, 1, 2 * axis + 2, 1), ones);
        low = ad_relu(ad_shift(ad_scale(low, 2), -1));
        high = ad_mul_add(high, ad_shift(ad_neg(low), 2), low);
        ad_shape along = ones;
        along.dims[0] = 1;
        along.dims[axis + 1] = sample.dims[axis];
        double width = 1 / (double)sample.dims[axis];
        ad_tensor ends = ad_cumsum(ad_full(tape, along, width), axis + 1);
        inside =
            ad_mul(inside, ad_mul(ad_greater(ends, low), ad_greater(high, ad_shift(ends, -width))));
    }
    ad_tensor flips = ad_greater(ad_slice(uniform, 1, 0, 1), ad_scalar(tape, 0.5));
    return ad_abs(ad_sub(ad_flatten(inside), flips));
}

/* Each row has its own chance that an entry is known, so that every number of them occurs. */
static ad_tensor draw_known(const flow_batches *batches, ad_tape *tape, nn_slice draws)
{
    const flow_definition *flow = &batches->flow;
    double share = batches->options.known_share;
    ad_tensor level = ad_uniform(tape, stream_of(batches, "known rows", draws), draws.first,
                                 AD_SHAPE(draws.count, 1));
    ad_tensor chance = ad_scale(ad_shift(level, share - 1), 1 / share);
    ad_tensor uniform = ad_uniform(tape, stream_of(batches, "known entries", draws), draws.first,
                                   AD_SHAPE(draws.count, flow->d));
    if (flow->network.sample.rank > 1) { /* two rows in three know a box instead */
        ad_tensor scattered = ad_greater(ad_scale(ad_shift(chance, -2 / 3.), 3), uniform);
        ad_tensor boxed = ad_mul(ad_greater(chance, ad_scalar(tape, 0)),
                                 ad_greater(ad_scalar(tape, 2 / 3.), chance));
        return ad_mul_add(boxed, draw_boxes(batches, tape, draws), scattered);
    }
    flow_join known = flow_join_begin(flow, tape);
    FLOW_EACH_BLOCK (term, flow) {
        ad_tensor own =
            ad_slice(uniform, 1, term->first, term->block.space->separable ? term->block.size : 1);
        flow_join_add(
            &known, ad_broadcast(ad_greater(chance, own), AD_SHAPE(draws.count, term->block.size)));
    }
    return flow_join_end(&known);
}

static flow_path_draws draw(const flow_batches *batches, ad_tape *tape, nn_slice draws,
                            flow_conditioning *given)
{
    const flow_definition *flow = &batches->flow;
    flow_draws ends =
        batches->pairing ? flow_pairing_read(batches->pairing, tape,
                                             draws.step * batches->draws + draws.first, draws.count)
                         : flow_draw_ends(&batches->ends, tape, draws);
    *given = ends.given;
    if (flow->spec.condition_dropout) {
        ad_tensor uniform = ad_uniform(tape, stream_of(batches, "condition dropout", draws),
                                       draws.first, AD_SHAPE(draws.count));
        *given = flow_drop_conditions(
            flow, *given, ad_greater(ad_scalar(tape, flow->spec.condition_dropout), uniform));
    }
    if (flow->network.known && batches->options.known_share > 0)
        given->known = ad_maximum(given->known, draw_known(batches, tape, draws));
    flow_path_draws path = {draw_times(batches, tape, draws),
                            ends.x0,
                            ends.x1,
                            .known = given->known,
                            .stream = stream_of(batches, "path", draws),
                            .first_row = draws.first};
    if (flow_path_has_gamma(&flow->spec.path))
        path.z =
            ad_normal(tape, stream_of(batches, "noise", draws), draws.first, ad_shape_of(ends.x1));
    return path;
}

/* Each draw makes two rows, with opposite noise. Early on a path with a gamma, x0 is not mirrored:
 * the two rows must stay close for the poles in their targets to cancel. */
static flow_path_draws draw_mirrored(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                                     flow_conditioning *given)
{
    int64_t first = rows.first / 2, last = (rows.first + rows.count - 1) / 2;
    flow_path_draws path =
        draw(batches, tape, (nn_slice){rows.step, first, last - first + 1}, given);
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    void *draws, *signs;
    ad_tensor draw_of_row = ad_empty(tape, AD_SHAPE(rows.count), &draws);
    ad_tensor sign = ad_empty(tape, AD_SHAPE(rows.count, 1), &signs);
    for (int64_t i = 0; signs && i < rows.count; i++) {
        int64_t from = (rows.first + i) / 2 - first;
        ad_store(dtype, draws, i, (double)from);
        ad_store(dtype, signs, i, (rows.first + i) % 2 ? -1 : 1);
    }
    ad_tensor *parts[] = {&path.t,           &path.x0,      &path.x1,     &path.z,
                          &given->condition, &given->label, &given->known};
    for (size_t i = 0; i < sizeof parts / sizeof(void *); i++)
        if (ad_present(*parts[i]))
            *parts[i] = ad_gather(*parts[i], 0, draw_of_row);
    path.known = given->known;
    if (ad_present(path.z)) {
        path.z = ad_mul(sign, path.z);
        sign = ad_where(ad_greater(path.t, ad_scalar(tape, 0.5)), sign, ad_scalar(tape, 1));
    }
    if (batches->flow.source_is_symmetric)
        path.x0 = ad_mul(sign, path.x0);
    return path;
}

flow_path_draws flow_batches_draw(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                                  flow_conditioning *given)
{
    return (batches->antithetic ? draw_mirrored : draw)(batches, tape, rows, given);
}
