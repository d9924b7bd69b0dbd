/* The one seam to oneDNN, which does the largest float32 products and those in bfloat16. */
#ifndef AD_ONEDNN_H
#define AD_ONEDNN_H

#include "ad/node.h"

bool ad_onednn_has_bfloat16(void);

/* Whether oneDNN is the quicker engine for this product. */
bool ad_onednn_wins(const ad_tape *tape, const ad_gemm *gemm);

/* As ad_multiply(), on a float32 tape. */
void ad_onednn_multiply(ad_tape *tape, const ad_gemm *gemm, ad_node *parameter);

/* Frees a tape's primitives. NULL is allowed. */
void ad_onednn_free(struct ad_onednn *onednn);

#endif
