/* Prints the median seconds of a training step with optimal transport, for peers/transport.py. Its
 * input is the target: rows of two raw doubles. Usage: ot-step THREADS */
#include <omp.h>
#include <stdlib.h>
#include <tapeflow/flows.h>

/* Threads pair the batches of several steps at once, so steps are timed in runs. */
enum { MOST_ROWS = 10000, RUNS = 9, STEPS_PER_THREAD = 128 };

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    static double target[MOST_ROWS][2];
    flow_spec spec = {{nn_mlp, AD_SHAPE(2), .settings = {64, 3, NN_SELU}}, .coupling = FLOW_OT};
    flow_train_options options = flow_train_defaults();
    options.target =
        (flow_feed){(int64_t)fread(target, sizeof *target, MOST_ROWS, stdin), target[0]};
    options.train.compute.threads = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    int steps = STEPS_PER_THREAD * options.train.compute.threads;

    ad_error error;
    nn_params *params = flow_init(&spec, AD_F32, 0, &error);
    flow_trainer *trainer = params ? flow_trainer_create(&spec, params, &options, &error) : NULL;
    bool ok = trainer != NULL;
    double seconds[RUNS];
    for (int run = 0; run < RUNS; run++) {
        double start = omp_get_wtime();
        for (int step = 0; ok && step < steps; step++)
            ok = flow_trainer_step(trainer, NULL, &error);
        seconds[run] = (omp_get_wtime() - start) / steps;
    }
    qsort(seconds, RUNS, sizeof *seconds, ascending);
    if (ok)
        printf("%g\n", seconds[RUNS / 2]);
    else
        fprintf(stderr, "ot-step: %s\n", error.message);
    flow_trainer_free(trainer);
    nn_params_free(params);
    return !ok;
}
