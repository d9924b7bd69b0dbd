/* The theory of flow matching, claim by claim, on flows between Gaussian mixtures. */
#include "tests/flows/fields.h"

/* Paths on which the conditional velocity has a finite variance C. */
static const flow_path paths[] = {
    {FLOW_LINEAR, 0.1},
    {FLOW_TRIG, .gamma = FLOW_GAMMA_QUADRATIC, .noise = 1},
    {FLOW_POLYNOMIAL, .gamma = FLOW_GAMMA_CONSTANT, .noise = 0.3},
    {FLOW_ENCODE_DECODE, .gamma = FLOW_GAMMA_SINE, .noise = 1},
};
static ad_error error;

typedef struct {
    double velocity[2], score[2], log_density;
} marginal;

static marginal marginal_at(const flow_path *path, const flow_mixture *source, double t,
                            const double *x)
{
    marginal m;
    flow_marginal out = {m.velocity, m.score, &m.log_density};
    if (!flow_mixture_marginal(path, source, &three_blobs, t, 1, x, out, NULL))
        m = (marginal){{NAN, NAN}, {NAN, NAN}, NAN};
    return m;
}

TEST(the_continuity_equation_holds)
{
    const double h = 1e-5;
    for (int k = 0; k < 20 * COUNT(paths); k++) {
        const flow_path *path = paths + k % COUNT(paths);
        double t = (k + 0.5) / (20 * COUNT(paths)), x[2], outflow = 0;
        fill_normal(x, 2, k);
        marginal here = marginal_at(path, &two_blobs, t, x);
        for (int axis = 0; axis < 2; axis++) {
            marginal side[2];
            for (int up = 0; up < 2; up++) {
                double moved[2] = {x[0], x[1]};
                moved[axis] += up ? h : -h;
                side[up] = marginal_at(path, &two_blobs, t, moved);
                outflow +=
                    (up ? 1 : -1) * exp(side[up].log_density) * side[up].velocity[axis] / (2 * h);
            }
            expect_near(here.score[axis], (side[1].log_density - side[0].log_density) / (2 * h),
                        1e-6);
        }
        double growth = (exp(marginal_at(path, &two_blobs, t + h, x).log_density) -
                         exp(marginal_at(path, &two_blobs, t - h, x).log_density)) /
                        (2 * h);
        expect_near(growth + outflow, 0, 1e-6 * (exp(here.log_density) + fabs(growth)));
    }
}

TEST(the_marginal_is_a_density)
{
    enum { SIDE = 80 };
    static double x[SIDE * SIDE][2], log_density[SIDE * SIDE];
    for (int k = 0; k < SIDE * SIDE; k++) {
        x[k][0] = 0.2 * (k % SIDE) - 8;
        x[k][1] = 0.2 * (double)(int)(k / SIDE) - 8;
    }
    expect_ok(flow_mixture_marginal(paths + 1, &two_blobs, &three_blobs, 0.6, SIDE * SIDE, x[0],
                                    (flow_marginal){.log_density = log_density}, &error),
              error);
    double mass = 0;
    for (int k = 0; k < SIDE * SIDE; k++)
        mass += exp(log_density[k]) * 0.2 * 0.2;
    expect_near(mass, 1, 1e-8);
}

/* The marginal velocity at each row, as a constant, and if wanted the best denoiser beside it. */
static ad_tensor marginal_tensor(const flow_spec *spec, ad_tensor t, ad_tensor x, int outputs)
{
    int64_t rows = ad_dim(t, 0);
    const flow_mixture *source = spec->source == FLOW_SOURCE_DATA ? &two_blobs : NULL;
    double *values = ad_tape_alloc(t.tape, rows * 4 * sizeof *values);
    for (int64_t i = 0; values && i < rows; i++) {
        double point[2] = {ad_value(x, 2 * i), ad_value(x, 2 * i + 1)};
        double gamma = flow_path_at(&spec->path, ad_value(t, i)).gamma;
        marginal m = marginal_at(&spec->path, source, ad_value(t, i), point);
        for (int axis = 0; axis < 2; axis++) {
            values[4 * i + axis] = m.velocity[axis];
            values[4 * i + 2 + axis] = -gamma * m.score[axis];
        }
    }
    return ad_slice(ad_from_doubles(t.tape, AD_SHAPE(rows, 4), values), 1, 0, 2 * outputs);
}

static ad_tensor marginal_loss(ad_tensor prediction, const flow_examples *examples, void *spec)
{
    return ad_square(ad_sub(prediction, marginal_tensor(spec, examples->t, examples->x, 1)));
}

/* C, which does not depend on the prediction. */
static ad_tensor variance_loss(ad_tensor prediction, const flow_examples *examples, void *spec)
{
    return ad_add(ad_scale(prediction, 0), marginal_loss(examples->u, examples, spec));
}

