/* Takes the place of onednn.c in a build without oneDNN. */
#include "ad/onednn.h"

bool ad_onednn_check_bfloat16(ad_error *error)
{
    return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                      "bfloat16 products need oneDNN, and this tapeflow was built without it: "
                      "build with -Donednn=enabled, or use float32");
}

void ad_onednn_multiply(ad_tape *tape, const ad_gemm *gemm, ad_node *parameter)
{
    (void)gemm, (void)parameter;
    tape->failed = !ad_onednn_check_bfloat16(&tape->error);
}

void ad_onednn_free(struct ad_onednn *onednn)
{
    (void)onednn;
}
