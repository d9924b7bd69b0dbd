/* The loss and its gradient, and the batches behind them. */
#include "tests/flows/fields.h"

static ad_error error;

static ad_tensor bent(ad_tensor t, ad_tensor x0, ad_tensor x1, void *user)
{
    (void)user;
    return ad_mul_add(ad_sub(t, ad_square(t)), ad_sin(ad_mul(x0, x1)),
                      ad_mul_add(t, ad_sub(x1, x0), x0));
}

/* Between them they use every part of the loss. */
static const flow_spec objectives[] = {
    {.path.sigma_min = 0.01},
    {.path.kind = FLOW_VP, .prediction = FLOW_PREDICT_NOISE, .denoiser = true},
    {.path.kind = FLOW_TRIG, .source = FLOW_SOURCE_UNIFORM, .prediction = FLOW_PREDICT_DATA},
    {.path = {.gamma = FLOW_GAMMA_BRIDGE, .noise = 1}, .coupling = FLOW_SINKHORN, .denoiser = true},
    {.path.own.interpolant = bent, .coupling = FLOW_OT, .condition_dropout = 0.5},
    {.meanflow = true},
};

static void note_worst(const char *name, double miss, bool passed, void *worst)
{
    (void)name, (void)passed;
    *(double *)worst = fmax(*(double *)worst, miss);
}

TEST(the_whole_loss_matches_central_differences)
{
    double worst = 0;
    for (int k = 0; k <= 2 * COUNT(objectives); k++) {
        flow_spec spec = k < 2 * COUNT(objectives)
                             ? objectives[k / 2]
                             : (flow_spec){.source = FLOW_SOURCE_DATA, .coupling = FLOW_PAIRED};
        spec.network = (nn_network){k % 2 ? nn_resmlp : nn_mlp, AD_SHAPE(1 + k % 5), 2, k % 2 * 3,
                                    .settings = {7 + k, 2, .time_features = 4}};
        nn_params *params = new_params(&spec, AD_F32);
        ad_check_options check = {.report = note_worst, .user = &worst};
        expect_ok(flow_check_gradient(&spec, params, NULL, &check, &error), error);
        nn_params_free(params);
    }
    print_message("worst error: %.1e of the gradient's norm\n", worst);
    assert_true(worst > 0 && worst <= 1e-6);
}

/* A copy of the next step's gradient, as parameters. */
static nn_params *gradient_of(const flow_spec *spec, nn_params *params, flow_train_options options)
{
    flow_trainer *trainer = new_trainer(spec, params, &options);
    const void *gradient = flow_trainer_gradient(trainer, NULL, &error);
    expect_ok(gradient, error);
    nn_params *copy = nn_params_clone(params, nn_params_dtype(params), &error);
    memcpy(nn_params_values(copy), gradient,
           nn_params_size(params) * ad_dtype_size(nn_params_dtype(params)));
    flow_trainer_free(trainer);
    return copy;
}

static double gap_between(const nn_params *a, const nn_params *b)
{
    return relative_gap(nn_params_dtype(a), nn_params_values(a), nn_params_dtype(b),
                        nn_params_values(b), nn_params_size(a));
}

static flow_spec labelled(flow_spec spec, int width)
{
    spec.network = mlp_spec(2, width, 2).network;
    spec.network.classes = three_blobs.components;
    return spec;
}

TEST(float32_gradients_match_float64_however_the_batch_is_sliced)
{
    enum { BATCH = 301 };
    const nn_compute splits[] = {{1, BATCH}, {2, 0}, {3, 7}};
    double worst = 0;
    for (int k = 0; k < COUNT(objectives); k++) {
        flow_spec spec = labelled(objectives[k], k % 5 ? 33 : 513);
        nn_params *single = random_params(&spec, AD_F32, k),
                  *exact = nn_params_clone(single, AD_F64, &error);
        flow_train_options options = train_options(flow_mixture_feed(&three_blobs), BATCH);
        options.times = k % 4;
        nn_params *truth = gradient_of(&spec, exact, options);
        for (int split = 0; split < COUNT(splits); split++) {
            options.train.compute = splits[split];
            nn_params *gradient = gradient_of(&spec, single, options);
            expect_near(gap_between(gradient, truth), 0, 1e-4);
            worst = fmax(worst, gap_between(gradient, truth));
            nn_params_free(gradient);
        }
        nn_params_free(truth);
        nn_params_free(exact);
        nn_params_free(single);
    }
    print_message("worst gap: %.1e of the gradient's norm\n", worst);
}

enum { LONG_ROW = 900, LONG_ROWS = 30 };

