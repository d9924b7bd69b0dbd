/* The one seam to oneDNN, which is optional and does the products in bfloat16. */
#ifndef AD_ONEDNN_H
#define AD_ONEDNN_H

#include "ad/node.h"

/* Fails unless this build, on this processor, can multiply in bfloat16. */
bool ad_onednn_check_bfloat16(ad_error *error);

/* As ad_multiply(), on a tape that has `bfloat16` set, and with no factor. */
void ad_onednn_multiply(ad_tape *tape, const ad_gemm *gemm, ad_node *parameter);

/* Frees a tape's primitives. NULL is allowed. */
void ad_onednn_free(struct ad_onednn *onednn);

#endif
