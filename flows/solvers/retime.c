#include "flows/solvers/retime.h"
#include "ad/error.h"
#include <math.h>
#include <stdlib.h>

/* The table's times crowd at the ends, where a weight may go as a square root. */
static double time_of_entry(double entry)
{
    return pow(sin(M_PI_2 * entry / FLOW_RETIMING_INTERVALS), 2);
}

static ad_tensor share_of_data(ad_tensor alpha, ad_tensor sigma)
{
    return ad_div(alpha, ad_add(alpha, sigma));
}

static ad_tensor times_of_shares(const flow_retiming *retiming, ad_tensor shares)
{
    const double *wanted = ad_data(shares), *table = retiming->shares;
    double *times;
    ad_tensor t = ad_empty(shares.tape, ad_shape_of(shares), (void **)&times);
    for (int64_t i = 0, count = ad_size(t); times && i < count; i++) {
        int k = 0;
        for (int half = FLOW_RETIMING_INTERVALS / 2; half; half /= 2)
            k += table[k + half] <= wanted[i] ? half : 0;
        double part = (wanted[i] - table[k]) / (table[k + 1] - table[k]);
        times[i] = time_of_entry((double)k + fmin(fmax(part, 0), 1));
    }
    return ad_clamp(t, FLOW_NEAR_END, 1 - FLOW_NEAR_END);
}

static ad_tensor combine(const double weights[2], ad_tensor alpha, ad_tensor sigma)
{
    return ad_add(ad_scale(alpha, weights[0]), ad_scale(sigma, weights[1]));
}

static ad_tensor cross(ad_tensor a0, ad_tensor a1, ad_tensor b0, ad_tensor b1)
{
    return ad_sub(ad_mul(a0, b1), ad_mul(a1, b0));
}

/* The weights w(r) = s v(t) of the two paths have w' = s' v + s t' v', which gives s' and t'. */
flow_retimed flow_retime(const flow_retiming *retiming, ad_tensor r)
{
    flow_noise_level own = flow_path_level(&retiming->wanted, r);
    const double(*ends)[2] = retiming->ends;
    flow_noise_level w = {
        combine(ends[0], own.alpha, own.sigma), combine(ends[0], own.alpha_rate, own.sigma_rate),
        combine(ends[1], own.alpha, own.sigma), combine(ends[1], own.alpha_rate, own.sigma_rate)};
    ad_tensor t = times_of_shares(retiming, share_of_data(w.alpha, w.sigma));
    flow_noise_level v = flow_path_level(&retiming->trained, t);
    ad_tensor scale = ad_div(ad_add(w.alpha, w.sigma), ad_add(v.alpha, v.sigma));
    ad_tensor area = ad_mul(scale, cross(v.alpha, v.sigma, v.alpha_rate, v.sigma_rate));
    return (flow_retimed){
        t, scale, ad_div(cross(v.alpha, v.sigma, w.alpha_rate, w.sigma_rate), area),
        ad_div(cross(w.alpha_rate, w.sigma_rate, v.alpha_rate, v.sigma_rate), area)};
}

static void match_ends(flow_retiming *retiming, ad_tape *tape)
{
    ad_tensor both = ad_from_doubles(tape, AD_SHAPE(2, 1), (double[]){0, 1});
    flow_noise_level v = flow_path_level(&retiming->trained, both),
                     w = flow_path_level(&retiming->wanted, both);
    ad_tensor ends = ad_solve(ad_concat(w.alpha, w.sigma, 1), ad_concat(v.alpha, v.sigma, 1));
    ad_to_doubles(ad_transpose(ends, 0, 1), *retiming->ends);
}

static void tabulate(flow_retiming *retiming, ad_tape *tape)
{
    double *shares = retiming->shares;
    for (int k = 0; k <= FLOW_RETIMING_INTERVALS; k++)
        shares[k] = time_of_entry(k);
    flow_weights at =
        flow_path_weights(&retiming->trained,
                          ad_from_doubles(tape, AD_SHAPE(FLOW_RETIMING_INTERVALS + 1, 1), shares));
    ad_to_doubles(share_of_data(at.alpha, flow_path_sigma(at)), shares);
    for (int k = 0; k < FLOW_RETIMING_INTERVALS; k++)
        if (!(shares[k] < shares[k + 1]))
            ad_tape_fail(tape,
                         "the flow cannot follow another schedule, since its own ratio of data to "
                         "noise does not rise at t = %.2g",
                         time_of_entry(k));
}

static void find_poles(flow_retiming *retiming, ad_tape *tape)
{
    enum { POLE = 100 };
    double near_ends[] = {FLOW_NEAR_END, 1 - FLOW_NEAR_END};
    flow_retimed at = flow_retime(retiming, ad_from_doubles(tape, AD_SHAPE(2, 1), near_ends));
    for (int end = 0; end < 2; end++)
        retiming->poles[end] =
            !(fabs(ad_value(at.pace, end)) + fabs(ad_value(at.growth, end)) < POLE);
}

flow_retiming *flow_retiming_create(const flow_definition *flow, const flow_path *wanted,
                                    ad_tape *tape, ad_error *error)
{
    if (!flow_path_examine(wanted, flow->d, tape, &(flow_path_facts){0}, error))
        return NULL;
    flow_retiming *retiming = NULL;
    if (!flow->is_plain || !flow_path_is_affine(&flow->spec.path))
        ad_fail(error, "only a flat flow on a built-in path or a schedule can follow another one");
    else if (!flow_path_is_affine(wanted) || flow_path_has_gamma(wanted))
        ad_fail(error, "a path to sample along has only a schedule: no gamma, and no interpolant");
    else if (!(retiming = calloc(1, sizeof *retiming)))
        ad_no_memory(error);
    if (!retiming)
        return NULL;
    retiming->trained = flow->spec.path;
    retiming->wanted = *wanted;
    tabulate(retiming, tape);
    match_ends(retiming, tape);
    find_poles(retiming, tape);
    if (ad_tape_ok(tape, error))
        return retiming;
    free(retiming);
    return NULL;
}
