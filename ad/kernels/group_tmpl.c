/* Group normalisation, and the product with its Jacobian. Sums run down each channel, so that
 * vectors are full however small a group is. */
#include "ad/kernels/simd.h"
#include "ad/kernels/vision.h"

/* Sums take a block of pixels at a time, which is in cache and keeps float32 accurate. */
enum { BLOCK = 32 };

/* What is averaged: x, v, (x - mean)^2 or (x - mean) v. */
typedef enum { OF_X, OF_VECTOR, OF_SQUARES, OF_PRODUCTS } moment;

INLINE vec term(const ad_groups *job, moment kind, vec centre, int64_t at, int64_t n)
{
    const real *x = job->x, *v = job->vector;
    if (kind == OF_X || kind == OF_VECTOR)
        return load_upto((kind == OF_X ? x : v) + at, n);
    vec offset = load_upto(x + at, n) - centre;
    return offset * (kind == OF_SQUARES ? offset : load_upto(v + at, n));
}

/* Gives each channel the mean over its group. */
INLINE void group_means(const ad_groups *job, moment kind, const real *centres, real *means)
{
    int64_t channels = job->channels, size = channels / job->groups;
    memset(means, 0, channels * sizeof(real));
    for (int64_t first = 0; first < job->pixels; first += BLOCK) {
        int64_t end = lesser(first + BLOCK, job->pixels) * channels;
        EACH_VECTOR(i, n, channels, {
            vec centre = centres ? load_upto(centres + i, n) : splat(0), even = {0}, odd = {0};
            int64_t at = first * channels + i;
            for (; at + channels < end; at += 2 * channels) {
                even += term(job, kind, centre, at, n);
                odd += term(job, kind, centre, at + channels, n);
            }
            if (at < end)
                even += term(job, kind, centre, at, n);
            store_upto(means + i, load_upto(means + i, n) + (even + odd), n);
        });
    }
    for (real *group = means; group < means + channels; group += size) {
        double total = 0;
        for (int64_t i = 0; i < size; i++)
            total += group[i];
        for (int64_t i = 0; i < size; i++)
            group[i] = (real)(total / (double)(size * job->pixels));
    }
}

static void measure(const ad_groups *job, real *mean, real *scale)
{
    group_means(job, OF_X, NULL, mean);
    group_means(job, OF_SQUARES, mean, scale);
    EACH_VECTOR(
        i, n, job->channels,
        store_upto(scale + i, 1 / vec_sqrt(load_upto(scale + i, n) + (real)job->epsilon), n));
}

static void normalize(const ad_groups *job)
{
    int64_t channels = job->channels;
    const real *x = job->x, *end = x + job->pixels * channels;
    real *mean = job->scratch, *scale = mean + channels;
    measure(job, mean, scale);
    for (real *out = job->out; x < end; x += channels, out += channels)
        EACH_VECTOR(i, n, channels, {
            vec offset = load_upto(x + i, n) - load_upto(mean + i, n);
            store_upto(out + i, offset * load_upto(scale + i, n), n);
        });
}

/* With y the normalised image: scale (v - mean(v) - y mean(v y)). */
static void normalize_product(const ad_groups *job)
{
    int64_t channels = job->channels;
    const real *x = job->x, *v = job->vector, *end = x + job->pixels * channels;
    real *mean = job->scratch, *scale = mean + channels, *level = scale + channels;
    real *tilt = level + channels;
    measure(job, mean, scale);
    group_means(job, OF_VECTOR, NULL, level);
    group_means(job, OF_PRODUCTS, mean, tilt);
    for (int64_t i = 0; i < channels; i++)
        tilt[i] *= scale[i] * scale[i];
    for (real *out = job->out; x < end; x += channels, v += channels, out += channels)
        EACH_VECTOR(i, n, channels, {
            vec along = (load_upto(x + i, n) - load_upto(mean + i, n)) * load_upto(tilt + i, n);
            vec rest = load_upto(v + i, n) - load_upto(level + i, n) - along;
            store_upto(out + i, rest * load_upto(scale + i, n), n);
        });
}

const ad_group_kernels VARIANT(ad_group_kernels) = {normalize, normalize_product};
