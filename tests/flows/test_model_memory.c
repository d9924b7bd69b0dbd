/* Memory that runs out is an error that loses nothing, and a warm generator needs none. */
#include "tests/support/allocations.h"
#include "tests/support/expect.h"
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows.h>
#include <unistd.h>

enum { ROWS = 30, MOST_BYTES = 1 << 16 };

static char path[] = "/tmp/tapeflow-memory-XXXXXX";
static flow_table *table;
static flow_recipe recipe;
static ad_error error;

static int train_once(void **state)
{
    (void)state;
    double rows[ROWS][3];
    for (int i = 0; i < ROWS; i++) {
        rows[i][0] = i % 3;
        rows[i][1] = sin(i);
        rows[i][2] = i % 7 ? exp(cos(i)) : NAN;
    }
    flow_read_options options = {.condition = "2", .types = {(const char *[]){"1=category"}, 1}};
    table = flow_table_from_array(AD_F64, rows, AD_SHAPE(ROWS, 3), NULL, &options, &error);
    recipe = flow_recipe_defaults();
    recipe.arch = FLOW_MLP;
    recipe.width = 4;
    recipe.depth = recipe.masked_depth = 1;
    recipe.masked_width = 4;
    recipe.steps = 2;
    recipe.batch = 8;
    flow_model *model = table ? flow_fit(table, &recipe, &error) : NULL;
    bool ok = model && flow_model_save(model, path, &error);
    flow_model_free(model);
    return !ok;
}

typedef struct {
    size_t size;
    char bytes[MOST_BYTES];
} contents;

static void read_model_file(contents *file)
{
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    file->size = fread(file->bytes, 1, MOST_BYTES, stream);
    fclose(stream);
    assert_true(file->size > 0 && file->size < MOST_BYTES);
}

/* Fails each allocation of the job in turn. Every job leaves the same model in the file. */
static void fail_each_allocation(bool (*job)(void))
{
    static contents expected, actual;
    read_model_file(&expected);
    long before = allocations_count();
    expect_ok(job(), error);
    long total = allocations_count() - before, failures = 0;
    for (long doomed = 1; doomed <= total; doomed++) {
        error.message[0] = '\0';
        allocations_fail(doomed);
        bool ok = job();
        allocations_fail(0);
        if (!ok)
            expect_error(ok, error, "memory");
        failures += !ok;
        read_model_file(&actual);
        assert_int_equal(actual.size, expected.size);
        assert_memory_equal(actual.bytes, expected.bytes, expected.size);
    }
    assert_true(failures > total / 2);
}

static bool train_and_save(void)
{
    flow_task task = {table};
    flow_model *model = flow_model_create(&task, &recipe, &error);
    flow_fit_options options = {path, .compute.threads = 1};
    bool ok = model && flow_model_train(model, &task, &options, &error);
    flow_model_free(model);
    return ok;
}

static bool load_and_use(void)
{
    double values[3 * ROWS];
    flow_score_options scoring = {flow_sample_defaults()};
    scoring.solve.steps = 1;
    flow_task task = {table};
    flow_model *model = flow_model_load(path, NULL, &error);
    bool ok = model && flow_model_sample(model, 2, 0, values, &error) &&
              flow_model_score(model, table, &scoring, values, NULL, &error) &&
              flow_model_resume(model, &task, &recipe, &error) &&
              flow_model_train(model, &task, &(flow_fit_options){path}, &error);
    flow_model_free(model);
    char *description = ok ? flow_model_describe(path, &error) : NULL;
    ok = description != NULL;
    free(description);
    return ok;
}

static bool copy_and_evaluate(void)
{
    size_t size = 0;
    flow_model *model = flow_model_load(path, NULL, &error);
    void *bytes = flow_model_to_bytes(model, &size, &error);
    flow_model *copy = flow_model_from_bytes(bytes, size, NULL, &error);
    char *report =
        flow_model_save(copy, path, &error) ? flow_evaluate(table, table, NULL, &error) : NULL;
    bool ok = report != NULL;
    free(report);
    free(bytes);
    flow_model_free(copy);
    flow_model_free(model);
    return ok;
}

TEST(copying_and_evaluating_survive_every_failed_allocation)
{
    fail_each_allocation(copy_and_evaluate);
}

TEST(training_survives_every_failed_allocation)
{
    fail_each_allocation(train_and_save);
}

TEST(using_a_model_survives_every_failed_allocation)
{
    fail_each_allocation(load_and_use);
}

TEST(a_warm_generator_allocates_nothing)
{
    flow_generate_options options = flow_generate_defaults();
    options.solve.steps = 5;
    options.solve.warm_rows = 2;
    options.solve.compute.threads = 1;
    options.given_in_values = true;
    flow_model *model = flow_model_load(path, NULL, &error);
    flow_generator *generator = model ? flow_generator_create(model, &options, &error) : NULL;
    expect_ok(generator, error);
    long before = allocations_count();
    for (int tick = 0; tick < 10; tick++) {
        double rows[3][3] = {{NAN, 0.5, NAN}, {1, -0.5, NAN}, {2, NAN, NAN}};
        expect_ok(flow_generate(generator, 3 * tick, 1 + tick % 3, *rows, NULL, &error), error);
    }
    assert_int_equal(allocations_count(), before);
    flow_generator_free(generator);
    flow_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_survives_every_failed_allocation),
        cmocka_unit_test(using_a_model_survives_every_failed_allocation),
        cmocka_unit_test(copying_and_evaluating_survive_every_failed_allocation),
        cmocka_unit_test(a_warm_generator_allocates_nothing),
    };
    omp_set_num_threads(1);
    close(mkstemp(path));
    int failures = cmocka_run_group_tests(tests, train_once, NULL);
    unlink(path);
    flow_table_free(table);
    return failures;
}
