/* Picking positions along an axis, and its transpose, which adds them back. */
#include "ad/walk.h"
#include <inttypes.h>

typedef struct {
    int axis;
    ad_shape table; /* of the tensor that is picked from */
} picking;

static ad_shape gather_shape(const ad_call *call)
{
    const picking *pick = call->settings;
    const ad_shape *indices = &ad_input(call, 1)->shape;
    if (pick->table.rank - 1 + indices->rank > AD_MAX_RANK)
        return ad_reject(call, "the result would have more than %d axes", AD_MAX_RANK);
    ad_shape shape = {0};
    for (int axis = 0; axis < pick->table.rank; axis++) {
        const int64_t *dims = axis == pick->axis ? indices->dims : &pick->table.dims[axis];
        for (int i = 0; i < (axis == pick->axis ? indices->rank : 1); i++)
            shape.dims[shape.rank++] = dims[i];
    }
    return shape;
}

static ad_shape scatter_shape(const ad_call *call)
{
    return ((const picking *)call->settings)->table;
}

/* The table is [outer, size, inner], and what is picked is [outer, indices, inner]. */
typedef struct {
    const ad_call *call;
    void *table, *picked;
    bool scatter;
    int64_t outer, size, inner;
} movement;

/* Threads split the side that is written: the picks, or in a scatter the table's entries. */
static void move_part(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const movement *m = context;
    const ad_tape *tape = m->call->tape;
    const ad_node *indices = ad_input(m->call, 1);
    int64_t entry_step = m->size * m->inner, item_step = indices->size * m->inner;
    for (int64_t i = 0; i < indices->size; i++) {
        int64_t index = (int64_t)ad_load(m->call->dtype, indices->data, i);
        int64_t written = m->scatter ? index : i;
        if (written < first || written >= end)
            continue;
        void *entry = ad_advance(tape, m->table, index * m->inner);
        void *item = ad_advance(tape, m->picked, i * m->inner);
        ad_tile add = {m->outer,
                       m->inner,
                       {entry, entry, item},
                       {entry_step, entry_step, item_step},
                       {1, 1, 1}};
        ad_tile copy = {m->outer, m->inner, {item, entry}, {item_step, entry_step}, {1, 1}};
        tape->kernels->tile->run[m->scatter ? AD_ADD : AD_COPY](m->scatter ? &add : &copy);
    }
}

bool ad_check_indices(const ad_call *call, int64_t count)
{
    const ad_node *indices = ad_input(call, call->count - 1);
    for (int64_t i = 0; i < indices->size; i++) {
        double index = ad_load(call->dtype, indices->data, i);
        if (!(index >= 0 && index < (double)count) || index != (double)(int64_t)index) {
            ad_reject(call, "index %g is not a whole number from 0 to %" PRId64, index, count - 1);
            return false;
        }
    }
    return true;
}

static void move(const ad_call *call, void *table, void *picked, bool scatter)
{
    const picking *pick = call->settings;
    const ad_node *indices = ad_input(call, 1);
    movement m = {call, table, picked, scatter, 1, pick->table.dims[pick->axis], 1};
    for (int axis = 0; axis < pick->table.rank; axis++) {
        m.outer *= axis < pick->axis ? pick->table.dims[axis] : 1;
        m.inner *= axis > pick->axis ? pick->table.dims[axis] : 1;
    }
    if (ad_check_indices(call, m.size))
        ad_parallel(ad_threads_for(call->tape, m.outer * indices->size * m.inner),
                    scatter ? m.size : indices->size, move_part, &m);
}

static void gather_forward(const ad_call *call, void *output)
{
    move(call, ad_input(call, 0)->data, output, false);
}

static void scatter_forward(const ad_call *call, void *output)
{
    if (!call->accumulate)
        ad_fill(call->tape, output, ad_output_node(call)->size, 0);
    move(call, output, ad_input(call, 0)->data, true);
}

static ad_tensor scatter_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)input;
    return ad_gather(cotangent, ((const picking *)call->settings)->axis, call->inputs[1]);
}

static ad_tensor gather_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    (void)input;
    static const ad_op op = {"scatter",
                             AD_LINEAR,
                             .constant_inputs = 2,
                             .accumulates = true,
                             .shape = scatter_shape,
                             .forward = scatter_forward,
                             .pull = scatter_pull};
    return ad_apply(&op, 2, (ad_tensor[]){cotangent, call->inputs[1]}, call->settings,
                    sizeof(picking));
}

ad_tensor ad_gather(ad_tensor x, int axis, ad_tensor indices)
{
    static const ad_op op = {"gather",
                             AD_LINEAR,
                             .constant_inputs = 2,
                             .shape = gather_shape,
                             .forward = gather_forward,
                             .pull = gather_pull};
    picking pick = {ad_resolve_axis("gather", x, axis), ad_shape_of(x)};
    return ad_apply(&op, 2, (ad_tensor[]){x, indices}, &pick, sizeof pick);
}
