/* Ops that move elements, or only relabel them. */
#include "ad/walk.h"
#include <inttypes.h>

/* ---- Views ---- */

static ad_shape reshape_shape(const ad_call *call)
{
    ad_shape shape = *(const ad_shape *)call->settings;
    int unknown = -1;
    int64_t rest = ad_input(call, 0)->size;
    for (int axis = 0; axis < shape.rank && axis < AD_MAX_RANK; axis++) {
        if (shape.dims[axis] == -1 && unknown < 0)
            unknown = axis;
        else if (shape.dims[axis] < 1 || rest % shape.dims[axis])
            return ad_reject(call, "the elements do not fit %s", ad_shape_format(shape).text);
        else
            rest /= shape.dims[axis];
    }
    if (unknown >= 0)
        shape.dims[unknown] = rest;
    return shape;
}

static ad_tensor view_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    return ad_reshape(cotangent, ad_input(call, input)->shape);
}

bool ad_only_relabels(const ad_node *node)
{
    return node->op->pull == view_pull;
}

ad_tensor ad_reshape(ad_tensor x, ad_shape shape)
{
    static const ad_op op = {"reshape", AD_LINEAR, .shape = reshape_shape, .pull = view_pull};
    const ad_node *node = ad_node_of(x);
    if (node && ad_same_shape(&node->shape, &shape))
        return x;
    return ad_apply(&op, 1, &x, &shape, sizeof shape);
}

ad_tensor ad_flatten(ad_tensor x)
{
    return ad_reshape(x, AD_SHAPE(ad_dim(x, 0), -1));
}

ad_tensor ad_squeeze(ad_tensor x, int axis)
{
    int gone = ad_resolve_axis("squeeze", x, axis);
    ad_shape shape = ad_shape_of(x);
    if (gone < 0 || shape.dims[gone] != 1)
        return ad_tape_fail(x.tape, "squeeze(%s): axis %d does not have size 1",
                            ad_shape_format(shape).text, axis);
    shape.rank--;
    for (int i = gone; i < shape.rank; i++)
        shape.dims[i] = shape.dims[i + 1];
    return ad_reshape(x, shape);
}

static ad_tensor with_new_axis(const char *op, ad_tensor x, int axis)
{
    ad_shape shape = ad_shape_of(x);
    if (shape.rank == AD_MAX_RANK)
        return ad_tape_fail(x.tape, "%s(%s): the result would have more than %d axes", op,
                            ad_shape_format(shape).text, AD_MAX_RANK);
    int added = axis < 0 ? axis + shape.rank + 1 : axis;
    if (added < 0 || added > shape.rank)
        return ad_tape_fail(x.tape, "%s(%s): the result has no axis %d", op,
                            ad_shape_format(shape).text, axis);
    for (int i = shape.rank++; i > added; i--)
        shape.dims[i] = shape.dims[i - 1];
    shape.dims[added] = 1;
    return ad_reshape(x, shape);
}

ad_tensor ad_unsqueeze(ad_tensor x, int axis)
{
    return with_new_axis("unsqueeze", x, axis);
}

ad_tensor ad_watch(ad_tensor x)
{
    static const ad_op op = {"watch", AD_LINEAR, .pull = view_pull};
    ad_tensor watched = ad_apply(&op, 1, &x, NULL, 0);
    ad_node *node = ad_node_of(watched);
    if (node)
        node->watched = true;
    return watched;
}

ad_tensor ad_stop_gradient(ad_tensor x)
{
    static const ad_op op = {"stop_gradient", .constant_inputs = 1};
    ad_tensor stopped = ad_apply(&op, 1, &x, NULL, 0);
    ad_node *node = ad_node_of(stopped);
    const ad_tape *held = node ? x.tape->held : NULL;
    if (held && stopped.index < held->count) {
        const ad_node *twin = held->nodes[stopped.index];
        if (twin->op == &op && twin->size == node->size)
            node->data = twin->data;
    }
    return stopped;
}

/* ---- Permuting axes ---- */

static ad_shape permute_shape(const ad_call *call)
{
    const int *order = call->settings;
    ad_shape from = ad_input(call, 0)->shape, shape = from;
    unsigned seen = 0;
    for (int axis = 0; axis < from.rank; axis++) {
        if (order[axis] < 0 || order[axis] >= from.rank || seen >> order[axis] & 1)
            return ad_reject(call, "the order must name each axis once");
        seen |= 1U << order[axis];
        shape.dims[axis] = from.dims[order[axis]];
    }
    return shape;
}

