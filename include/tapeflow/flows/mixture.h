/* Flows between Gaussian mixtures, whose marginals are known exactly. The mean square distance of
 * a model's velocity from theirs is its true excess loss. */
#ifndef TAPEFLOW_FLOWS_MIXTURE_H
#define TAPEFLOW_FLOWS_MIXTURE_H

#include <tapeflow/flows/feed.h>
#include <tapeflow/flows/path.h>

TAPEFLOW_BEGIN_API

/* A draw of component k is means[k] + factors[k] z, with z standard normal. */
typedef struct {
    int components, dimension;
    const double *weights; /* [components], summing to 1; NULL is equal weights */
    const double *means;   /* [components][dimension]; NULL is zeros */
    const double *factors; /* [components][dimension][dimension]; NULL is identities */
} flow_mixture;

/* An endless feed of the mixture, which must outlive it. Labels are the components. */
flow_feed flow_mixture_feed(const flow_mixture *mixture);

/* Where to put the marginal's values at `count` points. Each may be NULL. */
typedef struct {
    double *velocity, *score; /* [count][dimension] */
    double *log_density;      /* [count] */
} flow_marginal;

/* The marginal at time t and the points x, for independent draws of the two mixtures on a path with
 * no parts of its own. A NULL source is standard normal. */
bool flow_mixture_marginal(const flow_path *path, const flow_mixture *source,
                           const flow_mixture *target, double t, int64_t count, const double *x,
                           flow_marginal out, ad_error *error);

TAPEFLOW_END_API

#endif
