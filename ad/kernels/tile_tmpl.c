/* Copies, arithmetic and reductions over a tile. */
#include "ad/kernels/transpose.h"

INLINE real *row_of(const ad_tile *tile, int operand, int64_t row)
{
    return (real *)tile->data[operand] + row * tile->row_step[operand];
}

INLINE vec combine(ad_tile_op op, vec a, vec b, vec c)
{
    switch (op) {
    case AD_ADD:
        return a + b;
    case AD_SUB:
        return a - b;
    case AD_MUL:
        return a * b;
    case AD_DIV:
        return a / b;
    case AD_MUL_ADD:
        return a * b + c;
    case AD_MUL_MUL:
        return a * b * c;
    case AD_GREATER:
        return choose(a > b, splat(1), splat(0));
    case AD_WHERE:
        return choose(a != 0, b, c);
    case AD_MAXIMUM:
        return vec_max(a, b);
    case AD_MINIMUM:
        return -vec_max(-a, -b);
    case AD_ATAN2:
        return MATH2(atan2, u10, a, b);
    default:
        return a;
    }
}

/* Bit i of `dense` says that input i advances along a row. */
INLINE void map_rows(const ad_tile *shared, ad_tile_op op, int inputs, unsigned dense)
{
    const ad_tile tile = *shared; /* a copy, which stores cannot alias */
    for (int64_t row = 0; row < tile.rows; row++) {
        real *out = row_of(&tile, 0, row);
        const real *a = row_of(&tile, 1, row);
        const real *b = inputs > 1 ? row_of(&tile, 2, row) : a;
        const real *c = inputs > 2 ? row_of(&tile, 3, row) : a;
        vec a0 = splat(*a), b0 = splat(*b), c0 = splat(*c);
        EACH_VECTOR(i, n, tile.cols, {
            vec x = dense & 1 ? load_upto(a + i, n) : a0;
            vec y = dense & 2 ? load_upto(b + i, n) : b0;
            vec z = dense & 4 ? load_upto(c + i, n) : c0;
            store_upto(out + i, combine(op, x, y, z), n);
        });
    }
}

INLINE void map(const ad_tile *tile, ad_tile_op op, int inputs)
{
    unsigned dense = 0, all = (1U << inputs) - 1;
    for (int input = 0; input < inputs; input++)
        dense |= (unsigned)(tile->col_step[input + 1] != 0) << input;
    if (dense == all)
        map_rows(tile, op, inputs, all);
    else if (dense == 1)
        map_rows(tile, op, inputs, 1);
    else
        map_rows(tile, op, inputs, dense);
}

INLINE void copy_spaced(real *to, int64_t to_step, const real *from, int64_t step, int64_t count)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        to[i * to_step] = from[i * step];
}

static void copy(const ad_tile *tile)
{
    enum { STRIP = 16, NARROW = 3 };
    int64_t to_step = tile->col_step[0], from_step = tile->col_step[1];
    if (to_step <= 1 && from_step <= 1 && tile->cols > NARROW) {
        map(tile, AD_COPY, 1);
    } else if (to_step == 1 && from_step > 1 && tile->row_step[1] == 1) {
        for (int64_t col = 0; col < tile->cols; col += STRIP)
            transpose_strip(row_of(tile, 0, 0) + col, tile->row_step[0],
                            row_of(tile, 1, 0) + col * from_step, from_step, tile->rows,
                            lesser(STRIP, tile->cols - col));
    } else if (tile->cols <= NARROW) {
        for (int64_t col = 0; col < tile->cols; col++)
            copy_spaced(row_of(tile, 0, 0) + col * to_step, tile->row_step[0],
                        row_of(tile, 1, 0) + col * from_step, tile->row_step[1], tile->rows);
    } else {
        for (int64_t row = 0; row < tile->rows; row++)
            copy_spaced(row_of(tile, 0, row), to_step, row_of(tile, 1, row), from_step, tile->cols);
    }
}

/* Reductions work in blocks, which hides latency and keeps long float32 sums accurate. */
enum { CHAINS = 4, BLOCK_ROWS = 16, BLOCK_COLS = 4096 };

INLINE real identity(ad_tile_op op)
{
    return op == AD_REDUCE_MAX ? -INFINITY : 0;
}

INLINE vec merge(ad_tile_op op, vec a, vec b)
{
    return op == AD_REDUCE_MAX ? vec_max(a, b) : a + b;
}

/* Where a reduction reads. Only a dot product uses `y`. */
typedef struct {
    const real *x, *y;
    int64_t x_step, y_step;
} terms;

INLINE terms terms_from(ad_tile_op op, const ad_tile *tile, int64_t row, int64_t col, bool down)
{
    int second = op == AD_REDUCE_DOT ? 2 : 1;
    return (terms){row_of(tile, 1, row) + col, row_of(tile, second, row) + col,
                   down ? tile->row_step[1] : LANES, down ? tile->row_step[second] : LANES};
}

