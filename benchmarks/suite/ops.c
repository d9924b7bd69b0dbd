/* Single ops, forwards and backwards. benchmarks/peers/torch_ops.py has the same table. */
#include "benchmarks/suite/suite.h"
#include <string.h>

/* Every op may use these. x and y are [rows, cols], bias is [cols], and weight [cols, cols]. For
 * images, x and y have two more axes in the middle, and the weight is [cols, cols, 3, 3]. */
typedef struct {
    ad_tensor x, y, bias, weight, indices;
} operands;

/* clang-format off */
#define EACH_OP(X) \
    X(add, "xy", ad_add(in->x, in->y)) \
    X(sub, "xy", ad_sub(in->x, in->y)) \
    X(mul, "xy", ad_mul(in->x, in->y)) \
    X(div, "xy", ad_div(in->x, in->y)) \
    X(add_row, "xb", ad_add(in->x, in->bias)) \
    X(mul_add, "xyb", ad_mul_add(in->x, in->y, in->bias)) \
    X(maximum, "xy", ad_maximum(in->x, in->y)) \
    X(where, "xy", ad_where(ad_greater(in->x, in->y), in->x, in->y)) \
    X(clamp, "x", ad_clamp(in->x, -0.5, 0.5)) \
    X(abs, "x", ad_abs(in->x)) \
    X(square, "x", ad_square(in->x)) \
    X(exp, "x", ad_exp(in->x)) \
    X(log, "y", ad_log(in->y)) \
    X(sqrt, "y", ad_sqrt(in->y)) \
    X(pow, "y", ad_pow(in->y, 1.7)) \
    X(sin, "x", ad_sin(in->x)) \
    X(cos, "x", ad_cos(in->x)) \
    X(tanh, "x", ad_tanh(in->x)) \
    X(sigmoid, "x", ad_sigmoid(in->x)) \
    X(softplus, "x", ad_softplus(in->x)) \
    X(silu, "x", ad_silu(in->x)) \
    X(gelu, "x", ad_gelu(in->x)) \
    X(elu, "x", ad_elu(in->x)) \
    X(selu, "x", ad_selu(in->x)) \
    X(relu, "x", ad_relu(in->x)) \
    X(matmul, "xw", ad_matmul(in->x, in->weight)) \
    X(linear, "xwb", ad_linear(in->x, in->weight, in->bias)) \
    X(sum, "x", ad_sum(in->x, -1)) \
    X(mean, "x", ad_mean(in->x, 0)) \
    X(max, "x", ad_max(in->x, -1)) \
    X(logsumexp, "x", ad_logsumexp(in->x, -1)) \
    X(softmax, "x", ad_softmax(in->x)) \
    X(layer_norm, "x", ad_layer_norm(in->x, 1e-5)) \
    X(rms_norm, "x", ad_rms_norm(in->x, 1e-5)) \
    X(transpose, "x", ad_transpose(in->x, 0, 1)) \
    X(slice, "x", ad_slice(in->x, -1, 3, ad_dim(in->x, -1) / 2)) \
    X(pad, "x", ad_pad(in->x, -1, 2, 3)) \
    X(concat, "xy", ad_concat(in->x, in->y, -1)) \
    X(gather, "w", ad_gather(in->weight, 0, in->indices))
#define EACH_IMAGE_OP(X) \
    X(conv, "xwb", conv(in, in->weight, 1, 1)) \
    X(strided, "xwb", conv(in, in->weight, 2, 1)) \
    X(depthwise, "xwb", conv(in, ad_slice(in->weight, 1, 0, 1), 1, ad_dim(in->x, -1))) \
    X(avg_pool, "x", ad_avg_pool(in->x, 2, 2, 0)) \
    X(max_pool, "x", ad_max_pool(in->x, 3, 2, 1)) \
    X(upsample, "x", ad_upsample(in->x, 2)) \
    X(group_norm, "x", ad_group_norm(in->x, ad_dim(in->x, -1) % 2 ? 3 : 8, 1e-5)) \
    X(attention, "xy", ad_attention(in->x, in->y, in->x, ad_dim(in->x, -1) % 2 ? 1 : 2))
/* clang-format on */

static ad_tensor conv(const operands *in, ad_tensor weight, int stride, int64_t groups)
{
    return ad_conv(in->x, weight, in->bias,
                   (ad_conv_options){{stride, stride}, {1, 1}, .groups = (int)groups});
}

