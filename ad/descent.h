/* The passes over flat parameters that follow a backward sweep. Each is serial, in the tape's type
 * and on its instruction set, and takes the elements from `first` to `end`. */
#ifndef AD_DESCENT_H
#define AD_DESCENT_H

#include <tapeflow/ad/tape.h>

/* One step of descent: Adam if there are moments, else plain. */
typedef struct {
    void *values, *first_moment, *second_moment, *average;
    double gradient_scale, step_size, shrink, average_decay;
    double beta1, beta2, epsilon;
} ad_descent;

/* Adds `part`, unless it is NULL, to `total`, and returns the total's sum of squares. */
double ad_add_gradient(const ad_tape *tape, void *total, const void *part, int64_t first,
                       int64_t end);

void ad_descend(const ad_tape *tape, const ad_descent *descent, const void *gradient, int64_t first,
                int64_t end);

#endif