enum { WIDTH = 6, PARAMETERS = 4 * WIDTH + 2 * (WIDTH + 1), BATCHES = 40 };

/* The loss, then its gradient, on each of several batches. */
typedef struct {
    double of[BATCHES][1 + PARAMETERS];
} estimates;

static flow_spec blobs_spec(const flow_path *path)
{
    return (flow_spec){mlp_spec(2, WIDTH, 1).network, *path, FLOW_SOURCE_DATA};
}

static flow_train_options blobs_options(int64_t batch)
{
    flow_train_options options = train_options(flow_mixture_feed(&three_blobs), batch);
    options.source = flow_mixture_feed(&two_blobs);
    return options;
}

static estimates estimate(const flow_spec *spec, uint64_t theta, flow_train_options options,
                          ad_tensor (*loss)(ad_tensor, const flow_examples *, void *))
{
    estimates found;
    nn_params *params = random_params(spec, AD_F64, theta);
    assert_int_equal(nn_params_size(params), PARAMETERS);
    options.hooks = (flow_hooks){.loss = loss, .user = (void *)spec};
    flow_trainer *trainer = new_trainer(spec, params, &options);
    for (int k = 0; k < BATCHES; k++) {
        nn_step_report report;
        flow_trainer_state(trainer)->step = k;
        const double *gradient = flow_trainer_gradient(trainer, &report, &error);
        expect_ok(gradient, error);
        found.of[k][0] = report.loss;
        memcpy(found.of[k] + 1, gradient, PARAMETERS * sizeof *gradient);
    }
    flow_trainer_free(trainer);
    nn_params_free(params);
    return found;
}

/* The mean over batches of one column, with its standard error as the deviation. */
static moments mean_of(const estimates *e, int column)
{
    moments m = moments_of(&e->of[0][column], BATCHES, 1 + PARAMETERS);
    return (moments){m.mean, m.deviation / sqrt(BATCHES - 1)};
}

TEST(the_two_losses_differ_by_a_constant_and_share_their_gradient)
{
    for (int k = 0; k < COUNT(paths); k++) {
        flow_spec spec = blobs_spec(paths + k);
        flow_train_options options = blobs_options(1000);
        estimates constant = estimate(&spec, 0, options, variance_loss);
        for (uint64_t theta = 1; theta <= 2; theta++) {
            estimates gap = estimate(&spec, theta, options, NULL);
            estimates marginal_estimates = estimate(&spec, theta, options, marginal_loss);
            for (int batch = 0; batch < BATCHES; batch++) {
                for (int column = 0; column <= PARAMETERS; column++)
                    gap.of[batch][column] -= marginal_estimates.of[batch][column];
                gap.of[batch][0] -= constant.of[batch][0];
            }
            double noise = 0, signal = 0;
            for (int column = 0; column <= PARAMETERS; column++) {
                moments miss = mean_of(&gap, column);
                expect_near(miss.mean, 0, 4.5 * miss.deviation);
                noise += column ? pow(miss.deviation, 2) : 0;
                signal += column ? pow(mean_of(&marginal_estimates, column).mean, 2) : 0;
            }
            /* The comparisons above are sharp enough to mean something. */
            assert_true(mean_of(&gap, 0).deviation < 0.05 * mean_of(&constant, 0).mean);
            assert_true(sqrt(noise / signal) < 0.05);
        }
    }
}

/* The gradient of the marginal loss by quadrature: no random draw enters it. */
enum { GRID = 40, TIMES = 20 };

static flow_examples grid_examples(ad_tape *tape, nn_slice rows, void *spec)
{
    double *values = ad_tape_alloc(tape, rows.count * 3 * sizeof *values);
    for (int64_t i = 0; values && i < rows.count; i++) {
        int64_t k = rows.first + i, cell[3] = {k / (GRID * GRID), k / GRID % GRID, k % GRID};
        values[3 * i] = ((double)cell[0] + 0.5) / TIMES;
        for (int axis = 1; axis < 3; axis++)
            values[3 * i + axis] = 12 * ((double)cell[axis] + 0.5) / GRID - 6;
    }
    ad_tensor table = ad_from_doubles(tape, AD_SHAPE(rows.count, 3), values);
    ad_tensor t = ad_slice(table, 1, 0, 1), x = ad_slice(table, 1, 1, 2);
    return (flow_examples){t, x, marginal_tensor(spec, t, x, 1)};
}

