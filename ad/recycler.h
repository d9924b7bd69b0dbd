/* Sweeps that are not recorded. They run the same rules as those that are, but add results in place
 * and reuse their memory while it is in cache. */
#ifndef AD_RECYCLER_H
#define AD_RECYCLER_H

#include "ad/sweep.h"

/* From here on each op waits until its result is needed, or has a place to go. */
void ad_recycler_start(ad_tape *tape);

/* Forgets the sweep's tensors. Their memory stays taken. */
void ad_recycler_stop(ad_tape *tape);

/* Replaces the slot's derivative, and releases the old one's memory if nothing else needs it. */
void ad_hold(ad_slot *slot, ad_tensor derivative);

/* Adds a part to the slot's derivative. */
void ad_add_in_place(ad_slot *slot, ad_tensor part);

/* Writes a part to a parameter's gradient, or adds it if that has been written. */
void ad_add_to_gradient(ad_node *parameter, ad_tensor part);

/* If `function` has kept its slope, and the op that is to compute `part` can multiply by that as
 * it goes, has it do so and returns true. The slope then meets each term of a sum apart, so it must
 * be finite: infinity times 1 + 0 is infinite, but times each it is NaN. */
bool ad_fuse_slope(ad_tensor part, const ad_node *function);

/* Releases the memory of the tensors from index `first` on that no slot holds. */
void ad_release_temporaries(ad_tape *tape, size_t first);

#endif
