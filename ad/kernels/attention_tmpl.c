/* Attention, a block of the scores at a time. Unless the weights were kept, the gradient works
 * them out again, so that no array grows with the square of the tokens. */
#include "ad/kernels/exponential.h"
#include "ad/kernels/vision.h"

enum { QUERIES, KEYS, VALUES };
enum { BLOCK_QUERIES = 60, BLOCK_KEYS = 256 }; /* the latter is a whole number of panels */

/* The elements of a packed copy of the keys or values, either way round. */
static int64_t packed_count(const ad_head *head)
{
    return ad_round_up(head->keys, head->gemm->panel) * ad_round_up(head->depth, head->gemm->panel);
}

static int64_t scratch_count(const ad_head *head)
{
    return head->gemm->scratch_count + 2 * packed_count(head) +
           2 * ad_round_up(head->keys, BLOCK_KEYS) * BLOCK_QUERIES;
}

typedef struct {
    real *for_gemm, *keys, *values, *scores;
} workspace;

static workspace lay_out(const ad_head *head, real *scratch)
{
    real *keys = scratch + head->gemm->scratch_count, *values = keys + packed_count(head);
    return (workspace){scratch, keys, values, values + packed_count(head)};
}

static ad_matrix tokens_from(const void *tokens, int64_t step, int64_t first)
{
    return (ad_matrix){(const real *)tokens + first * step, step, 1};
}

static ad_matrix input_from(const ad_head *head, int input, int64_t first)
{
    return tokens_from(head->inputs[input], head->input_step, first);
}

static real score_scale(const ad_head *head)
{
    return (real)(1 / sqrt((double)head->depth));
}

/* Weights far below rounding are raised to where their products are not denormal, and so slow. */
INLINE vec weight_of(vec logarithm)
{
    return vec_exp(vec_clamp(logarithm, BY_TYPE(-50, -500), INFINITY));
}

/* NaN may be passed over, since it reaches the weights anyway. */
INLINE vec larger(vec a, vec b)
{
    return choose(b > a, b, a);
}

/* Takes four vectors at a time, to shorten the chain of comparisons. */
INLINE real largest_of(const real *x, int64_t count)
{
    int64_t whole = (count - 1) / LANES * LANES, i = 0;
    vec most = keep_upto(load(x + whole), count - whole, -INFINITY);
    for (; i + 4 * LANES <= whole; i += 4 * LANES)
        most = larger(most, larger(larger(load(x + i), load(x + i + LANES)),
                                   larger(load(x + i + 2 * LANES), load(x + i + 3 * LANES))));
    for (; i < whole; i += LANES)
        most = larger(most, load(x + i));
    return lane_largest(most);
}

/* How many keys matter to the queries before `end`. */
static int64_t keys_in_reach(const ad_head *head, int64_t end)
{
    return head->causal ? lesser(end, head->keys) : head->keys;
}

static bool is_masked(const ad_head *head)
{
    return head->causal || head->visible;
}

/* In a query's row of `count` keys from `first`, overwrites the hidden ones, which may have
 * overflowed. Returns whether any is visible. */
static bool hide(const ad_head *head, int64_t query, int64_t first, int64_t count, real *row,
                 real value)
{
    int64_t reach = keys_in_reach(head, query + 1);
    int64_t near = reach > first ? lesser(reach - first, count) : 0;
    EACH_VECTOR(i, n, count - near, store_upto(row + near + i, splat(value), n));
    if (!head->visible)
        return near > 0;
    const real *visible = (const real *)head->visible + query * head->visible_step + first;
    vec seen = {0};
    EACH_VECTOR(i, n, near, {
        vec shown = load_upto(visible + i, n);
        store_upto(row + i, choose(shown != 0, load(row + i), splat(value)), n);
        seen += vec_abs(shown);
    });
    return lane_sum(seen) != 0;
}

