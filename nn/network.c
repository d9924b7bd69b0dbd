/* Calling a field, creating its parameters and checking it. */
#include "ad/support.h"
#include "nn/store.h"
#include <tapeflow/nn/network.h>

ad_tensor nn_network_apply(const nn_network *network, nn_scope *net, nn_field_input in)
{
    ad_tensor state = ad_present(in.x) ? in.x : in.tokens;
    if (!ad_tape_given(state.tape, net, "net"))
        return state;
    if (!network->field || (network->sample.rank < 1 && !(network->tokens && network->output_size)))
        return ad_tape_fail(net->tape, "a network needs a field and the shape of a sample");
    in.classes = network->classes;
    in.outputs = network->outputs > 1 ? network->outputs : 1;
    in.settings = &network->settings;
    in.user = network->user;
    in.vocabulary = network->vocabulary;
    ad_shape expected = ad_shape_of(state);
    if (expected.rank < 2)
        return ad_tape_fail(net->tape, "a field's x needs an axis for rows and one for features");
    expected.dims[expected.rank - 1] *= in.outputs;
    if (network->output_size)
        expected = AD_SHAPE(expected.dims[0], network->output_size);
    in.output_size = ad_shape_size(expected) / expected.dims[0];
    ad_tensor result = network->field(net, &in);
    if (network->output_size && result.tape == net->tape &&
        ad_size(result) == ad_shape_size(expected) && ad_dim(result, 0) == expected.dims[0])
        result = ad_reshape(result, expected);
    if (result.tape != net->tape || !ad_shape_equal(ad_shape_of(result), expected))
        return ad_tape_fail(net->tape, "the field must return shape %s, but returned %s",
                            ad_shape_format(expected).text,
                            ad_present(result) ? ad_shape_format(ad_shape_of(result)).text
                                               : "nothing");
    return result;
}

/* Zeros and ones, which every vocabulary has room for. */
static ad_tensor random_bits(ad_tape *tape, const char *name, nn_slice rows, int count)
{
    ad_tensor uniform =
        ad_uniform(tape, ad_stream_named(0, name, 0), rows.first, AD_SHAPE(rows.count, count));
    return ad_floor(ad_scale(uniform, 2));
}

static nn_field_input random_input(const nn_network *network, ad_tape *tape, nn_slice rows)
{
    nn_field_input in = {
        .t = ad_uniform(tape, ad_stream_named(0, "t", 0), rows.first, AD_SHAPE(rows.count, 1))};
    if (network->sample.rank > 0 || !network->tokens)
        in.x = ad_normal(tape, ad_stream_named(0, "x", 0), rows.first,
                         ad_shape_batch(rows.count, network->sample));
    if (network->tokens > 0)
        in.tokens = random_bits(tape, "tokens", rows, network->tokens);
    if (network->known > 0)
        in.known = random_bits(tape, "known", rows, network->known);
    if (network->conditions > 0)
        in.condition = ad_normal(tape, ad_stream_named(0, "condition", 0), rows.first,
                                 AD_SHAPE(rows.count, network->conditions));
    if (network->has_end_time)
        in.end_time = ad_sqrt(in.t);
    void *labels = NULL;
    if (network->classes > 0)
        in.label = ad_empty(tape, AD_SHAPE(rows.count), &labels);
    for (int64_t i = 0; labels && i < rows.count; i++)
        ad_store(ad_tape_settings(tape).dtype, labels, i,
                 (double)((rows.first + i) % (network->classes + 1)));
    return in;
}

static ad_tensor on_random_input(nn_scope *net, nn_slice rows, void *network)
{
    return nn_network_apply(network, net, random_input(network, net->tape, rows));
}

/* The field is NULL where a plug-in failed to load. */
static bool has_field(const nn_network *network, ad_error *error)
{
    if (ad_given(network, "network", error) && !network->field)
        ad_fail_null(error, "network->field");
    return network && network->field;
}

nn_params *nn_network_init(const nn_network *network, ad_dtype dtype, uint64_t seed,
                           ad_error *error)
{
    if (!has_field(network, error))
        return NULL;
    return nn_params_create(on_random_input, (void *)network, dtype, seed, error);
}

typedef struct {
    const nn_network *network;
    const nn_params *params;
} bound_network;

static ad_tensor of_x_and_t(const ad_tensor *inputs, void *user)
{
    const bound_network *bound = user;
    nn_scope *net = nn_bind(bound->params, inputs[0].tape, NULL);
    if (!net)
        return inputs[0];
    nn_field_input in = random_input(bound->network, net->tape, (nn_slice){0, 0, NN_CHECKED_ROWS});
    in.x = inputs[0];
    in.t = inputs[1];
    return nn_network_apply(bound->network, net, in);
}

bool nn_network_check(const nn_network *network, const nn_params *params,
                      const ad_check_options *options, ad_error *error)
{
    if (!has_field(network, error) ||
        !nn_check(params, on_random_input, (void *)network, options, error))
        return false;
    if (network->sample.rank < 1)
        return true; /* tokens have no derivative */
    nn_params *copy = nn_randomised_copy(params, AD_F64, options ? options->seed : 0, error);
    static const double times[NN_CHECKED_ROWS] = {0.13, 0.52, 0.91};
    ad_check_input inputs[] = {{"x", ad_shape_batch(NN_CHECKED_ROWS, network->sample)},
                               {"t", AD_SHAPE(NN_CHECKED_ROWS, 1), times}};
    bool passed =
        copy && ad_check(of_x_and_t, &(bound_network){network, copy}, 2, inputs, options, error);
    nn_params_free(copy);
    return passed;
}