static flow_spec with_mirrored_rows(int conditions, int classes)
{
    return (flow_spec){{nn_mlp, AD_SHAPE(LONG_ROW), conditions, classes, .settings = {5, 1}},
                       .path = {.gamma = FLOW_GAMMA_BRIDGE, .noise = 1},
                       .denoiser = true};
}

TEST(long_rows_are_drawn_alike_in_any_slice)
{
    static double x[7 * LONG_ROW];
    fill_normal(x, COUNT(x), 1);
    flow_spec spec = with_mirrored_rows(1, 2);
    nn_params *params = random_params(&spec, AD_F64, 1);
    flow_train_options options =
        train_options((flow_feed){7, x, x, (int[]){0, 1, 1, 0, 1, 0, 0}}, LONG_ROWS);
    options.train.compute = (nn_compute){1, 1};
    nn_params *truth = gradient_of(&spec, params, options);
    for (int slices = 1; slices <= 2; slices++) {
        options.train.compute.slice_rows = LONG_ROWS / slices;
        nn_params *gradient = gradient_of(&spec, params, options);
        expect_near(gap_between(gradient, truth), 0, 1e-12);
        nn_params_free(gradient);
    }
    nn_params_free(truth);
    nn_params_free(params);
}

static void fill_ignoring_first(const flow_request *request, void *latest_count)
{
    *(int64_t *)latest_count = request->count;
    for (int64_t i = 0; i < request->count * LONG_ROW; i++)
        request->x[i] = ad_draw_normal(request->stream, i);
}

TEST(a_feed_that_ignores_its_place_is_asked_for_the_whole_batch_or_refused)
{
    int64_t asked = 0;
    flow_spec spec = with_mirrored_rows(0, 0);
    nn_params *params = random_params(&spec, AD_F64, 1);
    flow_train_options options =
        train_options((flow_feed){.fill = fill_ignoring_first, .user = &asked}, LONG_ROWS);
    options.train.compute = (nn_compute){1, LONG_ROWS};
    nn_params_free(gradient_of(&spec, params, options));
    assert_int_equal(asked, LONG_ROWS / 2);
    options.train.compute.slice_rows = LONG_ROWS / 2;
    flow_trainer *trainer = new_trainer(&spec, params, &options);
    expect_error(flow_trainer_step(trainer, NULL, &error), error, "changed with its neighbours");
    flow_trainer_free(trainer);
    nn_params_free(params);
}

/* The same function of a flat sample and of an image: each pixel's two channels by themselves. */
static ad_tensor per_pixel(nn_scope *net, const nn_field_input *in)
{
    int64_t rows = ad_dim(in->x, 0);
    ad_tensor clock = ad_reshape(ad_present(in->end_time) ? ad_add(in->t, in->end_time) : in->t,
                                 AD_SHAPE(rows, 1, 1));
    ad_tensor h = ad_tanh(ad_add(ad_reshape(in->x, AD_SHAPE(rows, -1, 2)), clock));
    ad_tensor first = ad_reshape(nn_linear(net, "first", h, 2), ad_shape_of(in->x));
    return in->outputs == 1
               ? first
               : ad_concat(first, ad_reshape(nn_linear(net, "second", h, 2), ad_shape_of(in->x)),
                           -1);
}

TEST(a_sample_with_axes_trains_samples_and_scores_as_a_flat_one)
{
    enum { D = 12, ROWS = 3 };
    const flow_mixture normal = {1, D};
    for (int k = 0; k < COUNT(objectives); k++) {
        double results[2][1 + ROWS + ROWS * D];
        for (int image = 0; image < 2; image++) {
            flow_spec spec = objectives[k];
            spec.network =
                (nn_network){per_pixel, image ? AD_SHAPE(3, 2, 2) : AD_SHAPE(D), .classes = 1};
            nn_params *params =
                trained_params(&spec, train_options(flow_mixture_feed(&normal), 9), 3);
            flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, 4);
            options.diffusion = spec.denoiser;
            flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
            flow_points points = {0, ROWS, results[image] + 1 + ROWS, .labels = (int[ROWS]){0}};
            expect_ok(sampler && flow_sample(sampler, &points, &error) &&
                          flow_log_density(sampler, &points, results[image] + 1, NULL, &error),
                      error);
            results[image][0] = ad_load(AD_F32, nn_params_values(params), 0);
            flow_sampler_free(sampler);
            nn_params_free(params);
        }
        for (int i = 0; i < COUNT(results[0]); i++) /* a density may be -infinity */
            expect_near(atan(results[1][i]), atan(results[0][i]), 1e-4);
    }
}

