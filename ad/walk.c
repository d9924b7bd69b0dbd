#include "ad/walk.h"

void ad_call_operands(const ad_call *call, const ad_shape *whole, void *output,
                      ad_operand *operands)
{
    operands[0] = ad_dense(output, &ad_output_node(call)->shape, whole->rank);
    for (int i = 0; i < call->count; i++)
        operands[i + 1] = ad_dense(ad_input(call, i)->data, &ad_input(call, i)->shape, whole->rank);
}

/* Axes are listed from the innermost, and merged wherever every operand allows it. */
typedef struct {
    const ad_tape *tape;
    void (*kernel)(const ad_tile *tile);
    int count, rank, split_axis;
    int64_t dims[AD_MAX_RANK], steps[AD_MAX_RANK][AD_TILE_OPERANDS];
    void *data[AD_TILE_OPERANDS];
} plan;

static void add_axis(plan *p, int64_t dim, int axis, const ad_operand *operands)
{
    bool merges = p->rank > 0;
    for (int i = 0; merges && i < p->count; i++)
        merges = operands[i].steps[axis] == p->steps[p->rank - 1][i] * p->dims[p->rank - 1];
    if (merges) {
        p->dims[p->rank - 1] *= dim;
        return;
    }
    for (int i = 0; i < p->count; i++)
        p->steps[p->rank][i] = operands[i].steps[axis];
    p->dims[p->rank++] = dim;
}

static void walk_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const plan *p = context;
    int64_t dims[AD_MAX_RANK] = {1, 1}, tiles = 1;
    for (int axis = 0; axis < p->rank; axis++) {
        dims[axis] = axis == p->split_axis ? end - first : p->dims[axis];
        tiles *= axis >= 2 ? dims[axis] : 1;
    }
    ad_tile tile;
    tile.cols = dims[0];
    tile.rows = dims[1];
    for (int64_t index = 0; index < tiles; index++) {
        for (int i = 0; i < p->count; i++) {
            int64_t offset = first * p->steps[p->split_axis][i], rest = index;
            for (int axis = 2; axis < p->rank; rest /= dims[axis++])
                offset += rest % dims[axis] * p->steps[axis][i];
            tile.data[i] = ad_advance(p->tape, p->data[i], offset);
            tile.col_step[i] = p->steps[0][i];
            tile.row_step[i] = p->steps[1][i];
        }
        p->kernel(&tile);
    }
}

static void walk(const ad_tape *tape, ad_tile_op op, const ad_shape *shape, int count,
                 const ad_operand *operands, bool alone)
{
    plan p;
    p.tape = tape;
    p.kernel = tape->kernels->tile->run[op];
    p.count = count;
    p.rank = p.split_axis = 0;
    p.dims[0] = 1;
    for (int i = 0; i < count; i++) {
        p.data[i] = operands[i].data;
        p.steps[0][i] = p.steps[1][i] = 0;
    }
    int64_t size = 1;
    bool splits = false;
    for (int axis = shape->rank - 1; axis >= 0; size *= shape->dims[axis--])
        if (shape->dims[axis] > 1) {
            /* Only copies stride along a row. Others see such an axis as rows of one element. */
            p.rank += p.rank == 0 && op != AD_COPY && operands[0].steps[axis] > 1;
            add_axis(&p, shape->dims[axis], axis, operands);
            /* Threads split the outermost axis along which they write to different places. */
            if (operands[0].steps[axis] != 0) {
                p.split_axis = p.rank - 1;
                splits = !alone;
            }
        }
    int threads = splits ? ad_threads_for(tape, size) : 1;
    ad_parallel(threads, p.dims[p.split_axis], walk_range, &p);
}

void ad_walk(const ad_tape *tape, ad_tile_op op, const ad_shape *shape, int count,
             const ad_operand *operands)
{
    walk(tape, op, shape, count, operands, false);
}

void ad_walk_alone(const ad_tape *tape, ad_tile_op op, const ad_shape *shape, int count,
                   const ad_operand *operands)
{
    walk(tape, op, shape, count, operands, true);
}

void ad_walk_call(const ad_call *call, ad_tile_op op, const ad_shape *whole, void *output,
                  const void *extra)
{
    ad_operand operands[AD_TILE_OPERANDS];
    ad_call_operands(call, whole, output, operands);
    int count = call->count + 1;
    if (extra)
        operands[count++] = ad_dense(extra, whole, whole->rank);
    ad_walk(call->tape, op, whole, count, operands);
}

void ad_fill(const ad_tape *tape, void *to, int64_t count, double value)
{
    union {
        float f32;
        double f64;
    } element;
    ad_store(tape->options.dtype, &element, 0, value);
    ad_walk(tape, AD_COPY, &AD_SHAPE(count), 2, (ad_operand[]){{to, {1}}, {&element, {0}}});
}

void ad_deposit(const ad_tape *tape, void *to, const void *from, int64_t count, bool accumulate)
{
    ad_operand operands[] = {{to, {1}}, {(void *)from, {1}}, {to, {1}}};
    ad_walk(tape, accumulate ? AD_ADD : AD_COPY, &AD_SHAPE(count), 2 + accumulate, operands);
}

void ad_sum_parts(const ad_tape *tape, void *parts, int threads, int64_t step, int64_t count)
{
    for (int thread = 1; thread < threads; thread++)
        ad_deposit(tape, parts, ad_advance(tape, parts, thread * step), count, true);
}
