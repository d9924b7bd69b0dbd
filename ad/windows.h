/* Placing windows on an image or signal, and running a window kernel on the tape's threads. */
#ifndef AD_WINDOWS_H
#define AD_WINDOWS_H

#include "ad/kernels/vision.h"
#include "ad/node.h"

/* Fills in the windows on x, and the shape that has a pixel for each. `size` and the options have
 * an entry for each inner axis of x. Returns NULL, or what is wrong. */
const char *ad_place_windows(ad_shape x, const int64_t *size, const ad_conv_options *options,
                             ad_windows *windows, ad_shape *result);

static inline int64_t ad_area(const int64_t sides[2])
{
    return sides[0] * sides[1];
}

/* Runs `pool`, `spread` or `find_winners` on all windows and channels. */
void ad_run_pooling(const ad_tape *tape, void (*kernel)(const ad_window_job *), ad_window_job job);

#endif
