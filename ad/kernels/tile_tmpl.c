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
    case AD_REDUCE_SUM:
        return a + b;
    case AD_SUB:
        return a - b;
    case AD_MUL:
        return a * b;
    case AD_DIV:
        return a / b;
    case AD_MUL_ADD:
        return a * b + c;
    case AD_GREATER:
        return choose(a > b, splat(1), splat(0));
    case AD_WHERE:
        return choose(a != 0, b, c);
    case AD_MAXIMUM:
    case AD_REDUCE_MAX:
        return vec_max(a, b);
    case AD_MINIMUM:
        return -vec_max(-a, -b);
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

static void copy(const ad_tile *tile)
{
    enum { STRIP = 16 };
    int64_t to_step = tile->col_step[0], from_step = tile->col_step[1];
    if (to_step <= 1 && from_step <= 1) {
        map(tile, AD_COPY, 1);
    } else if (to_step == 1 && tile->row_step[1] == 1) {
        for (int64_t col = 0; col < tile->cols; col += STRIP)
            transpose_strip(row_of(tile, 0, 0) + col, tile->row_step[0],
                            row_of(tile, 1, 0) + col * from_step, from_step, tile->rows,
                            lesser(STRIP, tile->cols - col));
    } else {
        for (int64_t row = 0; row < tile->rows; row++)
            for (int64_t col = 0; col < tile->cols; col++)
                row_of(tile, 0, row)[col * to_step] = row_of(tile, 1, row)[col * from_step];
    }
}

/* Reductions work in blocks, which hides latency and keeps long float32 sums accurate. */
enum { CHAINS = 4, BLOCK_ROWS = 32, BLOCK_COLS = 4096 };

INLINE real identity(ad_tile_op op)
{
    return op == AD_REDUCE_SUM ? 0 : -INFINITY;
}

/* Combines `count` vectors of `n` elements that lie `step` apart. */
INLINE vec fold(ad_tile_op op, const real *x, int64_t count, int64_t step, int64_t n)
{
    vec none = splat(identity(op)), part[CHAINS] = {none, none, none, none};
    int64_t i = 0;
    for (; i + CHAINS <= count; i += CHAINS)
        for (int chain = 0; chain < CHAINS; chain++)
            part[chain] = combine(op, part[chain], load_upto(x + (i + chain) * step, n), none);
    for (; i < count; i++)
        part[0] = combine(op, part[0], load_upto(x + i * step, n), none);
    vec low = combine(op, part[0], part[1], none), high = combine(op, part[2], part[3], none);
    return combine(op, low, high, none);
}

INLINE void reduce_row(ad_tile_op op, const real *x, int64_t cols, real *out)
{
    double total = *out;
    for (int64_t first = 0; first < cols; first += BLOCK_COLS) {
        int64_t count = lesser(BLOCK_COLS, cols - first), rest = count % LANES;
        vec part = fold(op, x + first, count / LANES, LANES, LANES);
        vec last = keep_upto(load_upto(x + first + count - rest, rest), rest, identity(op));
        part = combine(op, part, last, part);
        total = op == AD_REDUCE_SUM ? total + lane_sum(part)
                                    : lane_max(vec_max(part, splat((real)total)));
    }
    *out = (real)total;
}

INLINE void reduce(const ad_tile *tile, ad_tile_op op)
{
    if (tile->col_step[0] == 0) {
        for (int64_t row = 0; row < tile->rows; row++)
            reduce_row(op, row_of(tile, 1, row), tile->cols, row_of(tile, 0, row));
        return;
    }
    int64_t block = tile->row_step[0] == 0 ? BLOCK_ROWS : 1;
    int64_t cols = tile->cols, step = tile->row_step[1];
    for (int64_t row = 0; row < tile->rows; row += block) {
        real *out = row_of(tile, 0, row);
        const real *x = row_of(tile, 1, row);
        int64_t count = lesser(block, tile->rows - row);
        EACH_VECTOR(i, n, cols, {
            vec part = fold(op, x + i, count, step, n);
            store_upto(out + i, combine(op, load_upto(out + i, n), part, part), n);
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
TILE_KERNEL(greater, map(tile, AD_GREATER, 2))
TILE_KERNEL(where, map(tile, AD_WHERE, 3))
TILE_KERNEL(maximum, map(tile, AD_MAXIMUM, 2))
TILE_KERNEL(minimum, map(tile, AD_MINIMUM, 2))
TILE_KERNEL(reduce_sum, reduce(tile, AD_REDUCE_SUM))
TILE_KERNEL(reduce_max, reduce(tile, AD_REDUCE_MAX))

const ad_tile_kernels VARIANT(ad_tile_kernels) = {{
    [AD_COPY] = copy,
    [AD_ADD] = add,
    [AD_SUB] = subtract,
    [AD_MUL] = multiply,
    [AD_DIV] = divide,
    [AD_MUL_ADD] = multiply_add,
    [AD_GREATER] = greater,
    [AD_WHERE] = where,
    [AD_MAXIMUM] = maximum,
    [AD_MINIMUM] = minimum,
    [AD_REDUCE_SUM] = reduce_sum,
    [AD_REDUCE_MAX] = reduce_max,
}};
