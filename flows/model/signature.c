#include "flows/model/model.h"
#include <math.h>

/* A formula, unlike a random stream, stays the same in every release. */
static ad_tensor waves(ad_tape *tape, ad_shape shape, double frequency)
{
    void *values;
    ad_tensor result = ad_empty(tape, shape, &values);
    for (int64_t i = 0; values && i < ad_shape_size(shape); i++)
        ad_store(ad_tape_settings(tape).dtype, values, i, sin(frequency * (double)(i + 1)));
    return result;
}

bool flow_model_signature(const flow_model *model, double signature[SIGNATURE_SIZE],
                          ad_error *error)
{
    ad_tape *tape = ad_tape_create(
        &(ad_tape_options){.dtype = nn_params_dtype(flow_model_params(model)), .threads = 1},
        error);
    if (!tape)
        return false;
    nn_network network = flow_network(&model->spec);
    nn_field_input in = {.t = ad_square(waves(tape, AD_SHAPE(SIGNATURE_SIZE, 1), 1)),
                         .x = waves(tape, ad_shape_batch(SIGNATURE_SIZE, network.sample), 2)};
    if (network.conditions)
        in.condition = waves(tape, AD_SHAPE(SIGNATURE_SIZE, network.conditions), 3);
    if (network.classes)
        in.label = ad_full(tape, AD_SHAPE(SIGNATURE_SIZE), 0);
    if (network.known)
        in.known =
            ad_greater(waves(tape, AD_SHAPE(SIGNATURE_SIZE, network.known), 5), ad_scalar(tape, 0));
    if (network.has_end_time)
        in.end_time = ad_full(tape, AD_SHAPE(SIGNATURE_SIZE, 1), 1);
    nn_scope *net = nn_bind(flow_model_params(model), tape, NULL);
    if (net) {
        ad_tensor out = ad_flatten(nn_network_apply(&network, net, in));
        ad_to_doubles(ad_sum(ad_mul(out, waves(tape, ad_shape_of(out), 4)), -1), signature);
    }
    bool ok = ad_tape_ok(tape, error);
    for (int i = 0; ok && i < SIGNATURE_SIZE; i++)
        signature[i] = isfinite(signature[i]) ? signature[i] : 0;
    ad_tape_free(tape);
    return ok;
}
