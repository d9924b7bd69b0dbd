#include "ad/op_cases.h"

#define UNARY(name, expression)                                                                    \
    static ad_tensor name(ad_tensor x)                                                             \
    {                                                                                              \
        return (expression);                                                                       \
    }
#define BINARY(name, expression)                                                                   \
    static ad_tensor name(ad_tensor a, ad_tensor b)                                                \
    {                                                                                              \
        return (expression);                                                                       \
    }

/* Whole numbers below `bound`, with repeats. */
static ad_tensor some_indices(ad_tape *tape, int64_t bound)
{
    double indices[6];
    for (int i = 0; i < 6; i++)
        indices[i] = (double)(i * i % bound);
    return ad_from_doubles(tape, AD_SHAPE(2, 3), indices);
}

/* One index for each row of x [2, 3, k]. */
UNARY(row_indices, some_indices(x.tape, ad_dim(x, -1)))

/* Keeps round or equal values off a step, where differences mean nothing. */
UNARY(nudged, ad_shift(x, 0.137))

/* Likewise parts equal values along axis 1. */
UNARY(untied, ad_add(x, ad_cumsum(ad_full(x.tape, ad_shape_of(x), 0.0137), 1)))

/* x [..., n, n], with a diagonal that outweighs the rest: far from singular, and its symmetric part
 * is positive definite. */
static ad_tensor dominant(ad_tensor x)
{
    int64_t n = ad_dim(x, -1);
    ad_tensor positions = ad_shift(ad_cumsum(ad_full(x.tape, AD_SHAPE(n), 1), 0), -1);
    return ad_add(ad_sin(x), ad_scale(ad_one_hot(positions, n), (double)n + 1));
}

/* Two more features keep a normalised row from being constant. */
UNARY(widened, ad_concat(x, ad_cos(ad_pad(x, -1, 0, 1)), -1))
UNARY(positive, ad_shift(ad_square(x), 0.5))
UNARY(logarithm, ad_log(positive(x)))
UNARY(log_of_one_plus, ad_log1p(ad_shift(positive(x), -1)))
UNARY(arc_cosine, ad_acos(ad_scale(ad_sin(x), 0.9)))
UNARY(root, ad_sqrt(positive(x)))
UNARY(power, ad_add(ad_pow(positive(x), -1.3), ad_pow(x, 3)))
UNARY(affine, ad_shift(ad_scale(ad_neg(x), 1.5), 2))
UNARY(clamped, ad_add(ad_clamp(x, -0.5, 0.7), x))
UNARY(sums, ad_mul(ad_sum(x, 1), ad_sum_all(x)))
UNARY(means, ad_mul(ad_mean(x, -1), ad_mean_all(x)))
UNARY(outer_sum, ad_sum_to(x, AD_SHAPE(ad_dim(x, 1), 1)))
UNARY(largest_element, ad_add(ad_max(x, 0), ad_max(x, -1)))
UNARY(smallest_element, ad_min(x, 1))
UNARY(place_of_largest, ad_mul(x, ad_shift(ad_argmax(untied(x), 1), 1)))
UNARY(log_sum, ad_logsumexp(x, 1))
UNARY(layer_norm, ad_layer_norm(widened(x), 1e-3))
UNARY(rms_norm, ad_rms_norm(widened(x), 1e-3))
UNARY(softmax, ad_softmax(widened(x)))
UNARY(reshaped, ad_flatten(ad_reshape(x, AD_SHAPE(ad_dim(x, 2), 1, -1))))
UNARY(squeezed, ad_mul(x, ad_unsqueeze(ad_squeeze(x, 1), 0)))
UNARY(repeated, ad_broadcast(x, AD_SHAPE(2, ad_dim(x, 0), 3, ad_dim(x, 2))))
UNARY(transposed, ad_transpose(x, -1, 1))
UNARY(permuted, ad_permute(x, (int[]){2, 0, 1}))
UNARY(sliced, ad_mul(ad_slice(x, -1, ad_dim(x, -1) / 2, 1), ad_slice(x, 1, ad_dim(x, 1) - 1, 1)))
UNARY(padded, ad_pad(x, 1, 2, 1))
UNARY(gathered, ad_gather(x, 1, some_indices(x.tape, ad_dim(x, 1))))
UNARY(stopped, ad_mul(x, ad_stop_gradient(ad_exp(x))))
UNARY(whole_part, ad_floor(nudged(x)))
UNARY(fraction, ad_mul(x, ad_sub(x, whole_part(x))))
UNARY(running_sums, ad_mul(ad_cumsum(x, 1), ad_cumsum(x, -1)))
UNARY(log_softmax, ad_log_softmax(widened(x)))
UNARY(one_hot, ad_mul(x, ad_one_hot(row_indices(x), ad_dim(x, -1))))
UNARY(picked, ad_pick(x, row_indices(x)))
UNARY(cross_entropy, ad_cross_entropy(widened(x), row_indices(x)))
UNARY(cholesky, ad_cholesky(dominant(x)))
UNARY(logdet, ad_logdet(dominant(x)))
BINARY(solved, ad_solve(dominant(a), b))
BINARY(stacked, ad_stack(5, (ad_tensor[]){a, b, ad_sin(a), whole_part(b), a}, -2))
BINARY(all_joined,
       ad_concat_all(7, (ad_tensor[]){a, b, AD_NONE, whole_part(a), ad_sin(b), a, b}, 1))
