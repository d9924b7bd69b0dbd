/* Explicit Runge-Kutta methods on the states of one slice. On false the field's tape has failed. */
#ifndef FLOWS_SAMPLING_SOLVERS_H
#define FLOWS_SAMPLING_SOLVERS_H

#include "flows/sampling/field.h"

enum { FLOW_MOST_STAGES = 7 };

/* Stage s is evaluated at t + nodes[s] h, after a step by weights[s - 1]. The last row of weights
 * that is in use, weights[stages - 1], makes the step itself. */
typedef struct {
    int stages;
    double nodes[FLOW_MOST_STAGES];
    double weights[FLOW_MOST_STAGES][FLOW_MOST_STAGES];
} flow_tableau;

/* Where a slice's points go at each of the equal intervals. */
typedef struct {
    double *first; /* NULL if no trajectory is wanted */
    int64_t stride;
} flow_frames;

/* Moves states[rows][width] from the options' `from` to their `to`, with their solver. */
bool flow_solve(flow_field *field, double *states, flow_frames frames);

/* flow_solve() for dopri5, apart from the first frame. */
bool flow_solve_adaptively(flow_field *field, double *states, flow_frames frames);

/* out = start + h (the sum of weights[s] rates[s]), where each of the `stages` rates is `stride`
 * after the last. `out` may be `start`. */
static inline void flow_advance(double *out, const double *start, int64_t size, double h,
                                const double *weights, int stages, const double *rates,
                                int64_t stride)
{
    for (int s = 0; s < stages; s++, start = out)
        for (int64_t k = 0; k < size; k++)
            out[k] = start[k] + h * weights[s] * rates[s * stride + k];
}

#endif
