#include "ad/error.h"
#include "flows/training/batches.h"
#include <inttypes.h>
#include <stdlib.h>

struct flow_validator {
    flow_batches batches;
    nn_workers *workers;
    int64_t count;
    double *losses; /* summed in order afterwards, so that threads do not change the result */
};

flow_validator *flow_validator_create(const flow_spec *spec, const nn_params *params,
                                      const flow_train_options *options, int64_t draws,
                                      ad_error *error)
{
    if (draws < 1) {
        ad_fail(error, "validation cannot use %" PRId64 " draws", draws);
        return NULL;
    }
    flow_validator *validator = calloc(1, sizeof *validator);
    if (validator)
        *validator = (flow_validator){.count = draws, .losses = calloc(draws, sizeof(double))};
    if (!validator || !validator->losses)
        ad_no_memory(error);
    else if (ad_given(params, "params", error) &&
             flow_batches_init(&validator->batches, spec, options, draws, error) &&
             flow_batches_prepare(&validator->batches, 0, error))
        validator->workers = nn_workers_create(params, &options->train.compute, error);
    if (validator && validator->workers)
        return validator;
    flow_validator_free(validator);
    return NULL;
}

void flow_validator_free(flow_validator *validator)
{
    if (!validator)
        return;
    nn_workers_free(validator->workers);
    flow_batches_release(&validator->batches);
    free(validator->losses);
    free(validator);
}

static void measure(nn_scope *net, nn_slice rows, void *user)
{
    flow_validator *validator = user;
    ad_tensor loss = flow_batches_loss(net, rows, &validator->batches);
    ad_to_doubles(ad_sum(ad_reshape(loss, AD_SHAPE(rows.count, -1)), 1),
                  validator->losses + rows.first);
}

bool flow_validator_share(flow_validator *validator, nn_slice draws, double *share, ad_error *error)
{
    if (!nn_workers_run(validator->workers, draws, measure, validator, error))
        return false;
    double total = 0;
    for (int64_t i = 0; i < draws.count; i++)
        total += validator->losses[draws.first + i];
    *share = total / (double)validator->count;
    return true;
}

bool flow_validator_loss(flow_validator *validator, double *loss, ad_error *error)
{
    return ad_given(validator, "validator", error) &&
           flow_validator_share(validator, (nn_slice){0, 0, validator->count}, loss, error);
}
