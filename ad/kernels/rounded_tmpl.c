/* Matrix products in 16-bit integers, of which an instruction multiplies twice as many.
 *
 * A line is a row of a, or a column of b, over one block of the depth. It is scaled to a 2-norm
 * just under 2^15, so by Cauchy and Schwarz no 32-bit sum can overflow. Step i of a rounded line
 * pairs element i with the one half a line further on. One more step holds the line's unit, which
 * is not finite if any element was not. */
#include "ad/kernels/register_tiles.h"
#include "ad/kernels/transpose.h"
#include <float.h>

enum {
    BLOCK_DEPTH = 512,
    MOST_STEPS = BLOCK_DEPTH / 2 + 1,
    LINE_COUNT = 64 / sizeof(real),
    BLOCK_COLS = 256,
    B_COUNT = MOST_STEPS * BLOCK_COLS,
    A_COUNT = 2 * B_COUNT,
    MOST_LINES = 1024,
};

typedef struct {
    real b[B_COUNT], a[A_COUNT + MOST_STEPS * 2 * LINE_COUNT];
} workspace;

static const real norm = 32760;

/* Sums of squares start here, so that a line of zeros has a scale and no sum is denormal. */
static const real least_squares = FLT_MIN;

INLINE int64_t steps_for(int64_t depth)
{
    return (depth + 1) / 2;
}

/* ---- Lines that lie along memory ---- */

INLINE void round_line(const real *from, int64_t depth, real scale, real *to)
{
    int64_t steps = steps_for(depth), i = 0;
    for (; i + LANES <= depth - steps; i += LANES)
        store(to + i, round_to_pairs(load(from + i), load(from + steps + i), splat(scale)));
    if (i < steps)
        store(to + i, round_to_pairs(load_upto(from + i, steps - i),
                                     load_upto(from + steps + i, depth - steps - i), splat(scale)));
}

/* The room for a rounded line: an odd number of cache lines, so that lines share no cache set. */
INLINE int64_t pitch_for(int64_t count)
{
    return ((count + LINE_COUNT - 1) / LINE_COUNT | 1) * LINE_COUNT;
}

/* Rounds the rows of [lines, depth] into [lines, pitch]. */
static void round_rows(const real *from, int64_t step, int64_t lines, int64_t depth, real *to,
                       int64_t pitch)
{
    for (int64_t first = 0; first < lines; first += 4) {
        const real *line[4];
        vec squares[4];
        UNROLLED (r, 4) {
            line[r] = from + lesser(first + r, lines - 1) * step;
            squares[r] = splat(least_squares);
        }
        EACH_VECTOR(i, n, depth, {
            UNROLLED (r, 4) {
                vec x = load_upto(line[r] + i, n);
                squares[r] += x * x;
                prefetch(line[r] + 4 * step + i, false);
    }
});
quad lengths = _mm_sqrt_ps(four_sums(squares));
quad scales = norm / lengths, units = lengths * (1 / norm);
UNROLLED (r, 4)
    if (first + r < lines) {
        round_line(line[r], depth, scales[r], to + (first + r) * pitch);
        to[(first + r) * pitch + steps_for(depth)] = units[r];
    }
}
}

/* ---- Lines that lie across memory ---- */

/* Where rounded columns go. Each panel of them has a row for each step. */
typedef struct {
    real *data;
    int64_t row_step, panel_step;
} panels;

INLINE real *in_panels(panels to, int64_t step, uint64_t col)
{
    return to.data + col / PANEL * to.panel_step + step * to.row_step + col % PANEL;
}

/* Rounds the columns of [depth, lines], and pads them with zeros to a whole vector. Both passes go
 * a few rows at a time, which the processor can foresee. */
static void round_columns(const real *from, int64_t step, int64_t depth, int64_t lines, panels to)
{
    enum { ROWS = 8 };
    vec scales[MOST_LINES / LANES];
    int64_t steps = steps_for(depth), vectors = (lines + LANES - 1) / LANES, row = 0;
    for (int64_t v = 0; v < vectors; v++)
        scales[v] = splat(least_squares);
    for (; row + ROWS <= depth; row += ROWS)
        EACH_VECTOR(i, n, lines, {
            vec squares = scales[i / LANES];
            UNROLLED (r, ROWS) {
                vec x = load_upto(from + (row + r) * step + i, n);
                squares += x * x;
            }
            scales[i / LANES] = squares;
        });
    EACH_VECTOR(i, n, lines, {
        vec squares = scales[i / LANES];
        for (int64_t r = row; r < depth; r++)
            squares += load_upto(from + r * step + i, n) * load_upto(from + r * step + i, n);
        vec lengths = vec_sqrt(squares);
        scales[i / LANES] = norm / lengths;
        store(in_panels(to, steps, i), lengths * (1 / norm));
    });
    for (row = 0; row + ROWS / 2 <= depth - steps; row += ROWS / 2)
        EACH_VECTOR(i, n, lines, {
            UNROLLED (r, ROWS / 2)
                store(in_panels(to, row + r, i),
                      round_to_pairs(load_upto(from + (row + r) * step + i, n),
                                     load_upto(from + (steps + row + r) * step + i, n),
                                     scales[i / LANES]));
        });
    for (; row < steps; row++)
        EACH_VECTOR(i, n, lines, {
            vec high =
                steps + row < depth ? load_upto(from + (steps + row) * step + i, n) : splat(0);
            store(in_panels(to, row, i),
                  round_to_pairs(load_upto(from + row * step + i, n), high, scales[i / LANES]));
        });
}