static bool keep_own_share(void *values, int64_t count, ad_dtype dtype, void *user)
{
    (void)values, (void)count, (void)dtype, (void)user;
    return true;
}

TEST(the_shares_of_ranks_add_up_to_the_whole_gradient)
{
    for (int k = 0; k < COUNT(objectives); k++) {
        flow_spec spec = labelled(objectives[k], 8);
        spec.coupling = FLOW_INDEPENDENT; /* ranks that share out pairing need a real sum */
        nn_params *params = random_params(&spec, AD_F64, k);
        flow_train_options options = train_options(flow_mixture_feed(&three_blobs), 53);
        nn_params *whole = gradient_of(&spec, params, options);
        double *left = nn_params_values(whole);
        for (int rank = 0; rank < 3; rank++) {
            options.train.team = (nn_team){rank, 3, keep_own_share};
            nn_params *share = gradient_of(&spec, params, options);
            for (int64_t i = 0; i < nn_params_size(params); i++)
                left[i] -= ((double *)nn_params_values(share))[i];
            nn_params_free(share);
        }
        expect_near(moments_of(left, nn_params_size(params), 1).deviation, 0, 1e-12);
        nn_params_free(whole);
        nn_params_free(params);
    }
}

TEST(times_follow_their_laws)
{
    enum { ROWS = 20000 };
    static double sorted[ROWS], even[ROWS];
    flow_spec spec = mlp_spec(2, 2, 1);
    flow_train_options options = train_options(flow_mixture_feed(&two_blobs), ROWS);
    options.logit_mean = -0.4;
    options.logit_deviation = 1.5;
    for (options.times = 0; flow_times_names[options.times]; options.times++) {
        const double *t = examples_of(&spec, options, 0)->t;
        for (int i = 0; i < ROWS; i++) {
            double z = (log(t[i] / (1 - t[i])) + 0.4) / 1.5;
            sorted[i] =
                (double[]){t[i], t[i], erfc(-z / M_SQRT2) / 2, pow(t[i], 1 / 0.6)}[options.times];
            even[i] = (i + 0.5) / ROWS;
        }
        double gap = flow_compare_columns(ROWS, sorted, ROWS, even).kolmogorov;
        bool stratified =
            options.times == FLOW_TIMES_STRATIFIED || options.times == FLOW_TIMES_POWER;
        assert_true(stratified ? gap < 1.5 / ROWS : gap > 0.2 / sqrt(ROWS) && gap < 2 / sqrt(ROWS));
    }
}

TEST(poles_are_avoided_and_cancel_between_mirrored_rows)
{
    enum { ROWS = 20000 };
    const flow_path paths[] = {
        {FLOW_VP}, {FLOW_LINEAR_VP}, {.gamma = FLOW_GAMMA_BRIDGE, .noise = 1}};
    flow_spec spec = mlp_spec(1, 2, 1);
    for (int k = 0; k < COUNT(paths); k++) {
        spec.path = paths[k];
        const seen_examples *seen =
            examples_of(&spec, train_options((flow_feed){1, &(double){0}}, ROWS), 0);
        double largest = 0, largest_mean = 0;
        for (int i = 0; i < ROWS; i += 2) {
            assert_true(seen->t[i] == seen->t[i + 1] && seen->t[i] <= 0.999);
            assert_true(!spec.path.noise || seen->t[i] >= 0.001);
            largest = fmax(largest, fabs(seen->u[i]));
            largest_mean = fmax(largest_mean, fabs(seen->u[i] + seen->u[i + 1]) / 2);
        }
        assert_true(largest > 8 && largest_mean < (spec.path.noise ? 5 : 1e-12));
    }
}

TEST(dropout_removes_the_label_and_conditions_of_its_share_of_rows)
{
    enum { ROWS = 4000 };
    for (int classes = 0; classes <= 2; classes += 2) {
        flow_spec spec = {{nn_mlp, AD_SHAPE(1), 2, classes, .settings = {2, 1}},
                          .condition_dropout = 0.25,
                          .kept_conditions = 1};
        flow_feed feed = {1, &(double){0}, (double[]){5, 7}, &(int){0}};
        const seen_examples *seen = examples_of(&spec, train_options(feed, ROWS), 0);
        int dropped = 0;
        for (int i = 0; i < ROWS; i++) {
            bool gone = seen->label[i] == (classes ? classes : 1);
            assert_true(gone || seen->label[i] == 0);
            assert_true(seen->condition[2 * i] == (gone ? 0 : 5) &&
                        seen->condition[2 * i + 1] == 7);
            dropped += gone;
        }
        expect_near((double)dropped / ROWS, 0.25, 0.03);
    }
}