#define DEFINE(name, uses, expression)                                                             \
    static ad_tensor op_##name(const operands *in)                                                 \
    {                                                                                              \
        return (expression);                                                                       \
    }
EACH_OP(DEFINE)
EACH_IMAGE_OP(DEFINE)

typedef struct {
    const char *name, *uses; /* the initials of the operands whose gradients are wanted */
    ad_tensor (*apply)(const operands *in);
    bool takes_images;
} op;

#define ENTRY(name, uses, expression) {#name, uses, op_##name},
#define IMAGE_ENTRY(name, uses, expression) {#name, uses, op_##name, true},
static const op ops[] = {EACH_OP(ENTRY) EACH_IMAGE_OP(IMAGE_ENTRY){NULL}};

bool op_takes_images(int index)
{
    return ops[index].takes_images;
}

const char *op_name(int index)
{
    return ops[index].name;
}

typedef struct {
    const op *op;
    operands values;
    ad_tensor gradients[4], output, cotangent;
    ad_mark start;
} bench;

static ad_shape scalar_shape(const ad_call *call)
{
    (void)call;
    return (ad_shape){0};
}

static void write_zero(const ad_call *call, void *output)
{
    ad_store(call->dtype, output, 0, 0);
}

static ad_tensor second_input(const ad_call *call, int input, ad_tensor unused)
{
    (void)input, (void)unused;
    return call->inputs[1];
}

/* Starts from a cotangent that already exists, as PyTorch's y.backward(cotangent) does. */
static void backward_from(ad_tensor y, ad_tensor cotangent)
{
    static const ad_op seed = {"seed", .constant_inputs = 2, .shape = scalar_shape,
                               .forward = write_zero, .pull = second_input};
    ad_backward(ad_apply(&seed, 2, (ad_tensor[]){y, cotangent}, NULL, 0));
}

static bool forward_and_backward(void *context, ad_error *error)
{
    bench *b = context;
    ad_tape *tape = b->values.x.tape;
    ad_tape_rewind(tape, b->start);
    operands in = b->values;
    ad_tensor *each[] = {&in.x, &in.y, &in.bias, &in.weight};
    for (int i = 0; i < 4; i++)
        if (strchr(b->op->uses, "xybw"[i]))
            *each[i] = ad_parameter(tape, ad_shape_of(*each[i]), ad_data(*each[i]),
                                    (void *)ad_data(b->gradients[i]));
    b->output = b->op->apply(&in);
    backward_from(b->output, b->cotangent);
    return ad_tape_ok(tape, error);
}

static operands make_operands(ad_tape *tape, int64_t rows, ad_shape sample)
{
    int64_t cols = sample.dims[sample.rank - 1];
    float *indices;
    operands made = {
        wave_tensor(tape, 0, 0, ad_shape_batch(rows, sample)),
        ad_shift(wave_tensor(tape, 1, 0, ad_shape_batch(rows, sample)), 1.5),
        wave_tensor(tape, 2, 0, AD_SHAPE(cols)),
        wave_tensor(tape, 3, 0,
                    sample.rank > 1 ? AD_SHAPE(cols, cols, 3, 3) : AD_SHAPE(cols, cols)),
        ad_empty(tape, AD_SHAPE(rows), (void **)&indices)};
    for (int64_t i = 0; indices && i < rows; i++)
        indices[i] = (float)(i * 7 % cols);
    return made;
}

bool measure_op(const workload *work, conditions how, result *out, ad_error *error)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.threads = how.threads}, error);
    if (!tape)
        return false;
    bench b = {ops, make_operands(tape, work->batch, work->sample)};
    while (strcmp(b.op->name, work->subject) != 0)
        b.op++;
    ad_tensor each[] = {b.values.x, b.values.y, b.values.bias, b.values.weight};
    for (int i = 0; i < 4; i++)
        b.gradients[i] = ad_full(tape, ad_shape_of(each[i]), 0);
    b.start = ad_tape_mark(tape);
    ad_shape shape = ad_shape_of(b.op->apply(&b.values));
    ad_tape_rewind(tape, b.start);
    b.cotangent = ad_full(tape, shape, 1);
    b.start = ad_tape_mark(tape);
    bool timed = time_calls(forward_and_backward, &b, how, out, error);
    out->check = ad_value(ad_mean_all(ad_square(b.output)), 0);
    for (int i = 0; i < 4; i++)
        out->check += ad_value(ad_mean_all(ad_square(b.gradients[i])), 0);
    ad_tape_free(tape);
    return timed;
}
