/* The divergence of a drift in the entries that move, by forward mode. */
#include "flows/solvers/field.h"
#include <string.h>

static ad_tensor change_along(const flow_call *call, ad_tensor direction)
{
    return ad_jvp_constant(call->drift, 1, &call->x, &direction);
}

/* Hutchinson's estimate is the mean of p^T (d drift / dx) p over probes p of random signs. */
static void write_estimates(const flow_field *field, flow_picks rows, double *column)
{
    const flow_call *call = &field->last;
    ad_tape *tape = nn_tape(field->net);
    ad_mark mark = ad_tape_mark(tape);
    int64_t d = field->flow->d;
    for (int k = 0; k < field->divergences; k++) {
        ad_tensor signs =
            flow_gather(tape, rows, FLOW_BYTES, field->probes + k * d, d, field->divergences * d);
        ad_tensor probe = flow_unknown_part(call->known, signs);
        flow_scatter(ad_sum(ad_mul(probe, change_along(call, probe)), 1), column + k,
                     flow_field_width(field));
        ad_tape_rewind(tape, mark);
    }
}

static ad_tensor unit_vectors(ad_tape *tape, ad_dtype dtype, int64_t count, int64_t d,
                              int64_t along)
{
    void *values;
    ad_tensor units = ad_empty(tape, AD_SHAPE(count, d), &values);
    if (values)
        memset(values, 0, count * d * ad_dtype_size(dtype));
    for (int64_t i = 0; values && i < count; i++)
        ad_store(dtype, values, i * d + along, 1);
    return units;
}

/* The exact trace takes a sweep for each entry. It is summed outside the tape, which is rewound. */
static void write_trace(const flow_field *field, int64_t count, double *column)
{
    ad_tape *tape = nn_tape(field->net);
    int64_t d = field->flow->d, width = flow_field_width(field);
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    ad_mark mark = ad_tape_mark(tape);
    for (int64_t i = 0; i < count; i++)
        column[i * width] = 0;
    FLOW_EACH_BLOCK (term, field->flow)
        for (int64_t k = term->first; !term->block.vocabulary && k < term->first + term->block.size;
             k++) {
            const void *change =
                ad_data(change_along(&field->last, unit_vectors(tape, dtype, count, d, k)));
            for (int64_t i = 0; change && i < count; i++)
                column[i * width] += ad_load(dtype, change, i * d + k);
            ad_tape_rewind(tape, mark);
        }
}

void flow_write_divergences(const flow_field *field, flow_picks rows, double *rate)
{
    if (field->probes)
        write_estimates(field, rows, rate + field->flow->d);
    else
        write_trace(field, rows.count, rate + field->flow->d);
}