static void permute_forward(const ad_call *call, void *output)
{
    const int *order = call->settings;
    const ad_node *x = ad_input(call, 0);
    const ad_shape *shape = &ad_output_node(call)->shape;
    ad_operand from = ad_dense(x->data, &x->shape, shape->rank);
    ad_operand operands[] = {ad_dense(output, shape, shape->rank), from};
    for (int axis = 0; axis < shape->rank; axis++)
        operands[1].steps[axis] = from.steps[order[axis]];
    ad_walk(call->tape, AD_COPY, shape, 2, operands);
}

static ad_tensor permute_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    const int *order = call->settings;
    int inverse[AD_MAX_RANK] = {0};
    for (int axis = 0; axis < ad_input(call, input)->shape.rank; axis++)
        inverse[order[axis]] = axis;
    return ad_permute(cotangent, inverse);
}

ad_tensor ad_permute(ad_tensor x, const int *order)
{
    static const ad_op op = {"permute", AD_LINEAR, .shape = permute_shape,
                             .forward = permute_forward, .pull = permute_pull};
    return ad_apply(&op, 1, &x, order, ad_shape_of(x).rank * sizeof *order);
}

ad_tensor ad_transpose(ad_tensor x, int axis_a, int axis_b)
{
    int a = ad_resolve_axis("transpose", x, axis_a), b = ad_resolve_axis("transpose", x, axis_b);
    int order[AD_MAX_RANK];
    for (int axis = 0; axis < AD_MAX_RANK; axis++)
        order[axis] = axis == a ? b : (axis == b ? a : axis);
    return ad_permute(x, order);
}

/* ---- Ranges along one axis ---- */

typedef struct {
    int axis;
    int64_t first, count; /* for a pad, where x starts and the padded size */
} range;

/* The part of a dense array from position `first` along the axis. */
static ad_operand from_position(const ad_call *call, const void *data, const ad_shape *shape,
                                int64_t first)
{
    int axis = ((const range *)call->settings)->axis;
    ad_operand part = ad_dense(data, shape, shape->rank);
    part.data = ad_advance(call->tape, data, first * part.steps[axis]);
    return part;
}

/* Copies or adds x into the output, from position `first`. */
static void place(const ad_call *call, const ad_node *x, void *output, int64_t first)
{
    ad_operand to = from_position(call, output, &ad_output_node(call)->shape, first);
    ad_operand operands[] = {to, from_position(call, x->data, &x->shape, 0), to};
    ad_walk(call->tape, call->accumulate ? AD_ADD : AD_COPY, &x->shape, 2 + call->accumulate,
            operands);
}

static ad_shape resized_shape(const ad_call *call)
{
    const range *part = call->settings;
    ad_shape shape = ad_input(call, 0)->shape;
    shape.dims[part->axis] = part->count;
    return shape;
}

static ad_shape slice_shape(const ad_call *call)
{
    const range *part = call->settings;
    int64_t size = ad_input(call, 0)->shape.dims[part->axis];
    if (part->first < 0 || part->count < 1 || part->count > size - part->first)
        return ad_reject(call, "axis %d has no %" PRId64 " positions from %" PRId64, part->axis,
                         part->count, part->first);
    return resized_shape(call);
}

static void slice_forward(const ad_call *call, void *output)
{
    const ad_node *x = ad_input(call, 0);
    const ad_shape *shape = &ad_output_node(call)->shape;
    ad_operand operands[] = {
        from_position(call, output, shape, 0),
        from_position(call, x->data, &x->shape, ((const range *)call->settings)->first)};
    ad_walk(call->tape, AD_COPY, shape, 2, operands);
}

static ad_tensor slice_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    const range *part = call->settings;
    int64_t size = ad_input(call, input)->shape.dims[part->axis];
    return ad_pad(cotangent, part->axis, part->first, size - part->first - part->count);
}

ad_tensor ad_slice(ad_tensor x, int axis, int64_t first, int64_t count)
{
    static const ad_op op = {"slice", AD_LINEAR, .shape = slice_shape, .forward = slice_forward,
                             .pull = slice_pull};
    range part = {ad_resolve_axis("slice", x, axis), first, count};
    return first == 0 && count == ad_dim(x, axis) ? x : ad_apply(&op, 1, &x, &part, sizeof part);
}

static void pad_forward(const ad_call *call, void *output)
{
    if (!call->accumulate)
        ad_fill(call->tape, output, ad_output_node(call)->size, 0);
    place(call, ad_input(call, 0), output, ((const range *)call->settings)->first);
}

