#include "tests/support/engines.h"
#include <math.h>
#include <string.h>
#include <tapeflow/nn.h>

typedef struct {
    int64_t width;
    double scale;
    bool centred; /* on the slice's mean, which mixes rows */
} task;

static ad_tensor regression(nn_scope *net, nn_slice rows, void *user)
{
    const task *t = user;
    ad_stream stream = ad_stream_named(0, "x", rows.step);
    ad_tensor x = ad_normal(nn_tape(net), stream, rows.first, AD_SHAPE(rows.count, 3));
    ad_tensor h = ad_silu(nn_linear(net, "a", x, t->width));
    h = ad_tanh(nn_linear(net, "b", nn_layer_norm(net, "norm", h), t->width));
    ad_tensor error = ad_sub(nn_linear(net, "c", h, 3), ad_sin(x));
    return ad_scale(ad_square(t->centred ? ad_sub(error, ad_mean(error, 0)) : error), t->scale);
}

static task small = {5, 1};

typedef struct {
    nn_params *params;
    nn_trainer *trainer;
} run;

static run start(task *t, ad_dtype dtype, nn_train_options options)
{
    ad_error error;
    run r = {nn_params_create(regression, t, dtype, 1, &error)};
    expect_ok(r.params, error);
    r.trainer = nn_trainer_create(r.params, &options, &error);
    expect_ok(r.trainer, error);
    return r;
}

static void finish(run r)
{
    nn_trainer_free(r.trainer);
    nn_params_free(r.params);
}

static nn_step_report step(run r, task *t)
{
    ad_error error;
    nn_step_report report;
    expect_ok(nn_trainer_step(r.trainer, regression, t, &report, &error), error);
    return report;
}

enum { SIZE = 78, BATCH = 7 };

/* The mean of the rows' own gradients, and its norm. */
static double mean_gradient(const nn_params *params, int64_t at_step, double *mean)
{
    ad_error error;
    double rows[BATCH][SIZE], squares = 0;
    assert_int_equal(nn_params_size(params), SIZE);
    expect_ok(nn_row_gradients(params, regression, &small, (nn_slice){at_step, 0, BATCH}, rows[0],
                               &error),
              error);
    for (int i = 0; i < SIZE; i++) {
        mean[i] = 0;
        for (int row = 0; row < BATCH; row++)
            mean[i] += rows[row][i] / BATCH;
        squares += mean[i] * mean[i];
    }
    return sqrt(squares);
}

TEST(sgd_takes_the_callers_step_sizes)
{
    static const double sizes[] = {0.1, 0, 0.03};
    run r = start(
        &small, AD_F64,
        (nn_train_options){BATCH, NN_SGD, .steps = 3, .step_sizes = sizes, .compute = {3, 2}});
    const double *values = nn_params_values(r.params);
    for (int k = 0; k < 3; k++) {
        double gradient[SIZE], before[SIZE];
        mean_gradient(r.params, k, gradient);
        memcpy(before, values, sizeof before);
        step(r, &small);
        for (int i = 0; i < SIZE; i++)
            expect_near(values[i], before[i] - sizes[k] * gradient[i], 1e-14);
    }
    ad_error error;
    expect_error(nn_trainer_step(r.trainer, regression, &small, NULL, &error), error, "step sizes");
    finish(r);
}

TEST(adamw_clipping_and_the_average_follow_their_formulas)
{
    nn_train_options o = {BATCH,
                          NN_ADAMW,
                          0.05,
                          .beta1 = 0.8,
                          .beta2 = 0.9,
                          .epsilon = 1e-3,
                          .weight_decay = 0.1,
                          .clip = 0.5,
                          .ema = 0.25};
    run r = start(&small, AD_F64, o);
    const double *values = nn_params_values(r.params);
    double m[SIZE] = {0}, v[SIZE] = {0}, expected[SIZE], average[SIZE], gradient[SIZE];
    memcpy(expected, values, sizeof expected);
    memcpy(average, values, sizeof average);
    for (int k = 1; k <= 5; k++) {
        double norm = mean_gradient(r.params, k - 1, gradient), decay = fmin(o.ema, k / (k + 9.0));
        assert_true(norm > o.clip);
        expect_near(step(r, &small).gradient_norm, norm, 1e-12);
        for (int i = 0; i < SIZE; i++) {
            double g = gradient[i] * o.clip / norm;
            m[i] = o.beta1 * m[i] + (1 - o.beta1) * g;
            v[i] = o.beta2 * v[i] + (1 - o.beta2) * g * g;
            double direction =
                m[i] / (1 - pow(o.beta1, k)) / (sqrt(v[i] / (1 - pow(o.beta2, k))) + o.epsilon);
            expected[i] -= o.learning_rate * (direction + o.weight_decay * expected[i]);
            average[i] = decay * average[i] + (1 - decay) * expected[i];
            expect_near(values[i], expected[i], 1e-12);
            expect_near(((double *)nn_params_values(nn_trainer_state(r.trainer)->average))[i],
                        average[i], 1e-12);
        }
    }
    finish(r);
}

