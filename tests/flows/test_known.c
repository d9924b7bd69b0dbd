/* Entries that are known at sampling time, in a flat state and in one that mixes spaces. */
#include "tests/flows/fields.h"

enum { D = 3, SAMPLES = 20000, MIXED_D = 6, MIXED_SAMPLES = 3000 };

static ad_error error;
static double x[SAMPLES * D];
static bool known[SAMPLES * D];

/* ---- A correlated Gaussian ---- */

typedef struct {
    double mean[D], covariance[D][D];
} gaussian;

static const double mean[D] = {0.5, -0.5, 0}, factor[D][D] = {{1}, {0.8, 0.6}, {-0.5, 0.4, 0.7}};
static const double given[D] = {1.4, 0.4, -0.8};

/* The law given the entries in the set, by conditioning on one at a time. */
static gaussian conditional_law(int set)
{
    gaussian law = {{mean[0], mean[1], mean[2]}};
    for (int i = 0; i < D; i++)
        for (int j = 0; j < D; j++)
            for (int k = 0; k < D; k++)
                law.covariance[i][j] += factor[i][k] * factor[j][k];
    for (int k = 0; k < D; k++) {
        gaussian before = law;
        for (int i = 0; set >> k & 1 && i < D; i++) {
            double slope = before.covariance[i][k] / before.covariance[k][k];
            law.mean[i] += slope * (given[k] - before.mean[k]);
            for (int j = 0; j < D; j++)
                law.covariance[i][j] -= slope * before.covariance[k][j];
        }
    }
    return law;
}

static flow_points rows_given(int set, int count)
{
    for (int i = 0; i < count * D; i++) {
        known[i] = set >> i % D & 1;
        x[i] = known[i] ? given[i % D] : NAN;
    }
    return (flow_points){0, count, x, .known = known};
}

/* The worst error of a mean or a covariance, as a share of the conditional deviations. */
static double worst_error(int set)
{
    gaussian law = conditional_law(set);
    double worst = 0;
    for (int i = 0; i < D; i++) {
        for (int row = 0; set >> i & 1 && row < SAMPLES; row++)
            assert_true(x[row * D + i] == given[i]);
        for (int j = 0; !(set >> i & 1) && j < D; j++) {
            double mean_i = moments_of(x + i, SAMPLES, D).mean,
                   mean_j = moments_of(x + j, SAMPLES, D).mean, covariance = 0;
            for (int row = 0; row < SAMPLES; row++)
                covariance += (x[row * D + i] - mean_i) * (x[row * D + j] - mean_j) / SAMPLES;
            worst = fmax(worst, fabs(mean_i - law.mean[i]) / sqrt(law.covariance[i][i]));
            if (!(set >> j & 1))
                worst = fmax(worst, fabs(covariance - law.covariance[i][j]) /
                                        sqrt(law.covariance[i][i] * law.covariance[j][j]));
        }
    }
    return worst;
}

/* The log-density of the rest of `given`, by the chain rule. */
static double conditional_log_density(int set)
{
    double total = 0;
    for (int k = 0; k < D; set |= 1 << k++) {
        gaussian law = conditional_law(set);
        double variance = law.covariance[k][k];
        if (!(set >> k & 1))
            total -= (pow(given[k] - law.mean[k], 2) / variance + log(2 * M_PI * variance)) / 2;
    }
    return total;
}

TEST(one_model_gives_every_conditional_of_a_gaussian)
{
    flow_mixture data = {1, D, NULL, mean, *factor};
    flow_spec spec = {{nn_resmlp, AD_SHAPE(D), .settings = {48, 2}}, .takes_known = true};
    flow_train_options training = train_options(flow_mixture_feed(&data), 512);
    training.known_share = 1; /* among so few entries, rows that know none are common anyway */
    nn_params *params = trained_params(&spec, training, 12000);
    flow_sample_options options = flow_sample_defaults(), probing = options, diffusing = options;
    probing.probes = 400;
    diffusing.diffusion = 1;
    double worst = 0;
    for (int set = 0; set < 1 << D; set++) {
        run(flow_sample, &spec, params, set == 2 ? diffusing : options, rows_given(set, SAMPLES));
        worst = fmax(worst, worst_error(set));
        flow_sampler *sampler =
            flow_sampler_create(&spec, params, set % 3 ? &options : &probing, &error);
        memcpy(x, given, sizeof given);
        double density, deviation;
        expect_ok(flow_log_density(sampler, &(flow_points){0, 1, x, .known = known}, &density,
                                   &deviation, &error),
                  error);
        expect_near(density, conditional_log_density(set), 0.08 + 4 * deviation);
        flow_sampler_free(sampler);
    }
    print_message("the worst conditional mean or covariance is off by %.1f%%\n", 100 * worst);
    expect_near(worst, 0, 0.05);
    nn_params_free(params);
}

static ad_tensor watch_input(nn_scope *net, const nn_field_input *in)
{
    ad_to_doubles(ad_concat(in->x, in->known, 1), x);
    return with_parameter(net, ad_scale(in->x, 0));
}

