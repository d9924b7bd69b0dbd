/* How training pairs the two ends, and the flows that few steps can follow. */
#include "tests/flows/fields.h"

static ad_error error;

/* On the straight path an example gives back its two ends. */
typedef struct {
    double x0, x1;
} ends;

static ends ends_of(const seen_examples *seen, int i)
{
    return (ends){seen->x[i] - seen->t[i] * seen->u[i], seen->x[i] + (1 - seen->t[i]) * seen->u[i]};
}

static const flow_mixture two_lumps = {2, 1, NULL, (const double[]){-3, 3},
                                       (const double[]){0.3, 0.3}};

static flow_spec line_spec(flow_coupling coupling)
{
    return (flow_spec){mlp_spec(1, 4, 1).network, .coupling = coupling};
}

TEST(paired_rows_stay_together)
{
    flow_spec spec = line_spec(FLOW_PAIRED);
    flow_train_options options = train_options((flow_feed){3, (double[]){10, 20, 30}}, 300);
    options.source = (flow_feed){3, (double[]){1, 2, 3}};
    const seen_examples *seen = examples_of(&spec, options, 0);
    for (int i = 0; i < 300; i++)
        expect_near(ends_of(seen, i).x1, 10 * ends_of(seen, i).x0, 1e-9);
    expect_near(moments_of(seen->u, 300, 1).mean, 18, 1.5);
}

TEST(unbalanced_pairs_pass_over_outliers_and_let_a_lump_grow)
{
    enum { ROWS = 1000, BATCH = 2048 };
    static double start[ROWS], end[ROWS];
    for (int grows = 0; grows < 2; grows++)
        for (int k = 0; k < 2; k++) {
            fill_normal(start, ROWS, 1);
            fill_normal(end, ROWS, 2);
            for (int i = 0; i < ROWS; i++) {
                start[i] = grows ? 0.3 * start[i] + (i % 2 ? 3 : -3) : start[i] + (i % 10 ? 0 : 10);
                end[i] = grows ? 0.3 * end[i] + (i % 4 ? 3 : -3) : end[i] + (i % 10 ? 1 : -10);
            }
            flow_spec spec = line_spec(k ? FLOW_UNBALANCED : FLOW_SINKHORN);
            flow_train_options options = train_options((flow_feed){ROWS, end}, BATCH);
            options.source = (flow_feed){ROWS, start};
            options.ot_batch = 128;
            const seen_examples *seen = examples_of(&spec, options, 0);
            double strays = 0;
            for (int i = 0; i < BATCH; i++) {
                ends pair = ends_of(seen, i);
                strays += grows ? pair.x0 * pair.x1 < 0 : pair.x0 > 6 || pair.x1 < -6;
            }
            print_message("%s: %.4f of the pairs %s\n", flow_coupling_names[spec.coupling],
                          strays / BATCH, grows ? "cross between lumps" : "have an outlier");
            expect_near(strays / BATCH, k ? 0 : grows ? 0.25 : 0.2, k ? 0.01 : 0.04);
        }
}

