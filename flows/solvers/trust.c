/* An objective may not trust its prediction before some time, which it chose for data of about unit
 * variance. Wider data shows through the noise sooner, as the network itself can tell. */
#include "flows/solvers/sampler.h"
#include <math.h>

enum { PROBES = 8, MOST_HALVINGS = 10 };

/* Up to this share, estimating x1 at the trusted time errs by 1 or 2%. */
#define LARGEST_SHARE 0.15

/* The share of a change in x that the network puts down to the data, at the trusted time. */
static bool share_of_data(flow_sampler *sampler, flow_workspace *work, double *share,
                          ad_error *error)
{
    const flow_definition *flow = &sampler->flow;
    ad_tensor x =
        ad_normal(work->tape, ad_stream_named(0, "trust", 0), 0, AD_SHAPE(PROBES, flow->d));
    void *velocities;
    ad_tensor v = ad_empty(work->tape, AD_SHAPE(2 * PROBES, flow->d), &velocities);
    flow_points points = {
        0, 2 * PROBES, (double *)ad_data(ad_concat(x, ad_neg(x), 0)),
        flow_take_zeros(work, 2 * PROBES * flow->network.conditions + 1, sizeof(double)),
        flow_take_zeros(work, 2 * PROBES, sizeof(int))};
    if (!ad_tape_ok(work->tape, error) ||
        !flow_velocity(sampler, flow->trusted_from, &points, velocities, error))
        return false;
    /* v = (sigma' / sigma) x + (alpha' / alpha - sigma' / sigma) alpha x1 */
    flow_noise_level at =
        flow_path_level(&flow->spec.path, ad_full(work->tape, AD_SHAPE(1, 1), flow->trusted_from));
    ad_tensor shrinking = ad_div(at.sigma_rate, at.sigma);
    ad_tensor change =
        ad_scale(ad_sub(ad_slice(v, 0, 0, PROBES), ad_slice(v, 0, PROBES, PROBES)), 0.5);
    ad_tensor data = ad_div(ad_sub(change, ad_mul(shrinking, x)),
                            ad_sub(ad_div(at.alpha_rate, at.alpha), shrinking));
    *share = ad_value(ad_sqrt(ad_div(ad_sum_all(ad_square(data)), ad_sum_all(ad_square(x)))), 0);
    return ad_tape_ok(work->tape, error);
}

/* A share that never falls is the network's error, which an earlier time would only magnify. */
bool flow_sampler_fit_trust(flow_sampler *sampler, ad_error *error)
{
    flow_workspace work;
    double first = sampler->flow.trusted_from, share = 1;
    bool ok = flow_workspace_open(&work, 1, error);
    for (int halvings = 0; ok && share > LARGEST_SHARE && halvings <= MOST_HALVINGS; halvings++) {
        sampler->flow.trusted_from = ldexp(first, -halvings);
        ok = share_of_data(sampler, &work, &share, error);
    }
    if (!(share <= LARGEST_SHARE))
        sampler->flow.trusted_from = first;
    sampler->evaluations = 0;
    flow_workspace_close(&work, NULL);
    return ok;
}
