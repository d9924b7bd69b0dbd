/* Given a component of each mixture, x_t and its velocity are jointly normal. The marginal is the
 * posterior mean over such pairs. */
#include "ad/error.h"
#include "flows/paths/path.h"
#include <math.h>
#include <stdlib.h>
#include <tapeflow/flows/mixture.h>

static double weight_of(const flow_mixture *mixture, int component)
{
    return mixture->weights ? mixture->weights[component] : 1.0 / mixture->components;
}

static double mean_of(const flow_mixture *mixture, int component, int i)
{
    return mixture->means ? mixture->means[(int64_t)component * mixture->dimension + i] : 0;
}

static double factor_of(const flow_mixture *mixture, int component, int i, int j)
{
    int64_t d = mixture->dimension;
    return mixture->factors ? mixture->factors[(component * d + i) * d + j] : i == j;
}

static double covariance_of(const flow_mixture *mixture, int component, int i, int j)
{
    double sum = 0;
    for (int k = 0; k < mixture->dimension; k++)
        sum += factor_of(mixture, component, i, k) * factor_of(mixture, component, j, k);
    return sum;
}

static void draw_rows(const flow_request *request, void *user)
{
    const flow_mixture *mixture = user;
    int d = mixture->dimension;
    ad_stream choices = ad_stream_named(request->stream.key, "component", request->stream.step);
    for (int64_t row = 0; row < request->count; row++) {
        double left = ad_draw_uniform(choices, request->first + row), *x = request->x + row * d;
        int component = 0;
        for (; component < mixture->components - 1 && left > weight_of(mixture, component);
             component++)
            left -= weight_of(mixture, component);
        for (int i = 0; i < d; i++)
            x[i] = mean_of(mixture, component, i);
        for (int j = 0; j < d; j++) {
            double z = ad_draw_normal(request->stream, (request->first + row) * d + j);
            for (int i = 0; i < d; i++)
                x[i] += factor_of(mixture, component, i, j) * z;
        }
        if (request->labels)
            request->labels[row] = component;
    }
}

flow_feed flow_mixture_feed(const flow_mixture *mixture)
{
    return (flow_feed){.fill = draw_rows, .user = (void *)mixture};
}

/* The joint law of x_t and its velocity u for one pair of components. */
typedef struct {
    int d;
    double log_scale; /* of the pair's weight times its normalising constant */
    double *mean, *mean_rate;
    double *root;  /* Cholesky's factor of Cov(x_t) */
    double *cross; /* Cov(u, x_t) */
    double *score; /* at the latest point */
} joint_normal;

static bool join(joint_normal *law, flow_coefficients c, const flow_mixture *source, int from,
                 const flow_mixture *target, int to)
{
    int d = law->d;
    law->log_scale = log(weight_of(source, from) * weight_of(target, to)) - d * log(2 * M_PI) / 2;
    for (int i = 0; i < d; i++) {
        double m0 = mean_of(source, from, i), m1 = mean_of(target, to, i);
        law->mean[i] = c.alpha * m1 + c.beta * m0;
        law->mean_rate[i] = c.alpha_rate * m1 + c.beta_rate * m0;
        for (int j = 0; j <= i; j++) {
            double s0 = c.beta * covariance_of(source, from, i, j);
            double s1 = c.alpha * covariance_of(target, to, i, j), sz = i == j ? c.gamma : 0;
            law->cross[i * d + j] = law->cross[j * d + i] =
                c.alpha_rate * s1 + c.beta_rate * s0 + c.gamma_rate * sz;
            double rest = c.alpha * s1 + c.beta * s0 + c.gamma * sz;
            for (int k = 0; k < j; k++)
                rest -= law->root[i * d + k] * law->root[j * d + k];
            law->root[i * d + j] = i == j ? sqrt(rest) : rest / law->root[j * d + j];
        }
        if (!(law->root[i * d + i] > 0))
            return false;
        law->log_scale -= log(law->root[i * d + i]);
    }
    return true;
}