TEST(schedules_warm_up_and_fall_to_zero)
{
    nn_train_options o = {
        .learning_rate = 2, .schedule = NN_COSINE, .steps = 40, .warmup_steps = 10};
    expect_near(nn_learning_rate(&o, 4), 1, 1e-15);
    expect_near(nn_learning_rate(&o, 10), 2, 1e-15);
    expect_near(nn_learning_rate(&o, 20), 1.5, 1e-15);
    expect_near(nn_learning_rate(&o, 40), 0, 0);
    o.schedule = NN_LINEAR;
    expect_near(nn_learning_rate(&o, 34), 0.4, 1e-15);
}

static void expect_gradients_agree(task t, int64_t batch, const nn_compute *ways, int count)
{
    ad_error error;
    run exact = start(&t, AD_F64, (nn_train_options){batch, NN_SGD});
    const double *expected = nn_trainer_gradient(exact.trainer, regression, &t, NULL, &error);
    expect_ok(expected, error);
    for (const nn_compute *way = ways; way < ways + count; way++) {
        run r = start(&t, AD_F32, (nn_train_options){batch, NN_SGD, .compute = *way});
        const float *actual = nn_trainer_gradient(r.trainer, regression, &t, NULL, &error);
        expect_ok(actual, error);
        double squares = 0, norm = 0;
        for (int64_t i = 0; i < nn_params_size(r.params); i++) {
            squares += pow(actual[i] - expected[i], 2);
            norm += pow(expected[i], 2);
        }
        expect_near(sqrt(squares / norm), 0, 1e-5);
        finish(r);
    }
    finish(exact);
}

TEST(float32_matches_float64_however_the_batch_is_split)
{
    const nn_compute ways[] = {{1, 1000}, {1, 1}, {2, 13}, {7, 0}, {2, 0, AD_TIER_SCALAR}};
    expect_gradients_agree((task){37, 1}, 101, ways, COUNT(ways));
    expect_gradients_agree((task){37, 1}, 2, ways, COUNT(ways));
    expect_gradients_agree((task){601, 1}, 33, ways + 2, 2); /* threads inside each op */
}

TEST(float32_matches_float64_in_a_wide_network)
{
    const nn_compute ways[] = {{1, 4096}, {1, 1030}, {2, 1030}};
    expect_gradients_agree((task){1027, 1}, 2051, ways, COUNT(ways));
}

TEST(frozen_parameters_stay_and_the_rest_learn)
{
    ad_error error;
    task t = {32, 1};
    nn_train_options options = nn_train_defaults();
    options.learning_rate = options.weight_decay = 0.01;
    run r = {nn_params_create(regression, &t, AD_F32, 1, &error)};
    assert_true(nn_params_freeze(r.params, "a", true));
    assert_false(nn_params_freeze(r.params, "nor", true));
    r.trainer = nn_trainer_create(r.params, &options, &error);
    float before[4 * 32];
    memcpy(before, nn_params_values(r.params), sizeof before);
    double first = step(r, &t).loss, last = first;
    for (int k = 0; k < 200; k++)
        last = step(r, &t).loss;
    assert_true(last < first / 20);
    assert_memory_equal(before, nn_params_values(r.params), sizeof before);
    finish(r);
}

TEST(a_step_that_diverges_changes_nothing)
{
    ad_error error;
    run r = start(&small, AD_F64, nn_train_defaults());
    double before[SIZE];
    memcpy(before, nn_params_values(r.params), sizeof before);
    expect_error(nn_trainer_step(r.trainer, regression, &(task){5, INFINITY}, NULL, &error), error,
                 "diverged at step 1");
    assert_memory_equal(before, nn_params_values(r.params), sizeof before);
    assert_true(isfinite(step(r, &small).gradient_norm));
    finish(r);
}

