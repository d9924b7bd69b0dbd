/* The core of a matrix product: tiles of c that stay in registers. */
#ifndef AD_KERNELS_REGISTER_TILES_H
#define AD_KERNELS_REGISTER_TILES_H

#include "ad/kernels/simd.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    MOST_VECTORS = 8, /* in a tile of few rows, which needs them to hide latency */
    PANEL = TILE_VECTORS * LANES,
    SHALLOW_DEPTH = 4,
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

INLINE void add_terms(const strip *s, tile_form form, tile_row *sum, const real *a, const real *b)
{
    UNROLLED (r, form.rows)
        UNROLLED (v, form.vectors)
            sum[r][v] += a[r * s->a_row_step] * load_b(s, b, v);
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
        vec start = s->bias ? load_upto(s->bias + col + v * LANES, elements_in(form, v)) : splat(0);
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
    write_rows(s, form, sum, col);
}

INLINE void multiply_strip(const strip *shared, int rows, bool packs)
{
    strip s = *shared; /* a copy, which stores cannot alias */
    const real *b = s.b;
    int64_t col = 0;
    if (s.copied) {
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

/* A product so shallow that setting up a tile would cost more than its sums. Here a panel of b
 * stays in registers instead, and the rows pass by. Its columns are whole panels. */
INLINE void multiply_shallow(const strip *shared, int64_t rows, int depth)
{
    const strip s = *shared;
    const tile_form form = {1, TILE_VECTORS, LANES};
    for (int64_t col = 0; col < s.cols; col += PANEL) {
        tile_row bias, b[SHALLOW_DEPTH];
        UNROLLED (v, TILE_VECTORS) {
            bias[v] = s.bias ? load(s.bias + col + v * LANES) : splat(0);
            UNROLLED (k, depth)
                b[k][v] = load_b(&s, s.b + col / PANEL * s.b_panel_step + k * s.b_row_step, v);
        }
        for (int64_t row = 0; row < rows; row++) {
            tile_row sum;
            UNROLLED (v, TILE_VECTORS) {
                sum[v] = bias[v];
                UNROLLED (k, depth)
                    sum[v] += s.a[row * s.a_row_step + k * s.a_col_step] * b[k][v];
            }
            write_rows(&s, form, &sum, row * s.c_row_step + col);
        }
    }
}

#endif
