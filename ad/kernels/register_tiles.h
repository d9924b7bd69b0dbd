/* The core of a matrix product: tiles of c that stay in registers. With KERNEL_ROUNDED, each step
 * of a and b holds a pair of integers, as rounded_tmpl.c describes. */
#ifndef AD_KERNELS_REGISTER_TILES_H
#define AD_KERNELS_REGISTER_TILES_H

#include "ad/kernels/simd.h"
#ifdef KERNEL_ROUNDED
#include "ad/kernels/pairs.h"
#endif

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    MOST_VECTORS = 8, /* in a tile of few rows, which needs them to hide latency */
    PANEL = TILE_VECTORS * LANES,
    STEPS_AHEAD = 6, /* which covers the latency of L2 */
};

/* The product for one strip of rows of c, over one block of b. */
typedef struct {
    int64_t depth, cols;
    const real *a, *b, *bias, *factor;
    real *c;
    real *packed; /* if not NULL, where to leave a packed copy of b */
    real *copied; /* likewise for a transposed a, which the first tile copies for the others */
    int64_t a_row_step, a_col_step, b_row_step, b_panel_step, c_row_step;
    bool accumulate;
} strip;

static inline ad_matrix from_element(ad_matrix matrix, int64_t row, int64_t col)
{
    matrix.data = (const real *)matrix.data + row * matrix.row_step + col * matrix.col_step;
    return matrix;
}

/* The size of the fewest equal parts of `count` that are at most `most`, in whole units. */
static inline int64_t even_part(int64_t count, int64_t most, int64_t unit)
{
    if (count <= most)
        return count;
    int64_t parts = (count + most - 1) / most;
    return ad_round_up((count + parts - 1) / parts, unit);
}

/* Points the strip at up to `cols` columns of c, for the block of the depth from `first_k`. */
INLINE void aim_strip(strip *s, const ad_gemm *gemm, int64_t row, int64_t col, int64_t cols,
                      int64_t first_k)
{
    int64_t at = row * gemm->c_row_step + col;
    s->cols = lesser(cols, gemm->n - col);
    s->bias = gemm->bias && first_k == 0 ? (const real *)gemm->bias + col : NULL;
    s->factor = gemm->factor ? (const real *)gemm->factor + at : NULL;
    s->c = (real *)gemm->c + at;
    s->c_row_step = gemm->c_row_step;
    s->accumulate = gemm->accumulate || first_k > 0;
}

INLINE void skip_rows(strip *s, int64_t rows)
{
    s->a += rows * s->a_row_step;
    s->c += rows * s->c_row_step;
    s->factor = s->factor ? s->factor + rows * s->c_row_step : NULL;
}

/* What the compiler should know of a tile. */
typedef struct {
    int rows, vectors;
    int64_t last; /* elements in a row's last vector */
    bool packs, copies;
} tile_form;

typedef vec tile_row[MOST_VECTORS];

INLINE int64_t elements_in(tile_form form, int vector)
{
    return vector + 1 < form.vectors ? LANES : form.last;
}

INLINE vec load_b(const strip *s, const real *b, int vector)
{
    return load(b + vector / TILE_VECTORS * s->b_panel_step + vector % TILE_VECTORS * LANES);
}

/* Asks for the line that each row ends in, since the tile before has the one it starts in. */
INLINE void prefetch_tile(const strip *s, tile_form form, const real *first, bool writes)
{
    UNROLLED (r, form.rows)
        UNROLLED (v, form.vectors)
            if ((form.vectors - 1 - v) * VECTOR_BYTES % 64 == 0)
                prefetch(first + r * s->c_row_step + v * LANES + LANES - 1, writes);
}

INLINE vec bias_at(const strip *s, tile_form form, int64_t col, int vector)
{
    return s->bias ? load_upto(s->bias + col + vector * LANES, elements_in(form, vector))
                   : splat(0);
}

#ifdef KERNEL_ROUNDED
#define COPIES false
#define FIRST_SUM(s, form, col, vector) splat(0)
#define ADD_TERM(sum, a, b) add_pair_products(sum, a, b)

/* a and b have come to their last step, which holds their units. */
INLINE void finish_sums(const strip *s, tile_form form, tile_row *sum, const real *a, const real *b,
                        int64_t col)
{
    UNROLLED (v, form.vectors) {
        vec units = load_b(s, b, v), bias = bias_at(s, form, col, v);
        UNROLLED (r, form.rows)
            sum[r][v] = sums_to_reals(sum[r][v]) * units * a[r * s->a_row_step] + bias;
    }
}
#else
#define COPIES true
#define FIRST_SUM bias_at
#define ADD_TERM(sum, a, b) ((sum) + *(a) * (b))
#define finish_sums(...) (void)0
#endif

INLINE void add_terms(const strip *s, tile_form form, tile_row *sum, const real *a, const real *b)
{
    UNROLLED (r, form.rows)
        UNROLLED (v, form.vectors)
            sum[r][v] = ADD_TERM(sum[r][v], a + r * s->a_row_step, load_b(s, b, v));
}

