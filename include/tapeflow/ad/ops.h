/* Tensor ops. Each computes at once and has derivatives of every order, in both modes. Shapes
 * broadcast as in NumPy, and a negative axis counts from the end. Misuse fails the tape. */
#ifndef TAPEFLOW_AD_OPS_H
#define TAPEFLOW_AD_OPS_H

#include <tapeflow/ad/tape.h>

TAPEFLOW_BEGIN_API

/* ---- Arithmetic, element by element ---- */

ad_tensor ad_add(ad_tensor a, ad_tensor b);                  /* a + b */
ad_tensor ad_sub(ad_tensor a, ad_tensor b);                  /* a - b */
ad_tensor ad_mul(ad_tensor a, ad_tensor b);                  /* a b */
ad_tensor ad_div(ad_tensor a, ad_tensor b);                  /* a / b */
ad_tensor ad_mul_add(ad_tensor a, ad_tensor b, ad_tensor c); /* a b + c, in one pass */
ad_tensor ad_neg(ad_tensor x);                               /* -x */
ad_tensor ad_scale(ad_tensor x, double factor);              /* factor x */
ad_tensor ad_shift(ad_tensor x, double offset);              /* x + offset */
ad_tensor ad_square(ad_tensor x);                            /* x x */

/* ---- Choices. At a tie the derivative follows the first argument. NaN spreads. ---- */

ad_tensor ad_greater(ad_tensor a, ad_tensor b);                    /* 1 where a > b, else 0 */
ad_tensor ad_where(ad_tensor condition, ad_tensor a, ad_tensor b); /* a where nonzero, else b */
ad_tensor ad_maximum(ad_tensor a, ad_tensor b);                    /* the larger */
ad_tensor ad_minimum(ad_tensor a, ad_tensor b);                    /* the smaller */
ad_tensor ad_clamp(ad_tensor x, double low, double high);          /* the nearest in [low, high] */

/* ---- Functions, element by element ---- */

ad_tensor ad_exp(ad_tensor x);                  /* e^x */
ad_tensor ad_log(ad_tensor x);                  /* natural logarithm */
ad_tensor ad_log1p(ad_tensor x);                /* log(1 + x), accurate near 0 */
ad_tensor ad_sqrt(ad_tensor x);                 /* square root */
ad_tensor ad_pow(ad_tensor x, double exponent); /* x^exponent */
ad_tensor ad_sin(ad_tensor x);                  /* of radians */
ad_tensor ad_cos(ad_tensor x);                  /* of radians */
ad_tensor ad_acos(ad_tensor x);                 /* in [0, pi], with infinite slopes at -1 and 1 */
ad_tensor ad_atan2(ad_tensor y, ad_tensor x);   /* the angle of (x, y); NaN slopes at (0, 0) */
ad_tensor ad_floor(ad_tensor x);                /* rounded down, with slope 0 everywhere */
ad_tensor ad_abs(ad_tensor x);                  /* |x|, with slope 0 at 0 */
ad_tensor ad_erf(ad_tensor x);                  /* the error function */
ad_tensor ad_sigmoid(ad_tensor x);              /* 1 / (1 + e^-x) */

/* The activations that a network can choose by name. Each row declares a function such as
 * `ad_tensor ad_silu(ad_tensor x)`, and says whether it is smooth. New rows go at the end. */
#define AD_ACTIVATIONS(X)                                                                          \
    X(SILU, silu, true)         /* x sigmoid(x) */                                                 \
    X(GELU, gelu, true)         /* x Phi(x), with the exact normal CDF */                          \
    X(TANH, tanh, true)         /* hyperbolic tangent */                                           \
    X(SOFTPLUS, softplus, true) /* log(1 + e^x) */                                                 \
    X(ELU, elu, false)          /* x if positive, else e^x - 1 */                                  \
    X(SELU, selu, false)        /* the self-normalising scaled ELU */                              \
    X(RELU, relu, false)        /* max(x, 0), with slope 0 at 0 */

#define AD_DECLARE_ACTIVATION(ID, name, smooth) ad_tensor ad_##name(ad_tensor x);
AD_ACTIVATIONS(AD_DECLARE_ACTIVATION)
#undef AD_DECLARE_ACTIVATION

/* ---- Products ---- */

/* [..., m, k] times [..., k, n] gives [..., m, n]. The leading axes broadcast. */
ad_tensor ad_matmul(ad_tensor a, ad_tensor b);

/* As ad_matmul(), with the last two axes of either factor swapped first at no cost. */
ad_tensor ad_matmul_transposed(ad_tensor a, bool transpose_a, ad_tensor b, bool transpose_b);

/* x [..., in] times the transpose of weight [out, in], plus bias [out] unless it is absent. */
ad_tensor ad_linear(ad_tensor x, ad_tensor weight, ad_tensor bias);

/* ---- Small matrices a [..., n, n]. One that is not finite gives NaN. One counts as singular if a
 * pivot of its elimination, which is in float64, is 0 or cancels to within rounding. ---- */

/* The x [..., n, k] with a x = b. The leading axes broadcast. A singular matrix fails the tape. */
ad_tensor ad_solve(ad_tensor a, ad_tensor b);

