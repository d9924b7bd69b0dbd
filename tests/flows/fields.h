/* Fields and helpers that the tests of flows share. */
#ifndef TESTS_FLOWS_FIELDS_H
#define TESTS_FLOWS_FIELDS_H

#include "tests/support/expect.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows.h>

static const nn_compute one_thread = {.threads = 1};

static inline flow_spec mlp_spec(int d, int width, int depth)
{
    return (flow_spec){.network = {nn_mlp, AD_SHAPE(d), .settings = {width, depth}}};
}

static inline flow_train_options train_options(flow_feed target, int64_t batch)
{
    flow_train_options options = flow_train_defaults();
    options.target = target;
    options.train.batch = batch;
    options.train.compute = one_thread;
    return options;
}

static inline flow_sample_options sample_options(flow_solver solver, int steps)
{
    flow_sample_options options = flow_sample_defaults();
    options.solver = solver;
    options.steps = steps;
    options.compute = one_thread;
    return options;
}

static inline nn_params *new_params(const flow_spec *spec, ad_dtype dtype)
{
    ad_error error;
    nn_params *params = flow_init(spec, dtype, 1, &error);
    expect_ok(params, error);
    return params;
}

static inline nn_params *random_params(const flow_spec *spec, ad_dtype dtype, uint64_t seed)
{
    nn_params *params = new_params(spec, dtype);
    nn_params_randomise(params, seed);
    return params;
}

static inline nn_params *trained_params(const flow_spec *spec, flow_train_options options,
                                        int64_t steps)
{
    ad_error error;
    nn_params *params = new_params(spec, AD_F32);
    options.train.steps = steps;
    options.train.learning_rate = 1e-2;
    options.train.schedule = NN_COSINE;
    expect_ok(flow_train(spec, params, &options, &error), error);
    return params;
}

static inline flow_trainer *new_trainer(const flow_spec *spec, nn_params *params,
                                        const flow_train_options *options)
{
    ad_error error;
    flow_trainer *trainer = flow_trainer_create(spec, params, options, &error);
    expect_ok(trainer, error);
    return trainer;
}

typedef bool (*sampler_call)(flow_sampler *, const flow_points *, ad_error *);

/* Makes one call on a new sampler. Returns its evaluations, or -1 if anything failed. */
static inline int64_t try_call(sampler_call call, const flow_spec *spec, const nn_params *params,
                               flow_sample_options options, flow_points points, ad_error *error)
{
    flow_sampler *sampler = flow_sampler_create(spec, params, &options, error);
    int64_t evaluations =
        sampler && call(sampler, &points, error) ? flow_sampler_evaluations(sampler) : -1;
    flow_sampler_free(sampler);
    return evaluations;
}

static inline int64_t run(sampler_call call, const flow_spec *spec, const nn_params *params,
                          flow_sample_options options, flow_points points)
{
    ad_error error;
    int64_t evaluations = try_call(call, spec, params, options, points, &error);
    expect_ok(evaluations >= 0, error);
    return evaluations;
}

static inline void fill_normal(double *values, int64_t count, uint64_t seed)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = ad_draw_normal(ad_stream_named(seed, "test", 0), i);
}

typedef struct {
    double mean, deviation;
} moments;

static inline moments moments_of(const double *values, int64_t count, int64_t stride)
{
    double mean = 0, variance = 0;
    for (int64_t i = 0; i < count; i++)
        mean += values[i * stride] / (double)count;
    for (int64_t i = 0; i < count; i++)
        variance += pow(values[i * stride] - mean, 2) / (double)count;
    return (moments){mean, sqrt(variance)};
}

/* A store cannot be empty, so a field in closed form is multiplied by a parameter of 1. */
static inline ad_tensor with_parameter(nn_scope *net, ad_tensor x)
{
    return ad_mul(x, nn_parameter(net, "one", AD_SHAPE(1), (nn_init){.mean = 1}));
}

/* Between a source of unit variance and data whose coordinates are each normal. */
#define DATA_MEAN 2.0
#define DATA_DEVIATION 0.5

static inline moments normal_marginal(const flow_path *path, double t)
{
    flow_coefficients c = flow_path_at(path, t);
    return (moments){c.alpha * DATA_MEAN, hypot(c.alpha * DATA_DEVIATION, hypot(c.beta, c.gamma))};
}

/* Each best output is linear in x - E[x], with the slope Cov(target, x) / Var(x). `user` is the
 * flow's spec. */
