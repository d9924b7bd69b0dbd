/* The passes over flat parameters that follow a backward sweep. */
#include "ad/kernels/simd.h"

static double gather(void *total, const void *part, int64_t first, int64_t end)
{
    enum { BLOCK = 16 * LANES }; /* short chains overlap, and are summed in double */
    double squares = 0;
    for (; first < end; first += BLOCK) {
        real *to = (real *)total + first;
        int64_t count = lesser(BLOCK, end - first);
        vec sum = {0};
        EACH_VECTOR(i, n, count, {
            vec value = load_upto(to + i, n);
            if (part) {
                value += load_upto((const real *)part + first + i, n);
                store_upto(to + i, value, n);
            }
            sum += value * value;
        });
        squares += lane_sum(sum);
    }
    return squares;
}

/* Moves a running mean towards the value. A mean that decays for ever would become denormal, which
 * is slow, so it stops at zero instead. */
INLINE vec track(real *mean, int64_t n, vec value, real weight)
{
    vec old = load_upto(mean, n), fresh = old + weight * (value - old);
    fresh = choose(vec_abs(fresh) < (real)BY_TYPE(1e-34, 1e-300), splat(0), fresh);
    store_upto(mean, fresh, n);
    return fresh;
}

static void descend(const ad_descent *d, int64_t first, int64_t end)
{
    real *values = d->values, *m = d->first_moment, *v = d->second_moment, *average = d->average;
    const real *gradient = d->gradient;
    real scale = (real)d->gradient_scale, step = (real)d->step_size, shrink = (real)d->shrink;
    real m_weight = (real)(1 - d->beta1), v_weight = (real)(1 - d->beta2);
    real epsilon = (real)d->epsilon, average_weight = (real)(1 - d->average_decay);
    EACH_VECTOR(offset, n, end - first, {
        int64_t i = first + offset;
        vec direction = scale * load_upto(gradient + i, n);
        if (m) {
            vec spread = vec_sqrt(track(v + i, n, direction * direction, v_weight));
            direction = track(m + i, n, direction, m_weight) / (spread + epsilon);
        }
        vec value = shrink * load_upto(values + i, n) - step * direction;
        store_upto(values + i, value, n);
        if (average)
            track(average + i, n, value, average_weight);
    });
}

const ad_descent_kernels VARIANT(ad_descent_kernels) = {gather, descend};
