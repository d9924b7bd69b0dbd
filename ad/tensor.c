/* Getting values onto a tape and off it. */
#include "ad/walk.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

static const ad_op constant_op = {"constant"}, parameter_op = {"parameter"};

static ad_node *push_leaf(ad_tape *tape, const ad_op *op, const ad_shape *shape)
{
    ad_node *node = ad_push_node(tape, op, 0);
    if (!node)
        return NULL;
    node->shape = *shape;
    return ad_size_node(node);
}

ad_tensor ad_empty(ad_tape *tape, ad_shape shape, void **values)
{
    ad_node *node = push_leaf(tape, &constant_op, &shape);
    *values = node ? ad_tape_alloc(tape, node->size * tape->element_size) : NULL;
    if (node)
        node->data = *values;
    return ad_handle(tape, node);
}

ad_tensor ad_constant_at(ad_tape *tape, ad_shape shape, const void *values)
{
    ad_node *node = push_leaf(tape, &constant_op, &shape);
    if (node)
        node->data = (void *)values;
    return ad_handle(tape, node);
}

void ad_convert(ad_dtype to_type, void *to, ad_dtype from_type, const void *from, int64_t count)
{
    if (to_type == from_type)
        memcpy(to, from, count * ad_dtype_size(to_type));
    else
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            ad_store(to_type, to, i, ad_load(from_type, from, i));
}

static ad_tensor import(ad_tape *tape, ad_shape shape, ad_dtype dtype, const void *values)
{
    void *data;
    ad_tensor x = ad_empty(tape, shape, &data);
    if (data && ad_tape_given(tape, values, "values"))
        ad_convert(tape->options.dtype, data, dtype, values, ad_shape_size(shape));
    return x;
}

ad_tensor ad_from_floats(ad_tape *tape, ad_shape shape, const float *values)
{
    return import(tape, shape, AD_F32, values);
}

ad_tensor ad_from_doubles(ad_tape *tape, ad_shape shape, const double *values)
{
    return import(tape, shape, AD_F64, values);
}

ad_tensor ad_full(ad_tape *tape, ad_shape shape, double value)
{
    void *data;
    ad_tensor x = ad_empty(tape, shape, &data);
    if (data)
        ad_fill(tape, data, ad_shape_size(shape), value);
    return x;
}

ad_tensor ad_scalar(ad_tape *tape, double value)
{
    return import(tape, (ad_shape){0}, AD_F64, &value);
}

ad_tensor ad_parameter(ad_tape *tape, ad_shape shape, const void *values, void *gradient)
{
    ad_node *node = push_leaf(tape, &parameter_op, &shape);
    if (node && ad_tape_given(tape, values, "values")) {
        node->data = (void *)values;
        node->gradient = gradient;
        node->watched = gradient != NULL;
        node->is_parameter = true;
    }
    return ad_handle(tape, node);
}

ad_shape ad_shape_of(ad_tensor x)
{
    const ad_node *node = ad_node_of(x);
    return node ? node->shape : (ad_shape){0};
}

int64_t ad_dim(ad_tensor x, int axis)
{
    axis = ad_resolve_axis("dim", x, axis);
    return axis < 0 ? 1 : x.tape->nodes[x.index]->shape.dims[axis];
}

int64_t ad_size(ad_tensor x)
{
    const ad_node *node = ad_node_of(x);
    return node ? node->size : 1;
}

static bool is_input_of(const ad_call *call, ad_tensor x)
{
    for (int i = 0; call && i < call->count; i++)
        if (ad_output_node(call)->inputs[i].index == x.index)
            return true;
    return false;
}

const void *ad_data(ad_tensor x)
{
    if (x.tape) {
        ad_settle(x.tape);
        x.tape->values_read |= !is_input_of(x.tape->computing, x);
    }
    const ad_node *node = ad_node_of(x);
    return node ? node->data : NULL;
}

double ad_value(ad_tensor x, int64_t index)
{
    if (index < 0 || index >= ad_size(x))
        ad_tape_fail(x.tape, "value: %s has no element %" PRId64,
                     ad_shape_format(ad_shape_of(x)).text, index);
    const void *data = ad_data(x);
    return data ? ad_load(x.tape->options.dtype, data, index) : NAN;
}

static bool export(ad_tensor x, ad_dtype dtype, void *values)
{
    const void *data = ad_tape_given(x.tape, values, "values") ? ad_data(x) : NULL;
    if (data)
        ad_convert(dtype, values, x.tape->options.dtype, data, ad_size(x));
    return data != NULL;
}

bool ad_to_floats(ad_tensor x, float *values)
{
    return export(x, AD_F32, values);
}

bool ad_to_doubles(ad_tensor x, double *values)
{
    return export(x, AD_F64, values);
}
