/* Normalisation and softmax along rows, and the products with their Jacobians. */
#include "ad/kernels/simd.h"

/* Rows go through each stage in groups, so that the latency of one row's sum hides behind the
 * work on the others. */
enum { GROUP = 8 };

INLINE real mean_of(const real *x, int64_t cols)
{
    vec total = {0};
    EACH_VECTOR(i, n, cols, total += load_upto(x + i, n));
    return lane_sum(total) / (real)cols;
}

/* The mean of (x - x_centre) (y - y_centre). */
INLINE real mean_product(const real *x, real x_centre, const real *y, real y_centre, int64_t cols)
{
    vec total = {0};
    EACH_VECTOR(i, n, cols, {
        vec offset = keep_upto(load_upto(x + i, n) - x_centre, n, 0);
        total += offset * (load_upto(y + i, n) - y_centre);
    });
    return lane_sum(total) / (real)cols;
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
    for (int64_t first = 0; first < job->rows; first += GROUP) {
        int64_t rows = lesser(GROUP, job->rows - first);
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
    for (int64_t first = 0; first < job->rows; first += GROUP) {
        int64_t rows = lesser(GROUP, job->rows - first);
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
