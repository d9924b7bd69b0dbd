/* Which flows are valid for which use, and why the others are not. */
#include "flows/spec.h"
#include "ad/error.h"
#include "flows/couplings/coupling.h"
#include "flows/objectives/objective.h"
#include "flows/state/workspace.h"
#include <stdlib.h>

enum { MOST_VOCABULARY = 1 << 20, MOST_OUTPUTS = 1 << 28 };

const char *const flow_source_names[] = {"normal", "uniform", "data", NULL};
const char *const flow_verdict_names[] = {"met", "not met", "unknown", NULL};

static const char *why_source_is_not_noise(const flow_definition *flow)
{
    if (!flow->is_plain)
        return "the state is not flat";
    if (flow->spec.source != FLOW_SOURCE_NORMAL)
        return "the source is not normal";
    if (!flow_coupling_of(flow)->is_independent)
        return "the coupling makes the source depend on the data";
    return flow_path_is_affine(&flow->spec.path) ? NULL : "the path has parts of its own";
}

static bool check_sample(ad_shape sample, ad_error *error)
{
    double size = sample.rank >= 1 && sample.rank < AD_MAX_RANK;
    for (int axis = 0; size > 0 && axis < sample.rank; axis++)
        size *= (double)sample.dims[axis];
    return (size >= 1 && size <= MOST_OUTPUTS) ||
           ad_fail(error, "a sample must have 1 to %d axes and 1 to 2^28 entries, not the shape %s",
                   AD_MAX_RANK - 1, ad_shape_format(sample).text);
}

static bool check_blocks(const flow_spec *spec, ad_error *error)
{
    if (spec->block_count < 1 || !spec->blocks || spec->network.sample.rank)
        return ad_fail(error, "a state has either a list of blocks, or the network's sample");
    if (spec->source == FLOW_SOURCE_UNIFORM)
        return ad_fail(error, "blocks start from their spaces' own laws, or from data");
    double outputs = 0;
    for (int i = 0; i < spec->block_count; i++) {
        const flow_block *block = &spec->blocks[i];
        const flow_space *space = block->space;
        if (!space || !space->name || !space->draw || !space->interpolate ||
            !space->features != (space->features_per_entry < 1))
            return ad_fail(error,
                           "block %d needs a space with a name, a source, a path, and the "
                           "number of its features if it has any",
                           i);
        bool needs_vocabulary = space->masks || space == &flow_uniform_tokens;
        bool takes_vocabulary = !space->log_density;
        if (block->size < 1 || block->vocabulary < needs_vocabulary ||
            block->vocabulary > (takes_vocabulary ? MOST_VOCABULARY : 0))
            return ad_fail(error, "block %d (%s) cannot have %d entries and a vocabulary of %d", i,
                           space->name, block->size, block->vocabulary);
        outputs += block->size * (1.0 + block->vocabulary + space->features_per_entry);
    }
    return outputs <= MOST_OUTPUTS || ad_fail(error, "the blocks need over 2^28 outputs a row");
}

static bool check_settings(const flow_spec *spec, ad_error *error)
{
    const nn_network *network = &spec->network;
    if (!network->field)
        return ad_fail(error, "the flow's network has no field");
    if (spec->blocks || spec->block_count ? !check_blocks(spec, error)
                                          : !check_sample(network->sample, error))
        return false;
    if ((unsigned)spec->source > FLOW_SOURCE_DATA || (unsigned)spec->coupling > FLOW_UNBALANCED)
        return ad_fail(error, "there is no flow with source %d and coupling %d", spec->source,
                       spec->coupling);
    if (network->classes < 0 || spec->kept_conditions < 0 ||
        network->conditions < spec->kept_conditions)
        return ad_fail(error, "a flow cannot have %d classes and keep %d of %d conditions",
                       network->classes, spec->kept_conditions, network->conditions);
    if (!(spec->condition_dropout >= 0 && spec->condition_dropout < 1))
        return ad_fail(error, "condition dropout must be at least 0 and below 1, not %g",
                       spec->condition_dropout);
    if (spec->condition_dropout && !flow_network(spec).classes)
        return ad_fail(error, "condition dropout needs labels or conditions to drop");
    const flow_coupling_class *coupling = flow_couplings[spec->coupling];
    if (spec->takes_known && !coupling->is_independent &&
        !(coupling->shares_rows && spec->source == FLOW_SOURCE_DATA))
        return ad_fail(error,
                       "the %s coupling would make the source depend on the known entries, and so "
                       "bias samples",
                       flow_coupling_names[spec->coupling]);
    return true;
}