static ad_tensor pad_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    const range *part = call->settings;
    return ad_slice(cotangent, part->axis, part->first,
                    ad_input(call, input)->shape.dims[part->axis]);
}

ad_tensor ad_pad(ad_tensor x, int axis, int64_t before, int64_t after)
{
    static const ad_op op = {"pad",
                             AD_LINEAR,
                             .accumulates = true,
                             .shape = resized_shape,
                             .forward = pad_forward,
                             .pull = pad_pull};
    if (before < 0 || after < 0 || before > INT32_MAX || after > INT32_MAX)
        return ad_tape_fail(x.tape, "pad: cannot add %" PRId64 " and %" PRId64 " positions", before,
                            after);
    range part = {ad_resolve_axis("pad", x, axis), before, before + ad_dim(x, axis) + after};
    return ad_apply(&op, 1, &x, &part, sizeof part);
}

/* ---- Joining ---- */

typedef struct {
    range whole;
    const int64_t *starts; /* of each input along the axis */
} joint;

static const ad_node *joined_part(const ad_call *call, int input)
{
    return call->tape->nodes[ad_output_node(call)->inputs[input].index];
}

static ad_shape concat_shape(const ad_call *call)
{
    const range *whole = call->settings;
    ad_shape shape = resized_shape(call);
    for (int input = 1; input < call->count; input++) {
        ad_shape other = joined_part(call, input)->shape;
        other.dims[whole->axis] = whole->count;
        if (!ad_same_shape(&shape, &other))
            return ad_reject(call, "the shapes may differ only along axis %d, but input %d is %s",
                             whole->axis, input + 1,
                             ad_shape_format(joined_part(call, input)->shape).text);
    }
    return shape;
}

static void concat_forward(const ad_call *call, void *output)
{
    const joint *join = call->settings;
    for (int input = 0; input < call->count; input++)
        place(call, joined_part(call, input), output, join->starts[input]);
}

static ad_tensor concat_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    const joint *join = call->settings;
    return ad_slice(cotangent, join->whole.axis, join->starts[input],
                    joined_part(call, input)->shape.dims[join->whole.axis]);
}

const ad_op ad_concat_op = {"concat", AD_LINEAR, .shape = concat_shape, .forward = concat_forward,
                            .pull = concat_pull};

ad_tensor ad_concat_all(int count, const ad_tensor *tensors, int axis)
{
    ad_tensor first = AD_NONE;
    int present = 0;
    for (int i = 0; tensors && i < count; i++)
        if (ad_present(tensors[i]) && present++ == 0)
            first = tensors[i];
    if (present < 2)
        return first;
    ad_tensor *parts = ad_tape_alloc(first.tape, present * (sizeof *parts + sizeof(int64_t)));
    axis = ad_resolve_axis("concat", first, axis);
    if (!parts || axis < 0)
        return ad_handle(first.tape, NULL);
    int64_t *starts = (int64_t *)(parts + present);
    joint join = {{axis}, starts};
    for (int i = 0, part = 0; i < count; i++) {
        if (!ad_present(tensors[i]))
            continue;
        const ad_node *node = ad_node_of(tensors[i]);
        parts[part] = tensors[i];
        starts[part++] = join.whole.count;
        join.whole.count += node && axis < node->shape.rank ? node->shape.dims[axis] : 0;
    }
    return ad_apply(&ad_concat_op, present, parts, &join, sizeof join);
}

ad_tensor ad_concat(ad_tensor a, ad_tensor b, int axis)
{
    return ad_concat_all(2, (ad_tensor[]){a, b}, axis);
}

ad_tensor ad_stack(int count, const ad_tensor *tensors, int axis)
{
    ad_tensor first = AD_NONE;
    for (int i = 0; tensors && i < count && !ad_present(first); i++)
        first = tensors[i];
    if (!ad_present(first))
        return AD_NONE;
    ad_tensor *parts = ad_tape_alloc(first.tape, count * sizeof *parts);
    if (!parts)
        return ad_handle(first.tape, NULL);
    for (int i = 0; i < count; i++) {
        if (ad_present(tensors[i]) && !ad_shape_equal(ad_shape_of(tensors[i]), ad_shape_of(first)))
            return ad_tape_fail(first.tape, "stack: input %d is %s, but the first is %s", i + 1,
                                ad_shape_format(ad_shape_of(tensors[i])).text,
                                ad_shape_format(ad_shape_of(first)).text);
        parts[i] = ad_present(tensors[i]) ? with_new_axis("stack", tensors[i], axis) : AD_NONE;
    }
    return ad_concat_all(count, parts, axis);
}