/* The lower triangular L with L L^T = (a + a^T) / 2, which is a if that is symmetric. Unless it is
 * positive definite, the tape fails. */
ad_tensor ad_cholesky(ad_tensor a);

/* log |det a| as [..., 1, 1]. A singular matrix gives -infinity, and fails the tape if a derivative
 * is asked for. */
ad_tensor ad_logdet(ad_tensor a);

/* ---- Reductions. The axis stays, with size 1, so that the result broadcasts against x. ---- */

ad_tensor ad_sum(ad_tensor x, int axis);
ad_tensor ad_mean(ad_tensor x, int axis);
ad_tensor ad_max(ad_tensor x, int axis);       /* ties share the derivative equally */
ad_tensor ad_min(ad_tensor x, int axis);       /* likewise */
ad_tensor ad_logsumexp(ad_tensor x, int axis); /* log of the sum of e^x, without overflow */

/* The position of the first largest element, or of the first NaN. It has no derivative. An axis of
 * over 2^24 positions fails a float32 tape, which could not tell them apart. */
ad_tensor ad_argmax(ad_tensor x, int axis);

/* Reduce over every axis along which `shape` would be broadcast to give x's shape. */
ad_tensor ad_sum_to(ad_tensor x, ad_shape shape);
ad_tensor ad_mean_to(ad_tensor x, ad_shape shape);

/* Reduce to a scalar. */
ad_tensor ad_sum_all(ad_tensor x);
ad_tensor ad_mean_all(ad_tensor x);

/* The running sum along an axis, each position included. It has x's shape. */
ad_tensor ad_cumsum(ad_tensor x, int axis);

/* ---- Normalisation over the last axis, with no learned scale or shift ---- */

ad_tensor ad_layer_norm(ad_tensor x, double epsilon); /* (x - mean) / sqrt(variance + epsilon) */
ad_tensor ad_rms_norm(ad_tensor x, double epsilon);   /* x / sqrt(mean(x x) + epsilon) */
ad_tensor ad_softmax(ad_tensor x);                    /* e^x / sum(e^x) */

/* log(softmax(x)), without overflow or underflow. An entry of -infinity stays so. */
ad_tensor ad_log_softmax(ad_tensor x);

/* ---- One index for each row. Indices have no derivative, and one that is not a whole number from
 * 0 to k - 1 fails the tape. ---- */

/* indices [...] to [..., k], where k is `count`: 1 at each index, and 0 elsewhere. */
ad_tensor ad_one_hot(ad_tensor indices, int64_t count);

/* x [..., k] and indices [...] to [..., 1]: each row's entry at its index. */
ad_tensor ad_pick(ad_tensor x, ad_tensor indices);

/* -ad_pick(ad_log_softmax(logits), indices), in nats, but quicker: [..., 1]. */
ad_tensor ad_cross_entropy(ad_tensor logits, ad_tensor indices);

/* ---- Layout ---- */

/* The same elements in another shape, with no copy. One dimension may be -1, to be inferred. */
ad_tensor ad_reshape(ad_tensor x, ad_shape shape);

/* [rows, ...] as [rows, everything else]. */
ad_tensor ad_flatten(ad_tensor x);

/* Without an axis, whose size must be 1. */
ad_tensor ad_squeeze(ad_tensor x, int axis);

/* With a new axis of size 1, which is axis `axis` of the result. */
ad_tensor ad_unsqueeze(ad_tensor x, int axis);

/* Repeats x to fill the shape. */
ad_tensor ad_broadcast(ad_tensor x, ad_shape shape);

/* Swaps two axes. */
ad_tensor ad_transpose(ad_tensor x, int axis_a, int axis_b);

/* Axis i of the result is axis order[i] of x. `order` has one entry per axis. */
ad_tensor ad_permute(ad_tensor x, const int *order);

/* `count` positions along an axis, from `first`. */
ad_tensor ad_slice(ad_tensor x, int axis, int64_t first, int64_t count);

/* Adds zeros before and after, along an axis. */
ad_tensor ad_pad(ad_tensor x, int axis, int64_t before, int64_t after);

/* Joins along an axis. The other dimensions must agree. If one is absent, returns the other. */
ad_tensor ad_concat(ad_tensor a, ad_tensor b, int axis);

/* Joins any number of tensors likewise, copying each once. Absent ones are passed over, and if all
 * are absent so is the result. */
ad_tensor ad_concat_all(int count, const ad_tensor *tensors, int axis);

/* Joins tensors of one shape along a new axis, which is axis `axis` of the result. Otherwise as
 * ad_concat_all(). */
ad_tensor ad_stack(int count, const ad_tensor *tensors, int axis);

/* Picks positions along an axis, like NumPy's take: the axis is replaced by those of `indices`,
 * which holds whole numbers. One out of range fails the tape. */
ad_tensor ad_gather(ad_tensor x, int axis, ad_tensor indices);

/* The value of x, which every derivative treats as a constant. */
ad_tensor ad_stop_gradient(ad_tensor x);

TAPEFLOW_END_API

#endif
