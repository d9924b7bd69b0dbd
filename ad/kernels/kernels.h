/* The inner loops. Each *_tmpl.c here is compiled once per element type and instruction set, and
 * a tape holds the table for its own pair. Kernels are serial, and count in elements. */
#ifndef AD_KERNELS_KERNELS_H
#define AD_KERNELS_KERNELS_H

#include "ad/arena.h"
#include "ad/descent.h"
#include <tapeflow/ad/ops.h>
#include <tapeflow/ad/random.h>

enum { AD_TILE_OPERANDS = 4 };

/* Two axes of an output (operand 0) and its inputs. A step of 0 repeats an input, or reduces into
 * the output. Only AD_COPY takes column steps other than 0 and 1. */
typedef struct {
    int64_t rows, cols;
    void *data[AD_TILE_OPERANDS];
    int64_t row_step[AD_TILE_OPERANDS], col_step[AD_TILE_OPERANDS];
} ad_tile;

typedef enum {
    AD_COPY,
    AD_ADD,
    AD_SUB,
    AD_MUL,
    AD_DIV,
    AD_MUL_ADD,
    AD_MUL_MUL,
    AD_GREATER,
    AD_WHERE,
    AD_MAXIMUM,
    AD_MINIMUM,
    AD_ATAN2,
    AD_REDUCE_SUM, /* reductions combine the input with what the output holds */
    AD_REDUCE_MAX,
    AD_REDUCE_DOT, /* sums the product of two inputs, which both advance along a row */
    AD_TILE_OP_COUNT
} ad_tile_op;

typedef struct {
    void (*run[AD_TILE_OP_COUNT])(const ad_tile *tile);
} ad_tile_kernels;

#define AD_NUMBER_ACTIVATION(ID, name, smooth) AD_##ID,

typedef enum {
    AD_EXP,
    AD_LOG,
    AD_LOG1P,
    AD_SQRT,
    AD_SQUARE,
    AD_POW,
    AD_SIN,
    AD_COS,
    AD_ACOS,
    AD_ERF,
    AD_ABS,
    AD_FLOOR,
    AD_SIGMOID,
    AD_ACTIVATIONS(AD_NUMBER_ACTIVATION) AD_FUNCTION_COUNT
} ad_function_id;

/* y = f(x), and slope = f'(x) unless that is NULL. */
typedef struct {
    void (*run[AD_FUNCTION_COUNT])(int64_t count, const void *x, void *y, void *slope,
                                   double exponent);
} ad_function_kernels;

/* Whole rows of dense matrices. `x` and `out` may be the same. */
typedef struct {
    int64_t rows, cols;
    const void *x, *vector;
    void *out;
    double epsilon;
    bool centre;
    bool accumulate; /* the products add to `out` */
} ad_rows;

/* Rows of `cols` logits, each with the index of its right class. */
typedef struct {
    int64_t cols;
    const void *x, *indices;
    const void *weights; /* for the gradient: each row's cotangent */
    void *normalisers;   /* [rows, 2], from the loss for the gradient: max(x), sum(e^(x - max)) */
    void *out;
} ad_logits;

/* Sums along the middle axis of [blocks, length, inner]. */
typedef struct {
    int64_t length, inner;
    const void *x;
    void *out;
    bool backwards;
} ad_scan;

typedef struct {
    void (*normalize)(const ad_rows *rows);
    void (*normalize_product)(const ad_rows *rows); /* the Jacobian at x, times vector */
    void (*softmax)(const ad_rows *rows);
    void (*softmax_product)(const ad_rows *rows); /* likewise, where x is the softmax's output */
    void (*log_softmax)(const ad_rows *rows);
    /* These take the rows or blocks from `first` to `end`. */
    void (*cross_entropy)(const ad_logits *logits, int64_t first, int64_t end);
    void (*cross_entropy_gradient)(const ad_logits *logits, int64_t first, int64_t end);
    void (*running_sum)(const ad_scan *scan, int64_t first, int64_t end);
} ad_row_kernels;

typedef struct {
    const void *data;
    int64_t row_step, col_step; /* one of them is 1 */
} ad_matrix;

static inline ad_matrix ad_transposed(ad_matrix matrix)
{
    return (ad_matrix){matrix.data, matrix.col_step, matrix.row_step};
}

/* c [m, n] = (a [m, k] b [k, n] + bias [n]) * factor [m, n], plus c if `accumulate`. The bias and
 * the factor, which is laid out like c, may be NULL. */
typedef struct {
    int64_t m, n, k;
    ad_matrix a, b;
    const void *packed_b; /* what `pack` made of b, or NULL; with it b may be left out, as zeros */
    const void *bias;
    void *c;
    int64_t c_row_step;
    bool accumulate;
    const void *factor;
} ad_gemm;

typedef struct {
    int64_t panel;         /* columns of b that are packed together; n is padded to a multiple */
    int64_t scratch_count; /* elements that `multiply` needs */
    void (*pack)(ad_matrix b, int64_t k, int64_t n, void *packed);
    void (*multiply)(const ad_gemm *gemm, void *scratch);
    void (*to_bfloat16)(int64_t count, const void *from, uint16_t *to);
} ad_gemm_kernels;

enum { AD_MASK_LEVELS = 1 << 16 };

typedef struct {
    enum { AD_DRAW_UNIFORM, AD_DRAW_NORMAL, AD_DRAW_MASK } kind;
    int dropped; /* how many of a mask's equally likely levels give 0; the others make its mean 1 */
} ad_law;

/* Draws `first` to `first + count` of a stream. */
typedef struct {
    void (*fill)(ad_law law, ad_stream stream, uint64_t first, int64_t count, void *out);
} ad_random_kernels;

/* See ad/descent.h. */
typedef struct {
    double (*gather)(void *total, const void *part, int64_t first, int64_t end);
    void (*descend)(const ad_descent *descent, const void *gradient, int64_t first, int64_t end);
} ad_descent_kernels;

typedef struct {
    const ad_tile_kernels *tile;
    const ad_function_kernels *function;
    const ad_row_kernels *rows;
    const ad_gemm_kernels *gemm;
    const ad_random_kernels *random;
    const ad_descent_kernels *descent;
    const struct ad_window_kernels *window; /* these are in vision.h */
    const struct ad_winograd_kernels *winograd;
    const struct ad_group_kernels *group;
    const struct ad_attention_kernels *attention;
} ad_kernels;

/* The table for the tier, which AUTO resolves in place. */
const ad_kernels *ad_kernels_select(ad_tier *tier, ad_dtype dtype, ad_error *error);

/* The products in 16-bit integers of a tier that is available, or NULL if they would be no quicker.
 */
const ad_gemm_kernels *ad_rounded_kernels(ad_tier tier);

#endif