TEST(a_loss_that_mixes_rows_is_refused_unless_the_batch_is_whole)
{
    ad_error error;
    task mixing = {5, 1, true};
    run sliced = start(&small, AD_F32, (nn_train_options){BATCH, NN_SGD, .compute = {1, 4}});
    expect_error(nn_trainer_step(sliced.trainer, regression, &mixing, NULL, &error), error,
                 "mixes rows");
    run whole = start(&small, AD_F32, (nn_train_options){BATCH, NN_SGD, .compute = {1, BATCH}});
    step(whole, &mixing);
    finish(sliced);
    finish(whole);
}

TEST(threads_may_be_fewer_than_asked_for)
{
    nn_train_options options = nn_train_defaults();
    options.compute.threads = 3;
    task t = {200, 1};
    run outside = start(&t, AD_F32, options), inside = start(&t, AD_F32, options);
    step(outside, &t);
    bool stepped = false;
#pragma omp parallel num_threads(2)
#pragma omp single
    stepped = nn_trainer_step(inside.trainer, regression, &t, NULL, NULL);
    assert_true(stepped);
    assert_memory_equal(nn_params_values(outside.params), nn_params_values(inside.params),
                        nn_params_size(inside.params) * sizeof(float));
    finish(outside);
    finish(inside);
}

static ad_tensor with_dropout(nn_scope *net, nn_slice rows, void *user)
{
    return nn_dropout(net, "loss", regression(net, rows, user), 0.4);
}

TEST(row_gradients_have_the_dropout_of_the_step)
{
    ad_error error;
    for (uint64_t seed = 0; seed < 2; seed++) {
        run r = start(&small, AD_F64, (nn_train_options){BATCH, NN_SGD, .seed = seed});
        step(r, &small);
        double rows[BATCH][SIZE];
        expect_ok(seed ? nn_trainer_row_gradients(r.trainer, with_dropout, &small, rows[0], &error)
                       : nn_row_gradients(r.params, with_dropout, &small, (nn_slice){1, 0, BATCH},
                                          rows[0], &error),
                  error);
        const double *gradient = nn_trainer_gradient(r.trainer, with_dropout, &small, NULL, &error);
        expect_ok(gradient, error);
        for (int i = 0; i < SIZE; i++) {
            double mean = 0;
            for (int row = 0; row < BATCH; row++)
                mean += rows[row][i] / BATCH;
            expect_near(mean, gradient[i], 1e-13);
        }
        finish(r);
    }
}

/* For ranks that take turns: each gets the sum of its values and those of the ranks before it. */
static bool sum_in_turn(void *values, int64_t count, ad_dtype dtype, void *user)
{
    double *totals = user;
    for (int64_t i = 0; i < count; i++)
        ad_store(dtype, values, i, totals[i] += ad_load(dtype, values, i));
    return true;
}

TEST(another_ranks_failure_is_not_divergence)
{
    ad_error error;
    double totals[2 * SIZE] = {0};
    run broken = start(&small, AD_F64,
                       (nn_train_options){BATCH, NN_SGD, .team = {1, 2, sum_in_turn, totals}});
    run sound = start(&small, AD_F64,
                      (nn_train_options){BATCH, NN_SGD, .team = {0, 2, sum_in_turn, totals}});
    nn_step_report report;
    expect_error(nn_trainer_step(broken.trainer, regression, &(task){6, 1}, NULL, &error), error,
                 "has shape");
    expect_error(nn_trainer_step(sound.trainer, regression, &small, &report, &error), error,
                 "another process");
    assert_true(error.kind == AD_ERROR_TEAM && isfinite(report.loss + report.gradient_norm));
    finish(broken);
    finish(sound);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sgd_takes_the_callers_step_sizes),
        cmocka_unit_test(adamw_clipping_and_the_average_follow_their_formulas),
        cmocka_unit_test(schedules_warm_up_and_fall_to_zero),
        cmocka_unit_test(float32_matches_float64_however_the_batch_is_split),
        cmocka_unit_test(float32_matches_float64_in_a_wide_network),
        cmocka_unit_test(frozen_parameters_stay_and_the_rest_learn),
        cmocka_unit_test(a_step_that_diverges_changes_nothing),
        cmocka_unit_test(a_loss_that_mixes_rows_is_refused_unless_the_batch_is_whole),
        cmocka_unit_test(threads_may_be_fewer_than_asked_for),
        cmocka_unit_test(row_gradients_have_the_dropout_of_the_step),
        cmocka_unit_test(another_ranks_failure_is_not_divergence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
