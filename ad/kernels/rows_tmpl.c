/* Work along rows: normalisation, softmax and its logarithm, their derivatives, and running sums.
 * Rows go four at a time, which hides the latency of their sums and shares the work of finishing
 * them. */
#include "ad/kernels/exponential.h"
#include "ad/kernels/quads.h"

typedef struct {
    int64_t count, cols;
    const real *x[4], *vector[4]; /* past `count`, the last row again */
    real *out[4];
    bool accumulate;
} four_rows;

INLINE four_rows rows_from(const ad_rows *job, int64_t first)
{
    four_rows rows = {lesser(4, job->rows - first), job->cols, .accumulate = job->accumulate};
    UNROLLED (r, 4) {
        int64_t offset = lesser(first + r, job->rows - 1) * job->cols;
        rows.x[r] = (const real *)job->x + offset;
        rows.vector[r] = (const real *)job->vector + offset;
        rows.out[r] = (real *)job->out + offset;
    }
    return rows;
}

INLINE void write_vector(const four_rows *rows, int r, int64_t i, int64_t n, vec value)
{
    real *to = rows->out[r] + i;
    store_upto(to, rows->accumulate ? value + load_upto(to, n) : value, n);
}

/* Sets `sums` to each row's sum of `term`, an expression for the vector at `i` of row `r`. */
#define SUM_ROWS(sums, rows, term)                                                                 \
    do {                                                                                           \
        vec parts[4] = {0};                                                                        \
        EACH_VECTOR(i, n, (rows)->cols, UNROLLED (r, 4) parts[r] += keep_upto(term, n, 0));        \
        (sums) = four_sums(parts);                                                                 \
    } while (0)

#define X load_upto(rows.x[r] + i, n)
#define V load_upto(rows.vector[r] + i, n)

typedef struct {
    quad mean, scale;
} moments;

INLINE moments measure(const ad_rows *job, four_rows rows)
{
    quad mean = {0}, squares, scale;
    if (job->centre)
        SUM_ROWS(mean, &rows, X);
    mean /= (real)rows.cols;
    SUM_ROWS(squares, &rows, (X - mean[r]) * (X - mean[r]));
    quad variance = squares / (real)rows.cols + (real)job->epsilon;
    UNROLLED (r, 4)
        scale[r] = BY_TYPE(sqrtf, sqrt)(variance[r]);
    return (moments){mean, 1 / scale};
}

static void normalize(const ad_rows *job)
{
    for (int64_t first = 0; first < job->rows; first += 4) {
        four_rows rows = rows_from(job, first);
        moments of = measure(job, rows);
        UNROLLED (r, 4)
            if (r < rows.count)
                EACH_VECTOR(i, n, rows.cols,
                            store_upto(rows.out[r] + i, (X - of.mean[r]) * of.scale[r], n));
    }
}

/* With y the normalised row: scale (v - mean(v) - y mean(v y)). */
static void normalize_product(const ad_rows *job)
{
    for (int64_t first = 0; first < job->rows; first += 4) {
        four_rows rows = rows_from(job, first);
        quad level = {0}, overlap;
        if (job->centre)
            SUM_ROWS(level, &rows, V);
        moments of = measure(job, rows);
        SUM_ROWS(overlap, &rows, (X - of.mean[r]) * V);
        quad tilt = overlap * of.scale * of.scale / (real)rows.cols;
        level /= (real)rows.cols;
        UNROLLED (r, 4)
            if (r < rows.count)
                EACH_VECTOR(i, n, rows.cols, {
                    vec along = (X - of.mean[r]) * tilt[r];
                    write_vector(&rows, r, i, n, (V - level[r] - along) * of.scale[r]);
                });
    }
}

/* Passes over NaN, which the exponentials that follow will spread. */
INLINE void largest_in_lanes(four_rows rows, vec most[4])
{
    UNROLLED (r, 4)
        most[r] = splat(-INFINITY);
    EACH_VECTOR(
        i, n, rows.cols, UNROLLED (r, 4) {
            vec next = keep_upto(X, n, -INFINITY);
            most[r] = choose(next > most[r], next, most[r]);
        });
}

INLINE quad largest(four_rows rows)
{
    vec most[4];
    largest_in_lanes(rows, most);
    return (quad){lane_max(most[0]), lane_max(most[1]), lane_max(most[2]), lane_max(most[3])};
}

