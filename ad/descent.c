#include "ad/descent.h"
#include "ad/node.h"

double ad_add_gradient(const ad_tape *tape, void *total, const void *part, int64_t first,
                       int64_t end)
{
    return tape->kernels->descent->gather(total, part, first, end);
}

void ad_descend(const ad_tape *tape, const ad_descent *descent, const void *gradient, int64_t first,
                int64_t end)
{
    tape->kernels->descent->descend(descent, gradient, first, end);
}