INLINE vec term(ad_tile_op op, terms from, int64_t i, int64_t n)
{
    vec x = load_upto(from.x + i * from.x_step, n);
    return op == AD_REDUCE_DOT ? x * load_upto(from.y + i * from.y_step, n) : x;
}

INLINE void reduce_row(ad_tile_op op, const ad_tile *tile, int64_t row)
{
    real *out = row_of(tile, 0, row);
    double total = *out;
    for (int64_t first = 0; first < tile->cols; first += BLOCK_COLS) {
        terms from = terms_from(op, tile, row, first, false);
        int64_t count = lesser(BLOCK_COLS, tile->cols - first), whole = count / LANES, i = 0;
        vec none = splat(identity(op)), part[CHAINS] = {none, none, none, none};
        for (; i + CHAINS <= whole; i += CHAINS)
            UNROLLED (chain, CHAINS)
                part[chain] = merge(op, part[chain], term(op, from, i + chain, LANES));
        vec all = merge(op, merge(op, part[0], part[1]), merge(op, part[2], part[3]));
        for (; i * LANES < count; i++) {
            int64_t n = count - i * LANES;
            all = merge(op, all, keep_upto(term(op, from, i, n), n, identity(op)));
        }
        total = op == AD_REDUCE_MAX ? lane_max(vec_max(all, splat((real)total)))
                                    : total + lane_sum(all);
    }
    *out = (real)total;
}

/* Reduces `count` rows of some adjacent vectors, of `n` elements each. */
INLINE void reduce_down(ad_tile_op op, terms from, int64_t count, int vectors, int64_t n, real *out)
{
    vec part[CHAINS];
    UNROLLED (v, vectors)
        part[v] = splat(identity(op));
    for (int64_t i = 0; i < count; i++)
        UNROLLED (v, vectors) {
            terms beside = {from.x + v * LANES, from.y + v * LANES, from.x_step, from.y_step};
            part[v] = merge(op, part[v], term(op, beside, i, n));
        }
    UNROLLED (v, vectors)
        store_upto(out + v * LANES, merge(op, load_upto(out + v * LANES, n), part[v]), n);
}

INLINE void reduce(const ad_tile *shared, ad_tile_op op)
{
    const ad_tile tile = *shared;
    if (tile.col_step[0] == 0) {
        for (int64_t row = 0; row < tile.rows; row++)
            reduce_row(op, &tile, row);
        return;
    }
    int64_t block = tile.row_step[0] == 0 ? BLOCK_ROWS : 1;
    for (int64_t row = 0; row < tile.rows; row += block) {
        real *out = row_of(&tile, 0, row);
        int64_t count = lesser(block, tile.rows - row), col = 0;
        for (; col + CHAINS * LANES <= tile.cols; col += CHAINS * LANES)
            reduce_down(op, terms_from(op, &tile, row, col, true), count, CHAINS, LANES, out + col);
        EACH_VECTOR(i, n, tile.cols - col, {
            reduce_down(op, terms_from(op, &tile, row, col + i, true), count, 1, n, out + col + i);
        });
    }
}

#define TILE_KERNEL(name, body)                                                                    \
    static void name(const ad_tile *tile)                                                          \
    {                                                                                              \
        (body);                                                                                    \
    }
TILE_KERNEL(add, map(tile, AD_ADD, 2))
TILE_KERNEL(subtract, map(tile, AD_SUB, 2))
TILE_KERNEL(multiply, map(tile, AD_MUL, 2))
TILE_KERNEL(divide, map(tile, AD_DIV, 2))
TILE_KERNEL(multiply_add, map(tile, AD_MUL_ADD, 3))
TILE_KERNEL(multiply_twice, map(tile, AD_MUL_MUL, 3))
TILE_KERNEL(greater, map(tile, AD_GREATER, 2))
TILE_KERNEL(where, map(tile, AD_WHERE, 3))
TILE_KERNEL(maximum, map(tile, AD_MAXIMUM, 2))
TILE_KERNEL(minimum, map(tile, AD_MINIMUM, 2))
TILE_KERNEL(angle, map(tile, AD_ATAN2, 2))
TILE_KERNEL(reduce_sum, reduce(tile, AD_REDUCE_SUM))
TILE_KERNEL(reduce_max, reduce(tile, AD_REDUCE_MAX))
TILE_KERNEL(reduce_dot, reduce(tile, AD_REDUCE_DOT))

const ad_tile_kernels VARIANT(ad_tile_kernels) = {{
    [AD_COPY] = copy,
    [AD_ADD] = add,
    [AD_SUB] = subtract,
    [AD_MUL] = multiply,
    [AD_DIV] = divide,
    [AD_MUL_ADD] = multiply_add,
    [AD_MUL_MUL] = multiply_twice,
    [AD_GREATER] = greater,
    [AD_WHERE] = where,
    [AD_MAXIMUM] = maximum,
    [AD_MINIMUM] = minimum,
    [AD_ATAN2] = angle,
    [AD_REDUCE_SUM] = reduce_sum,
    [AD_REDUCE_MAX] = reduce_max,
    [AD_REDUCE_DOT] = reduce_dot,
}};
