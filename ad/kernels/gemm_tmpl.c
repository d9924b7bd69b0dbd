/* Matrix products. A tile of c lives in registers, a strip of a in L1, and a block of b in L2. */
#include "ad/kernels/transpose.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    MOST_VECTORS = 8, /* in a tile of few rows, which needs them to hide latency */
    PANEL = TILE_VECTORS * LANES,
    BLOCK_DEPTH = 128,
    BLOCK_COLS = 1024 / sizeof(real),
    BLOCK_ROWS = 16 * TILE_ROWS,
    IN_PLACE_COUNT = 32768 / sizeof(real), /* a matrix this small is not worth packing */
};

/* The product for one strip of rows of c, over one block of b. */
typedef struct {
    int64_t depth, cols;
    const real *a, *b, *bias;
    real *c;
    int64_t a_row_step, a_col_step, b_row_step, b_panel_step, c_row_step;
    bool accumulate;
} strip;

/* The last of the tile's vectors has `last` elements. */
INLINE void multiply_tile(const strip *s, const real *b, int64_t col, int rows, int vectors,
                          int64_t last)
{
    vec sum[TILE_ROWS][MOST_VECTORS];
    real *c = s->c + col;
#pragma GCC unroll 8
    for (int v = 0; v < vectors; v++) {
        int64_t n = v + 1 < vectors ? LANES : last;
        vec start = s->bias ? load_upto(s->bias + col + v * LANES, n) : splat(0);
#pragma GCC unroll 6
        for (int r = 0; r < rows; r++) {
            sum[r][v] = start;
            if (v * VECTOR_BYTES % 64 == 0)
                __builtin_prefetch(c + r * s->c_row_step + v * LANES, 1);
        }
    }
    const real *a = s->a;
#pragma GCC unroll 2
    for (int64_t k = s->depth; k > 0; k--, a += s->a_col_step, b += s->b_row_step) {
#pragma GCC unroll 6
        for (int r = 0; r < rows; r++)
#pragma GCC unroll 8
            for (int v = 0; v < vectors; v++)
                sum[r][v] += a[r * s->a_row_step] * load(b + v / TILE_VECTORS * s->b_panel_step +
                                                         v % TILE_VECTORS * LANES);
    }
#pragma GCC unroll 6
    for (int r = 0; r < rows; r++, c += s->c_row_step)
#pragma GCC unroll 8
        for (int v = 0; v < vectors; v++) {
            int64_t n = v + 1 < vectors ? LANES : last;
            real *to = c + v * LANES;
            store_upto(to, s->accumulate ? sum[r][v] + load_upto(to, n) : sum[r][v], n);
        }
}

INLINE void multiply_strip(const strip *shared, int rows)
{
    const strip s = *shared; /* a copy, which stores cannot alias */
    const real *b = s.b;
    int64_t col = 0;
    const int panels = MOST_VECTORS / TILE_VECTORS / rows;
    for (; panels > 1 && s.cols - col >= panels * PANEL; col += panels * PANEL) {
        multiply_tile(&s, b, col, rows, panels * TILE_VECTORS, LANES);
        b += panels * s.b_panel_step;
    }
    for (; s.cols - col >= PANEL; col += PANEL, b += s.b_panel_step)
        multiply_tile(&s, b, col, rows, TILE_VECTORS, LANES);
    for (; s.cols - col > LANES; col += 2 * LANES, b += 2 * LANES)
        multiply_tile(&s, b, col, rows, 2, s.cols - col - LANES);
    if (col < s.cols)
        multiply_tile(&s, b, col, rows, 1, s.cols - col);
}

#define STRIP_KERNEL(rows)                                                                         \
    static void strip_of_##rows(const strip *s)                                                    \
    {                                                                                              \
        multiply_strip(s, rows);                                                                   \
    }
STRIP_KERNEL(1)
STRIP_KERNEL(2)
STRIP_KERNEL(3)
STRIP_KERNEL(4)
STRIP_KERNEL(5)
STRIP_KERNEL(6)

static void multiply_strips(strip s, int64_t rows)
{
    static void (*const kernels[])(const strip *) = {strip_of_1, strip_of_2, strip_of_3,
                                                     strip_of_4, strip_of_5, strip_of_6};
    while (rows > 0) {
        /* Two middling strips keep the pipeline fuller than a whole one and a sliver. */
        int64_t take = rows > TILE_ROWS && rows < 10 ? (rows + 1) / 2 : lesser(rows, TILE_ROWS);
        kernels[take - 1](&s);
        rows -= take;
        s.a += take * s.a_row_step;
        s.c += take * s.c_row_step;
    }
}

