/* Prints the least seconds of two jobs, for peers/solves.py: sampling along another schedule, and a
 * step of Adam on a loss of the samples. Usage: solves D WIDTH ROWS */
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <tapeflow/flows.h>

enum { STEPS = 10, RUNS = 10 };

static int d;

static ad_tensor loss_of_samples(nn_scope *net, nn_slice rows, void *sampler)
{
    ad_tensor x0 = ad_normal(nn_tape(net), ad_stream_named(0, "noise", rows.step), rows.first,
                             AD_SHAPE(rows.count, d));
    return ad_square(flow_move_on_tape(sampler, net, (flow_tensors){x0}));
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    d = (int)strtol(argv[1], NULL, 10);
    flow_spec spec = {{nn_mlp, AD_SHAPE(d), .settings = {(int)strtol(argv[2], NULL, 10), 3}}};
    nn_train_options training = nn_train_defaults();
    training.batch = strtol(argv[3], NULL, 10);
    flow_points points = {0, training.batch, calloc(training.batch * d, sizeof(double))};
    flow_sample_options options = flow_sample_defaults();
    options.steps = STEPS;

    ad_error error;
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    nn_trainer *trainer = nn_trainer_create(params, &training, &error);
    flow_sampler *plain = flow_sampler_create(&spec, params, &options, &error);
    options.changes_path = true;
    options.path.kind = FLOW_TRIG;
    flow_sampler *changed = flow_sampler_create(&spec, params, &options, &error);
    bool ok = trainer && plain && changed;
    double sampling = INFINITY, tuning = INFINITY;
    for (int run = 0; ok && run < RUNS; run++) {
        double start = omp_get_wtime();
        ok = flow_sample(changed, &points, &error);
        double middle = omp_get_wtime();
        ok = ok && nn_trainer_step(trainer, loss_of_samples, plain, NULL, &error);
        sampling = fmin(sampling, middle - start);
        tuning = fmin(tuning, omp_get_wtime() - middle);
    }
    if (ok)
        printf("%g %g\n", sampling, tuning);
    else
        fprintf(stderr, "solves: %s\n", error.message);
    flow_sampler_free(changed);
    flow_sampler_free(plain);
    nn_trainer_free(trainer);
    nn_params_free(params);
    free(points.x);
    return !ok;
}