/* On a line, optimal transport keeps the order. */
TEST(transport_sorts_each_group_within_each_class_whatever_the_threads_and_first_step)
{
    enum { BATCH = 24, STEPS = 25, DRAWS = BATCH * STEPS };
    const int sizes[] = {0, 10, 100};
    for (int k = 0; k < 2 * COUNT(sizes); k++) {
        flow_spec spec = line_spec(FLOW_OT);
        spec.network.classes = k % 2 * 2;
        flow_train_options options = train_options(flow_mixture_feed(&two_lumps), BATCH);
        options.ot_batch = sizes[k / 2];
        int group = sizes[k / 2] ? sizes[k / 2] : BATCH;
        ends drawn[DRAWS];
        for (int step = 0; step < STEPS; step++) {
            const seen_examples *seen = examples_of(&spec, options, step);
            for (int i = 0; i < BATCH; i++)
                drawn[step * BATCH + i] = ends_of(seen, i);
        }
        int crossings = 0;
        for (int i = 0; i < DRAWS; i++)
            for (int j = i / group * group; j < i; j++) {
                assert_true(fabs(drawn[i].x0 - drawn[j].x0) > 1e-12); /* none is used twice */
                if ((drawn[i].x0 - drawn[j].x0) * (drawn[i].x1 - drawn[j].x1) < 0) {
                    assert_true(drawn[i].x1 * drawn[j].x1 < 0);
                    crossings++;
                }
            }
        assert_true(spec.network.classes ? crossings > 0 : crossings == 0);

        /* A run that works ahead on three threads sees the same batches as one that starts anew. */
        nn_params *params = random_params(&spec, AD_F64, 0);
        flow_train_options threaded = options;
        threaded.train.compute.threads = 3;
        flow_trainer *ahead = new_trainer(&spec, params, &threaded);
        for (int step = 0; step < 2 * STEPS; step++) {
            nn_step_report fresh_report, report;
            flow_trainer *fresh = new_trainer(&spec, params, &options);
            flow_trainer_state(fresh)->step = step;
            expect_ok(flow_trainer_gradient(fresh, &fresh_report, &error) &&
                          flow_trainer_step(ahead, &report, &error),
                      error);
            expect_near(report.loss, fresh_report.loss, 1e-11);
            flow_trainer_free(fresh);
        }
        flow_trainer_free(ahead);
        nn_params_free(params);
    }
}

static void near_its_condition(const flow_request *request, void *user)
{
    (void)user;
    for (int64_t i = 0; i < request->count; i++) {
        request->conditions[i] = ad_draw_normal(request->stream, 2 * (request->first + i));
        request->x[i] = request->conditions[i] +
                        0.5 * ad_draw_normal(request->stream, 2 * (request->first + i) + 1);
    }
}

/* Sampling draws x0 independently of the condition, so training must too. */
static double mean_product_of_source_and_condition(double weight)
{
    enum { ROWS = 4096 };
    flow_spec spec = line_spec(FLOW_OT);
    spec.network.conditions = 1;
    flow_train_options options = train_options((flow_feed){.fill = near_its_condition}, ROWS);
    options.ot_batch = 256;
    options.condition_weight = weight ? weight : options.condition_weight;
    const seen_examples *seen = examples_of(&spec, options, 0);
    double product = 0;
    for (int i = 0; i < ROWS; i++)
        product += ends_of(seen, i).x0 * seen->condition[i] / ROWS;
    return product;
}

TEST(transport_keeps_the_source_independent_of_the_conditions)
{
    expect_near(mean_product_of_source_and_condition(0), 0, 0.05);
    assert_true(mean_product_of_source_and_condition(1e-6) > 0.8);
}

/* Between standard normals, the entropic plan's correlation r solves r / (1 - r^2) = 2 / epsilon.
 */
TEST(sinkhorn_draws_from_the_entropic_plan)
{
    enum { ROWS = 8192 };
    const flow_mixture normal = {1, 1};
    flow_spec spec = line_spec(FLOW_SINKHORN);
    flow_train_options options = train_options(flow_mixture_feed(&normal), ROWS);
    options.ot_batch = 256;
    options.sinkhorn_epsilon = 3;
    const seen_examples *seen = examples_of(&spec, options, 0);
    double product = 0;
    for (int i = 0; i < ROWS; i++)
        product += ends_of(seen, i).x0 * ends_of(seen, i).x1 / ROWS;
    expect_near(product, 0.5, 0.04);
}

static void shift_by_one(const double *x0, const flow_request *target, int64_t *partner, void *user)
{
    (void)x0, (void)user;
    for (int64_t j = 0; j < target->count; j++)
        partner[j] = (j + 1) % target->count;
}