BINARY(angle, ad_atan2(positive(a), b))
BINARY(quotient, ad_div(a, positive(b)))
BINARY(chosen, ad_where(ad_greater(nudged(a), b), ad_sin(a), b))
BINARY(joined, ad_concat(a, b, 1))
BINARY(left_transposed, ad_matmul_transposed(a, true, b, false))
BINARY(both_transposed, ad_matmul_transposed(a, true, b, true))

/* On both sides of 0, so that the gradient of one that is flat on a side is never all zeros. */
#define TWO_SIDED(ID, name, smooth)                                                                \
    UNARY(two_sided_##name, ad_add(ad_##name(x), ad_##name(ad_scale(x, -0.3))))
AD_ACTIVATIONS(TWO_SIDED)
#define ACTIVATION_CASE(ID, name, smooth) {#name, {"abc"}, two_sided_##name},

static const ad_op_case cases[] = {
    {"add", {"abc", "b1"}, .binary = ad_add},
    {"sub", {"a1c", "bc"}, .binary = ad_sub},
    {"mul", {"1b1", "abc"}, .binary = ad_mul},
    {"div", {"ab1", "c"}, .binary = quotient},
    {"mul_add", {"abc", "a1c", ""}, .ternary = ad_mul_add},
    {"neg, scale, shift", {"ab"}, affine},
    {"square", {"abc"}, ad_square},
    {"greater, where", {"abc", "b1"}, .binary = chosen},
    {"maximum", {"abc", "c"}, .binary = ad_maximum},
    {"minimum", {"a1", "ab"}, .binary = ad_minimum},
    {"clamp", {"abc"}, clamped},
    {"exp", {"abc"}, ad_exp},
    {"log", {"abc"}, logarithm},
    {"log1p", {"abc"}, log_of_one_plus},
    {"sqrt", {"abc"}, root},
    {"pow", {"abc"}, power},
    {"sin", {"abc"}, ad_sin},
    {"cos", {"abc"}, ad_cos},
    {"acos", {"abc"}, arc_cosine},
    {"atan2", {"abc", "b1"}, .binary = angle},
    {"floor", {"abc"}, fraction},
    {"abs", {"abc"}, ad_abs},
    {"erf", {"abc"}, ad_erf},
    {"sigmoid", {"abc"}, ad_sigmoid},
    {"matmul", {"abk", "kn"}, .binary = ad_matmul},
    {"batched matmul", {"a1mk", "3kn"}, .binary = ad_matmul},
    {"matmul, a transposed", {"km", "kn"}, .binary = left_transposed},
    {"matmul, both transposed", {"akm", "nk"}, .binary = both_transposed},
    {"linear", {"abk", "nk", "n"}, .ternary = ad_linear},
    {"solve", {"a1nn", "2nk"}, .binary = solved},
    {"cholesky", {"ann"}, cholesky},
    {"logdet", {"ann"}, logdet},
    {"sum", {"abc"}, sums},
    {"sum_to", {"abc"}, outer_sum},
    {"mean", {"abc"}, means},
    {"max", {"abc"}, largest_element},
    {"min", {"abc"}, smallest_element},
    {"argmax", {"abc"}, place_of_largest},
    {"logsumexp", {"abc"}, log_sum},
    {"cumsum", {"abc"}, running_sums},
    {"layer_norm", {"abc"}, layer_norm},
    {"rms_norm", {"abc"}, rms_norm},
    {"softmax", {"abc"}, softmax},
    {"log_softmax", {"abc"}, log_softmax},
    {"one_hot", {"23k"}, one_hot},
    {"pick", {"23k"}, picked},
    {"cross_entropy", {"23k"}, cross_entropy},
    {"reshape", {"abc"}, reshaped},
    {"squeeze, unsqueeze", {"a1c"}, squeezed},
    {"broadcast", {"a1c"}, repeated},
    {"transpose", {"abc"}, transposed},
    {"permute", {"abc"}, permuted},
    {"slice", {"abc"}, sliced},
    {"pad", {"abc"}, padded},
    {"concat", {"abc", "adc"}, .binary = joined},
    {"concat_all", {"abc", "adc"}, .binary = all_joined},
    {"stack", {"abc", "abc"}, .binary = stacked},
    {"gather", {"abc"}, gathered},
    {"stop_gradient", {"ab"}, stopped},
    AD_ACTIVATIONS(ACTIVATION_CASE)};

const ad_op_case *ad_op_case_at(int index)
{
    int count = sizeof cases / sizeof *cases;
    return index < count ? &cases[index] : ad_vision_case_at(index - count);
}

int ad_op_case_shapes(const ad_op_case *op, ad_stream stream, int64_t largest, ad_shape *shapes)
{
    int count = 0;
    for (; count < AD_CASE_INPUTS && op->shapes[count]; count++) {
        ad_shape *shape = &shapes[count];
        shape->rank = 0;
        for (const char *axis = op->shapes[count]; *axis; axis++)
            shape->dims[shape->rank++] =
                *axis <= '9' ? *axis - '0' : 1 + (int64_t)ad_draw_below(stream, *axis, largest);
    }
    return count;
}

ad_tensor ad_op_case_apply(const ad_op_case *op, const ad_tensor *inputs)
{
    if (op->unary)
        return op->unary(inputs[0]);
    return op->binary ? op->binary(inputs[0], inputs[1])
                      : op->ternary(inputs[0], inputs[1], inputs[2]);
}
