/* A solver replays a field's ops, and must get what calling the field each time gives. */
#include "tests/flows/fields.h"

enum { ROWS = 9, MOST_VALUES = 16 };

typedef struct {
    nn_field field;
    bool reads_a_value;
    int calls;
} counted_field;

static ad_tensor counted(nn_scope *net, const nn_field_input *in)
{
    counted_field *inner = in->user;
    inner->calls++;
    if (inner->reads_a_value)
        ad_value(in->t, 0);
    return inner->field(net, in);
}

static bool score_in_place(flow_sampler *sampler, const flow_points *points, ad_error *error)
{
    double densities[ROWS];
    bool scored = flow_log_density(sampler, points, densities, NULL, error);
    if (scored)
        memcpy(points->x, densities, sizeof densities);
    return scored;
}

static void compare(flow_spec spec, sampler_call call, flow_sample_options options)
{
    static const int labels[ROWS] = {0, 1, 2, 2, 1, 0, 1, 1, 2};
    double x[2][ROWS * MOST_VALUES], conditions[ROWS];
    fill_normal(conditions, ROWS, 1);
    counted_field inner = {spec.network.field};
    spec.network.field = counted;
    spec.network.user = &inner;
    spec.network.classes = 3;
    spec.network.conditions = 1;
    spec.condition_dropout = 0.1;
    nn_params *params = random_params(&spec, AD_F32, 2);
    options.compute.slice_rows = ROWS;
    int calls[2];
    for (int reads = 0; reads < 2; reads++) {
        inner.reads_a_value = reads;
        inner.calls = 0;
        fill_normal(x[reads], COUNT(x[0]), 3);
        run(call, &spec, params, options, (flow_points){0, ROWS, x[reads], conditions, labels});
        calls[reads] = inner.calls;
    }
    for (int i = 0; i < COUNT(x[0]); i++)
        expect_near(x[0][i], x[1][i], 0);
    int recordings = options.solver == FLOW_DOPRI5 ? ROWS : 1;
    assert_in_range(calls[0], 1, recordings * (options.guidance == 1 ? 1 : 2));
    assert_true(calls[1] > 2 * calls[0]);
    nn_params_free(params);
}

TEST(every_kind_of_solve_gives_the_same_bits)
{
    flow_spec spec = {{nn_resmlp, AD_SHAPE(3), .settings = {20, 2, .time_features = 4}}};
    for (flow_solver solver = FLOW_EULER; solver <= FLOW_DOPRI5; solver++) {
        flow_sample_options options = sample_options(solver, 4);
        compare(spec, score_in_place, options);
        options.probes = 2;
        compare(spec, score_in_place, options);
        options.guidance = 1.5;
        compare(spec, flow_move, options);
    }
    flow_sample_options options = sample_options(FLOW_HEUN, 4);
    options.diffusion = 0.5;
    spec.prediction = FLOW_PREDICT_DATA;
    compare(spec, flow_sample, options);
    spec.prediction = FLOW_PREDICT_VELOCITY;
    spec.denoiser = true;
    compare(spec, flow_sample, options);
    spec.denoiser = false;
    spec.meanflow = true;
    compare(spec, flow_sample, sample_options(FLOW_JUMP, 3));
}

/* Values that are used twice by one op, through views, late, or never. */
static ad_tensor tangled(nn_scope *net, const nn_field_input *in)
{
    ad_tensor early = ad_sin(in->x), view = ad_reshape(early, AD_SHAPE(-1)), h = ad_tanh(early);
    for (int i = 0; i < 3; i++) {
        ad_exp(h);
        ad_tensor square = ad_mul(h, h), cosine = ad_cos(square);
        h = ad_sub(ad_silu(square), ad_mul(cosine, in->t));
    }
    h = ad_add(ad_reshape(ad_sin(h), AD_SHAPE(-1)), view);
    return ad_reshape(with_parameter(net, h), ad_shape_of(in->x));
}

TEST(shared_buffers_outlast_every_use)
{
    compare((flow_spec){{tangled, AD_SHAPE(3)}}, flow_move, sample_options(FLOW_RK4, 3));
}

TEST(image_fields_give_the_same_bits)
{
    const nn_field fields[] = {nn_unet, nn_dit};
    for (int i = 0; i < COUNT(fields); i++) {
        flow_spec spec = {{fields[i], AD_SHAPE(4, 4, 1), .settings = {8, 1}}};
        flow_sample_options options = sample_options(FLOW_MIDPOINT, 2);
        options.probes = 1;
        compare(spec, flow_move, options);
        compare(spec, score_in_place, options);
    }
}

/* x' is 1 until t = 1/2, and then 3. */
static ad_tensor branching(nn_scope *net, const nn_field_input *in)
{
    double speed = ad_value(in->t, 0) < 0.5 ? 1 : 3;
    return with_parameter(net, ad_full(nn_tape(net), ad_shape_of(in->x), speed));
}

/* x' = -x, as the gradient of a potential. */
static ad_tensor downhill(nn_scope *net, const nn_field_input *in)
{
    ad_tensor x = ad_watch(in->x);
    return with_parameter(net, ad_grad(ad_scale(ad_square(x), -0.5), x));
}

static void copy_from_settings(const ad_call *call, void *output)
{
    ad_store(call->dtype, output, 0, ad_value(*(const ad_tensor *)call->settings, 0));
}

/* x' = t, by an op that does not declare t as an input. */
static ad_tensor undeclared(nn_scope *net, const nn_field_input *in)
{
    static const ad_op op = {"undeclared", .forward = copy_from_settings};
    ad_tensor zero = ad_full(nn_tape(net), ad_shape_of(in->x), 0);
    return with_parameter(net, ad_apply(&op, 1, &zero, &in->t, sizeof in->t));
}

TEST(fields_that_read_values_in_any_way_are_followed)
{
    flow_spec spec = {{downhill, AD_SHAPE(1)}};
    nn_params *params = new_params(&spec, AD_F64);
    double x = 2;
    run(flow_move, &spec, params, sample_options(FLOW_EULER, 4), (flow_points){0, 1, &x});
    expect_near(x, 2 * pow(0.75, 4), 1e-15);
    spec.network.field = branching;
    x = 0;
    run(flow_move, &spec, params, sample_options(FLOW_EULER, 4), (flow_points){0, 1, &x});
    expect_near(x, 2, 1e-15);
    spec.network.field = undeclared;
    x = 0;
    run(flow_move, &spec, params, sample_options(FLOW_MIDPOINT, 4), (flow_points){0, 1, &x});
    expect_near(x, 0.5, 1e-15);
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_solve_gives_the_same_bits),
        cmocka_unit_test(shared_buffers_outlast_every_use),
        cmocka_unit_test(image_fields_give_the_same_bits),
        cmocka_unit_test(fields_that_read_values_in_any_way_are_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