TEST(a_feeds_known_entries_reach_the_network_and_cost_nothing)
{
    const double source[D] = {1, 2, 3}, target[D] = {11, 22, 33};
    flow_spec spec = {{watch_input, AD_SHAPE(D)}, .source = FLOW_SOURCE_DATA, .takes_known = true};
    nn_params *params = new_params(&spec, AD_F64);
    flow_train_options options =
        train_options((flow_feed){1, target, .known = (bool[]){false, true, false}}, 1);
    options.source = (flow_feed){1, source};
    options.known_share = 0;
    flow_trainer *trainer = new_trainer(&spec, params, &options);
    nn_step_report report;
    expect_ok(flow_trainer_gradient(trainer, &report, &error), error);
    expect_near(report.loss, 10 * 10 + 30 * 30, 1e-9);
    assert_true(x[0] < 11 && x[1] == 22 && x[2] < 33);
    assert_true(x[D] == 0 && x[D + 1] == 1 && x[D + 2] == 0);
    flow_trainer_free(trainer);
    nn_params_free(params);
}

TEST(every_objective_has_the_right_gradient_with_known_entries)
{
    const flow_spec specs[] = {
        {.prediction = FLOW_PREDICT_DATA},
        {.prediction = FLOW_PREDICT_NOISE},
        {.meanflow = true},
        {.path = {.gamma = FLOW_GAMMA_BRIDGE, .noise = 1}, .denoiser = true}};
    for (int k = 0; k < COUNT(specs); k++) {
        flow_spec spec = specs[k];
        spec.network = mlp_spec(D, 6, 2).network;
        spec.takes_known = true;
        nn_params *params = new_params(&spec, AD_F64);
        expect_ok(flow_check_gradient(&spec, params, NULL, NULL, &error), error);
        nn_params_free(params);
        spec.coupling = FLOW_OT;
        expect_error(flow_check(&spec, FLOW_FOR_TRAINING, &error), error, "bias samples");
    }
}

/* ---- A token that sets the mean of two numbers, and the axis that a direction lies near ---- */

enum { NUMBERS = 0, TOKEN = 2, DIRECTION = 3 };
static const flow_block blocks[] = {
    {&flow_flat, 2}, {&flow_masked_tokens, 1, 3}, {&flow_sphere, 3}};
static const double shares[] = {0.5, 0.3, 0.2};
#define SPREAD 0.25

static void draw_mixed(const flow_request *request, void *user)
{
    (void)user;
    ad_stream normals = {request->stream.key + 1, request->stream.step};
    for (int64_t i = 0; i < request->count; i++) {
        double uniform = ad_draw_uniform(request->stream, request->first + i),
               *row = request->x + i * MIXED_D;
        int token = (uniform > shares[0]) + (uniform > shares[0] + shares[1]);
        for (int k = 0; k < MIXED_D; k++)
            row[k] = SPREAD * ad_draw_normal(normals, (request->first + i) * MIXED_D + k);
        row[NUMBERS] += 2 * token - 2;
        row[TOKEN] = token;
        row[DIRECTION + token] += 1;
    }
}

/* The share of rows with this token, after checking that their other blocks suit it. */
static double share_of(int token)
{
    double count = 0, misses = 0, squares = 0;
    for (const double *row = x; row < x + MIXED_SAMPLES * MIXED_D; row += MIXED_D) {
        const double *direction = row + DIRECTION;
        expect_near(hypot(direction[0], hypot(direction[1], direction[2])), 1, 1e-12);
        if (row[TOKEN] != token)
            continue;
        count++;
        misses += fabs(row[NUMBERS] - (2 * token - 2)) > 4 * SPREAD || direction[token] < 0.4;
        squares += row[NUMBERS + 1] * row[NUMBERS + 1];
    }
    assert_true(misses <= 0.03 * count);
    expect_near(sqrt(squares / count), SPREAD, 0.1 * SPREAD);
    return count / MIXED_SAMPLES;
}

static flow_points mixed_rows(const double *row, int first_known, int end_known)
{
    for (int i = 0; i < MIXED_SAMPLES * MIXED_D; i++) {
        known[i] = i % MIXED_D >= first_known && i % MIXED_D < end_known;
        x[i] = row[i % MIXED_D];
    }
    return (flow_points){0, MIXED_SAMPLES, x, .known = known};
}