static ad_tensor weighted_by_density(ad_tensor prediction, const flow_examples *examples,
                                     void *user)
{
    const flow_spec *spec = user;
    void *weights;
    ad_tensor weight = ad_empty(prediction.tape, ad_shape_of(examples->t), &weights);
    for (int64_t i = 0; weights && i < ad_size(weight); i++) {
        double x[2] = {ad_value(examples->x, 2 * i), ad_value(examples->x, 2 * i + 1)};
        ((double *)weights)[i] =
            12 * 12 *
            exp(marginal_at(&spec->path, &two_blobs, ad_value(examples->t, i), x).log_density);
    }
    return ad_mul(weight, ad_square(ad_sub(prediction, examples->u)));
}

TEST(the_batch_gradient_is_unbiased_and_its_variance_falls_as_one_over_the_batch)
{
    flow_spec spec = blobs_spec(paths + 1);
    nn_params *params = random_params(&spec, AD_F64, 1);
    flow_train_options options = train_options((flow_feed){0}, TIMES * GRID * GRID);
    options.hooks = (flow_hooks){grid_examples, weighted_by_density, .user = &spec};
    flow_trainer *quadrature = new_trainer(&spec, params, &options);
    const double *truth = flow_trainer_gradient(quadrature, NULL, &error);
    expect_ok(truth, error);
    enum { SEEDS = 25 };
    double scaled_variance[3] = {0};
    for (int size = 0, batch = 1; size < 3; size++, batch *= 16) {
        double sum[PARAMETERS] = {0}, square_bias = 0;
        options = blobs_options(batch);
        for (int seed = 0; seed < SEEDS; seed++) {
            options.train.seed = seed;
            estimates e = estimate(&spec, 1, options, NULL);
            for (int k = 0; k < BATCHES * PARAMETERS; k++) {
                double miss = e.of[k / PARAMETERS][1 + k % PARAMETERS] - truth[k % PARAMETERS];
                sum[k % PARAMETERS] += miss / (SEEDS * BATCHES);
                scaled_variance[size] += batch * miss * miss / (SEEDS * BATCHES);
            }
        }
        for (int k = 0; k < PARAMETERS; k++)
            square_bias += sum[k] * sum[k];
        assert_true(square_bias < 6 * scaled_variance[size] / (batch * SEEDS * BATCHES));
        expect_near(scaled_variance[size] / scaled_variance[0], 1, 0.15);
    }
    flow_trainer_free(quadrature);
    nn_params_free(params);
}

/* v = A x + b t, so that zeta = 2 (v - u) (x, t) can be worked by hand. */
static ad_tensor linear_field(nn_scope *net, const nn_field_input *in)
{
    ad_tensor weight = nn_parameter(net, "weight", AD_SHAPE(2, 3), (nn_init){.normal = 1});
    return ad_linear(ad_concat(in->x, in->t, -1), weight, AD_NONE);
}

TEST(sgd_is_the_recursion_of_the_per_sample_gradients)
{
    enum { BATCH = 7, STEPS = 5 };
    const double step_sizes[STEPS] = {0.1, 0.05, 0, 0.2, 0.01};
    flow_spec spec = {{linear_field, AD_SHAPE(2)}, {.sigma_min = 0.01}};
    flow_train_options options = train_options(flow_mixture_feed(&three_blobs), BATCH);
    options.train.optimizer = NN_SGD;
    options.train.step_sizes = step_sizes;
    options.train.steps = STEPS;
    nn_params *params = new_params(&spec, AD_F64), *at_once = new_params(&spec, AD_F64);
    flow_trainer *trainer = new_trainer(&spec, params, &options);
    double theta[6], zeta[BATCH][6];
    memcpy(theta, nn_params_values(params), sizeof theta);
    for (int step = 0; step < STEPS; step++) {
        const seen_examples *seen = examples_of(&spec, options, step);
        expect_ok(flow_trainer_row_gradients(trainer, zeta[0], &error), error);
        for (int b = 0; b < BATCH; b++)
            for (int k = 0; k < 6; k++) {
                double in[3] = {seen->x[2 * b], seen->x[2 * b + 1], seen->t[b]},
                       *row = theta + k / 3 * 3;
                double v = row[0] * in[0] + row[1] * in[1] + row[2] * in[2];
                expect_near(zeta[b][k], 2 * (v - seen->u[2 * b + k / 3]) * in[k % 3], 1e-11);
            }
        for (int k = 0; k < 6; k++)
            theta[k] -= step_sizes[step] * moments_of(&zeta[0][k], BATCH, 6).mean;
        expect_ok(flow_trainer_step(trainer, NULL, &error), error);
    }
    options.train.compute.threads = 2;
    expect_ok(flow_train(&spec, at_once, &options, &error), error);
    expect_near(relative_gap(AD_F64, nn_params_values(at_once), AD_F64, theta, 6), 0, 1e-13);
    flow_trainer_free(trainer);
    nn_params_free(params);
    nn_params_free(at_once);
}