INLINE void write_rows(const strip *s, tile_form form, tile_row *sum, int64_t at)
{
    if (s->factor)
        UNROLLED (r, form.rows)
            UNROLLED (v, form.vectors)
                sum[r][v] *=
                    load_upto(s->factor + at + r * s->c_row_step + v * LANES, elements_in(form, v));
    real *c = s->c + at;
    if (s->accumulate)
        UNROLLED (r, form.rows)
            UNROLLED (v, form.vectors)
                sum[r][v] += load_upto(c + r * s->c_row_step + v * LANES, elements_in(form, v));
    UNROLLED (r, form.rows)
        UNROLLED (v, form.vectors)
            store_upto(c + r * s->c_row_step + v * LANES, sum[r][v], elements_in(form, v));
}

INLINE void multiply_tile(const strip *s, tile_form form, const real *b, int64_t col)
{
    tile_row sum[TILE_ROWS];
    UNROLLED (v, form.vectors) {
        vec start = FIRST_SUM(s, form, col, v);
        UNROLLED (r, form.rows)
            sum[r][v] = start;
    }
    prefetch_tile(s, form, s->c + col, true);
    if (s->factor)
        prefetch_tile(s, form, s->factor + col, false);
    const real *a = s->a;
    real *packed = form.packs ? s->packed + col / PANEL * PANEL * s->depth + col % PANEL : NULL;
    real *copied = s->copied;
#pragma GCC unroll 2
    for (int64_t k = s->depth; k > 0; k--, a += s->a_col_step, b += s->b_row_step) {
        add_terms(s, form, sum, a, b);
        if (form.copies) {
            memcpy(copied, a, form.rows * sizeof(real));
            copied += form.rows;
            prefetch(a + STEPS_AHEAD * s->a_col_step + form.rows - 1, false);
        }
        if (form.packs) {
            UNROLLED (v, form.vectors)
                store(packed + v * LANES, load_b(s, b, v));
            packed += PANEL;
            prefetch(b + PANEL, false); /* the next tile's */
        }
    }
    finish_sums(s, form, sum, a, b, col);
    write_rows(s, form, sum, col);
}

INLINE void multiply_strip(const strip *shared, int rows, bool packs)
{
    strip s = *shared; /* a copy, which stores cannot alias */
    const real *b = s.b;
    int64_t col = 0;
    if (COPIES && s.copied) {
        s.a_row_step = 1; /* as it was, but now the compiler knows */
        multiply_tile(&s, (tile_form){rows, TILE_VECTORS, LANES, packs, true}, b, col);
        s.a = s.copied;
        s.a_col_step = rows;
        col += PANEL;
        b += s.b_panel_step;
    }
    const int panels = MOST_VECTORS / TILE_VECTORS / rows;
    for (; panels > 1 && s.cols - col >= panels * PANEL; col += panels * PANEL) {
        multiply_tile(&s, (tile_form){rows, panels * TILE_VECTORS, LANES}, b, col);
        b += panels * s.b_panel_step;
    }
    /* One vector on its own has too few sums to hide latency, so it joins the last panel. */
    int64_t rest = s.cols % PANEL;
    bool joins = rows == TILE_ROWS && !packs && s.cols - col > PANEL && rest > 0 && rest <= LANES;
    for (; s.cols - col >= (joins ? 2 * PANEL : PANEL); col += PANEL, b += s.b_panel_step)
        multiply_tile(&s, (tile_form){rows, TILE_VECTORS, LANES, packs}, b, col);
    if (joins) {
        for (int half = 0; half < 2; half++, skip_rows(&s, TILE_ROWS / 2))
            multiply_tile(&s, (tile_form){TILE_ROWS / 2, TILE_VECTORS + 1, rest}, b, col);
        return;
    }
    for (; s.cols - col > LANES; col += 2 * LANES, b += 2 * LANES)
        multiply_tile(&s, (tile_form){rows, 2, s.cols - col - LANES, packs}, b, col);
    if (col < s.cols)
        multiply_tile(&s, (tile_form){rows, 1, s.cols - col, packs}, b, col);
}

#define STRIP_KERNEL(rows)                                                                         \
    static void strip_of_##rows(const strip *s)                                                    \
    {                                                                                              \
        multiply_strip(s, rows, false);                                                            \
    }
STRIP_KERNEL(1)
STRIP_KERNEL(2)
STRIP_KERNEL(3)
STRIP_KERNEL(4)
STRIP_KERNEL(5)
STRIP_KERNEL(6)

/* Takes a strip of the rows that are left, and returns how many that was. */
static int64_t multiply_next_strip(const strip *s, int64_t rows)
{
    static void (*const kernels[])(const strip *) = {strip_of_1, strip_of_2, strip_of_3,
                                                     strip_of_4, strip_of_5, strip_of_6};
    /* Two middling strips keep the pipeline fuller than a whole one and a sliver. */
    int64_t take = rows > TILE_ROWS && rows < 10 ? (rows + 1) / 2 : lesser(rows, TILE_ROWS);
    kernels[take - 1](s);
    return take;
}

#endif
