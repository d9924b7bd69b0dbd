#include "ad/error.h"
#include "flows/training/batches.h"
#include <inttypes.h>
#include <stdlib.h>

struct flow_trainer {
    flow_batches batches;
    nn_trainer *core;
};

flow_trainer *flow_trainer_create(const flow_spec *spec, nn_params *params,
                                  const flow_train_options *options, ad_error *error)
{
    flow_trainer *trainer = calloc(1, sizeof *trainer);
    if (!trainer) {
        ad_no_memory(error);
        return NULL;
    }
    if (ad_given(params, "params", error) &&
        flow_batches_init(&trainer->batches, spec, options, 0, error))
        trainer->core = nn_trainer_create(params, &options->train, error);
    if (trainer->core)
        return trainer;
    flow_trainer_free(trainer);
    return NULL;
}

void flow_trainer_free(flow_trainer *trainer)
{
    if (!trainer)
        return;
    nn_trainer_free(trainer->core);
    flow_batches_release(&trainer->batches);
    free(trainer);
}

nn_train_state *flow_trainer_state(flow_trainer *trainer)
{
    return trainer ? nn_trainer_state(trainer->core) : NULL;
}

static bool prepare(flow_trainer *trainer, ad_error *error)
{
    return ad_given(trainer, "trainer", error) &&
           flow_batches_prepare(&trainer->batches, flow_trainer_state(trainer)->step, error);
}

bool flow_trainer_step(flow_trainer *trainer, nn_step_report *report, ad_error *error)
{
    return prepare(trainer, error) &&
           nn_trainer_step(trainer->core, flow_batches_loss, &trainer->batches, report, error);
}

const void *flow_trainer_gradient(flow_trainer *trainer, nn_step_report *report, ad_error *error)
{
    if (!prepare(trainer, error))
        return NULL;
    return nn_trainer_gradient(trainer->core, flow_batches_loss, &trainer->batches, report, error);
}

bool flow_trainer_row_gradients(flow_trainer *trainer, double *gradients, ad_error *error)
{
    return prepare(trainer, error) && nn_trainer_row_gradients(trainer->core, flow_batches_loss,
                                                               &trainer->batches, gradients, error);
}

bool flow_train(const flow_spec *spec, nn_params *params, const flow_train_options *options,
                ad_error *error)
{
    if (options->train.steps < 1)
        return ad_fail(error, "training needs at least one step, but train.steps is %" PRId64,
                       options->train.steps);
    flow_trainer *trainer = flow_trainer_create(spec, params, options, error);
    bool ok = trainer != NULL;
    for (int64_t step = 0; ok && step < options->train.steps; step++)
        ok = flow_trainer_step(trainer, NULL, error);
    if (ok && flow_trainer_state(trainer)->average)
        nn_params_copy(params, flow_trainer_state(trainer)->average);
    flow_trainer_free(trainer);
    return ok;
}
