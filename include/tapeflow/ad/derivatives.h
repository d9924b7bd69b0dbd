/* Derivatives of what a tape has recorded. One forward pass serves any number of these calls. */
#ifndef TAPEFLOW_AD_DERIVATIVES_H
#define TAPEFLOW_AD_DERIVATIVES_H

#include <tapeflow/ad/tape.h>

TAPEFLOW_BEGIN_API

/* The gradient of the sum of `loss`, written to the buffer of every ad_parameter() that has one.
 * The first call in a parameter's life overwrites its buffer, and later calls add to it. This is
 * the fast sweep: it leaves nothing on the tape. False if the tape has failed. */
bool ad_backward(ad_tensor loss);

/* The calls below work for any tensors on the tape, and are recorded like ops, so their results
 * can be differentiated again. Where y does not depend on an input, the derivative is zero.
 * The inputs count as independent variables, even if one was computed from another. */

/* The gradient of the sum of y, in the shape of x. */
ad_tensor ad_grad(ad_tensor y, ad_tensor x);

/* Reverse mode: results[i] = (dy / d inputs[i])^T cotangent. The cotangent has y's shape. */
void ad_vjp(ad_tensor y, ad_tensor cotangent, int count, const ad_tensor *inputs,
            ad_tensor *results);

/* Forward mode: the sum of (dy / d inputs[i]) tangents[i]. Each tangent has its input's shape. */
ad_tensor ad_jvp(ad_tensor y, int count, const ad_tensor *inputs, const ad_tensor *tangents);

/* The same values as a constant, which is quicker and takes less memory. */
ad_tensor ad_jvp_constant(ad_tensor y, int count, const ad_tensor *inputs,
                          const ad_tensor *tangents);

/* The whole Jacobian, [size of y, total size of the inputs], as a constant. It takes one sweep per
 * row or per column, whichever are fewer. */
ad_tensor ad_jacobian(ad_tensor y, int count, const ad_tensor *inputs);

/* x, with a hint that derivatives in it will follow: ops that use it then work out their slopes
 * in the same pass as their values. It changes speed only. */
ad_tensor ad_watch(ad_tensor x);

TAPEFLOW_END_API

#endif
