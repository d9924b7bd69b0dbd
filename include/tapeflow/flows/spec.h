/* What a flow is, apart from its weights, and what it can validly be used for. Points are rows of
 * doubles in the model's coordinates, each as long as the network's `sample`. */
#ifndef TAPEFLOW_FLOWS_SPEC_H
#define TAPEFLOW_FLOWS_SPEC_H

#include <tapeflow/flows/path.h>
#include <tapeflow/nn.h>

TAPEFLOW_BEGIN_API

/* The law of x0. */
typedef enum {
    FLOW_SOURCE_NORMAL,  /* standard */
    FLOW_SOURCE_UNIFORM, /* on [-sqrt 3, sqrt 3] in each coordinate, so that its variance is 1 */
    FLOW_SOURCE_DATA,    /* known only through rows that the caller supplies */
} flow_source_kind;
extern const char *const flow_source_names[];

/* How training pairs x0 with x1. */
typedef enum {
    FLOW_INDEPENDENT,
    FLOW_PAIRED,   /* row i of the source's feed with row i of the target's */
    FLOW_OT,       /* exact optimal transport within each group of draws */
    FLOW_SINKHORN, /* drawn from each group's entropic transport plan */
} flow_coupling;
extern const char *const flow_coupling_names[];

/* What the network's output estimates. The loss is the square error of the velocity that follows
 * from it, so it weights data and noise by time, though by no more than 20^2. */
typedef enum { FLOW_PREDICT_VELOCITY, FLOW_PREDICT_DATA, FLOW_PREDICT_NOISE } flow_prediction;
extern const char *const flow_prediction_names[];

/* With only `network` set, this is plain flow matching from a normal source. */
typedef struct {
    nn_network network; /* its `outputs` and `has_end_time` follow from the rest; leave them 0 */
    flow_path path;
    flow_source_kind source;
    flow_coupling coupling;
    flow_prediction prediction;
    bool denoiser; /* a second output estimates the path's normal noise, which gives the score */
    bool meanflow; /* the output is the velocity averaged from t to an end time */
    /* The share of training rows that lose their label and conditions, as guidance needs. */
    double condition_dropout;
    int kept_conditions; /* the last so many are never dropped, so guidance leaves them alone */
} flow_spec;

typedef enum {
    FLOW_FOR_TRAINING, /* and for moving given points along the ODE */
    FLOW_FOR_DRAWING,  /* sampling with no given points */
    FLOW_FOR_GUIDANCE,
    FLOW_FOR_SDE,
    FLOW_FOR_DENSITY,
} flow_purpose;

/* Whether the flow is well-formed and mathematically valid for this use. If not, says why. Every
 * call that takes a spec makes this check itself. */
bool flow_check(const flow_spec *spec, flow_purpose use, ad_error *error);

/* The network as the flow calls it. If conditions can be dropped and there are no classes, it has
 * one class, so that "no class" marks the rows whose conditions have been zeroed. */
nn_network flow_network(const flow_spec *spec);

/* nn_network_init() of flow_network(). */
nn_params *flow_init(const flow_spec *spec, ad_dtype dtype, uint64_t seed, ad_error *error);

typedef enum { FLOW_MET, FLOW_NOT_MET, FLOW_UNKNOWN } flow_verdict;
extern const char *const flow_verdict_names[];

/* Whether the velocity is smooth and globally Lipschitz for all weights, which is enough for its
 * flow to be well defined. `*reason` becomes a static phrase. */
flow_verdict flow_regularity(const flow_spec *spec, const char **reason);

TAPEFLOW_END_API

#endif
