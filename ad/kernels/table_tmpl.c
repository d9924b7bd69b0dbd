#include "ad/kernels/simd.h"
#include "ad/kernels/vision.h"

extern const ad_tile_kernels VARIANT(ad_tile_kernels);
extern const ad_function_kernels VARIANT(ad_function_kernels);
extern const ad_row_kernels VARIANT(ad_row_kernels);
extern const ad_gemm_kernels VARIANT(ad_gemm_kernels);
extern const ad_random_kernels VARIANT(ad_random_kernels);
extern const ad_descent_kernels VARIANT(ad_descent_kernels);
extern const ad_window_kernels VARIANT(ad_window_kernels);
extern const ad_winograd_kernels VARIANT(ad_winograd_kernels);
extern const ad_group_kernels VARIANT(ad_group_kernels);
extern const ad_attention_kernels VARIANT(ad_attention_kernels);

const ad_kernels VARIANT(ad_kernels) = {
    .tile = &VARIANT(ad_tile_kernels),
    .function = &VARIANT(ad_function_kernels),
    .rows = &VARIANT(ad_row_kernels),
    .gemm = &VARIANT(ad_gemm_kernels),
    .random = &VARIANT(ad_random_kernels),
    .descent = &VARIANT(ad_descent_kernels),
    .window = &VARIANT(ad_window_kernels),
    .winograd = &VARIANT(ad_winograd_kernels),
    .group = &VARIANT(ad_group_kernels),
    .attention = &VARIANT(ad_attention_kernels),
};
