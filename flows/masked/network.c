/* The masked flow's network: a sum over the known cells, residual blocks, and one last layer. */
#include "flows/columns/kinds/numbers.h"
#include "flows/masked/speller.h"

ad_tensor flow_zeros_on(ad_tape *tape, int64_t rows, int64_t width, void **values)
{
    ad_tensor tensor = ad_empty(tape, AD_SHAPE(rows, width), values);
    if (*values)
        memset(*values, 0, (size_t)(rows * width) * ad_dtype_size(ad_tape_settings(tape).dtype));
    return tensor;
}

/* Writes two inputs, and returns the phase of the slowest wave. An angle's have no seam. */
static double write_number(const flow_variable *own, double cell, ad_dtype dtype, void *inputs,
                           int64_t at)
{
    double turn = own->law->kind->turn;
    if (turn) {
        double angle = 2 * M_PI * (cell - own->centre) / turn;
        double gain = ceil(turn / (2 * M_PI * own->spread));
        ad_store(dtype, inputs, at, flow_clamp(gain * sin(angle), -5, 5));
        ad_store(dtype, inputs, at + 1, fmax(gain * (cos(angle) - 1) + 1, -5));
        return gain * angle;
    }
    double z = flow_clamp(flow_map_apply(&own->law->map, cell, NULL), -5, 5);
    ad_store(dtype, inputs, at, z);
    /* The map bends what is linear between columns, so the number also comes nearly as it is. */
    double plain = flow_clamp((cell - own->centre) / own->spread, -100, 100);
    ad_store(dtype, inputs, at + 1, 3 * asinh(plain / 3));
    return z;
}

void flow_write_inputs(const flow_masked *masked, int variable, const double *cells, ad_dtype dtype,
                       void *inputs, int64_t at)
{
    const flow_variable *own = &masked->variables[variable];
    const flow_modelled *law = own->law;
    double cell = cells[variable];
    if (!own->input_count || !flow_is_known(cell) || (cell == FLOW_PENDING && own->shows_number))
        return;
    int32_t state = flow_state_of(law, cell);
    if (state < 0)
        return;
    if (law->capacity && !isnan(cell)) /* its words are its last inputs */
        flow_write_words(law, cells + flow_first_letter(masked->codec, law), dtype, inputs,
                         at + own->input_count - flow_word_input_count(law));
    if (own->group_count) {
        ad_store(dtype, inputs, at + flow_group_of(law, state), 1);
        state = own->group_count + state % FLOW_GROUP_STATES;
    }
    ad_store(dtype, inputs, at + state, 1);
    if (!own->shows_number || isnan(cell))
        return;
    at += law->states;
    for (int i = flow_rounding_of(law, cell); i-- > 0;)
        ad_store(dtype, inputs, at + i, 1);
    at += law->step_count;
    double z = write_number(own, cell, dtype, inputs, at);
    at += 2;
    if (law->is_listed || !masked->wave_count)
        return;
    /* Waves of doubling frequency show fine detail. The quicker are fainter, to be learnt later. */
    double sine = sin(z), cosine = cos(z), size = 0.5;
    for (int i = 0; i < masked->wave_count; i += 2) {
        ad_store(dtype, inputs, at + i, size * sine);
        ad_store(dtype, inputs, at + i + 1, size * cosine);
        double doubled = 2 * sine * cosine;
        cosine = 1 - 2 * sine * sine;
        sine = doubled;
        size *= 0.7;
    }
}

ad_tensor flow_input_weights(nn_scope *net, const flow_masked *masked)
{
    return nn_parameter(net, "in.weight", AD_SHAPE(masked->input_count, masked->settings.width),
                        (nn_init){.normal = 0.3 / sqrt(masked->order_count)});
}

ad_tensor flow_outputs(nn_scope *net, const flow_masked *masked, ad_tensor sum, int first,
                       int count)
{
    const nn_settings *settings = &masked->settings;
    ad_tensor h = ad_add(
        sum, nn_parameter(net, "in.bias", AD_SHAPE(settings->width), (nn_init){.normal = 0.3}));
    for (int i = 0; i < settings->depth; i++) {
        nn_scope *block = nn_child(net, "block%d", i);
        ad_tensor branch = nn_linear(block, "up", nn_layer_norm(block, "norm", h), settings->width);
        branch =
            nn_dropout(block, "up", nn_activate(settings->activation, branch), settings->dropout);
        h = ad_add(h, nn_linear(block, "down", branch, settings->width));
    }
    h = ad_scale(h, 0.5); /* and no norm, so that a mean is free to grow with the inputs */
    ad_tensor weight = nn_parameter(net, "out.weight",
                                    AD_SHAPE(masked->output_count, settings->width), (nn_init){0});
    ad_tensor bias = nn_parameter(net, "out.bias", AD_SHAPE(masked->output_count), (nn_init){0});
    if (count < masked->output_count) {
        weight = ad_slice(weight, 0, first, count);
        bias = ad_slice(bias, 0, first, count);
    }
    return ad_linear(h, weight, bias);
}

static ad_tensor on_hidden_rows(nn_scope *net, nn_slice rows, void *user)
{
    const flow_masked *masked = user;
    ad_tensor inputs = ad_full(nn_tape(net), AD_SHAPE(rows.count, masked->input_count), 0);
    for (int i = 0; i < masked->order_count; i++)
        if (masked->variables[masked->order[i]].law->capacity)
            flow_speller_declare(net, masked, masked->order[i], rows.count);
    return flow_outputs(net, masked, ad_matmul(inputs, flow_input_weights(net, masked)), 0,
                        masked->output_count);
}

nn_params *flow_masked_init(const flow_masked *masked, ad_dtype dtype, uint64_t seed,
                            ad_error *error)
{
    return nn_params_create(on_hidden_rows, (void *)masked, dtype,
                            ad_stream_named(seed, "masked", 0).key, error);
}
