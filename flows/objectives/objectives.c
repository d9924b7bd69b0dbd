/* The table of objectives, and which of them a spec asks for. */
#include "flows/objectives/objective.h"
#include <math.h>

/* By flow_prediction: the name, and the objective that a file of this folder defines. */
#define PREDICTIONS(ROW)                                                                           \
    ROW("velocity", flow_predict_velocity)                                                         \
    ROW("data", flow_predict_data)                                                                 \
    ROW("noise", flow_predict_noise)

#define DECLARE(name, objective) extern const flow_objective objective;
#define NAME(name, objective) name,
#define ADDRESS(name, objective) &(objective),

PREDICTIONS(DECLARE)
const char *const flow_prediction_names[] = {PREDICTIONS(NAME) NULL};
static const flow_objective *const predictions[] = {PREDICTIONS(ADDRESS)};
static const flow_objective *const token_losses[] = {&flow_cross_entropy, &flow_generalised_kl};

/* A weight beyond this marks a pole at an end, whether or not it is quite infinite. */
#define POLE 100

/* A slow pole shows only very near its end, where a flat schedule has already been rounded off. */
static void find_drift_poles(flow_definition *flow, ad_tape *tape)
{
    const flow_objective *objective = flow->terms->objective;
    for (int end = 0; objective->conversion && end < 2; end++) {
        double times[] = {fabs(end - FLOW_NEAR_END), fabs(end - FLOW_END_MARGIN)};
        flow_conversion there =
            objective->conversion(flow, ad_from_doubles(tape, AD_SHAPE(2, 1), times));
        ad_tensor weight = ad_add(ad_abs(there.point), ad_abs(there.prediction));
        flow->drift_poles[end] = !(ad_value(ad_max(weight, 0), 0) < POLE);
    }
}

bool flow_choose_objectives(flow_definition *flow, ad_tape *tape, ad_error *error)
{
    const flow_spec *spec = &flow->spec;
    if ((size_t)spec->prediction >= sizeof predictions / sizeof(void *) ||
        (unsigned)spec->token_loss > FLOW_GENERALISED_KL)
        return ad_fail(error, "there is no prediction %d with token loss %d", spec->prediction,
                       spec->token_loss);
    if (!flow->is_plain && (spec->prediction || spec->meanflow || spec->denoiser))
        return ad_fail(error, "a state that is not one flat block can only learn its velocity");
    if (spec->denoiser)
        flow->terms[flow->term_count++] = (flow_term){flow->terms->block, &flow_denoiser};
    const flow_objective *continuous =
        spec->meanflow ? &flow_meanflow : predictions[spec->prediction];
    ad_shape sample = flow->network.sample;
    int64_t outputs = 0;
    for (flow_term *term = flow->terms; term < flow->terms + flow->term_count; term++) {
        const flow_block *block = &term->block;
        if (!term->objective)
            term->objective = block->vocabulary ? token_losses[spec->token_loss] : continuous;
        term->first_output = outputs;
        term->outputs = flow->is_plain
                            ? sample.dims[sample.rank - 1]
                            : (int64_t)block->size * (block->vocabulary ? block->vocabulary : 1);
        outputs += term->outputs;
        if (term->objective->prepare && !term->objective->prepare(flow, tape, error))
            return false;
    }
    find_drift_poles(flow, tape);
    return true;
}

flow_example *flow_make_examples(const flow_definition *flow, const flow_path_draws *draws,
                                 ad_tensor *x)
{
    ad_tape *tape = draws->t.tape;
    flow_example *examples = ad_tape_alloc(tape, flow->term_count * sizeof *examples);
    flow_weights at = flow_path_weights(&flow->spec.path, draws->t);
    flow_join state = flow_join_begin(flow, tape);
    for (int i = 0; examples && i < flow->term_count; i++) {
        const flow_term *term = &flow->terms[i];
        flow_example *e = &examples[i];
        *e = (flow_example){flow,
                            term,
                            at,
                            flow_entries(term, draws->x0),
                            flow_entries(term, draws->x1),
                            draws->z,
                            .known = flow_entries(term, draws->known)};
        if (i < flow->block_count) {
            flow_moment moment = {at.t, at.alpha, at.beta, flow_block_stream(term, draws->stream),
                                  draws->first_row};
            e->x = flow_interpolant(&flow->spec.path, &term->block, e->x0, e->x1, &moment);
            e->x = flow_unless_known(
                e->known, ad_present(e->z) ? ad_mul_add(at.gamma, e->z, e->x) : e->x, e->x1);
            flow_join_add(&state, e->x);
        } else {
            e->x = examples->x;
        }
        e->target = term->objective->target(e);
    }
    /* A field that differentiates in t means to hold x fixed. */
    *x = ad_stop_gradient(flow_join_end(&state));
    return ad_tape_ok(tape, NULL) ? examples : NULL;
}