/* ---- Products ---- */

/* Rounds one block of b's depth into panels [steps + 1][PANEL]. */
static void pack_block(ad_matrix b, int64_t depth, int64_t cols, panels to)
{
    enum { GROUP = 16 };
    if (b.col_step == 1) {
        for (int64_t col = 0; col < cols; col += MOST_LINES)
            round_columns(from_element(b, 0, col).data, b.row_step, depth,
                          lesser(MOST_LINES, cols - col),
                          (panels){in_panels(to, 0, col), PANEL, to.panel_step});
        return;
    }
    vec rows[GROUP * (MOST_STEPS + 2 * LINE_COUNT) / LANES];
    int64_t count = steps_for(depth) + 1, pitch = pitch_for(count);
    for (int64_t col = 0; col < cols; col += GROUP) {
        int64_t lines = lesser(GROUP, cols - col);
        round_rows(from_element(b, 0, col).data, b.col_step, lines, depth, (real *)rows, pitch);
        memset((real *)rows + lines * pitch, 0, (GROUP - lines) * pitch * sizeof(real));
        transpose_strip(in_panels(to, 0, col), PANEL, (real *)rows, pitch, count, GROUP);
    }
}

/* A block lies where the exact kernel would put it, and leaves half of that room untouched. */
static panels block_of(const void *packed, int64_t k, int64_t first_k, int64_t first_col)
{
    return (panels){(real *)packed + first_col * k + first_k * PANEL, PANEL, k * PANEL};
}

static void pack(ad_matrix b, int64_t k, int64_t n, void *packed)
{
    int64_t depth = even_part(k, BLOCK_DEPTH, 1);
    for (int64_t first = 0; first < k; first += depth)
        pack_block(from_element(b, first, 0), lesser(depth, k - first), n,
                   block_of(packed, k, first, 0));
}

/* Rounds some rows of a, and points the strip at them. */
static void round_a(ad_matrix a, int64_t rows, int64_t depth, real *to, strip *s)
{
    bool along = a.col_step == 1;
    int64_t pitch = pitch_for(along ? s->depth + 1 : rows);
    s->a = to;
    s->a_row_step = along ? pitch : 1;
    s->a_col_step = along ? 1 : pitch;
    if (along)
        round_rows(a.data, a.row_step, rows, depth, to, pitch);
    else
        round_columns(a.data, a.col_step, depth, rows, (panels){to, pitch, PANEL});
}

/* Some rows of c, over one block of the depth. */
static void multiply_block(const ad_gemm *gemm, int64_t first_row, int64_t rows, int64_t first_k,
                           int64_t depth, workspace *work)
{
    strip start = {.depth = steps_for(depth), .b_row_step = PANEL};
    round_a(from_element(gemm->a, first_row, first_k), rows, depth, work->a, &start);
    int64_t cols = even_part(gemm->n, B_COUNT / (start.depth + 1) / PANEL * PANEL, PANEL);
    for (int64_t col = 0; col < gemm->n; col += cols) {
        strip s = start;
        aim_strip(&s, gemm, first_row, col, cols, first_k);
        panels b = {work->b, PANEL, (s.depth + 1) * PANEL};
        if (gemm->packed_b)
            b = block_of(gemm->packed_b, gemm->k, first_k, col);
        else
            pack_block(from_element(gemm->b, first_k, col), depth, s.cols, b);
        s.b = b.data;
        s.b_panel_step = b.panel_step;
        for (int64_t left = rows, taken; left > 0; left -= taken) {
            taken = multiply_next_strip(&s, left);
            skip_rows(&s, taken);
        }
    }
}

static void multiply(const ad_gemm *gemm, void *scratch)
{
    int64_t depth = even_part(gemm->k, BLOCK_DEPTH, 1);
    int64_t most = lesser(MOST_LINES, A_COUNT / pitch_for(steps_for(depth) + 1));
    int64_t rows = even_part(gemm->m, most, 1);
    for (int64_t row = 0; row < gemm->m; row += rows)
        for (int64_t k = 0; k < gemm->k; k += depth)
            multiply_block(gemm, row, lesser(rows, gemm->m - row), k, lesser(depth, gemm->k - k),
                           scratch);
}

const ad_gemm_kernels VARIANT(ad_rounded_kernels) = {PANEL, sizeof(workspace) / sizeof(real), pack,
                                                     multiply};
