/* Training steps, sampling and log-densities, through the public API. */
#include "benchmarks/suite/suite.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A network that the library knows nothing of. */
static ad_tensor gated(nn_scope *net, const nn_field_input *in)
{
    int width = in->settings->width;
    ad_tensor h = nn_linear(net, "in", ad_concat(in->x, in->t, -1), width);
    for (int i = 0; i < in->settings->depth; i++) {
        nn_scope *block = nn_child(net, "block%d", i);
        ad_tensor normed = nn_layer_norm(block, "norm", h);
        ad_tensor gate = ad_sigmoid(nn_linear(block, "gate", normed, width));
        h = ad_add(h, ad_mul(gate, ad_silu(nn_linear(block, "mix", normed, width))));
    }
    return nn_linear(net, "out", h, ad_dim(in->x, -1));
}

static nn_field field_named(const char *name)
{
    static const struct {
        const char *name;
        nn_field field;
    } fields[] = {{"mlp", nn_mlp},
                  {"resmlp", nn_resmlp},
                  {"gated", gated},
                  {"unet", nn_unet},
                  {"dit", nn_dit}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (strcmp(name, fields[i].name) == 0)
            return fields[i].field;
    return NULL;
}

typedef struct {
    const workload *work;
    conditions how;
    flow_spec spec;
    nn_params *params;
    int64_t rows;
    double *x, *log_density;
    int *labels;
    flow_sampler *sampler;
} bench;

static nn_compute compute_of(const bench *b)
{
    return (nn_compute){.threads = b->how.threads, .mixed = b->how.rounded};
}

/* ---- Training ---- */

static flow_examples fixed_examples(ad_tape *tape, nn_slice rows, void *user)
{
    const workload *work = user;
    ad_shape shape = ad_shape_batch(rows.count, work->sample);
    return (flow_examples){
        .t = ad_square(wave_tensor(tape, 0, rows.first, AD_SHAPE(rows.count, 1))),
        .x = wave_tensor(tape, 1, rows.first, shape),
        .u = wave_tensor(tape, 2, rows.first, shape),
        .label = work->classes ? ad_full(tape, AD_SHAPE(rows.count), 1) : AD_NONE,
    };
}

static bool take_step(void *trainer, ad_error *error)
{
    return flow_trainer_step(trainer, NULL, error);
}

static bool measure_training(bench *b, result *out, ad_error *error)
{
    flow_train_options options = flow_train_defaults();
    options.train.batch = b->work->batch;
    options.train.compute = compute_of(b);
    options.target = (flow_feed){b->rows, b->x, .labels = b->work->classes ? b->labels : NULL};

    flow_train_options fixed = options;
    fixed.hooks = (flow_hooks){.examples = fixed_examples, .user = (void *)b->work};
    nn_step_report report = {0};
    flow_trainer *trainer = flow_trainer_create(&b->spec, b->params, &fixed, error);
    bool checked = trainer && flow_trainer_gradient(trainer, &report, error);
    flow_trainer_free(trainer);
    out->check = report.loss * report.gradient_norm;
    out->flops = 3 * forward_flops(b->work, b->params);

    trainer = checked ? flow_trainer_create(&b->spec, b->params, &options, error) : NULL;
    bool timed = trainer && time_calls(take_step, trainer, b->how, out, error);
    flow_trainer_free(trainer);
    return timed;
}

/* ---- Solving ---- */

static bool solve(void *context, ad_error *error)
{
    const bench *b = context;
    flow_points points = {.count = b->work->batch, .x = b->x};
    return b->work->kind == LOGP
               ? flow_log_density(b->sampler, &points, b->log_density, NULL, error)
               : flow_sample(b->sampler, &points, error);
}

static double mean_square(const double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum / (double)count;
}

static bool measure_solving(bench *b, result *out, ad_error *error)
{
    const workload *work = b->work;
    int64_t d = ad_shape_size(work->sample);
    flow_sample_options options = flow_sample_defaults();
    options.solver = FLOW_MIDPOINT;
    options.steps = work->steps;
    options.compute = compute_of(b);
    b->sampler = flow_sampler_create(&b->spec, b->params, &options, error);
    flow_points points = {.count = work->batch, .x = b->x};
    bool density = work->kind == LOGP;
    if (!b->sampler || !(density ? solve(b, error) : flow_move(b->sampler, &points, error)))
        return false;
    out->check =
        density ? mean_square(b->log_density, work->batch) : mean_square(b->x, work->batch * d);
    out->flops = work->steps * forward_flops(b->work, b->params) * (double)(density ? 2 + d : 2);
    return time_calls(solve, b, b->how, out, error);
}

bool measure_flow(const workload *work, conditions how, result *out, ad_error *error)
{
    enum { TRAINING_ROWS = 1024 };
    bench b = {work, how, .rows = work->kind == TRAIN ? TRAINING_ROWS : work->batch};
    b.spec.network =
        (nn_network){field_named(work->subject), work->sample, .classes = work->classes,
                     .settings = {work->width, work->depth, work->activation, .patch = work->patch,
                                  .attention_level = work->attention_level}};
    int64_t size = b.rows * ad_shape_size(work->sample);
    b.params = flow_init(&b.spec, AD_F32, 0, error);
    b.x = malloc(size * sizeof *b.x);
    b.log_density = calloc(b.rows, sizeof *b.log_density);
    b.labels = calloc(b.rows, sizeof *b.labels);
    bool done = b.params && ((b.x && b.log_density && b.labels) || ad_fail(error, "out of memory"));
    if (done && b.x) {
        for (int64_t i = 0; i < size; i++)
            b.x[i] = wave(1, i);
        nn_params_randomise(b.params, 0);
        done = nn_params_save(b.params, WEIGHTS_FILE, error) &&
               (work->kind == TRAIN ? measure_training : measure_solving)(&b, out, error);
    }
    flow_sampler_free(b.sampler);
    nn_params_free(b.params);
    free(b.x);
    free(b.log_density);
    free(b.labels);
    return done;
}