/* Turns rows of scores into weights that are not yet normalised, and finds their sums. Each stage
 * takes all rows, so that the latency of one hides behind the others. */
static void exponentiate(const ad_head *head, real *scores, int64_t first, int64_t rows)
{
    int64_t keys = keys_in_reach(head, first + rows), cols = ad_round_up(head->keys, LANES);
    real scale = score_scale(head);
    real *shifts = (real *)head->shifts + first, *sums = (real *)head->sums + first;
    for (int64_t r = 0; is_masked(head) && r < rows; r++)
        hide(head, first + r, 0, keys, scores + r * cols, -INFINITY);
    for (int64_t r = 0; r < rows; r++)
        shifts[r] = largest_of(scores + r * cols, keys) * scale;
    for (int64_t r = 0; r < rows; r++, scores += cols) {
        vec total = {0}, shift = splat(shifts[r]);
        EACH_VECTOR(i, n, keys, {
            vec weight = weight_of(load(scores + i) * scale - shift);
            store(scores + i, weight);
            total += keep_upto(weight, n, 0);
        });
        bool sees = !is_masked(head) || hide(head, first + r, 0, keys, scores, 0);
        sums[r] = sees ? lane_sum(total) : 1;
    }
}

static void attend(const ad_head *head, void *scratch)
{
    workspace work = lay_out(head, scratch);
    int64_t depth = head->depth, keys = head->keys, cols = ad_round_up(keys, LANES);
    ad_matrix k = ad_transposed(input_from(head, KEYS, 0));
    ad_matrix v = input_from(head, VALUES, 0);
    head->gemm->pack(k, depth, keys, work.keys);
    head->gemm->pack(v, keys, depth, work.values);
    for (int64_t first = 0; first < head->queries; first += BLOCK_QUERIES) {
        int64_t rows = lesser(BLOCK_QUERIES, head->queries - first);
        int64_t reach = keys_in_reach(head, first + rows);
        real *out = (real *)head->out + first * head->output_step;
        real *scores = head->kept ? (real *)head->kept + first * cols : work.scores;
        real *sums = (real *)head->sums + first;
        head->gemm->multiply(&(ad_gemm){rows, ad_round_up(reach, LANES), depth,
                                        input_from(head, QUERIES, first), k, work.keys, .c = scores,
                                        .c_row_step = cols},
                             work.for_gemm);
        exponentiate(head, scores, first, rows);
        head->gemm->multiply(
            &(ad_gemm){rows,
                       depth,
                       reach,
                       {scores, cols, 1},
                       v,
                       reach == keys ? work.values : NULL, /* packed for all keys */
                       .c = out,
                       .c_row_step = head->output_step},
            work.for_gemm);
        for (int64_t r = 0; r < rows; r++, out += head->output_step)
            EACH_VECTOR(i, n, depth, store_upto(out + i, load_upto(out + i, n) / sums[r], n));
    }
}

/* The scores of some queries against some keys. */
typedef struct {
    int64_t first_query, queries, first_key, keys;
    real overlaps[BLOCK_QUERIES]; /* of each query's output with its cotangent */
} block;

/* Writes to the gradient of an input from a token on, or adds to it. */
static void contribute(const ad_head *head, const workspace *work, const block *b, int input,
                       ad_matrix left, ad_matrix right)
{
    bool queries = input == QUERIES;
    real *to = head->gradients[input];
    head->gemm->multiply(
        &(ad_gemm){queries ? b->queries : b->keys, head->depth, queries ? b->keys : b->queries,
                   left, right,
                   .c = to + (queries ? b->first_query : b->first_key) * head->input_step,
                   .c_row_step = head->input_step,
                   .accumulate = (queries ? b->first_key : b->first_query) > 0},
        work->for_gemm);
}

