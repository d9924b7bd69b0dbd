/* What a flow is, apart from its weights, and what it can validly be used for. Points are rows of
 * d doubles in the model's coordinates: as many as the network's `sample` or the blocks have. */
#ifndef TAPEFLOW_FLOWS_SPEC_H
#define TAPEFLOW_FLOWS_SPEC_H

#include <tapeflow/flows/path.h>
#include <tapeflow/flows/space.h>
#include <tapeflow/nn.h>

TAPEFLOW_BEGIN_API

/* In any member of a recipe, and where an option says so: choose it from the data and the rest. */
enum { FLOW_AUTO = -1 };

/* The law of x0. With blocks, the first is each space's own. */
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
    /* Likewise, but points may gain and lose mass. One that is far from the other end's is seldom
     * drawn, so the flow does not carry the source exactly to the target. */
    FLOW_UNBALANCED,
} flow_coupling;
extern const char *const flow_coupling_names[];

/* What the network's output estimates. The loss is the square error of the velocity that follows
 * from it, so it weights data and noise by time, though by no more than 20^2. */
typedef enum { FLOW_PREDICT_VELOCITY, FLOW_PREDICT_DATA, FLOW_PREDICT_NOISE } flow_prediction;
extern const char *const flow_prediction_names[];

/* The loss on a token's logits. Both are least at the posterior of x1. The second weights the times
 * so that it also bounds the negative log-probability. */
typedef enum { FLOW_CROSS_ENTROPY, FLOW_GENERALISED_KL } flow_token_loss;

/* With only `network` set, this is plain flow matching from a normal source. */
typedef struct {
    nn_network network; /* members that follow from the rest, as `outputs` does, stay 0 */
    flow_path path;
    flow_source_kind source;
    flow_coupling coupling;
    flow_prediction prediction;
    bool denoiser; /* a second output estimates the path's normal noise, which gives the score */
    bool meanflow; /* the output is the velocity averaged from t to an end time */
    /* The share of training rows that lose their label and conditions, as guidance needs. */
    double condition_dropout;
    int kept_conditions; /* the last so many are never dropped, so guidance leaves them alone */

    /* The blocks of a row, in order; without any, it is flat and of the network's `sample`. With
     * them, leave `sample` empty. The field's x is then the features of the blocks that are not
     * tokens, and it returns for each block in turn a velocity, or each token's logits. A state
     * that is not one flat block learns velocities, on a path that has no noise. */
    const flow_block *blocks;
    int block_count;
    flow_token_loss token_loss;
    /* Rows can say which of their entries are known. Those reach the network as they are, beside
     * its input `known`; count for nothing in the loss or a density; and do not move. A state of
     * masked tokens alone can be given known entries without this. */
    bool takes_known;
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
