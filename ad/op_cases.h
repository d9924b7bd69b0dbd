/* One example use of each op, which serves to check it and to compare types and tiers. */
#ifndef AD_OP_CASES_H
#define AD_OP_CASES_H

#include <tapeflow/ad.h>

enum { AD_CASE_INPUTS = 3 };

typedef struct {
    const char *name;
    /* The inputs' shapes, one letter per axis. Each letter stands for one size, chosen by the user
     * of the case; a digit is that size, and "" is a scalar. */
    const char *shapes[AD_CASE_INPUTS];
    /* On standard normal inputs. One of the three is set. */
    ad_tensor (*unary)(ad_tensor x);
    ad_tensor (*binary)(ad_tensor a, ad_tensor b);
    ad_tensor (*ternary)(ad_tensor a, ad_tensor b, ad_tensor c);
} ad_op_case;

/* Case `index`, or NULL past the last. */
const ad_op_case *ad_op_case_at(int index);

/* The same among the ops on images, which come last. */
const ad_op_case *ad_vision_case_at(int index);

/* Draws sizes from 1 to `largest` for the letters, and returns the number of inputs. */
int ad_op_case_shapes(const ad_op_case *op, ad_stream stream, int64_t largest, ad_shape *shapes);

ad_tensor ad_op_case_apply(const ad_op_case *op, const ad_tensor *inputs);

#endif
