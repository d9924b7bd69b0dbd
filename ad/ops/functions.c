/* Functions of one variable. The kernel gives f and f' together. f' is an op of its own, whose
 * slope f'' is written with ops, so a saved f' never acts as a constant. */
#include "ad/walk.h"
#include <math.h>

typedef struct {
    ad_function_id id;
    double exponent;
} function;

typedef struct {
    const ad_call *call;
    void *value, *slope;
} evaluation;

static void evaluate_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const evaluation *job = context;
    const ad_tape *tape = job->call->tape;
    const function *f = job->call->settings;
    tape->kernels->function->run[f->id](
        end - first, ad_advance(tape, ad_input(job->call, 0)->data, first),
        ad_advance(tape, job->value, first),
        job->slope ? ad_advance(tape, job->slope, first) : NULL, f->exponent);
}

static void evaluate(const ad_call *call, void *value, void *slope)
{
    int64_t size = ad_input(call, 0)->size;
    ad_parallel(ad_threads_for(call->tape, 4 * size), size, evaluate_range,
                &(evaluation){call, value, slope});
}

static void value_forward(const ad_call *call, void *output)
{
    ad_node *node = ad_output_node(call);
    ad_function_id id = ((const function *)call->settings)->id;
    node->bounded_slope = id != AD_EXP && id != AD_LOG && id != AD_LOG1P && id != AD_SQRT &&
                          id != AD_SQUARE && id != AD_POW && id != AD_ACOS;
    evaluate(call, output,
             node->watched ? ad_save(call, node->size * call->tape->element_size) : NULL);
}

static void slope_forward(const ad_call *call, void *output)
{
    void *value = ad_tape_alloc(call->tape, ad_input(call, 0)->size * call->tape->element_size);
    if (value)
        evaluate(call, value, output);
}

/* a + b x */
static ad_tensor line(double a, double b, ad_tensor x)
{
    return ad_mul_add(x, ad_scalar(x.tape, b), ad_scalar(x.tape, a));
}

/* ---- One NAME_curvature() for each row of AD_ACTIVATIONS: f'' from x, f and f' ---- */

typedef struct {
    ad_tensor x, value, slope;
} point;

static ad_tensor silu_curvature(point at)
{
    ad_tensor s = ad_sigmoid(at.x);
    return ad_mul(ad_mul(s, line(1, -1, s)), ad_shift(ad_mul(at.x, line(1, -2, s)), 2));
}

static ad_tensor gelu_curvature(point at)
{
    ad_tensor square = ad_square(at.x), density = ad_exp(line(-0.5 * log(2 * M_PI), -0.5, square));
    return ad_mul(density, line(2, -1, square));
}

static ad_tensor tanh_curvature(point at)
{
    return ad_scale(ad_mul(at.value, at.slope), -2);
}

static ad_tensor softplus_curvature(point at)
{
    return ad_mul(at.slope, line(1, -1, at.slope));
}

static ad_tensor elu_curvature(point at)
{
    return ad_mul(at.slope, ad_greater(ad_scalar(at.x.tape, 0), at.x));
}

static ad_tensor selu_curvature(point at)
{
    return elu_curvature(at);
}

static ad_tensor relu_curvature(point at)
{
    return ad_scalar(at.x.tape, 0);
}

/* ---- All functions ---- */

#define ACTIVATION_CASE(ID, name, smooth)                                                          \
    case AD_##ID:                                                                                  \
        return name##_curvature((point){x, y, slope});

/* f'' from x, f and f'. */
static ad_tensor curvature(const ad_call *call, int input)
{
    (void)input;
    const function *f = call->settings;
    ad_tensor x = call->inputs[0], y = call->inputs[1], slope = call->output;
    double falling = f->exponent * (f->exponent - 1);
    switch (f->id) {
    case AD_EXP:
        return slope;
    case AD_LOG:
    case AD_LOG1P:
        return ad_neg(ad_square(slope));
    case AD_SQRT:
        return ad_scale(ad_div(slope, x), -0.5);
    case AD_SQUARE:
        return ad_scalar(call->tape, 2);
    case AD_POW:
        return ad_scale(ad_pow(x, falling == 0 ? 0 : f->exponent - 2), falling);
    case AD_SIN:
    case AD_COS:
        return ad_neg(y);
    case AD_ACOS:
        return ad_mul(ad_mul(x, slope), ad_square(slope));
    case AD_ERF:
        return ad_scale(ad_mul(x, slope), -2);
    case AD_SIGMOID:
        return ad_mul(slope, line(1, -2, y));
        AD_ACTIVATIONS(ACTIVATION_CASE)
    default: /* straight pieces */
        return ad_scalar(call->tape, 0);
    }
}

static ad_tensor slope(const ad_call *call, int input)
{
    (void)input;
    static const ad_op op = {"slope", AD_POINTWISE, .constant_inputs = 2, .forward = slope_forward,
                             .slope = curvature};
    ad_node *value = ad_output_node(call);
    ad_tensor inputs[] = {call->inputs[0], call->output};
    if (!value->saved)
        return ad_apply(&op, 2, inputs, call->settings, sizeof(function));
    ad_node *node = ad_record(&op, 2, inputs, call->settings, sizeof(function));
    if (node) {
        node->data = value->saved;
        node->owner = value;
    }
    return ad_handle(call->tape, node);
}

#define FUNCTION_OP(name)                                                                          \
    {                                                                                              \
        name, AD_POINTWISE, .forward = value_forward, .slope = slope                               \
    }

#define FUNCTION(name, id)                                                                         \
    ad_tensor ad_##name(ad_tensor x)                                                               \
    {                                                                                              \
        static const ad_op op = FUNCTION_OP(#name);                                                \
        return ad_apply(&op, 1, &x, &(function){id, 0}, sizeof(function));                         \
    }
FUNCTION(exp, AD_EXP)
FUNCTION(log, AD_LOG)
FUNCTION(log1p, AD_LOG1P)
FUNCTION(sqrt, AD_SQRT)
FUNCTION(square, AD_SQUARE)
FUNCTION(sin, AD_SIN)
FUNCTION(cos, AD_COS)
FUNCTION(acos, AD_ACOS)
FUNCTION(erf, AD_ERF)
FUNCTION(abs, AD_ABS)
FUNCTION(sigmoid, AD_SIGMOID)

#define ACTIVATION(ID, name, smooth) FUNCTION(name, AD_##ID)
AD_ACTIVATIONS(ACTIVATION)

ad_tensor ad_pow(ad_tensor x, double exponent)
{
    static const ad_op op = FUNCTION_OP("pow");
    return ad_apply(&op, 1, &x, &(function){AD_POW, exponent}, sizeof(function));
}

ad_tensor ad_floor(ad_tensor x)
{
    static const ad_op op = {"floor", .constant_inputs = 1, .forward = value_forward};
    return ad_apply(&op, 1, &x, &(function){AD_FLOOR, 0}, sizeof(function));
}