/* Flow matching's loss, from its own formula u(x | x1) = (x1 - x) / (1 - t) for one data point. */
static const double only_point[2] = {1.5, -0.5};

static ad_tensor one_sided_loss(ad_tensor prediction, const flow_examples *examples, void *user)
{
    (void)user;
    ad_tensor x1 = ad_from_doubles(prediction.tape, AD_SHAPE(2), only_point);
    ad_tensor u = ad_div(ad_sub(x1, examples->x), ad_shift(ad_neg(examples->t), 1));
    return ad_square(ad_sub(prediction, u));
}

TEST(the_two_sided_interpolant_from_a_normal_source_is_flow_matching)
{
    const flow_mixture normal = {1, 2};
    flow_spec two_sided = blobs_spec(&(flow_path){0}), one_sided = mlp_spec(2, WIDTH, 1);
    flow_train_options options = train_options((flow_feed){1, only_point}, 100);
    estimates matching = estimate(&one_sided, 1, options, one_sided_loss);
    options.source = flow_mixture_feed(&normal);
    estimates interpolant = estimate(&two_sided, 1, options, NULL);
    expect_near(relative_gap(AD_F64, &interpolant, AD_F64, &matching, BATCHES * (1 + PARAMETERS)),
                0, 1e-6);
}

static ad_tensor exact_field(nn_scope *net, const nn_field_input *in)
{
    return with_parameter(net, marginal_tensor(in->user, in->t, in->x, in->outputs));
}

enum { POINTS = 1500 };

static void draw_points(const flow_mixture *mixture, uint64_t seed, double *x)
{
    flow_feed feed = flow_mixture_feed(mixture);
    feed.fill(&(flow_request){0, POINTS, .stream = {seed, 0}, .x = x}, feed.user);
}

TEST(the_exact_field_carries_the_source_to_the_target_by_ode_and_sde)
{
    static double x[2 * POINTS], target[2 * POINTS];
    draw_points(&three_blobs, 1, target);
    flow_spec specs[] = {{.path = paths[1], .source = FLOW_SOURCE_DATA, .denoiser = true},
                         {.path = {FLOW_LINEAR}}};
    for (int k = 0; k < 4; k++) {
        flow_spec *spec = specs + k / 2;
        spec->network = (nn_network){exact_field, AD_SHAPE(2), .user = spec};
        nn_params *params = new_params(spec, AD_F64);
        flow_sample_options options = sample_options(FLOW_HEUN, 30);
        options.diffusion = 2 * (k % 2);
        draw_points(&two_blobs, 2, x);
        run(k < 2 ? flow_sample_from : flow_sample, spec, params, options,
            (flow_points){.count = POINTS, .x = x});
        /* Two samples of one law have an MMD below the root of 2 / POINTS, on average. */
        double distance;
        expect_ok(flow_mmd(POINTS, 2, x, target, 0.7, &distance, &error), error);
        expect_near(distance, 0, 1.5 * sqrt(2.0 / POINTS));
        nn_params_free(params);
    }
}

TEST(forwards_then_backwards_returns_the_start)
{
    enum { ROWS = 20 };
    for (int k = 0; k < COUNT(paths); k++) {
        flow_spec spec = {{exact_field, AD_SHAPE(2), .user = &spec}, paths[k], FLOW_SOURCE_DATA};
        nn_params *params = new_params(&spec, AD_F64);
        double start[2 * ROWS], x[2 * ROWS];
        fill_normal(start, 2 * ROWS, k);
        memcpy(x, start, sizeof x);
        flow_sample_options options = sample_options(FLOW_DOPRI5, 0);
        options.rtol = options.atol = 1e-10;
        run(flow_move, &spec, params, options, (flow_points){.count = ROWS, .x = x});
        assert_true(relative_gap(AD_F64, x, AD_F64, start, 2 * ROWS) > 0.5);
        options.from = 1;
        options.to = 0;
        run(flow_move, &spec, params, options, (flow_points){.count = ROWS, .x = x});
        expect_near(relative_gap(AD_F64, x, AD_F64, start, 2 * ROWS), 0, 1e-6);
        nn_params_free(params);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_continuity_equation_holds),
        cmocka_unit_test(the_marginal_is_a_density),
        cmocka_unit_test(the_two_losses_differ_by_a_constant_and_share_their_gradient),
        cmocka_unit_test(
            the_batch_gradient_is_unbiased_and_its_variance_falls_as_one_over_the_batch),
        cmocka_unit_test(sgd_is_the_recursion_of_the_per_sample_gradients),
        cmocka_unit_test(the_two_sided_interpolant_from_a_normal_source_is_flow_matching),
        cmocka_unit_test(the_exact_field_carries_the_source_to_the_target_by_ode_and_sde),
        cmocka_unit_test(forwards_then_backwards_returns_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
