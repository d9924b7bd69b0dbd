/* Convolution and its two transposes, which are each other's derivatives. */
#include "ad/conv/conv.h"

typedef struct {
    ad_windows windows;
    int64_t groups;
    ad_shape shapes[AD_SIDE_COUNT];
    ad_conv_side wanted;
} geometry;

/* An op's first two inputs are the sides that it does not compute, in order. A third is a bias. */
static ad_conv_side side_of(ad_conv_side wanted, int input)
{
    return input + (input >= (int)wanted);
}

static ad_shape conv_shape(const ad_call *call)
{
    const geometry *g = call->settings;
    return g->shapes[g->wanted];
}

static void conv_forward(const ad_call *call, void *output)
{
    const geometry *g = call->settings;
    const ad_shape *weight = &g->shapes[AD_WEIGHT_SIDE];
    ad_convolution conv = {call->tape,
                           &g->windows,
                           g->groups,
                           weight->dims[1] * g->groups,
                           weight->dims[0],
                           g->wanted,
                           .bias = call->count > 2 ? ad_input(call, 2)->data : NULL,
                           .accumulate = call->accumulate};
    conv.sides[g->wanted] = output;
    for (int input = 0; input < 2; input++) {
        ad_node *node = call->tape->nodes[call->inputs[input].index];
        conv.sides[side_of(g->wanted, input)] = node->data;
        if (side_of(g->wanted, input) == AD_WEIGHT_SIDE && node->is_parameter)
            conv.parameter = node;
    }
    if (conv.groups > 1 && conv.groups == conv.inputs && conv.groups == conv.outputs)
        ad_convolve_depthwise(&conv);
    else if (ad_winograd_suits(&conv))
        ad_convolve_winograd(&conv);
    else
        ad_convolve_unfolded(&conv);
}

static ad_tensor convolve(geometry g, ad_conv_side wanted, const ad_tensor *sides, ad_tensor bias);

/* The op again, with one side replaced and another wanted. */
static ad_tensor exchange(const ad_call *call, ad_conv_side replaced, ad_tensor value,
                          ad_conv_side wanted)
{
    const geometry *g = call->settings;
    ad_tensor sides[AD_SIDE_COUNT] = {AD_NONE};
    for (int input = 0; input < 2; input++)
        sides[side_of(g->wanted, input)] = call->inputs[input];
    sides[replaced] = value;
    return convolve(*g, wanted, sides, AD_NONE);
}

static ad_tensor conv_pull(const ad_call *call, int input, ad_tensor cotangent)
{
    ad_conv_side own = ((const geometry *)call->settings)->wanted;
    return input == 2 ? ad_sum_to(cotangent, ad_input(call, input)->shape)
                      : exchange(call, own, cotangent, side_of(own, input));
}

static ad_tensor conv_push(const ad_call *call, int input, ad_tensor tangent)
{
    ad_conv_side own = ((const geometry *)call->settings)->wanted;
    return input == 2 ? tangent : exchange(call, side_of(own, input), tangent, own);
}

#define CONV_OP(name)                                                                              \
    {                                                                                              \
        name, .accumulates = true, .shape = conv_shape, .forward = conv_forward,                   \
              .pull = conv_pull, .push = conv_push                                                 \
    }

static ad_tensor convolve(geometry g, ad_conv_side wanted, const ad_tensor *sides, ad_tensor bias)
{
    static const ad_op ops[] = {CONV_OP("conv_to_input"), CONV_OP("conv_to_weight"),
                                CONV_OP("conv")};
    g.wanted = wanted;
    ad_tensor inputs[] = {sides[side_of(wanted, 0)], sides[side_of(wanted, 1)], bias};
    return ad_apply(&ops[wanted], 2 + ad_present(bias), inputs, &g, sizeof g);
}

/* Completes a geometry that has the input's and weight's shapes. Returns NULL, or what is wrong. */
static const char *complete(geometry *g, ad_tensor bias, const ad_conv_options *options)
{
    const ad_shape *x = &g->shapes[AD_INPUT_SIDE], *weight = &g->shapes[AD_WEIGHT_SIDE];
    ad_shape *y = &g->shapes[AD_OUTPUT_SIDE];
    if (weight->rank != x->rank)
        return "x and the weight must have as many axes as each other";
    const char *fault = ad_place_windows(*x, weight->dims + 2, options, &g->windows, y);
    if (fault)
        return fault;
    int64_t channels = x->dims[x->rank - 1];
    if (g->groups < 1 || channels % g->groups || weight->dims[0] % g->groups)
        return "the groups must divide both the input and the output channels";
    if (weight->dims[1] != channels / g->groups)
        return "the weight's second axis must be the last axis of x, over the groups";
    if (ad_present(bias) && !ad_shape_equal(ad_shape_of(bias), AD_SHAPE(weight->dims[0])))
        return "the bias needs one element per output channel";
    y->dims[y->rank - 1] = weight->dims[0];
    return NULL;
}

ad_tensor ad_conv(ad_tensor x, ad_tensor weight, ad_tensor bias, ad_conv_options options)
{
    geometry g = {.groups = options.groups ? options.groups : 1,
                  .shapes = {ad_shape_of(x), ad_shape_of(weight)}};
    const char *fault = complete(&g, bias, &options);
    if (fault)
        return ad_tape_fail(x.tape ? x.tape : weight.tape, "conv(%s, %s): %s",
                            ad_shape_format(g.shapes[AD_INPUT_SIDE]).text,
                            ad_shape_format(g.shapes[AD_WEIGHT_SIDE]).text, fault);
    const ad_windows *w = &g.windows;
    bool pointwise = ad_area(w->taps) == 1 && ad_area(w->stride) == 1 && !w->padding[0] &&
                     !w->padding[1] && g.groups == 1;
    if (pointwise)
        return ad_linear(x, ad_flatten(weight), bias);
    return convolve(g, AD_OUTPUT_SIDE, (ad_tensor[]){x, weight, AD_NONE}, bias);
}