TEST(a_hook_can_do_the_pairing)
{
    static seen_examples independent;
    flow_spec spec = line_spec(FLOW_INDEPENDENT);
    flow_train_options options = train_options(flow_mixture_feed(&two_lumps), 9);
    independent = *examples_of(&spec, options, 4);
    spec.coupling = FLOW_OT;
    options.hooks.pair = shift_by_one;
    const seen_examples *seen = examples_of(&spec, options, 4);
    for (int j = 0; j < 9; j++) {
        expect_near(ends_of(seen, j).x0, ends_of(&independent, (j + 1) % 9).x0, 1e-12);
        expect_near(ends_of(seen, j).x1, ends_of(&independent, j).x1, 1e-12);
    }
}

static const flow_mixture shifted_normal = {1, 1, NULL, &(const double){DATA_MEAN},
                                            &(const double){DATA_DEVIATION}};

/* The exact flow maps x to DATA_MEAN + DATA_DEVIATION x. Returns the worst miss of few steps. */
static double miss_in_steps(const flow_spec *spec, const nn_params *params, flow_solver solver,
                            int steps)
{
    double x[5] = {-1.5, -0.75, 0, 0.75, 1.5}, worst = 0;
    assert_int_equal(
        run(flow_move, spec, params, sample_options(solver, steps), (flow_points){0, 5, x}),
        5 * steps);
    for (int i = 0; i < 5; i++) {
        double miss = fabs(x[i] - DATA_MEAN - DATA_DEVIATION * (0.75 * i - 1.5));
        worst = miss > worst ? miss : worst; /* fmax() here crashes gcc 12 for aarch64 */
    }
    return worst;
}

TEST(one_step_follows_the_flow_after_reflow)
{
    flow_spec exact = {{best_normal_field, AD_SHAPE(1), .user = &exact}};
    nn_params *exact_params = new_params(&exact, AD_F32);
    assert_true(miss_in_steps(&exact, exact_params, FLOW_EULER, 1) > 0.7);
    flow_sample_options sampling = sample_options(FLOW_SOLVER_AUTO, 0);
    flow_sampler *teacher = flow_sampler_create(&exact, exact_params, &sampling, &error);
    flow_pairs *pairs = flow_reflow(teacher, NULL, 2000, &error);
    expect_ok(pairs, error);
    flow_spec spec = {mlp_spec(1, 32, 2).network, .coupling = FLOW_PAIRED};
    flow_train_options options = train_options(pairs->target, 128);
    options.source = pairs->source;
    nn_params *params = trained_params(&spec, options, 4000);
    expect_near(miss_in_steps(&spec, params, FLOW_EULER, 1), 0, 0.06);
    nn_params_free(params);
    flow_pairs_free(pairs);
    flow_sampler_free(teacher);
    nn_params_free(exact_params);
}

TEST(meanflow_jumps_along_the_flow)
{
    flow_spec spec = {mlp_spec(1, 32, 2).network, .meanflow = true};
    nn_params *params =
        trained_params(&spec, train_options(flow_mixture_feed(&shifted_normal), 256), 3000);
    expect_near(miss_in_steps(&spec, params, FLOW_SOLVER_AUTO, 1), 0, 0.06);
    expect_near(miss_in_steps(&spec, params, FLOW_JUMP, 3), 0, 0.06);
    expect_near(miss_in_steps(&spec, params, FLOW_EULER, 100), 0, 0.06);
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paired_rows_stay_together),
        cmocka_unit_test(unbalanced_pairs_pass_over_outliers_and_let_a_lump_grow),
        cmocka_unit_test(
            transport_sorts_each_group_within_each_class_whatever_the_threads_and_first_step),
        cmocka_unit_test(transport_keeps_the_source_independent_of_the_conditions),
        cmocka_unit_test(sinkhorn_draws_from_the_entropic_plan),
        cmocka_unit_test(a_hook_can_do_the_pairing),
        cmocka_unit_test(one_step_follows_the_flow_after_reflow),
        cmocka_unit_test(meanflow_jumps_along_the_flow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