static ad_tensor square_of_target(ad_tensor prediction, const flow_examples *examples, void *user)
{
    (void)user;
    return ad_add(ad_scale(prediction, 0), ad_square(examples->u));
}

static double validate(const flow_spec *spec, const nn_params *params, flow_train_options options)
{
    double loss;
    flow_validator *validator = flow_validator_create(spec, params, &options, 3000, &error);
    expect_ok(validator && flow_validator_loss(validator, &loss, &error), error);
    flow_validator_free(validator);
    return loss;
}

TEST(validation_visits_every_row_equally_and_finds_the_least_loss)
{
    flow_spec spec = {{best_normal_field, AD_SHAPE(1), .user = &spec},
                      .prediction = FLOW_PREDICT_DATA};
    nn_params *params = new_params(&spec, AD_F64);
    flow_train_options options = train_options((flow_feed){3, (double[]){1, 2, 6}}, 10);
    options.hooks.loss = square_of_target;
    expect_near(validate(&spec, params, options), (1 + 4 + 36) / 3.0, 1e-9);
    /* On the straight path between normal laws, C is pi / 2 times their deviations. */
    spec.prediction = FLOW_PREDICT_VELOCITY;
    const flow_mixture data = {1, 1, NULL, &(double){DATA_MEAN}, &(double){DATA_DEVIATION}};
    options = train_options(flow_mixture_feed(&data), 10);
    double loss = validate(&spec, params, options);
    expect_near(loss, M_PI_2 * DATA_DEVIATION, 0.07);
    options.train.compute = (nn_compute){3, 17};
    expect_near(validate(&spec, params, options), loss, 1e-12);
    nn_params_free(params);
}

static flow_examples wrong_examples(ad_tape *tape, nn_slice rows, void *user)
{
    (void)user;
    ad_tensor column = ad_full(tape, AD_SHAPE(rows.count, 1), 0.5);
    return (flow_examples){column, ad_full(tape, AD_SHAPE(rows.count, 2), 0), column};
}

TEST(bad_options_and_data_are_refused)
{
    const double x[] = {0, 1, 2, 3};
    const flow_feed two_rows = {2, x, NULL, (int[]){0, 9}};
    const struct {
        const char *words;
        flow_spec spec;
        flow_train_options options;
    } cases[] = {
        {"feed of the target"},
        {"needs a feed", {.source = FLOW_SOURCE_DATA}, {two_rows}},
        {"1 rows and the target 2", {.coupling = FLOW_PAIRED}, {two_rows, {1, x}}},
        {"takes conditions", {.network.conditions = 1}, {two_rows}},
        {"target's feed, row 1 has the label 9", {.network.classes = 2}, {two_rows}},
        {"noise to mirror", {.coupling = FLOW_OT}, {two_rows, .antithetic = true}},
        {"batch of their own", .options = {two_rows, .ot_batch = 8}},
        {"1 to 16384 rows", {.coupling = FLOW_OT}, {two_rows, .ot_batch = 1 << 20}},
        {"not finite", {.coupling = FLOW_OT}, {{1, (double[]){0, NAN}}}},
        {"x and u of shape", .options.hooks.examples = wrong_examples},
    };
    for (int k = 0; k < COUNT(cases); k++) {
        flow_spec spec = cases[k].spec;
        spec.network = (nn_network){nn_mlp, AD_SHAPE(2), spec.network.conditions,
                                    spec.network.classes, .settings = {4, 1}};
        flow_train_options options = cases[k].options;
        options.train = train_options(two_rows, 32).train;
        options.train.steps = 1;
        nn_params *params = new_params(&spec, AD_F32);
        expect_error(flow_train(&spec, params, &options, &error), error, cases[k].words);
        nn_params_free(params);
    }
}

/* d/dt of x, which is 0 since the two are separate inputs. */
static ad_tensor slope_in_time(nn_scope *net, const nn_field_input *in)
{
    ad_tensor tick = ad_full(nn_tape(net), ad_shape_of(in->t), 1);
    return with_parameter(net, ad_jvp(in->x, 1, &in->t, &tick));
}

TEST(a_field_that_differentiates_in_time_holds_x_fixed)
{
    flow_spec spec = {{slope_in_time, AD_SHAPE(1)}, .source = FLOW_SOURCE_DATA};
    nn_params *params = new_params(&spec, AD_F64);
    flow_train_options options = train_options((flow_feed){1, (double[]){5}}, 4);
    options.source = (flow_feed){1, (double[]){2}};
    flow_trainer *trainer = new_trainer(&spec, params, &options);
    nn_step_report report;
    expect_ok(flow_trainer_gradient(trainer, &report, &error), error);
    expect_near(report.loss, 3 * 3, 1e-12);
    flow_trainer_free(trainer);
    nn_params_free(params);
}