/* Sets the score at x, and returns the log of the weighted density there. */
static double visit(const joint_normal *law, const double *x)
{
    int d = law->d;
    double *score = law->score, log_density = law->log_scale;
    for (int i = 0; i < d; i++) {
        score[i] = law->mean[i] - x[i];
        for (int k = 0; k < i; k++)
            score[i] -= law->root[i * d + k] * score[k];
        score[i] /= law->root[i * d + i];
        log_density -= score[i] * score[i] / 2;
    }
    for (int i = d - 1; i >= 0; i--) {
        for (int k = i + 1; k < d; k++)
            score[i] -= law->root[k * d + i] * score[k];
        score[i] /= law->root[i * d + i];
    }
    return log_density;
}

/* Blends one more pair into the running posterior means of a row. */
static void absorb(const joint_normal *law, const double *x, int64_t row, bool first,
                   flow_marginal out)
{
    int d = law->d;
    double own = visit(law, x + row * d), before = first ? -INFINITY : out.log_density[row];
    out.log_density[row] = fmax(own, before) + log1p(exp(-fabs(own - before)));
    double share = exp(own - out.log_density[row]);
    for (int64_t i = 0, at = row * d; i < d; i++, at++) {
        double velocity = law->mean_rate[i];
        for (int k = 0; k < d; k++)
            velocity -= law->cross[i * d + k] * law->score[k];
        if (out.velocity)
            out.velocity[at] = share * velocity + (first ? 0 : (1 - share) * out.velocity[at]);
        if (out.score)
            out.score[at] = share * law->score[i] + (first ? 0 : (1 - share) * out.score[at]);
    }
}

static bool check_mixture(const flow_mixture *mixture, int d, ad_error *error)
{
    double total = 0;
    for (int k = 0; k < mixture->components; k++)
        total += weight_of(mixture, k) > 0 ? weight_of(mixture, k) : NAN;
    if (!(fabs(total - 1) < 1e-6))
        return ad_fail(error, "a mixture needs positive weights that sum to 1");
    if (mixture->dimension != d || d < 1)
        return ad_fail(error, "mixtures of dimensions %d and %d have no flow", mixture->dimension,
                       d);
    return true;
}

bool flow_mixture_marginal(const flow_path *path, const flow_mixture *source,
                           const flow_mixture *target, double t, int64_t count, const double *x,
                           flow_marginal out, ad_error *error)
{
    int64_t d = target->dimension;
    flow_mixture normal = {1, target->dimension};
    source = source ? source : &normal;
    if (!flow_path_is_affine(path) || !(t >= 0 && t <= 1))
        return ad_fail(
            error, "the marginal is known only on built-in paths and schedules, for t in [0, 1]");
    if (!check_mixture(source, target->dimension, error) ||
        !check_mixture(target, target->dimension, error) || !flow_path_check(path, error))
        return false;
    flow_coefficients c = flow_path_at(path, fmin(fmax(t, FLOW_NEAR_END), 1 - FLOW_NEAR_END));
    double *memory = isnan(c.alpha) ? NULL : calloc(2 * d * d + 3 * d + count, sizeof *memory);
    if (!memory)
        return ad_no_memory(error);
    joint_normal law = {target->dimension,       .mean = memory,
                        .mean_rate = memory + d, .score = memory + 2 * d,
                        .root = memory + 3 * d,  .cross = memory + (3 + d) * d};
    out.log_density = out.log_density ? out.log_density : law.cross + d * d;
    bool ok = true;
    for (int pair = 0; ok && pair < source->components * target->components; pair++) {
        ok = join(&law, c, source, pair / target->components, target, pair % target->components);
        for (int64_t row = 0; ok && row < count; row++)
            absorb(&law, x, row, pair == 0, out);
    }
    free(memory);
    return ok || ad_fail(error, "at t = %g a component of the marginal has no density", t);
}
