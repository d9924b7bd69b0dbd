/* Warm steps and warmed samplers allocate nothing. The linker sends the library's calls here. */
#include "tests/flows/fields.h"

static _Atomic int allocations;
static ad_error error;

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's own names
#define COUNTED(name, parameters, arguments)                                                       \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        allocations++;                                                                             \
        return __real_##name arguments;                                                            \
    }
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *memory, size_t size), (memory, size))
COUNTED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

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
            allocations = 0;
            expect_ok(flow_trainer_step(trainer, NULL, &error), error);
            assert_true(step ? allocations == 0 : allocations > 0);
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
        allocations = 0;
        flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
        expect_ok(sampler && allocations > 0, error);
        allocations = 0;
        double x[ROWS][2];
        for (int count = ROWS; count > 0; count--) {
            flow_points points = {count, count, x[0], .labels = (int[]){2, 1, 0}};
            expect_ok(flow_sample(sampler, &points, &error) && flow_move(sampler, &points, &error),
                      error);
        }
        assert_int_equal(allocations, 0);
        flow_sampler_free(sampler);
    }
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_step_allocates_nothing),
        cmocka_unit_test(a_warmed_sampler_allocates_nothing_from_its_first_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
