/* Declaring an op. The built-in ones are declared the same way. */
#ifndef TAPEFLOW_AD_CUSTOM_H
#define TAPEFLOW_AD_CUSTOM_H

#include <tapeflow/ad/tape.h>

TAPEFLOW_BEGIN_API

enum { AD_MAX_INPUTS = 4 };

/* One use of an op. */
typedef struct {
    ad_tape *tape;
    ad_dtype dtype;
    int count;
    ad_tensor inputs[AD_MAX_INPUTS];
    ad_tensor output;     /* `forward` may read only its shape, and `shape` nothing */
    const void *settings; /* a copy of what ad_apply() was given */
    bool accumulate;      /* `forward` must add to its output; only for ops that offer it */
    const void *factor;   /* likewise: unless NULL, first multiply by these, one per element */
} ad_call;

/* An op's class says which rules give both reverse and forward mode. */
typedef enum {
    AD_GENERAL,     /* `pull` and `push` */
    AD_LINEAR,      /* linear in its inputs together: `pull` is the transpose */
    AD_MULTILINEAR, /* linear in each input, as a product is: `pull` gives the transposes */
    AD_POINTWISE,   /* element by element, with broadcasting: `slope` */
    AD_SYMMETRIC,   /* the Jacobian is its own transpose: `pull` */
} ad_op_class;

/* Rules are written with ops, so derivatives of higher order follow from them. Asking for a
 * derivative whose rule is missing fails the tape. */
typedef struct {
    const char *name;
    ad_op_class kind;
    unsigned constant_inputs; /* bit i set: input i, such as an index, has no derivative */
    bool accumulates;         /* `forward` honours `accumulate`, which saves a pass in sweeps */
    bool scales;              /* `forward` honours `factor`, which saves another */

    /* The output's shape, or ad_reject(). NULL broadcasts the inputs' shapes together. */
    ad_shape (*shape)(const ad_call *call);

    /* Computes the output, in call->dtype, from ad_data() of the inputs. It calls no ops. Memory
     * that it takes with ad_tape_alloc() is given back when it returns. NULL makes the output a
     * view of the first input's elements. */
    void (*forward)(const ad_call *call, void *output);

    /* (d output / d input)^T cotangent, in the input's shape. */
    ad_tensor (*pull)(const ad_call *call, int input, ad_tensor cotangent);

    /* (d output / d input) tangent, in a shape that broadcasts to the output's. */
    ad_tensor (*push)(const ad_call *call, int input, ad_tensor tangent);

    /* d output / d input, element by element. */
    ad_tensor (*slope)(const ad_call *call, int input);

    /* For a fused op: the same output, made from call->inputs with other ops. Derivatives then
     * come from this, except that ad_backward() prefers `pull`, which need not be differentiable.
     */
    ad_tensor (*definition)(const ad_call *call);
} ad_op;

/* Runs the op and records it. It may be run again later, so the op, and anything that the settings
 * point to, must outlive the tape's next reset. */
ad_tensor ad_apply(const ad_op *op, int count, const ad_tensor *inputs, const void *settings,
                   size_t settings_size);

/* For `shape` and `forward`: fails the tape with a message that also names the op and its inputs'
 * shapes. The result is a shape to return. */
ad_shape ad_reject(const ad_call *call, const char *format, ...) TAPEFLOW_PRINTF(2);

TAPEFLOW_END_API

#endif
