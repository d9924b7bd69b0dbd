#include "flows/state/state.h"
#include <inttypes.h>
#include <math.h>

flow_join flow_join_begin(const flow_definition *flow, ad_tape *tape)
{
    return (flow_join){tape, ad_tape_alloc(tape, flow->term_count * sizeof(ad_tensor))};
}

void flow_join_add(flow_join *join, ad_tensor piece)
{
    if (join->pieces)
        join->pieces[join->count++] = piece;
}

ad_tensor flow_join_end(const flow_join *join)
{
    if (!join->pieces)
        return ad_tape_fail(join->tape, "the tape has failed already");
    if (join->count <= 1)
        return join->count ? join->pieces[0] : AD_NONE;
    return ad_concat_all(join->count, join->pieces, -1);
}

ad_tensor flow_draw_source(const flow_definition *flow, ad_tape *tape, ad_stream stream,
                           nn_slice rows)
{
    flow_join x = flow_join_begin(flow, tape);
    FLOW_EACH_BLOCK (term, flow) {
        const flow_block *block = &term->block;
        flow_join_add(&x, block->space->draw(block, tape, flow_block_stream(term, stream),
                                             rows.first, AD_SHAPE(rows.count, block->size)));
    }
    return flow_join_end(&x);
}

ad_tensor flow_start_log_density(const flow_definition *flow, ad_tensor x, ad_tensor known)
{
    flow_join terms = flow_join_begin(flow, x.tape);
    FLOW_EACH_BLOCK (term, flow) {
        const flow_block *block = &term->block;
        if (block->vocabulary)
            continue;
        ad_tensor point = flow_entries(term, x), flags = flow_entries(term, known);
        ad_tensor density = flow->is_plain
                                ? flow_blurred_log_density(block, flow->path.start, point)
                                : block->space->log_density(block, point);
        if (ad_present(flags) && !block->space->separable)
            flags = ad_slice(flags, -1, 0, 1);
        flow_join_add(&terms, flow_unknown_part(flags, density));
    }
    return ad_sum(flow_join_end(&terms), -1);
}

ad_tensor flow_project(const flow_definition *flow, ad_tensor x)
{
    if (!flow->projects)
        return x;
    flow_join projected = flow_join_begin(flow, x.tape);
    FLOW_EACH_BLOCK (term, flow) {
        const flow_space *space = term->block.space;
        ad_tensor point = flow_entries(term, x);
        flow_join_add(&projected, space->project ? space->project(&term->block, point) : point);
    }
    return flow_join_end(&projected);
}

static ad_tensor flat_square_distance(ad_tensor a, ad_tensor b)
{
    return ad_sum(ad_square(ad_sub(a, b)), -1);
}

ad_tensor flow_square_distance(const flow_definition *flow, ad_tensor a, ad_tensor b)
{
    int64_t rest = ad_dim(a, -1) - flow->d;
    ad_tensor total =
        rest ? flat_square_distance(ad_slice(a, -1, flow->d, rest), ad_slice(b, -1, flow->d, rest))
             : ad_scalar(a.tape, 0);
    FLOW_EACH_BLOCK (term, flow) {
        const flow_space *space = term->block.space;
        ad_tensor from = flow_entries(term, a), to = flow_entries(term, b);
        total =
            ad_add(total, space->square_distance ? space->square_distance(&term->block, from, to)
                                                 : flat_square_distance(from, to));
    }
    return total;
}

void flow_examine_space(const flow_block *block, ad_tape *tape)
{
    ad_shape shape = AD_SHAPE(2, block->size);
    ad_tensor ends[2];
    for (int end = 0; end < 2; end++)
        ends[end] = block->space->draw(block, tape, ad_stream_named(0, "ends", end), 0, shape);
    for (int end = 0; end < 2; end++) {
        ad_tensor t = ad_full(tape, AD_SHAPE(2, 1), end);
        ad_tensor x = block->space->interpolate(block, ends[0], ends[1], &(flow_moment){t, t});
        if (!ad_shape_equal(ad_shape_of(x), shape) ||
            !(ad_value(ad_mean_all(ad_abs(ad_sub(x, ends[end]))), 0) < 1e-6))
            ad_tape_fail(tape,
                         "where alpha is %d, the path in the %s must be x%d, of shape [rows, %d]",
                         end, block->space->name, end, block->size);
    }
}

bool flow_check_row(const flow_definition *flow, const double *x, const bool *known,
                    flow_row_role role, int64_t number, ad_error *error)
{
    FLOW_EACH_BLOCK (term, flow) {
        const flow_block *block = &term->block;
        bool checked = block->vocabulary || (known && !block->space->separable);
        for (int64_t k = term->first; checked && k < term->first + block->size; k++) {
            bool is_known = known && known[k];
            bool may_be_mask = block->space->masks && !is_known && role != FLOW_AT_DATA;
            int last = block->vocabulary - !may_be_mask,
                first = may_be_mask && role == FLOW_AT_SOURCE ? last : 0;
            if (known && !block->space->separable && known[k] != known[term->first])
                return ad_fail(error, "row %" PRId64 " knows only part of its point of the %s",
                               number, block->space->name);
            if (block->vocabulary && (is_known || role != FLOW_KNOWN_ENTRIES) &&
                !(x[k] >= first && x[k] <= last && x[k] == floor(x[k])))
                return ad_fail(
                    error, "entry %" PRId64 " of row %" PRId64 " is %g, not a token from %d to %d",
                    k, number, x[k], first, last);
        }
    }
    return true;
}