static void softmax(const ad_rows *job)
{
    for (int64_t first = 0; first < job->rows; first += 4) {
        four_rows rows = rows_from(job, first);
        vec most[4];
        largest_in_lanes(rows, most);
        for (int r = 0; r < rows.count; r++) {
            real shift = lane_max(most[r]);
            EACH_VECTOR(i, n, rows.cols, store_upto(rows.out[r] + i, vec_exp(X - shift), n));
        }
        quad total;
        SUM_ROWS(total, &rows, load_upto(rows.out[r] + i, n));
        for (int r = 0; r < rows.count; r++) {
            real *y = rows.out[r], scale = 1 / total[r];
            EACH_VECTOR(i, n, rows.cols, store_upto(y + i, load_upto(y + i, n) * scale, n));
        }
    }
}

/* x (v - sum(x v)). */
static void softmax_product(const ad_rows *job)
{
    for (int64_t first = 0; first < job->rows; first += 4) {
        four_rows rows = rows_from(job, first);
        quad overlap;
        SUM_ROWS(overlap, &rows, X * V);
        UNROLLED (r, 4)
            if (r < rows.count)
                EACH_VECTOR(i, n, rows.cols, write_vector(&rows, r, i, n, X * (V - overlap[r])));
    }
}

static void log_softmax(const ad_rows *job)
{
    for (int64_t first = 0; first < job->rows; first += 4) {
        four_rows rows = rows_from(job, first);
        quad most = largest(rows), total;
        SUM_ROWS(total, &rows, vec_exp(X - most[r]));
        for (int r = 0; r < rows.count; r++) {
            real shift = most[r], log_total = BY_TYPE(logf, log)(total[r]);
            EACH_VECTOR(i, n, rows.cols, store_upto(rows.out[r] + i, X - shift - log_total, n));
        }
    }
}

INLINE int64_t index_of(const ad_logits *job, int64_t row)
{
    return (int64_t)((const real *)job->indices)[row];
}

static void cross_entropy(const ad_logits *job, int64_t first, int64_t end)
{
    const ad_rows all = {end, job->cols, job->x, job->x, (void *)job->x}; /* only read */
    real(*normalisers)[2] = job->normalisers, *losses = job->out;
    for (; first < end; first += 4) {
        four_rows rows = rows_from(&all, first);
        quad most = largest(rows), total;
        SUM_ROWS(total, &rows, vec_exp(X - most[r]));
        for (int r = 0; r < rows.count; r++) {
            real shortfall = most[r] - rows.x[r][index_of(job, first + r)];
            losses[first + r] = shortfall + BY_TYPE(logf, log)(total[r]);
            normalisers[first + r][0] = most[r];
            normalisers[first + r][1] = total[r];
        }
    }
}

/* weight (softmax(x) - one_hot(index)). */
static void cross_entropy_gradient(const ad_logits *job, int64_t first, int64_t end)
{
    const real(*normalisers)[2] = (const real(*)[2])job->normalisers, *weights = job->weights;
    const int64_t cols = job->cols;
    for (int64_t row = first; row < end; row++) {
        const real *x = (const real *)job->x + row * cols;
        real *out = (real *)job->out + row * cols;
        real shift = normalisers[row][0], scale = weights[row] / normalisers[row][1];
        EACH_VECTOR(i, n, cols,
                    store_upto(out + i, vec_exp(load_upto(x + i, n) - shift) * scale, n));
        out[index_of(job, row)] -= weights[row];
    }
}

static void running_sum(const ad_scan *job, int64_t first, int64_t end)
{
    const int64_t length = job->length, inner = job->inner, step = job->backwards ? -inner : inner;
    for (int64_t block = first; block < end; block++) {
        int64_t at = (block * length + (job->backwards ? length - 1 : 0)) * inner;
        const real *x = (const real *)job->x + at;
        real *out = (real *)job->out + at;
        if (inner == 1) {
            double total = 0;
            for (int64_t j = 0; j < length; j++)
                out[j * step] = (real)(total += x[j * step]);
            continue;
        }
        memcpy(out, x, inner * sizeof *out);
        for (int64_t j = 1; j < length; j++)
            EACH_VECTOR(i, n, inner, {
                vec before = load_upto(out + (j - 1) * step + i, n);
                store_upto(out + j * step + i, before + load_upto(x + j * step + i, n), n);
            });
    }
}

const ad_row_kernels VARIANT(ad_row_kernels) = {
    normalize,     normalize_product,      softmax,    softmax_product, log_softmax,
    cross_entropy, cross_entropy_gradient, running_sum};
