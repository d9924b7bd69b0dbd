/* Matrix products. A tile of c lives in registers, a strip of a in L1, and a block of b in L2. */
#include "ad/kernels/register_tiles.h"
#include "ad/kernels/transpose.h"

enum {
    BLOCK_COUNT = 262144 / sizeof(real), /* elements in a block of b */
    BLOCK_DEPTH = 512,
    TRANSPOSED_DEPTH = 128, /* less, since a transposed strip of a takes more cache lines */
    IN_PLACE_COUNT = 32768 / sizeof(real), /* a matrix this small is not worth packing */
    SHALLOW_DEPTH = 4,
    SHALLOW_ROWS = 32, /* few enough that the lines being written stay in L1 */
    NARROW = PANEL * 3 / 4,
    NARROW_ROWS = 256,
};

typedef struct {
    real b[BLOCK_COUNT], a[TILE_ROWS * TRANSPOSED_DEPTH], c[NARROW * NARROW_ROWS];
} workspace;

static void strip_that_packs(const strip *s)
{
    multiply_strip(s, TILE_ROWS, true);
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

static void shallow_rows(const strip *s, int64_t rows)
{
    UNROLLED (last, SHALLOW_DEPTH)
        if (s->depth == last + 1)
            multiply_shallow(s, rows, last + 1);
}

static void read_packed(strip *s, const real *packed, int64_t depth)
{
    s->b = packed;
    s->b_row_step = PANEL;
    s->b_panel_step = depth * PANEL;
    s->packed = NULL;
}

static void multiply_band(strip *s, int64_t rows)
{
    for (int64_t take = TILE_ROWS; rows > 0; rows -= take) {
        if (s->packed) {
            strip_that_packs(s);
            read_packed(s, s->packed, s->depth);
        } else if (s->depth <= SHALLOW_DEPTH && s->cols % PANEL == 0 && rows >= TILE_ROWS) {
            take = lesser(rows, SHALLOW_ROWS);
            shallow_rows(s, take);
        } else {
            take = multiply_next_strip(s, rows);
        }
        skip_rows(s, take);
    }
}

/* A panel's columns are too many short streams for the processor to foresee. */
INLINE void prefetch_columns(ad_matrix b, int64_t k, int64_t first, int64_t end)
{
    for (int64_t col = first; col < end; col++)
        for (int64_t row = 0; row < k; row += 64 / sizeof(real))
            prefetch(from_element(b, row, col).data, false);
}

/* Lays b out as panels [k][PANEL], padded with zeros. */
static void pack(ad_matrix b, int64_t k, int64_t n, void *packed)
{
    const real *from = b.data;
    real *to = packed;
    int64_t whole = n / PANEL * PANEL;
    if (whole < n)
        memset(to + whole * k, 0, k * PANEL * sizeof(real));
    if (b.col_step != 1) {
        prefetch_columns(b, k, 0, lesser(PANEL, n));
        for (int64_t col = 0; col < n; col += PANEL) {
            prefetch_columns(b, k, col + PANEL, lesser(col + 2 * PANEL, n));
            transpose_strip(to + col * k, PANEL, from + col * b.col_step, b.col_step, k,
                            lesser(PANEL, n - col));
        }
        return;
    }
    enum { ROWS_AT_ONCE = 8 }; /* reads few enough streams to prefetch, and writes long runs */
    for (int64_t first = 0; first < k; first += ROWS_AT_ONCE) {
        int64_t end = lesser(first + ROWS_AT_ONCE, k);
        for (int64_t col = 0; col < whole; col += PANEL)
            for (int64_t row = first; row < end; row++)
                for (int lane = 0; lane < PANEL; lane += LANES)
                    store(to + col * k + row * PANEL + lane,
                          load(from + row * b.row_step + col + lane));
        for (int64_t col = whole; col < n; col += LANES)
            for (int64_t row = first; row < end; row++)
                store(to + whole * k + row * PANEL + col - whole,
                      load_upto(from + row * b.row_step + col, n - col));
    }
}

/* Points the strip at a block of b. Where it can, the first strip does any packing as it goes. */
static void find_block(const ad_gemm *gemm, int64_t first_k, int64_t first_col, real *scratch,
                       strip *s)
{
    if (gemm->packed_b) {
        read_packed(s, (const real *)gemm->packed_b + first_col * gemm->k + first_k * PANEL,
                    gemm->k);
        return;
    }
    ad_matrix b = from_element(gemm->b, first_k, first_col);
    if (b.col_step == 1 && s->cols % LANES == 0) {
        s->b = b.data;
        s->b_row_step = b.row_step;
        s->b_panel_step = PANEL;
        s->packed = s->depth * b.row_step > IN_PLACE_COUNT && gemm->m > TILE_ROWS ? scratch : NULL;
    } else {
        pack(b, s->depth, s->cols, scratch);
        read_packed(s, scratch, s->depth);
    }
}

/* Points the strip at a's rows. A large transposed a, whose long steps defeat the cache, is copied
 * if a whole tile can do that and another can gain by it. */
static void find_rows(ad_matrix a, real *scratch, strip *s)
{
    s->a = a.data;
    s->a_row_step = a.row_step;
    s->a_col_step = a.col_step;
    bool in_place =
        a.col_step == 1 || s->depth * a.col_step <= IN_PLACE_COUNT || s->cols < 2 * PANEL;
    s->copied = in_place ? NULL : scratch;
}

static void multiply_in_blocks(const ad_gemm *gemm, workspace *work)
{
    int64_t depth = even_part(gemm->k, gemm->a.col_step == 1 ? BLOCK_DEPTH : TRANSPOSED_DEPTH, 1);
    int64_t cols = even_part(gemm->n, BLOCK_COUNT / depth / PANEL * PANEL, PANEL);
    for (int64_t col = 0; col < gemm->n; col += cols)
        for (int64_t k = 0; k < gemm->k; k += depth) {
            strip s = {.depth = lesser(depth, gemm->k - k)};
            aim_strip(&s, gemm, 0, col, cols, k);
            find_block(gemm, k, col, work->b, &s);
            find_rows(from_element(gemm->a, 0, k), work->a, &s);
            multiply_band(&s, gemm->m);
        }
}

/* ---- A c too narrow to fill the tiles, as a field's first and last layers have ---- */

INLINE void write_element(const ad_gemm *gemm, int64_t row, int64_t col, real product)
{
    int64_t at = row * gemm->c_row_step + col;
    real *c = gemm->c, value = gemm->bias ? product + ((const real *)gemm->bias)[col] : product;
    value = gemm->factor ? value * ((const real *)gemm->factor)[at] : value;
    c[at] = gemm->accumulate ? c[at] + value : value;
}

/* For factors that both run along k. */
static void multiply_by_dots(const ad_gemm *shared)
{
    const ad_gemm gemm = *shared; /* a copy, which stores cannot alias */
    for (int64_t row = 0; row < gemm.m; row += 4) {
        const real *a[4];
        UNROLLED (r, 4)
            a[r] = from_element(gemm.a, lesser(row + r, gemm.m - 1), 0).data;
        for (int64_t col = 0; col < gemm.n; col++) {
            const real *b = from_element(gemm.b, 0, col).data;
            vec sum[4] = {0};
            EACH_VECTOR(k, n, gemm.k, {
                UNROLLED (r, 4)
                    sum[r] += load_upto(a[r] + k, n) * load_upto(b + k, n);
            });
            quad dots = four_sums(sum);
            UNROLLED (r, 4)
                if (row + r < gemm.m)
                    write_element(&gemm, row + r, col, dots[r]);
        }
    }
}

/* For an a that runs along m: the transpose of c is wide. */
static void multiply_transposed(const ad_gemm *gemm, workspace *work)
{
    for (int64_t first = 0; first < gemm->m; first += NARROW_ROWS) {
        int64_t rows = lesser(NARROW_ROWS, gemm->m - first);
        multiply_in_blocks(&(ad_gemm){gemm->n, rows, gemm->k, ad_transposed(gemm->b),
                                      ad_transposed(from_element(gemm->a, first, 0)), .c = work->c,
                                      rows},
                           work);
        for (int64_t col = 0; col < gemm->n; col++)
            for (int64_t row = 0; row < rows; row++)
                write_element(gemm, first + row, col, work->c[col * rows + row]);
    }
}

static void multiply(const ad_gemm *gemm, void *scratch)
{
    bool deep = gemm->k >= 4 * LANES && gemm->b.data;
    if (deep && gemm->n <= LANES / 2 && gemm->a.col_step == 1 && gemm->b.row_step == 1)
        multiply_by_dots(gemm);
    else if (deep && gemm->n <= NARROW && gemm->m >= PANEL && gemm->a.col_step != 1)
        multiply_transposed(gemm, scratch);
    else
        multiply_in_blocks(gemm, scratch);
}

/* The top half of a float32, rounded to the nearest, with ties to even. */
static void to_bfloat16(int64_t count, const void *from, uint16_t *to)
{
    for (int64_t i = 0; i < count; i++) {
        float value = (float)((const real *)from)[i];
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        to[i] = (uint16_t)(isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
}

const ad_gemm_kernels VARIANT(ad_gemm_kernels) = {PANEL, sizeof(workspace) / sizeof(real), pack,
                                                  multiply, to_bfloat16};
