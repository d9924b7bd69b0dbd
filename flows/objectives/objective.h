/* What the network learns of a block, by what loss, and how a solver then moves with it. */
#ifndef FLOWS_OBJECTIVES_OBJECTIVE_H
#define FLOWS_OBJECTIVES_OBJECTIVE_H

#include "flows/state/network.h"
#include <tapeflow/flows/trainer.h>

/* One term's entries of some points on the path. Each tensor is [rows, size]. */
typedef struct {
    const flow_definition *flow;
    const flow_term *term;
    flow_weights at;
    ad_tensor x0, x1, z, x; /* z is absent without a gamma */
    ad_tensor known;        /* may be absent */
    ad_tensor target;
} flow_example;

/* The velocity at (t, x) is `point` x + `prediction` f, where the network gives f for `time` and
 * `scale` x. Each is [rows, 1]; an absent `scale` is 1. */
typedef struct {
    ad_tensor time, scale, point, prediction;
} flow_conversion;

/* How a step of training calls the network. */
typedef struct {
    nn_scope *net;
    nn_slice rows;
    nn_field_input in;
    const flow_train_options *options;
    bool antithetic; /* rows 2k and 2k + 1 must differ only in the sign of their noise */
} flow_training_call;

struct flow_objective {
    /* What the network should predict. */
    ad_tensor (*target)(const flow_example *example);
    /* The loss of each entry, [rows, size]. */
    ad_tensor (*loss)(const flow_example *example, ad_tensor prediction);

    /* Each of the rest may be NULL. */

    /* Refuses a flow that the objective does not suit. The tape is a float64 one. */
    bool (*prepare)(flow_definition *flow, ad_tape *tape, ad_error *error);
    /* For a prediction that is neither the velocity nor logits. */
    flow_conversion (*conversion)(const flow_definition *flow, ad_tensor t);
    /* In place of one plain call of the network. It may correct the example's target. */
    ad_tensor (*predict)(const flow_training_call *call, flow_example *example);

    bool has_path_poles;  /* the loss is infinite wherever the path's velocity is */
    bool has_pole_at_end; /* the loss is infinite at t = 1 */
};

/* Those that a spec chooses by other members than `prediction`. */
extern const flow_objective flow_meanflow, flow_denoiser, flow_cross_entropy, flow_generalised_kl;

/* Gives each of the flow's blocks its objective and outputs, and adds any further term. */
bool flow_choose_objectives(flow_definition *flow, ad_tape *tape, ad_error *error);

/* The term that predicts the path's normal noise, or NULL. */
static inline const flow_term *flow_learnt_noise(const flow_definition *flow)
{
    return flow->term_count > flow->block_count ? &flow->terms[flow->block_count] : NULL;
}

/* An example for each term, between the rows x0 and x1 at the times t, or NULL if the tape has
 * failed. `*x` becomes the whole state. The stream is for a random path. */
typedef struct {
    ad_tensor t, x0, x1, z, known;
    ad_stream stream;
    int64_t first_row;
} flow_path_draws;
flow_example *flow_make_examples(const flow_definition *flow, const flow_path_draws *draws,
                                 ad_tensor *x);

/* ---- Parts that objectives share ---- */

/* The derivative of the point in t. */
ad_tensor flow_path_velocity(const flow_example *example);

/* (beta x0 + gamma z) / sigma. */
ad_tensor flow_path_noise(const flow_example *example);

/* The square error of the velocity that follows from the prediction. */
ad_tensor flow_square_error(const flow_example *example, ad_tensor prediction);

/* Whether x = alpha x1 + sigma n for a single noise n, so that either determines the velocity. */
bool flow_has_single_noise(const flow_definition *flow, const char *prediction, ad_error *error);

#endif
