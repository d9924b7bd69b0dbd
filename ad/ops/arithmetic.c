/* Arithmetic and choices on several inputs, with broadcasting. */
#include "ad/walk.h"

static void walk(const ad_call *call, ad_tile_op kernel, void *output, const void *extra)
{
    ad_walk_call(call, kernel, &ad_output_node(call)->shape, output, extra);
}

static void forward(const ad_call *call, void *output)
{
    walk(call, *(const ad_tile_op *)call->settings, output, NULL);
}

static void mul_forward(const ad_call *call, void *output)
{
    if (!call->factor) {
        walk(call, call->accumulate ? AD_MUL_ADD : AD_MUL, output,
             call->accumulate ? output : NULL);
        return;
    }
    int64_t size = ad_output_node(call)->size;
    void *product =
        call->accumulate ? ad_tape_alloc(call->tape, size * call->tape->element_size) : output;
    if (product)
        walk(call, AD_MUL_MUL, product, call->factor);
    if (product && call->accumulate)
        ad_deposit(call->tape, output, product, size, true);
}

static ad_tensor apply(const ad_op *op, ad_tile_op kernel, int count, const ad_tensor *inputs)
{
    return ad_apply(op, count, inputs, &kernel, sizeof kernel);
}

/* These ops act on each element alone, so `push` is its own transpose, up to broadcasting. Stating
 * it, rather than a slope, saves multiplying by 1. */
static ad_tensor pull_by_push(const ad_call *call, int input, ad_tensor cotangent)
{
    ad_tensor spread = ad_output_node(call)->op->push(call, input, cotangent);
    return ad_sum_to(spread, ad_input(call, input)->shape);
}

#define ELEMENTWISE(op_name, rule)                                                                 \
    .name = (op_name), .forward = forward, .pull = pull_by_push, .push = (rule)

static ad_tensor add_rule(const ad_call *call, int input, ad_tensor change)
{
    (void)call, (void)input;
    return change;
}

ad_tensor ad_add(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {ELEMENTWISE("add", add_rule)};
    return apply(&op, AD_ADD, 2, (ad_tensor[]){a, b});
}

static ad_tensor sub_rule(const ad_call *call, int input, ad_tensor change)
{
    (void)call;
    return input == 0 ? change : ad_neg(change);
}

ad_tensor ad_sub(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {ELEMENTWISE("sub", sub_rule)};
    return apply(&op, AD_SUB, 2, (ad_tensor[]){a, b});
}

static ad_tensor mul_add_rule(const ad_call *call, int input, ad_tensor change)
{
    return input == 2 ? change : ad_mul(change, call->inputs[1 - input]);
}

static ad_tensor mul_add_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    ad_shape shape = ad_input(call, input)->shape;
    return input == 2 ? ad_sum_to(cotangent, shape)
                      : ad_dot_to(cotangent, call->inputs[1 - input], shape);
}

ad_tensor ad_mul(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {"mul",
                             .accumulates = true,
                             .scales = true,
                             .forward = mul_forward,
                             .pull = mul_add_pull,
                             .push = mul_add_rule};
    return ad_apply(&op, 2, (ad_tensor[]){a, b}, NULL, 0);
}

ad_tensor ad_mul_add(ad_tensor a, ad_tensor b, ad_tensor c)
{
    static const ad_op op = {"mul_add", .forward = forward, .pull = mul_add_pull,
                             .push = mul_add_rule};
    return apply(&op, AD_MUL_ADD, 3, (ad_tensor[]){a, b, c});
}

static ad_tensor div_rule(const ad_call *call, int input, ad_tensor change)
{
    ad_tensor ratio = ad_div(change, call->inputs[1]);
    return input == 0 ? ratio : ad_neg(ad_mul(ratio, call->output));
}

ad_tensor ad_div(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {ELEMENTWISE("div", div_rule)};
    return apply(&op, AD_DIV, 2, (ad_tensor[]){a, b});
}

static ad_tensor atan2_slope(const ad_call *call, int input)
{
    ad_tensor y = call->inputs[0], x = call->inputs[1];
    return ad_div(input == 0 ? x : ad_neg(y), ad_mul_add(x, x, ad_square(y)));
}

ad_tensor ad_atan2(ad_tensor y, ad_tensor x)
{
    static const ad_op op = {"atan2", AD_POINTWISE, .forward = forward, .slope = atan2_slope};
    return apply(&op, AD_ATAN2, 2, (ad_tensor[]){y, x});
}

ad_tensor ad_neg(ad_tensor x)
{
    return ad_scale(x, -1);
}

ad_tensor ad_scale(ad_tensor x, double factor)
{
    return ad_mul(x, ad_scalar(x.tape, factor));
}

ad_tensor ad_shift(ad_tensor x, double offset)
{
    return ad_add(x, ad_scalar(x.tape, offset));
}

ad_tensor ad_greater(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {"greater", .constant_inputs = 3, .forward = forward};
    return apply(&op, AD_GREATER, 2, (ad_tensor[]){a, b});
}

/* The change where the condition is as wanted, and zero elsewhere. */
static ad_tensor only_where(ad_tensor condition, bool wanted, ad_tensor change)
{
    ad_tensor zero = ad_scalar(change.tape, 0);
    return wanted ? ad_where(condition, change, zero) : ad_where(condition, zero, change);
}

static ad_tensor where_rule(const ad_call *call, int input, ad_tensor change)
{
    return only_where(call->inputs[0], input == 1, change);
}

ad_tensor ad_where(ad_tensor condition, ad_tensor a, ad_tensor b)
{
    static const ad_op op = {ELEMENTWISE("where", where_rule), .constant_inputs = 1};
    return apply(&op, AD_WHERE, 3, (ad_tensor[]){condition, a, b});
}

static ad_tensor maximum_rule(const ad_call *call, int input, ad_tensor change)
{
    return only_where(ad_greater(call->inputs[1], call->inputs[0]), input == 1, change);
}

ad_tensor ad_maximum(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {ELEMENTWISE("maximum", maximum_rule)};
    return apply(&op, AD_MAXIMUM, 2, (ad_tensor[]){a, b});
}

static ad_tensor minimum_rule(const ad_call *call, int input, ad_tensor change)
{
    return only_where(ad_greater(call->inputs[0], call->inputs[1]), input == 1, change);
}

ad_tensor ad_minimum(ad_tensor a, ad_tensor b)
{
    static const ad_op op = {ELEMENTWISE("minimum", minimum_rule)};
    return apply(&op, AD_MINIMUM, 2, (ad_tensor[]){a, b});
}

ad_tensor ad_clamp(ad_tensor x, double low, double high)
{
    if (!(low <= high))
        return ad_tape_fail(x.tape, "clamp: the range from %g to %g is empty", low, high);
    return ad_minimum(ad_maximum(x, ad_scalar(x.tape, low)), ad_scalar(x.tape, high));
}
