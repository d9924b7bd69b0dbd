/* Normalisation and softmax along rows, and the products with their Jacobians. */
#include "ad/kernels/simd.h"

/* Rows go through each stage in groups, so that the latency of one row's sum hides behind the
 * work on the others. */
enum { GROUP = 8 };

/* Long rows hide it themselves, and a group of them would not stay in cache. */
INLINE int64_t group_size(int64_t cols)
{
    return cols > 512 ? 1 : GROUP;
}

/* The mean of (x - x_centre) (y - y_centre), or without the second factor if y is NULL. */
INLINE real mean_product(const real *x, real x_centre, const real *y, real y_centre, int64_t cols)
{
    enum { CHAINS = 4 };
    vec part[CHAINS] = {0};
    int64_t done = 0;
    for (; done + CHAINS * LANES <= cols; done += CHAINS * LANES)
        for (int chain = 0; chain < CHAINS; chain++) {
            int64_t i = done + chain * LANES;
            part[chain] += (load(x + i) - x_centre) * (y ? load(y + i) - y_centre : splat(1));
        }
    vec total = (part[0] + part[1]) + (part[2] + part[3]);
    EACH_VECTOR(i, n, cols - done, {
        vec offset = keep_upto(load_upto(x + done + i, n) - x_centre, n, 0);
        total += offset * (y ? load_upto(y + done + i, n) - y_centre : splat(1));
    });
    return lane_sum(total) / (real)cols;
}

INLINE real mean_of(const real *x, int64_t cols)
{
    return mean_product(x, 0, NULL, 0, cols);
}

typedef struct {
    real mean[GROUP], scale[GROUP];
} moments;

INLINE void measure(const ad_rows *job, const real *x, int64_t rows, moments *out)
{
    int64_t cols = job->cols;
    for (int64_t r = 0; r < rows; r++)
        out->mean[r] = job->centre ? mean_of(x + r * cols, cols) : 0;
    for (int64_t r = 0; r < rows; r++) {
        real variance = mean_product(x + r * cols, out->mean[r], x + r * cols, out->mean[r], cols);
        out->scale[r] = 1 / BY_TYPE(sqrtf, sqrt)(variance + (real)job->epsilon);
    }
}

static void normalize(const ad_rows *job)
{
    int64_t cols = job->cols;
    for (int64_t first = 0; first < job->rows; first += group_size(cols)) {
        int64_t rows = lesser(group_size(cols), job->rows - first);
        const real *x = (const real *)job->x + first * cols;
        real *y = (real *)job->out + first * cols;
        moments of;
        measure(job, x, rows, &of);
        for (int64_t r = 0; r < rows; r++, x += cols, y += cols) {
            real mean = of.mean[r], scale = of.scale[r];
            EACH_VECTOR(i, n, cols, store_upto(y + i, (load_upto(x + i, n) - mean) * scale, n));
        }
    }
}

/* With y the normalised row: scale (v - mean(v) - y mean(v y)). */
static void normalize_product(const ad_rows *job)
{
    int64_t cols = job->cols;
    for (int64_t first = 0; first < job->rows; first += group_size(cols)) {
        int64_t rows = lesser(group_size(cols), job->rows - first);
        const real *x = (const real *)job->x + first * cols;
        const real *v = (const real *)job->vector + first * cols;
        real *out = (real *)job->out + first * cols, level[GROUP], overlap[GROUP];
        moments of;
        measure(job, x, rows, &of);
        for (int64_t r = 0; r < rows; r++) {
            level[r] = job->centre ? mean_of(v + r * cols, cols) : 0;
            overlap[r] = mean_product(x + r * cols, of.mean[r], v + r * cols, 0, cols);
        }
        for (int64_t r = 0; r < rows; r++, x += cols, v += cols, out += cols) {
            real mean = of.mean[r], scale = of.scale[r], shift = level[r];
            real tilt = overlap[r] * scale * scale;
            EACH_VECTOR(i, n, cols, {
                vec along = (load_upto(x + i, n) - mean) * tilt;
                store_upto(out + i, (load_upto(v + i, n) - shift - along) * scale, n);
            });
        }
    }
}

static void softmax(const ad_rows *job)
{
    int64_t cols = job->cols;
    for (int64_t row = 0; row < job->rows; row++) {
        const real *x = (const real *)job->x + row * cols;
        real *y = (real *)job->out + row * cols;
        vec most = splat(-INFINITY);
        EACH_VECTOR(i, n, cols, {
            vec next = keep_upto(load_upto(x + i, n), n, -INFINITY);
            most = choose(next > most, next, most);
        });
        real shift = lane_max(most);
        EACH_VECTOR(i, n, cols, store_upto(y + i, vec_exp(load_upto(x + i, n) - shift), n));
        real scale = 1 / (mean_of(y, cols) * (real)cols);
        EACH_VECTOR(i, n, cols, store_upto(y + i, load_upto(y + i, n) * scale, n));
    }
}

/* y (v - sum(y v)). */
static void softmax_product(const ad_rows *job)
{
    int64_t cols = job->cols;
    for (int64_t row = 0; row < job->rows; row++) {
        const real *y = (const real *)job->x + row * cols;
        const real *v = (const real *)job->vector + row * cols;
        real *out = (real *)job->out + row * cols;
        real overlap = mean_product(y, 0, v, 0, cols) * (real)cols;
        EACH_VECTOR(i, n, cols,
                    store_upto(out + i, load_upto(y + i, n) * (load_upto(v + i, n) - overlap), n));
    }
}

const ad_row_kernels VARIANT(ad_row_kernels) = {normalize, normalize_product, softmax,
                                                softmax_product};