static ad_matrix from_element(ad_matrix matrix, int64_t row, int64_t col)
{
    matrix.data = (const real *)matrix.data + row * matrix.row_step + col * matrix.col_step;
    return matrix;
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
        for (int64_t col = 0; col < n; col += PANEL)
            transpose_strip(to + col * k, PANEL, from + col * b.col_step, b.col_step, k,
                            lesser(PANEL, n - col));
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

/* Points the strip at a block of b: where it lies if that is as quick, else packed. */
static void find_block(const ad_gemm *gemm, int64_t first_k, int64_t first_col, real *scratch,
                       strip *s)
{
    ad_matrix b = from_element(gemm->b, first_k, first_col);
    s->b_row_step = PANEL;
    if (gemm->packed_b) {
        s->b = (const real *)gemm->packed_b + first_col * gemm->k + first_k * PANEL;
        s->b_panel_step = gemm->k * PANEL;
    } else if (b.col_step == 1 && s->cols % LANES == 0 &&
               (s->depth * b.row_step <= IN_PLACE_COUNT || gemm->m <= TILE_ROWS)) {
        s->b = b.data;
        s->b_row_step = b.row_step;
        s->b_panel_step = PANEL;
    } else {
        pack(b, s->depth, s->cols, scratch);
        s->b = scratch;
        s->b_panel_step = s->depth * PANEL;
    }
}

/* A large transposed a is packed a few strips at a time, since its long steps defeat the cache. */
static void multiply_block(strip s, ad_matrix a, int64_t rows, real *scratch)
{
    bool in_place = a.col_step == 1 || s.depth * a.col_step <= IN_PLACE_COUNT || s.cols <= PANEL;
    s.a_row_step = a.row_step;
    s.a_col_step = TILE_ROWS;
    while (!in_place && rows >= TILE_ROWS) {
        int64_t strips = lesser(BLOCK_ROWS, rows) / TILE_ROWS, size = s.depth * TILE_ROWS;
        for (int64_t k = 0; k < s.depth; k++)
            for (int64_t i = 0; i < strips; i++)
                memcpy(scratch + i * size + k * TILE_ROWS, from_element(a, i * TILE_ROWS, k).data,
                       TILE_ROWS * sizeof(real));
        for (int64_t i = 0; i < strips; i++, s.c += TILE_ROWS * s.c_row_step) {
            s.a = scratch + i * size;
            strip_of_6(&s);
        }
        a = from_element(a, strips * TILE_ROWS, 0);
        rows -= strips * TILE_ROWS;
    }
    s.a = a.data;
    s.a_col_step = a.col_step;
    multiply_strips(s, rows);
}

static void multiply(const ad_gemm *gemm, void *scratch)
{
    real *a_scratch = scratch, *b_scratch = a_scratch + BLOCK_DEPTH * BLOCK_ROWS;
    /* With nothing to pack, L2 has room for a deeper block, which saves passes over c. */
    int64_t deepest = gemm->packed_b && gemm->a.col_step == 1 ? 2 * BLOCK_DEPTH : BLOCK_DEPTH;
    int64_t blocks = (gemm->k + deepest - 1) / deepest;
    int64_t depth = (gemm->k + blocks - 1) / blocks;
    for (int64_t col = 0; col < gemm->n; col += BLOCK_COLS)
        for (int64_t k = 0; k < gemm->k; k += depth) {
            strip s = {.depth = lesser(depth, gemm->k - k),
                       .cols = lesser(BLOCK_COLS, gemm->n - col),
                       .bias = gemm->bias && k == 0 ? (const real *)gemm->bias + col : NULL,
                       .c = (real *)gemm->c + col,
                       .c_row_step = gemm->c_row_step,
                       .accumulate = gemm->accumulate || k > 0};
            find_block(gemm, k, col, b_scratch, &s);
            multiply_block(s, from_element(gemm->a, 0, k), gemm->m, a_scratch);
        }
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

enum { SCRATCH_COUNT = (BLOCK_ROWS + BLOCK_COLS) * BLOCK_DEPTH };
const ad_gemm_kernels VARIANT(ad_gemm_kernels) = {PANEL, SCRATCH_COUNT, pack, multiply,
                                                  to_bfloat16};