static inline ad_tensor best_normal_field(nn_scope *net, const nn_field_input *in)
{
    const flow_spec *spec = in->user;
    int64_t rows = ad_dim(in->t, 0);
    double *table = ad_tape_alloc(nn_tape(net), rows * 4 * sizeof *table);
    for (int64_t i = 0; table && i < rows; i++) {
        double t = fmin(fmax(ad_value(in->t, i), 1e-12), 1 - 1e-12);
        flow_coefficients c = flow_path_at(&spec->path, t);
        double data = c.alpha * DATA_DEVIATION * DATA_DEVIATION, sigma = hypot(c.beta, c.gamma);
        double variance = c.alpha * data + sigma * sigma;
        double means[] = {c.alpha_rate * DATA_MEAN, DATA_MEAN, 0};
        double covariances[] = {c.alpha_rate * data + c.beta_rate * c.beta + c.gamma_rate * c.gamma,
                                data, sigma};
        table[4 * i] = c.alpha * DATA_MEAN;
        table[4 * i + 1] = means[spec->prediction];
        table[4 * i + 2] = covariances[spec->prediction] / variance;
        table[4 * i + 3] = (spec->source == FLOW_SOURCE_NORMAL ? sigma : c.gamma) / variance;
    }
    ad_tensor columns = ad_from_doubles(nn_tape(net), AD_SHAPE(rows, 4), table);
    ad_tensor centred = with_parameter(net, ad_sub(in->x, ad_slice(columns, 1, 0, 1)));
    ad_tensor best = ad_mul_add(centred, ad_slice(columns, 1, 2, 1), ad_slice(columns, 1, 1, 1));
    return spec->denoiser ? ad_concat(best, ad_mul(centred, ad_slice(columns, 1, 3, 1)), -1) : best;
}

/* Calls `check` for every built-in path, gamma and prediction that is valid with the rest of the
 * spec. Returns how many there were. */
static inline int for_each_valid_flow(flow_spec spec, void (*check)(flow_spec *spec))
{
    int count = 0;
    for (int kind = 0; flow_path_names[kind]; kind++)
        for (int gamma = 0; flow_gamma_names[gamma]; gamma++)
            for (int prediction = 0; flow_prediction_names[prediction]; prediction++) {
                spec.path = (flow_path){kind, .gamma = gamma, .noise = gamma ? 0.5 : 0};
                spec.prediction = prediction;
                spec.network.user = &spec;
                if (flow_check(&spec, FLOW_FOR_TRAINING, NULL)) {
                    check(&spec);
                    count++;
                }
            }
    return count;
}

/* expect_near() with the flow's name in the message. */
static inline void expect_of_flow(const flow_spec *spec, const char *what, double actual,
                                  double expected, double tolerance)
{
    if (!(fabs(actual - expected) <= tolerance))
        fail_msg("%s path, %s gamma, %s prediction, %s source%s: %s is %g, not %g",
                 flow_path_names[spec->path.kind], flow_gamma_names[spec->path.gamma],
                 flow_prediction_names[spec->prediction], flow_source_names[spec->source],
                 spec->denoiser ? ", denoiser" : "", what, actual, expected);
}

/* Two overlapping mixtures in the plane, with correlated components of unequal weight. */
static const flow_mixture two_blobs = {2, 2, (const double[]){0.4, 0.6},
                                       (const double[]){-1, 0.5, 1, -0.5},
                                       (const double[]){0.7, 0, 0.2, 0.5, 0.6, 0, 0, 0.9}};
static const flow_mixture three_blobs = {
    3, 2, (const double[]){0.2, 0.3, 0.5}, (const double[]){2, 2, -2, 1, 0.5, -2},
    (const double[]){0.5, 0, 0.3, 0.4, 0.4, 0, -0.2, 0.6, 0.7, 0, 0, 0.4}};

/* The examples of a batch, as a loss hook sees them on one thread in one slice. */
enum { MOST_SEEN = 40000 };
typedef struct {
    double t[MOST_SEEN], x[2 * MOST_SEEN], u[2 * MOST_SEEN], condition[2 * MOST_SEEN],
        label[MOST_SEEN];
} seen_examples;

static inline ad_tensor look(ad_tensor prediction, const flow_examples *examples, void *user)
{
    seen_examples *seen = user;
    ad_to_doubles(examples->t, seen->t);
    ad_to_doubles(examples->x, seen->x);
    ad_to_doubles(examples->u, seen->u);
    if (ad_present(examples->condition))
        ad_to_doubles(examples->condition, seen->condition);
    if (ad_present(examples->label))
        ad_to_doubles(examples->label, seen->label);
    return ad_square(ad_sub(prediction, examples->u));
}

/* The examples of one step. They last until the next call. */
static inline const seen_examples *examples_of(const flow_spec *spec, flow_train_options options,
                                               int64_t step)
{
    static seen_examples seen;
    ad_error error;
    options.hooks.loss = look;
    options.hooks.user = &seen;
    options.train.compute.slice_rows = options.train.batch;
    nn_params *params = new_params(spec, AD_F64);
    flow_trainer *trainer = new_trainer(spec, params, &options);
    flow_trainer_state(trainer)->step = step;
    expect_ok(flow_trainer_gradient(trainer, NULL, &error), error);
    flow_trainer_free(trainer);
    nn_params_free(params);
    return &seen;
}

/* |a - b| / |b| for arrays of either type. */
static inline double relative_gap(ad_dtype a_type, const void *a, ad_dtype b_type, const void *b,
                                  int64_t count)
{
    double gap = 0, norm = 0;
    for (int64_t i = 0; i < count; i++) {
        gap += pow(ad_load(a_type, a, i) - ad_load(b_type, b, i), 2);
        norm += pow(ad_load(b_type, b, i), 2);
    }
    return sqrt(gap / norm);
}

#endif
