/* Running an op and recording it. */
#include "ad/node.h"
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

ad_shape ad_reject(const ad_call *call, const char *format, ...)
{
    ad_error why, shapes = {""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.message, sizeof why.message, format, arguments);
    va_end(arguments);
    for (int i = 0; i < call->count && i < AD_MAX_INPUTS; i++)
        ad_fail(&shapes, "%s%s%s", shapes.message, i ? ", " : "",
                ad_shape_format(ad_shape_of(call->inputs[i])).text);
    ad_tape_fail(call->tape, "%s(%s%s): %s", ad_output_node(call)->op->name, shapes.message,
                 call->count > AD_MAX_INPUTS ? ", ..." : "", why.message);
    return (ad_shape){0};
}

int ad_resolve_axis(const char *op, ad_tensor x, int axis)
{
    const ad_node *node = ad_node_of(x);
    if (!node)
        return -1;
    if (axis >= -node->shape.rank && axis < node->shape.rank)
        return axis < 0 ? axis + node->shape.rank : axis;
    ad_tape_fail(x.tape, "%s(%s): there is no axis %d", op, ad_shape_format(node->shape).text,
                 axis);
    return -1;
}

bool ad_broadcast_shapes(ad_shape *shape, const ad_shape *other)
{
    if (other->rank == 0)
        return true;
    ad_shape longer = shape->rank >= other->rank ? *shape : *other;
    const ad_shape *shorter = shape->rank >= other->rank ? other : shape;
    for (int axis = 0; axis < shorter->rank; axis++) {
        int64_t *dim = &longer.dims[axis + longer.rank - shorter->rank];
        if (*dim == 1)
            *dim = shorter->dims[axis];
        else if (shorter->dims[axis] != 1 && shorter->dims[axis] != *dim)
            return false;
    }
    *shape = longer;
    return true;
}

static void broadcast_inputs(ad_node *node)
{
    node->shape = ad_input(&node->call, 0)->shape;
    for (int i = 1; i < node->call.count; i++) {
        const ad_shape *other = &ad_input(&node->call, i)->shape;
        if (!ad_same_shape(&node->shape, other) && !ad_broadcast_shapes(&node->shape, other))
            ad_reject(&node->call, "the shapes do not broadcast");
    }
}

static ad_tape *tape_of(int count, const ad_tensor *inputs)
{
    for (int i = 0; i < count; i++)
        if (inputs[i].tape)
            return inputs[i].tape;
    return NULL;
}

static bool inputs_are_valid(ad_tape *tape, const ad_op *op, int count, const ad_tensor *inputs)
{
    if (count > AD_MAX_INPUTS && op != &ad_concat_op)
        ad_tape_fail(tape, "%s: an op has at most %d inputs", op->name, AD_MAX_INPUTS);
    for (int i = 0; i < count; i++) {
        if (inputs[i].tape != tape)
            ad_tape_fail(tape, "%s: input %d is %s", op->name, i + 1,
                         inputs[i].tape ? "on another tape" : "absent");
        else
            ad_node_of(inputs[i]);
    }
    return !tape->failed;
}

ad_node *ad_record(const ad_op *op, int count, const ad_tensor *inputs, const void *settings,
                   size_t settings_size)
{
    ad_tape *tape = tape_of(count, inputs);
    if (!tape)
        return NULL;
    ad_settle(tape);
    if (!inputs_are_valid(tape, op, count, inputs))
        return NULL;
    ad_node *node = ad_push_node(tape, op, settings_size);
    if (!node)
        return NULL;
    ad_call *call = &node->call;
    if (count > AD_MAX_INPUTS) {
        ad_tensor *all = ad_tape_alloc(tape, count * sizeof *all);
        if (!all)
            return NULL;
        node->inputs = memcpy(all, inputs, count * sizeof *all);
    }
    call->count = count;
    call->settings = settings_size ? memcpy(node + 1, settings, settings_size) : NULL;
    for (int i = 0; i < count; i++) {
        if (i < AD_MAX_INPUTS)
            call->inputs[i] = inputs[i];
        node->watched |= !ad_is_constant_input(op, i) && tape->nodes[inputs[i].index]->watched;
    }
    node->watched &= !tape->recycler.running;
    if (op->shape)
        node->shape = op->shape(call);
    else
        broadcast_inputs(node);
    return ad_size_node(node);
}

void *ad_save(const ad_call *call, size_t bytes)
{
    void *saved = ad_tape_alloc(call->tape, bytes);
    ad_output_node(call)->saved = saved;
    call->tape->scratch_floor = call->tape->arena.position;
    return saved;
}

static void trap_nan(const ad_node *node, const void *output)
{
    for (int64_t i = 0; i < node->size && !node->call.tape->failed; i++)
        if (isnan(ad_load(node->call.dtype, output, i))) {
            ad_reject(&node->call, "element %" PRId64 " is NaN%s", i,
                      node->call.tape->recycler.running ? ", in a derivative" : "");
            node->call.tape->error.kind = AD_ERROR_NOT_FINITE;
        }
}

void ad_run(ad_node *node, void *output, bool accumulate)
{
    ad_tape *tape = node->call.tape;
    tape->scratch_floor = tape->arena.position;
    node->call.accumulate = accumulate;
    tape->computing = &node->call;
    node->op->forward(&node->call, output);
    tape->computing = NULL;
    ad_arena_rewind(&tape->arena, tape->scratch_floor);
    if (tape->options.trap_nan)
        trap_nan(node, output);
}

/* The most recently released buffer of this size, since that is still in cache; else a new one. */
static void *take_buffer(ad_tape *tape, int64_t size)
{
    ad_recycler *pool = &tape->recycler;
    for (int i = pool->spare_count - 1; i >= 0; i--)
        if (pool->spares[i].size == size) {
            void *data = pool->spares[i].data;
            pool->spare_count--;
            memmove(&pool->spares[i], &pool->spares[i + 1],
                    (pool->spare_count - i) * sizeof *pool->spares);
            return data;
        }
    return ad_tape_alloc(tape, size * tape->element_size);
}

static void compute(ad_node *node)
{
    node->data = take_buffer(node->call.tape, node->size);
    if (node->data)
        ad_run(node, node->data, false);
}

void ad_settle(ad_tape *tape)
{
    ad_node *node = tape->recycler.deferred;
    tape->recycler.deferred = NULL;
    if (node && !tape->failed)
        compute(node);
}

ad_tensor ad_apply(const ad_op *op, int count, const ad_tensor *inputs, const void *settings,
                   size_t settings_size)
{
    ad_node *node = ad_record(op, count, inputs, settings, settings_size);
    if (!node)
        return ad_handle(tape_of(count, inputs), NULL);
    ad_tape *tape = node->call.tape;
    const ad_node *first = ad_input(&node->call, 0);
    if (!op->forward && first->size != node->size) {
        ad_reject(&node->call, "%s has another number of elements",
                  ad_shape_format(node->shape).text);
    } else if (!op->forward) {
        node->data = first->data;
        node->owner = first->owner;
    } else if (tape->recycler.running) {
        tape->recycler.deferred = node;
    } else {
        compute(node);
    }
    return node->call.output;
}
