/* The inner loops of ops on images, which are dense and have their channels last. */
#ifndef AD_KERNELS_VISION_H
#define AD_KERNELS_VISION_H

#include "ad/kernels/kernels.h"

enum { AD_LONGEST_VECTOR = 16 }; /* in elements, on any tier */

/* Where the windows of a convolution or pooling lie. Each position in a window is a tap. Pairs are
 * height and width, and a signal has a height of 1. */
typedef struct {
    int64_t images;
    int64_t pixels[2], windows[2]; /* of one image */
    int64_t taps[2], stride[2], padding[2], dilation[2];
} ad_windows;

/* Work between an image and an array that has an item for each window. */
typedef struct {
    const ad_windows *windows;
    int64_t first, end;  /* windows, counted through all images */
    int64_t channels;    /* those that take part */
    int64_t pixel_step;  /* all of the image's channels */
    void *image, *items; /* `items` starts at window `first` */

    /* How pooling weighs a tap: by the first of these that is set. */
    const void *winners; /* like `items`: the one tap that counts */
    void *factors;       /* [taps, channels] */
    double scale;
} ad_window_job;

typedef struct ad_window_kernels {
    void (*unfold)(const ad_window_job *job);    /* an item is a copy of its window */
    void (*fold)(const ad_window_job *job);      /* the transpose, which adds to the image */
    void (*pool)(const ad_window_job *job);      /* adds the weighted sum of its taps to an item */
    void (*spread)(const ad_window_job *job);    /* the transpose, which adds to the image */
    void (*correlate)(const ad_window_job *job); /* the other transpose, which adds to `factors` */
    void (*find_winners)(const ad_window_job *job); /* an item is the number of its largest tap */
} ad_window_kernels;

/* Winograd's transforms for 3 x 3 windows. Each maps square tiles of an image to or from one row
 * in each of the planes. */
typedef enum {
    AD_FROM_INPUT,  /* tiles of AD_TILE + 2, which overlap */
    AD_FROM_WEIGHT, /* one tile of 3 */
    AD_FROM_OUTPUT,
    AD_TO_WEIGHT,
    AD_TO_OUTPUT,
    AD_TRANSFORM_COUNT
} ad_transform;

enum {
    AD_TILE = 4,
    AD_PLANES = (AD_TILE + 2) * (AD_TILE + 2),
    AD_LEAST_TILED_CHANNELS = AD_LONGEST_VECTOR,
};

typedef struct {
    int64_t pixels[2], tiles[2], padding[2]; /* of one image */
    int64_t first, end;                      /* tiles, counted through all images */
    int64_t channels, plane_step;
    void *image, *planes; /* `planes` starts at tile `first` */
    const void *zeros;    /* one pixel, which stands for those outside the image */
    const void *bias;     /* one pixel to add to each that is written, or NULL */
    bool accumulate;
} ad_tiling;

typedef struct ad_winograd_kernels {
    void (*run[AD_TRANSFORM_COUNT])(const ad_tiling *tiling);
} ad_winograd_kernels;

/* One image [pixels, channels]. */
typedef struct {
    int64_t pixels, channels, groups;
    double epsilon;
    const void *x, *vector;
    void *out, *scratch; /* AD_GROUP_SCRATCH elements for each channel */
} ad_groups;

enum { AD_GROUP_SCRATCH = 4 };

typedef struct ad_group_kernels {
    void (*normalize)(const ad_groups *groups);
    void (*normalize_product)(const ad_groups *groups); /* the Jacobian at x, times vector */
} ad_group_kernels;

/* One head of attention. Its matrices have `depth` columns. */
typedef struct {
    int64_t queries, keys, depth;
    int64_t input_step, output_step; /* between rows, of these and of their derivatives */
    const void *inputs[3];           /* queries, keys and values */
    void *out;
    void *shifts, *sums; /* for each query: its weights are e^(score - shift) / sum */
    void *kept; /* NULL, or for the numerators: [queries, keys rounded up to a whole vector] */
    const void *cotangent;
    void *gradients[3];
    bool causal;
    const void *visible;  /* NULL, or for each query a row that is 0 at the keys it cannot see */
    int64_t visible_step; /* between those rows */
    const ad_gemm_kernels *gemm;
} ad_head;

typedef struct ad_attention_kernels {
    int64_t (*scratch_count)(const ad_head *head);
    void (*attend)(const ad_head *head, void *scratch);        /* writes `out` to `kept` */
    void (*differentiate)(const ad_head *head, void *scratch); /* writes `gradients` */
} ad_attention_kernels;

#endif