static ad_tensor no_velocity(nn_scope *net, const nn_field_input *in)
{
    return with_parameter(net, ad_scale(in->x, 0));
}

TEST(few_validation_draws_come_from_all_over_sorted_rows)
{
    enum { ROWS = 10000 };
    static double sorted[ROWS];
    for (int i = ROWS / 2; i < ROWS; i++)
        sorted[i] = 4;
    flow_spec spec = {{no_velocity, AD_SHAPE(1)}, .source = FLOW_SOURCE_DATA};
    nn_params *params = new_params(&spec, AD_F64);
    flow_train_options options = train_options((flow_feed){ROWS, sorted}, 4);
    options.source = (flow_feed){1, sorted};
    flow_validator *validator = flow_validator_create(&spec, params, &options, 100, &error);
    double loss;
    expect_ok(flow_validator_loss(validator, &loss, &error), error);
    expect_near(loss, 4 * 4 / 2.0, 1e-12);
    flow_validator_free(validator);
    nn_params_free(params);
}

TEST(null_from_a_failed_call_repeats_its_cause)
{
    flow_spec spec = mlp_spec(2, 4, 1), bad = spec;
    bad.path.noise = 1;
    nn_params *none = flow_init(&bad, AD_F32, 0, &error);
    flow_train_options options = train_options(flow_mixture_feed(&three_blobs), 4);
    options.train.steps = 1;
    double x[2] = {0}, out[2];
    flow_points points = {0, 1, x};
    flow_trainer *trainer = flow_trainer_create(&spec, none, &options, NULL);
    flow_sampler *sampler = flow_sampler_create(&spec, none, NULL, NULL);
    ad_error e[15] = {0};
    bool succeeded =
        flow_train(&spec, none, &options, e) || flow_trainer_step(trainer, NULL, e + 1) ||
        flow_trainer_gradient(trainer, NULL, e + 2) ||
        flow_trainer_row_gradients(trainer, out, e + 3) ||
        flow_check_gradient(&spec, none, NULL, NULL, e + 4) ||
        flow_validator_loss(flow_validator_create(&spec, none, &options, 4, NULL), out, e + 5) ||
        flow_sample(sampler, &points, e + 6) || flow_move(sampler, &points, e + 7) ||
        flow_sample_from(sampler, &points, e + 8) ||
        flow_velocity(sampler, 0.5, &points, out, e + 9) ||
        flow_solver_error(sampler, &points, out, e + 10) ||
        flow_log_density(sampler, &points, out, NULL, e + 11) ||
        flow_reflow(sampler, NULL, 4, e + 12) ||
        flow_model_from_params(&spec, none, NULL, e + 13) ||
        flow_check(flow_model_spec(NULL), FLOW_FOR_SDE, e + 14);
    for (int i = 0; i < COUNT(e); i++)
        expect_error(succeeded, e[i], "amplitude of a gamma");
    assert_true(!flow_trainer_state(trainer) && !flow_sampler_evaluations(sampler) &&
                !flow_sampler_settings(sampler).steps && !flow_model_history(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_whole_loss_matches_central_differences),
        cmocka_unit_test(float32_gradients_match_float64_however_the_batch_is_sliced),
        cmocka_unit_test(long_rows_are_drawn_alike_in_any_slice),
        cmocka_unit_test(a_feed_that_ignores_its_place_is_asked_for_the_whole_batch_or_refused),
        cmocka_unit_test(a_sample_with_axes_trains_samples_and_scores_as_a_flat_one),
        cmocka_unit_test(the_shares_of_ranks_add_up_to_the_whole_gradient),
        cmocka_unit_test(times_follow_their_laws),
        cmocka_unit_test(poles_are_avoided_and_cancel_between_mirrored_rows),
        cmocka_unit_test(dropout_removes_the_label_and_conditions_of_its_share_of_rows),
        cmocka_unit_test(validation_visits_every_row_equally_and_finds_the_least_loss),
        cmocka_unit_test(bad_options_and_data_are_refused),
        cmocka_unit_test(a_field_that_differentiates_in_time_holds_x_fixed),
        cmocka_unit_test(few_validation_draws_come_from_all_over_sorted_rows),
        cmocka_unit_test(null_from_a_failed_call_repeats_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