TEST(one_state_mixes_numbers_a_token_and_a_direction)
{
    flow_spec spec = {{nn_mlp, .settings = {64, 3}},
                      .blocks = blocks,
                      .block_count = COUNT(blocks),
                      .takes_known = true};
    nn_params *params =
        trained_params(&spec, train_options((flow_feed){.fill = draw_mixed}, 256), 5000);
    expect_ok(flow_check_gradient(&spec, params, NULL, NULL, &error), error);
    flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, 40);
    flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
    const double typical[MIXED_D] = {0.1, 0.2, 1, 0, 1, 0};

    flow_points points = mixed_rows(typical, 0, 0);
    expect_ok(flow_sample(sampler, &points, &error), error);
    for (int token = 0; token < 3; token++)
        expect_near(share_of(token), shares[token], 0.03);
    points = mixed_rows(typical, TOKEN, TOKEN + 1);
    expect_ok(flow_sample(sampler, &points, &error), error);
    expect_near(share_of(1), 1, 0);
    points = mixed_rows(typical, DIRECTION, MIXED_D);
    expect_ok(flow_sample(sampler, &points, &error), error);
    expect_near(share_of(1), 1, 0.01);

    double density;
    points = mixed_rows(typical, TOKEN, MIXED_D);
    points.count = 1;
    expect_ok(flow_log_density(sampler, &points, &density, NULL, &error), error);
    expect_near(density,
                -(0.1 * 0.1 + 0.2 * 0.2) / (2 * SPREAD * SPREAD) - log(2 * M_PI * SPREAD * SPREAD),
                0.15);
    known[NUMBERS] = known[NUMBERS + 1] = true;
    known[TOKEN] = false;
    expect_ok(flow_log_density(sampler, &points, &density, NULL, &error), error);
    expect_near(density, 0, 0.01);
    known[NUMBERS] = false;
    expect_error(flow_log_density(sampler, &points, &density, NULL, &error), error, "one kind");
    known[DIRECTION] = false;
    expect_error(flow_sample(sampler, &points, &error), error, "only part of its point");
    flow_sampler_free(sampler);
    nn_params_free(params);
}

static ad_tensor copy_known(nn_scope *net, const nn_field_input *in)
{
    if (in->user)
        ad_to_doubles(in->known, in->user);
    return with_parameter(net, in->x);
}

TEST(training_on_series_often_knows_just_their_start)
{
    enum { ROWS = 4000, STEPS = 8 };
    static double flags[ROWS][STEPS], series[STEPS];
    flow_spec spec = {{copy_known, AD_SHAPE(STEPS, 1)}, .takes_known = true};
    nn_params *params = new_params(&spec, AD_F32);
    spec.network.user = flags;
    flow_train_options options = train_options((flow_feed){1, series}, ROWS);
    options.train.compute.slice_rows = ROWS;
    flow_trainer *trainer = new_trainer(&spec, params, &options);
    expect_ok(flow_trainer_gradient(trainer, NULL, &error), error);
    int counts[1 << STEPS] = {0};
    for (int i = 0; i < ROWS; i++) {
        int set = 0;
        for (int k = 0; k < STEPS; k++)
            set |= (flags[i][k] != 0) << k;
        counts[set]++;
    }
    expect_near(counts[0], 0.57 * ROWS, 0.05 * ROWS);
    for (int length = 1; length < STEPS; length++)
        assert_true(counts[(1 << length) - 1] > ROWS / 200);
    flow_trainer_free(trainer);
    nn_params_free(params);
}

TEST(the_networks_for_images_have_the_right_gradient_with_known_pixels)
{
    for (int i = 0; i < 2; i++) {
        flow_spec spec = {{i ? nn_dit : nn_unet, AD_SHAPE(5, 3, 2), .settings = {4, 1, .patch = 2}},
                          .takes_known = true};
        flow_train_options options = flow_train_defaults();
        options.known_share = 1;
        nn_params *params = new_params(&spec, AD_F64);
        assert_non_null(nn_params_find(params, "known"));
        expect_ok(flow_check_gradient(&spec, params, &options, NULL, &error), error);
        nn_params_free(params);
    }
}

TEST(a_model_of_arrays_fills_as_its_flow_does_after_it_is_saved)
{
    flow_spec spec = {{nn_mlp, AD_SHAPE(3, 2), .settings = {8, 1}}, .takes_known = true};
    nn_params *params = random_params(&spec, AD_F64, 0);
    double values[6] = {1, 2, NAN, NAN, 5, NAN}, point[6] = {1, 2, 0, 0, 5};
    flow_generate_options options = flow_generate_defaults();
    options.fill = options.given_in_values = true;
    run(flow_sample, &spec, params, options.solve,
        (flow_points){0, 1, point, .known = (bool[6]){true, true, [4] = true}});

    size_t size;
    flow_model *made = flow_model_from_params(&spec, params, NULL, &error);
    void *bytes = flow_model_to_bytes(made, &size, &error);
    flow_model *model = flow_model_from_bytes(bytes, size, NULL, &error);
    flow_generator *generator = flow_generator_create(model, &options, &error);
    expect_ok(flow_generate(generator, 0, 1, values, NULL, &error), error);
    expect_near(relative_gap(AD_F64, values, AD_F64, point, 6), 0, 1e-12);
    flow_generator_free(generator);
    flow_model_free(model);
    flow_model_free(made);
    free(bytes);
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_model_gives_every_conditional_of_a_gaussian),
        cmocka_unit_test(a_feeds_known_entries_reach_the_network_and_cost_nothing),
        cmocka_unit_test(every_objective_has_the_right_gradient_with_known_entries),
        cmocka_unit_test(training_on_series_often_knows_just_their_start),
        cmocka_unit_test(the_networks_for_images_have_the_right_gradient_with_known_pixels),
        cmocka_unit_test(a_model_of_arrays_fills_as_its_flow_does_after_it_is_saved),
        cmocka_unit_test(one_state_mixes_numbers_a_token_and_a_direction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