static bool list_blocks(flow_definition *flow, const flow_spec *spec, ad_error *error)
{
    flow_block whole = {spec->source == FLOW_SOURCE_UNIFORM ? &flow_flat_from_uniform : &flow_flat,
                        (int)ad_shape_size(spec->network.sample)};
    int count = spec->blocks ? spec->block_count : 1;
    flow->terms = calloc(count + 1, sizeof *flow->terms);
    if (!flow->terms)
        return ad_no_memory(error);
    flow->is_timeless = true;
    for (; flow->block_count < count; flow->block_count++) {
        flow_block block = spec->blocks ? spec->blocks[flow->block_count] : whole;
        flow->terms[flow->block_count] = (flow_term){block, .first = flow->d};
        flow->d += block.size;
        flow->tokens += block.vocabulary ? block.size : 0;
        flow->projects |= block.space->project != NULL;
        flow->is_timeless &= block.space->masks;
    }
    flow->term_count = count;
    flow->is_plain = count == 1 && flow_is_flat(&flow->terms->block);
    flow->source_is_symmetric = flow->is_plain && spec->source != FLOW_SOURCE_DATA &&
                                flow_coupling_of(flow)->is_independent;
    flow->why_not_noise = why_source_is_not_noise(flow);
    flow->source_is_noise = !flow->why_not_noise;
    return true;
}

static bool examine(flow_definition *flow, ad_tape *tape, ad_error *error)
{
    const flow_path *path = &flow->spec.path;
    if (!flow_path_examine(path, flow->d, tape, &flow->path, error))
        return false;
    if (!flow->is_plain &&
        (!flow->path.joins_ends || flow_path_has_gamma(path) || !flow_path_is_affine(path)))
        return ad_fail(error, "only a flat state can have noise on its path, or an interpolant in "
                              "place of its spaces': choose a schedule from 0 to 1");
    FLOW_EACH_BLOCK (term, flow)
        if (!flow_is_flat(&term->block))
            flow_examine_space(&term->block, tape);
    return flow_choose_objectives(flow, tape, error) && ad_tape_ok(tape, error);
}

bool flow_define(flow_definition *flow, const flow_spec *spec, ad_error *error)
{
    *flow = (flow_definition){0};
    if (!ad_given(spec, "spec", error) || !check_settings(spec, error))
        return false;
    flow->spec = *spec;
    flow->spec.blocks = NULL;
    flow->network = flow_network(spec);
    flow_workspace work = {0};
    bool ok = list_blocks(flow, spec, error) && flow_workspace_open(&work, 1, error) &&
              examine(flow, work.tape, error);
    flow_workspace_close(&work, NULL);
    return ok;
}

void flow_release(flow_definition *flow)
{
    free(flow->terms);
}

bool flow_allows(const flow_definition *flow, flow_purpose use, ad_error *error)
{
    const flow_spec *spec = &flow->spec;
    if (use == FLOW_FOR_DRAWING && spec->source == FLOW_SOURCE_DATA)
        return ad_fail(error, "the flow's source is a data set, so it needs points to start from");
    if (use == FLOW_FOR_DENSITY && spec->source == FLOW_SOURCE_DATA)
        return ad_fail(error, "the flow has no density: its source is a data set, which has none");
    FLOW_EACH_BLOCK (term, flow)
        if (use == FLOW_FOR_DENSITY && !term->block.vocabulary && !term->block.space->log_density)
            return ad_fail(error, "the flow has no density: the %s gives none",
                           term->block.space->name);
    if (use == FLOW_FOR_GUIDANCE && !spec->condition_dropout)
        return ad_fail(error, "guidance needs the unconditional velocity, which only training with "
                              "condition dropout learns");
    if (use == FLOW_FOR_SDE && !flow_learnt_noise(flow) && !flow->source_is_noise)
        return ad_fail(
            error, "the SDE needs the score, which does not follow from the velocity since %s%s",
            flow->why_not_noise, flow->is_plain ? ": train with a gamma and a denoiser" : "");
    return true;
}

bool flow_check(const flow_spec *spec, flow_purpose use, ad_error *error)
{
    flow_definition flow;
    bool ok = flow_define(&flow, spec, error) && flow_allows(&flow, use, error);
    flow_release(&flow);
    return ok;
}

nn_params *flow_init(const flow_spec *spec, ad_dtype dtype, uint64_t seed, ad_error *error)
{
    if (!flow_check(spec, FLOW_FOR_TRAINING, error))
        return NULL;
    nn_network network = flow_network(spec);
    return nn_network_init(&network, dtype, seed, error);
}

flow_verdict flow_regularity(const flow_spec *spec, const char **reason)
{
    *reason = "there is no spec";
    if (!spec)
        return FLOW_UNKNOWN;
    nn_activation activation = spec->network.settings.activation;
    if (spec->prediction != FLOW_PREDICT_VELOCITY) {
        *reason = "the velocity divides the prediction by a weight that vanishes at an end";
        return FLOW_NOT_MET;
    }
    if (spec->blocks || (spec->network.field != nn_mlp && spec->network.field != nn_resmlp)) {
        *reason = "it is known only for mlp and resmlp, in flat space";
        return FLOW_UNKNOWN;
    }
    if (!nn_activation_is_smooth(activation)) {
        *reason = "the network is globally Lipschitz, but its activation is not smooth at 0";
        return FLOW_NOT_MET;
    }
    *reason = "every layer is smooth and has a bounded derivative";
    return FLOW_MET;
}
