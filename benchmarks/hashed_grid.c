/* For peers/torch_grid.py: the least seconds of a hashed grid's forward and backward pass on one
 * thread, then the loss and the gradient's norm. Usage: hashed-grid ROWS AXES */
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <tapeflow/nn.h>

enum { ROUNDS = 100, MOST_NUMBERS = 1 << 18 };

static double points[MOST_NUMBERS];

static ad_tensor loss(nn_scope *net, nn_slice rows, void *user)
{
    int64_t axes = *(const int64_t *)user;
    ad_tensor x =
        ad_from_doubles(nn_tape(net), AD_SHAPE(rows.count, axes), points + rows.first * axes);
    return ad_sum(ad_square(nn_hashed_grid(net, "grid", x, (nn_grid){0})), -1);
}

int main(int argc, char **argv)
{
    nn_train_options options = nn_train_defaults();
    options.compute.threads = 1;
    options.batch = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    int64_t axes = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (axes < 1 || options.batch > MOST_NUMBERS / axes)
        return fputs("usage: hashed-grid ROWS AXES, with at most 262,144 numbers\n", stderr) != EOF;
    for (int i = 0; i < MOST_NUMBERS; i++)
        points[i] = 3 * sin((double)i * i);

    ad_error error;
    nn_params *params = nn_params_create(loss, &axes, AD_F32, 0, &error);
    for (int64_t i = 0; params && i < nn_params_size(params); i++)
        ad_store(AD_F32, nn_params_values(params), i, sin((double)i));
    nn_trainer *trainer = params ? nn_trainer_create(params, &options, &error) : NULL;
    nn_step_report report;
    double least = INFINITY;
    bool ok = trainer != NULL;
    for (int round = 0; ok && round < ROUNDS; round++) {
        double start = omp_get_wtime();
        ok = nn_trainer_gradient(trainer, loss, &axes, &report, &error) != NULL;
        least = fmin(least, omp_get_wtime() - start);
    }
    if (ok)
        printf("%g %.9g %.9g\n", least, report.loss, report.gradient_norm);
    else
        fprintf(stderr, "hashed-grid: %s\n", error.message);
    nn_trainer_free(trainer);
    nn_params_free(params);
    return !ok;
}
