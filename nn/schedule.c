/* Training options, and the learning rate that they give each step. */
#include <math.h>
#include <tapeflow/nn/trainer.h>

nn_train_options nn_train_defaults(void)
{
    return (nn_train_options){
        .batch = 256, .learning_rate = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8};
}

double nn_learning_rate(const nn_train_options *options, int64_t step)
{
    if (options->step_sizes)
        return step >= 0 && step < options->steps ? options->step_sizes[step] : 0;
    if (step < options->warmup_steps)
        return options->learning_rate * (double)(step + 1) / (double)options->warmup_steps;
    if (options->schedule == NN_CONSTANT)
        return options->learning_rate;
    if (step >= options->steps)
        return 0;
    double done =
        (double)(step - options->warmup_steps) / (double)(options->steps - options->warmup_steps);
    return options->learning_rate *
           (options->schedule == NN_COSINE ? (1 + cos(M_PI * done)) / 2 : 1 - done);
}
