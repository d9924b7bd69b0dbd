/* The passes over flat parameters that follow a backward sweep. */
#include "ad/kernels/simd.h"

static double gather(void *total, const void *part, int64_t first, int64_t end)
{
    enum { BLOCK = 16 * LANES }; /* short chains overlap, and are summed in double */
    enum { AHEAD = 1024 };       /* `part` comes from another core */
    double squares = 0;
    for (; first < end; first += BLOCK) {
        real *to = (real *)total + first;
        int64_t count = lesser(BLOCK, end - first);
        vec sum = {0};
        EACH_VECTOR(i, n, count, {
            vec value = load_upto(to + i, n);
            if (part) {
                prefetch((const real *)part + first + i + AHEAD, false);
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
INLINE void track(real *mean, int64_t n, vec value, real weight)
{
    vec old = load_upto(mean, n), fresh = old + weight * (value - old);
    fresh = choose(vec_abs(fresh) < (real)BY_TYPE(1e-34, 1e-300), splat(0), fresh);
    store_upto(mean, fresh, n);
}

enum { DESCENT_BLOCK = 256 };

static void update_moments(const ad_descent *d, const real *gradient, int64_t first, int64_t count)
{
    real *m = (real *)d->first_moment + first, *v = (real *)d->second_moment + first;
    real scale = (real)d->gradient_scale;
    real m_weight = (real)(1 - d->beta1), v_weight = (real)(1 - d->beta2);
    EACH_VECTOR(i, n, count, {
        vec slope = scale * load_upto(gradient + first + i, n);
        track(m + i, n, slope, m_weight);
        track(v + i, n, slope * slope, v_weight);
        prefetch((real *)d->values + first + i, true);
    });
}

static void update_values(const ad_descent *d, const real *gradient, int64_t first, int64_t count)
{
    const real *m = d->first_moment, *v = d->second_moment;
    real *values = d->values, *average = d->average;
    real step = (real)(d->step_size * (m ? 1 : d->gradient_scale)), shrink = (real)d->shrink;
    real epsilon = (real)d->epsilon, average_weight = (real)(1 - d->average_decay);
    EACH_VECTOR(offset, n, count, {
        int64_t i = first + offset;
        vec direction = m ? load_upto(m + i, n) / (vec_sqrt(load_upto(v + i, n)) + epsilon)
                          : load_upto(gradient + i, n);
        vec value = shrink * load_upto(values + i, n) - step * direction;
        store_upto(values + i, value, n);
        if (m) { /* the next block arrives while this one waits for the divider */
            prefetch(gradient + i + DESCENT_BLOCK, false);
            prefetch(m + i + DESCENT_BLOCK, true);
            prefetch(v + i + DESCENT_BLOCK, true);
        }
        if (average)
            track(average + i, n, value, average_weight);
    });
}

/* In two loops, because one would be too long a chain for the processor to overlap. */
static void descend(const ad_descent *descent, const void *gradient, int64_t first, int64_t end)
{
    for (; first < end; first += DESCENT_BLOCK) {
        if (descent->first_moment)
            update_moments(descent, gradient, first, lesser(DESCENT_BLOCK, end - first));
        update_values(descent, gradient, first, lesser(DESCENT_BLOCK, end - first));
    }
}

const ad_descent_kernels VARIANT(ad_descent_kernels) = {gather, descend};