static void differentiate_block(const ad_head *head, const workspace *work, const block *b)
{
    int64_t depth = head->depth, cols = ad_round_up(b->keys, LANES);
    real *weights = work->scores, *changes = weights + b->queries * cols, scale = score_scale(head);
    ad_matrix q = input_from(head, QUERIES, b->first_query);
    ad_matrix k = input_from(head, KEYS, b->first_key);
    ad_matrix v = input_from(head, VALUES, b->first_key);
    ad_matrix cotangent = tokens_from(head->cotangent, head->output_step, b->first_query);
    if (!head->kept)
        head->gemm->multiply(&(ad_gemm){b->queries, cols, depth, q, ad_transposed(k),
                                        work->keys + b->first_key * depth, .c = weights,
                                        .c_row_step = cols},
                             work->for_gemm);
    head->gemm->multiply(&(ad_gemm){b->queries, cols, depth, cotangent, ad_transposed(v),
                                    work->values + b->first_key * depth, .c = changes,
                                    .c_row_step = cols},
                         work->for_gemm);
    for (int64_t r = 0; r < b->queries; r++) {
        int64_t query = b->first_query + r,
                at = query * ad_round_up(head->keys, LANES) + b->first_key;
        const real *kept = head->kept ? (const real *)head->kept + at : NULL;
        real shift = ((const real *)head->shifts)[query],
             unit = 1 / ((const real *)head->sums)[query];
        real overlap = b->overlaps[r] * scale, *weight = weights + r * cols,
             *change = changes + r * cols;
        for (int64_t i = 0; i < cols; i += LANES) {
            vec share =
                unit * (kept ? load(kept + i) : weight_of(load(weight + i) * scale - shift));
            store(weight + i, share);
            store(change + i, share * (load(change + i) * scale - overlap));
        }
        if (is_masked(head)) {
            hide(head, query, b->first_key, b->keys, weight, 0);
            hide(head, query, b->first_key, b->keys, change, 0);
        }
    }
    contribute(head, work, b, VALUES, (ad_matrix){weights, 1, cols}, cotangent);
    contribute(head, work, b, KEYS, (ad_matrix){changes, 1, cols}, q);
    contribute(head, work, b, QUERIES, (ad_matrix){changes, cols, 1}, k);
}

static void differentiate(const ad_head *head, void *scratch)
{
    workspace work = lay_out(head, scratch);
    int64_t depth = head->depth;
    if (!head->kept)
        head->gemm->pack(ad_transposed(input_from(head, KEYS, 0)), depth, head->keys, work.keys);
    head->gemm->pack(ad_transposed(input_from(head, VALUES, 0)), depth, head->keys, work.values);
    /* The first block of queries writes the gradients of the keys in its reach. Others only add. */
    int64_t written = keys_in_reach(head, lesser(BLOCK_QUERIES, head->queries));
    for (int64_t key = written; key < head->keys; key++)
        for (int input = KEYS; input <= VALUES; input++)
            memset((real *)head->gradients[input] + key * head->input_step, 0,
                   depth * sizeof(real));
    block b;
    for (b.first_query = 0; b.first_query < head->queries; b.first_query += BLOCK_QUERIES) {
        b.queries = lesser(BLOCK_QUERIES, head->queries - b.first_query);
        for (int64_t r = 0; r < b.queries; r++) {
            const real *out = tokens_from(head->out, head->output_step, b.first_query + r).data;
            const real *cotangent =
                tokens_from(head->cotangent, head->output_step, b.first_query + r).data;
            vec total = {0};
            EACH_VECTOR(i, n, depth, total += load_upto(out + i, n) * load_upto(cotangent + i, n));
            b.overlaps[r] = lane_sum(total);
        }
        int64_t reach = keys_in_reach(head, b.first_query + b.queries);
        for (b.first_key = 0; b.first_key < reach; b.first_key += BLOCK_KEYS) {
            b.keys = lesser(BLOCK_KEYS, reach - b.first_key);
            differentiate_block(head, &work, &b);
        }
    }
}

const ad_attention_kernels VARIANT(ad_attention_kernels) = {scratch_count, attend, differentiate};
