/* Warm steps and warmed samplers allocate nothing, and a failed allocation is an error. */
#include "tests/flows/fields.h"
#include "tests/support/allocations.h"

static ad_error error;

static flow_spec guided_spec(flow_spec spec)
{
    spec.network =
        (nn_network){nn_resmlp, AD_SHAPE(2), .classes = 3, .settings = {64, 2, .time_features = 8}};
    spec.condition_dropout = 0.1;
    return spec;
}

TEST(a_warm_step_allocates_nothing)
{
    const flow_spec specs[] = {{.path.kind = FLOW_VP},
                               {.coupling = FLOW_OT},
                               {.coupling = FLOW_SINKHORN},
                               {.meanflow = true}};
    for (int k = 0; k < 2 * COUNT(specs); k++) {
        flow_spec spec = guided_spec(specs[k / 2]);
        flow_train_options options = train_options(flow_mixture_feed(&three_blobs), 200);
        options.train.compute.threads = 1 + k % 2;
        options.train.ema = 0.99;
        nn_params *params = new_params(&spec, AD_F32);
        flow_trainer *trainer = new_trainer(&spec, params, &options);
        for (int step = 0; step < 25; step++) {
            long before = allocations_count();
            expect_ok(flow_trainer_step(trainer, NULL, &error), error);
            assert_true((allocations_count() == before) == (step > 0));
        }
        flow_trainer_free(trainer);
        nn_params_free(params);
    }
}

TEST(a_warmed_sampler_allocates_nothing_from_its_first_call)
{
    enum { ROWS = 3 };
    flow_spec spec = guided_spec((flow_spec){0});
    nn_params *params = random_params(&spec, AD_F32, 0);
    for (int k = 0; k < 4; k++) {
        flow_sample_options options = sample_options(FLOW_EULER + k, 10);
        options.guidance = 1 + k % 2;
        options.diffusion = k >= 2;
        options.warm_rows = ROWS;
        flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
        expect_ok(sampler, error);
        long before = allocations_count();
        double x[ROWS][2];
        for (int count = ROWS; count > 0; count--) {
            flow_points points = {count, count, x[0], .labels = (int[]){2, 1, 0}};
            expect_ok(flow_sample(sampler, &points, &error) && flow_move(sampler, &points, &error),
                      error);
        }
        assert_int_equal(allocations_count(), before);
        flow_sampler_free(sampler);
    }
    nn_params_free(params);
}

static bool do_everything(const flow_spec *spec, nn_params *params)
{
    flow_train_options options = train_options(flow_mixture_feed(&three_blobs), 8);
    options.train.steps = 2;
    flow_sample_options sampling = sample_options(FLOW_DOPRI5, 0);
    sampling.warm_rows = sampling.probes = 2;
    double x[2][2] = {{0}}, results[2], number;
    flow_points points = {0, 2, x[0]};
    flow_validator *validator = flow_validator_create(spec, params, &options, 8, &error);
    bool ok = validator && flow_validator_loss(validator, &number, &error) &&
              flow_train(spec, params, &options, &error);
    flow_sampler *sampler = ok ? flow_sampler_create(spec, params, &sampling, &error) : NULL;
    flow_pairs *pairs =
        sampler ? flow_reflow(sampler, &(flow_pairs){.target = options.target}, 4, &error) : NULL;
    ok = pairs && flow_log_density(sampler, &points, results, NULL, &error) &&
         flow_solver_error(sampler, &points, &number, &error) &&
         flow_wasserstein(2, 2, pairs->source.x, x[0], &number, &error) &&
         flow_sliced_wasserstein(2, 2, pairs->source.x, x[0], 3, 0, &number, &error) &&
         flow_mmd(2, 2, pairs->source.x, x[0], 1, &number, &error) &&
         flow_mixture_marginal(&spec->path, NULL, &two_blobs, 0.5, 2, x[0], (flow_marginal){0},
                               &error);
    flow_pairs_free(pairs);
    flow_sampler_free(sampler);
    flow_validator_free(validator);
    return ok;
}

TEST(every_failed_allocation_is_reported)
{
    flow_spec spec = guided_spec((flow_spec){.coupling = FLOW_OT});
    nn_params *params = new_params(&spec, AD_F64);
    long before = allocations_count();
    expect_ok(do_everything(&spec, params), error);
    for (long ahead = allocations_count() - before; ahead > 0; ahead--) {
        allocations_fail(ahead);
        bool ok = do_everything(&spec, params);
        allocations_fail(0);
        expect_error(ok, error, "memory");
        error = (ad_error){""};
    }
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_step_allocates_nothing),
        cmocka_unit_test(a_warmed_sampler_allocates_nothing_from_its_first_call),
        cmocka_unit_test(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
