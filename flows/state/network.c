#include "flows/state/network.h"

static void add_blocks(nn_network *network, const flow_spec *spec)
{
    int64_t features = 0;
    for (const flow_block *block = spec->blocks; block < spec->blocks + spec->block_count;
         block++) {
        int each = block->space && block->space->features ? block->space->features_per_entry : 1;
        features += block->vocabulary ? 0 : (int64_t)block->size * each;
        network->tokens += block->vocabulary ? block->size : 0;
        network->vocabulary =
            block->vocabulary > network->vocabulary ? block->vocabulary : network->vocabulary;
        network->output_size +=
            (int64_t)block->size * (block->vocabulary ? block->vocabulary : network->outputs);
        network->known += spec->takes_known ? block->size : 0;
    }
    network->sample = features ? AD_SHAPE(features) : (ad_shape){0};
}

nn_network flow_network(const flow_spec *spec)
{
    if (!spec)
        return (nn_network){0};
    nn_network network = spec->network;
    network.outputs = 1 + spec->denoiser;
    network.has_end_time = spec->meanflow;
    network.output_size = network.tokens = network.vocabulary = network.known = 0;
    if (spec->blocks)
        add_blocks(&network, spec);
    else if (spec->takes_known)
        network.known = (int)ad_shape_size(network.sample);
    if (spec->condition_dropout && !network.classes && network.conditions > spec->kept_conditions)
        network.classes = 1;
    return network;
}

static ad_tensor rows_or_zeros(ad_tape *tape, flow_picks rows, flow_array_type type,
                               const void *array, int64_t width)
{
    return array ? flow_gather(tape, rows, type, array, width, width)
                 : ad_full(tape, AD_SHAPE(rows.count, width), 0);
}

flow_conditioning flow_gather_conditioning(const flow_definition *flow, ad_tape *tape,
                                           flow_picks rows, const double *conditions,
                                           const int *labels, const bool *known)
{
    const nn_network *network = &flow->network;
    flow_conditioning in = {0};
    if (network->conditions)
        in.condition = rows_or_zeros(tape, rows, FLOW_DOUBLES, conditions, network->conditions);
    if (network->classes)
        in.label =
            ad_reshape(rows_or_zeros(tape, rows, FLOW_INTS, labels, 1), AD_SHAPE(rows.count));
    if (network->known || known)
        in.known = rows_or_zeros(tape, rows, FLOW_BYTES, known, flow->d);
    return in;
}

flow_conditioning flow_drop_conditions(const flow_definition *flow, flow_conditioning rows,
                                       ad_tensor dropped)
{
    if (!flow->spec.condition_dropout)
        return rows;
    ad_tape *tape = rows.label.tape;
    ad_tensor no_class = ad_scalar(tape, flow->network.classes);
    if (ad_present(dropped))
        rows.label = ad_where(dropped, no_class, rows.label);
    int kept = flow->spec.kept_conditions, guided = flow->network.conditions - kept;
    if (!guided)
        return rows;
    ad_tensor has_class = ad_reshape(ad_greater(no_class, rows.label), AD_SHAPE(-1, 1));
    ad_tensor front =
        ad_where(has_class, ad_slice(rows.condition, 1, 0, guided), ad_scalar(tape, 0));
    rows.condition =
        ad_concat(front, kept ? ad_slice(rows.condition, 1, guided, kept) : AD_NONE, 1);
    return rows;
}

nn_field_input flow_input(const flow_definition *flow, ad_tensor t, ad_tensor x,
                          flow_conditioning rows)
{
    flow_join features = flow_join_begin(flow, x.tape), tokens = flow_join_begin(flow, x.tape);
    FLOW_EACH_BLOCK (term, flow) {
        const flow_block *block = &term->block;
        ad_tensor entries = flow_entries(term, x);
        if (block->vocabulary)
            flow_join_add(&tokens, entries);
        else
            flow_join_add(&features, block->space->features ? block->space->features(block, entries)
                                                            : entries);
    }
    nn_field_input in = {flow->is_timeless ? ad_scale(t, 0) : t,
                         flow_join_end(&features),
                         rows.condition,
                         rows.label,
                         .tokens = flow_join_end(&tokens),
                         .known = flow->network.known ? rows.known : AD_NONE};
    if (ad_present(in.x))
        in.x = ad_reshape(in.x, ad_shape_batch(ad_dim(x, 0), flow->network.sample));
    return in;
}

ad_tensor flow_prediction_of(const flow_term *term, ad_tensor outputs, ad_tensor x)
{
    const flow_block *block = &term->block;
    int64_t rows = ad_dim(x, 0);
    ad_tensor own = ad_slice(outputs, -1, term->first_output, term->outputs);
    if (block->vocabulary)
        return ad_reshape(own, AD_SHAPE(rows, block->size, block->vocabulary));
    own = ad_reshape(own, AD_SHAPE(rows, block->size));
    return block->space->tangent ? block->space->tangent(block, x, own) : own;
}
