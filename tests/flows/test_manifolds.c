/* The sphere and the torus against closed forms, brute force and quadrature. */
#include "tests/flows/fields.h"

enum { MOST_SIZE = 7, HELD_OUT = 2000, GRID_SIDE = 64, GRID = GRID_SIDE * GRID_SIDE };

static ad_error error;

static double dot(const double *a, const double *b, int size)
{
    double sum = 0;
    for (int k = 0; k < size; k++)
        sum += a[k] * b[k];
    return sum;
}

static flow_spec spec_of(const flow_block *block, nn_field field)
{
    return (flow_spec){{field, .settings = {64, 3}}, .blocks = block, .block_count = 1};
}

/* ---- Geometry ---- */

static void between(const flow_block *block, ad_dtype dtype, const double *x0, const double *x1,
                    double share, double *point, double *velocity)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){dtype}, &error);
    ad_shape shape = AD_SHAPE(1, block->size);
    ad_tensor t = ad_full(tape, AD_SHAPE(1, 1), share), tick = ad_full(tape, AD_SHAPE(1, 1), 1);
    ad_tensor x = block->space->interpolate(block, ad_from_doubles(tape, shape, x0),
                                            ad_from_doubles(tape, shape, x1), &(flow_moment){t, t});
    ad_to_doubles(x, point);
    ad_to_doubles(ad_jvp(x, 1, &t, &tick), velocity);
    expect_ok(ad_tape_ok(tape, &error), error);
    ad_tape_free(tape);
}

TEST(great_circles_hold_at_every_distance)
{
    const double angles[] = {0, 1e-9, 1e-4, 1, M_PI - 1e-4, M_PI - 1e-9, M_PI};
    const double x0[] = {0.6, 0, 0.8}, across[] = {-0.48, 0.8, 0.36};
    for (ad_dtype dtype = AD_F32; dtype <= AD_F64; dtype++)
        for (int i = 0; i < COUNT(angles); i++) {
            double x1[3], x[3], v[3], tolerance = dtype == AD_F32 ? 1e-5 : 1e-10;
            for (int k = 0; k < 3; k++)
                x1[k] = cos(angles[i]) * x0[k] + sin(angles[i]) * across[k];
            between(&(flow_block){&flow_sphere, 3}, dtype, x0, x1, 0.3, x, v);
            expect_near(dot(x, x, 3), 1, tolerance);
            expect_near(dot(x, v, 3), 0, tolerance);
            expect_near(sqrt(dot(v, v, 3)), angles[i], tolerance);
            expect_near(dot(x, x0, 3), cos(0.3 * angles[i]), tolerance);
            expect_near(dot(x, x1, 3), cos(0.7 * angles[i]), tolerance);
        }
}

TEST(angles_take_the_short_way_across_the_seam)
{
    double x[3], v[3];
    between(&(flow_block){&flow_torus, 3}, AD_F64, (double[]){3, -3, 1},
            (double[]){-3, 3, 1 + 4 * M_PI}, 0.75, x, v);
    double gap = 2 * M_PI - 6, points[] = {-3 - gap / 4, 3 + gap / 4, 1}, speeds[] = {gap, -gap, 0};
    for (int k = 0; k < 3; k++) {
        expect_near(x[k], points[k], 1e-12);
        expect_near(v[k], speeds[k], 1e-12);
    }
}

static ad_tensor geometry(const ad_tensor *inputs, void *user)
{
    const flow_block *block = user;
    const flow_space *space = block->space;
    ad_tensor x0 = space->project(block, inputs[0]), x1 = space->project(block, inputs[1]);
    ad_tensor x = space->interpolate(block, x0, x1, &(flow_moment){inputs[2], inputs[2]});
    return ad_concat(x, space->square_distance(block, x0, x1), 1);
}

TEST(geometry_and_losses_have_the_right_derivatives)
{
    const flow_block blocks[] = {{&flow_sphere, 4}, {&flow_torus, 4}};
    const ad_check_input inputs[] = {{"x0", AD_SHAPE(3, 4)},
                                     {"x1", AD_SHAPE(3, 4)},
                                     {"alpha", AD_SHAPE(3, 1), (double[]){0.1, 0.5, 0.8}}};
    for (const flow_block *block = blocks; block < blocks + COUNT(blocks); block++) {
        expect_ok(ad_check(geometry, (void *)block, 3, inputs, NULL, &error), error);
        flow_spec spec = {{nn_mlp, .settings = {6, 2}},
                          {FLOW_TRIG},
                          .coupling = FLOW_OT,
                          .blocks = block,
                          .block_count = 1};
        nn_params *params = new_params(&spec, AD_F64);
        expect_ok(flow_check_gradient(&spec, params, NULL, NULL, &error), error);
        nn_params_free(params);
    }
}

/* ---- A flow with a closed form: towards the pole, the height z obeys z' = 1 - z^2. ---- */

static ad_tensor towards_the_pole(nn_scope *net, const nn_field_input *in)
{
    ad_tensor ones = ad_full(nn_tape(net), ad_shape_of(in->t), 1);
    /* The part along x is there for the library to remove. */
    return with_parameter(net, ad_mul_add(in->t, in->x, ad_pad(ones, 1, 0, ad_dim(in->x, 1) - 1)));
}

TEST(solvers_stay_on_the_sphere_and_keep_their_orders)
{
    enum { STEPS = 16 };
    const struct {
        flow_solver solver;
        double order;
    } cases[] = {{FLOW_EULER, 1}, {FLOW_MIDPOINT, 2}, {FLOW_HEUN, 2}, {FLOW_RK4, 4}, {FLOW_DOPRI5}};
    const flow_block block = {&flow_sphere, 3};
    flow_spec spec = spec_of(&block, towards_the_pole);
    nn_params *params = new_params(&spec, AD_F64);
    for (int i = 0; i < COUNT(cases); i++) {
        double misses[2], frames[2 * STEPS + 1][3];
        for (int halved = 0; halved < 2; halved++) {
            double x[] = {-0.6, 0.48, 0.64};
            int steps = STEPS << halved;
            run(flow_move, &spec, params, sample_options(cases[i].solver, steps),
                (flow_points){0, 1, x, .trajectory = *frames});
            misses[halved] = fabs(x[0] - tanh(1 + atanh(-0.6)));
            for (int step = 0; step <= steps; step++)
                expect_near(dot(frames[step], frames[step], 3), 1, 1e-14);
        }
        if (cases[i].order)
            expect_near(log2(misses[0] / misses[1]), cases[i].order, 0.3);
        else
            expect_near(misses[0], 0, 1e-5);
    }
    nn_params_free(params);
}

TEST(densities_are_exact_on_spheres_of_any_dimension)
{
    const double areas[] = {
        [2] = 2 * M_PI, [3] = 4 * M_PI, [4] = 2 * M_PI * M_PI, [7] = 16 * pow(M_PI, 3) / 15};
    for (int size = 2; size <= MOST_SIZE; size += size < 4 ? 1 : 3) {
        const flow_block block = {&flow_sphere, size};
        flow_spec spec = spec_of(&block, towards_the_pole);
        nn_params *params = new_params(&spec, AD_F64);
        double x[MOST_SIZE], density, deviation;
        fill_normal(x, size, size);
        double z1 = x[0] / sqrt(dot(x, x, size)), z0 = tanh(atanh(z1) - 1);
        double exact = (size - 1) * log((1 - z0 * z0) / (1 - z1 * z1)) / 2 - log(areas[size]);
        flow_sample_options options = sample_options(FLOW_RK4, 40);
        for (options.probes = 0; options.probes <= 200; options.probes += 200) {
            flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
            expect_ok(
                flow_log_density(sampler, &(flow_points){0, 1, x}, &density, &deviation, &error),
                error);
            expect_near(density, exact, 1e-6 + 4 * deviation);
            flow_sampler_free(sampler);
        }
        nn_params_free(params);
    }
}

/* ---- Transport, as a space that watches the ends of its paths sees it. ---- */

enum { PAIRS = 7 };
static double seen[2][PAIRS][3];

static ad_tensor watch_ends(const flow_block *block, ad_tensor x0, ad_tensor x1,
                            const flow_moment *at)
{
    if (ad_dim(x0, 0) == PAIRS) {
        ad_to_doubles(x0, *seen[0]);
        ad_to_doubles(x1, *seen[1]);
    }
    return ((const flow_space *)block->user)->interpolate(block, x0, x1, at);
}

static double cost_of(bool on_sphere, int i, int j)
{
    double sum = 0;
    for (int k = 0; k < 3; k++)
        sum += pow(remainder(seen[0][i][k] - seen[1][j][k], 2 * M_PI), 2);
    return on_sphere ? pow(acos(dot(seen[0][i], seen[1][j], 3)), 2) : sum;
}

static double least_cost(bool on_sphere, int j, unsigned taken)
{
    double least = j < PAIRS ? INFINITY : 0;
    for (int i = 0; j < PAIRS && i < PAIRS; i++)
        if (!(taken >> i & 1))
            least = fmin(least,
                         cost_of(on_sphere, i, j) + least_cost(on_sphere, j + 1, taken | 1U << i));
    return least;
}

TEST(transport_has_the_least_geodesic_cost)
{
    double data[100][3];
    fill_normal(*data, 300, 3);
    for (int i = 0; i < 100; i++)
        data[i][0] += M_PI; /* astride the seam */
    for (int on_sphere = 0; on_sphere < 2; on_sphere++) {
        const flow_space *space = on_sphere ? &flow_sphere : &flow_torus;
        flow_space watched = *space;
        watched.interpolate = watch_ends;
        flow_spec spec = {{nn_mlp, .settings = {4, 1}},
                          .coupling = FLOW_OT,
                          .blocks = &(flow_block){&watched, 3, .user = space},
                          .block_count = 1};
        nn_params *params = new_params(&spec, AD_F64);
        flow_train_options options = train_options((flow_feed){100, *data}, PAIRS);
        flow_trainer *trainer = new_trainer(&spec, params, &options);
        for (int step = 0; step < 30; step++) {
            expect_ok(flow_trainer_step(trainer, NULL, &error), error);
            double cost = 0;
            for (int i = 0; i < PAIRS; i++)
                cost += cost_of(on_sphere, i, i);
            expect_near(cost, least_cost(on_sphere, 0, 0), 1e-6);
        }
        flow_trainer_free(trainer);
        nn_params_free(params);
    }
}

/* ---- Learning mixtures ---- */

static const double weights[] = {0.5, 0.3, 0.2};
static const double directions[3][3] = {{0, 0, 1}, {0.6, 0.8, 0}, {0, -0.6, -0.8}},
                    concentrations[] = {20, 10, 30};
static const double centres[3][2] = {{3, -3}, {0, 3.1}, {-1.5, 0}}, deviations[] = {0.4, 0.5, 0.3};

static int component_of(double uniform)
{
    return uniform < weights[0] ? 0 : uniform < weights[0] + weights[1] ? 1 : 2;
}

static void draw_von_mises_fisher(const flow_request *request, void *user)
{
    (void)user;
    ad_stream normals = {request->stream.key + 1, request->stream.step};
    for (int64_t i = 0; i < request->count; i++) {
        uint64_t at = 3 * (request->first + i);
        int c = component_of(ad_draw_uniform(request->stream, at));
        double u = ad_draw_uniform(request->stream, at + 1), kappa = concentrations[c], across[3];
        double height = 1 + log(u + (1 - u) * exp(-2 * kappa)) / kappa;
        for (int k = 0; k < 3; k++)
            across[k] = ad_draw_normal(normals, at + k);
        double along = dot(across, directions[c], 3);
        double scale = sqrt((1 - height * height) / (dot(across, across, 3) - along * along));
        for (int k = 0; k < 3; k++)
            request->x[3 * i + k] =
                height * directions[c][k] + scale * (across[k] - along * directions[c][k]);
    }
}

static double von_mises_fisher(const double *x)
{
    double density = 0;
    for (int c = 0; c < 3; c++)
        density += weights[c] * concentrations[c] / (4 * M_PI * sinh(concentrations[c])) *
                   exp(concentrations[c] * dot(x, directions[c], 3));
    return density;
}

static void draw_wrapped_normals(const flow_request *request, void *user)
{
    (void)user;
    ad_stream normals = {request->stream.key + 1, request->stream.step};
    for (int64_t i = 0; i < request->count; i++) {
        int c = component_of(ad_draw_uniform(request->stream, request->first + i));
        for (int k = 0; k < 2; k++)
            request->x[2 * i + k] =
                remainder(centres[c][k] +
                              deviations[c] * ad_draw_normal(normals, 2 * (request->first + i) + k),
                          2 * M_PI);
    }
}

/* The other windings are over six deviations away. */
static double wrapped_normals(const double *x)
{
    double density = 0;
    for (int c = 0; c < 3; c++) {
        double distance = hypot(remainder(x[0] - centres[c][0], 2 * M_PI),
                                remainder(x[1] - centres[c][1], 2 * M_PI));
        density += weights[c] * exp(-pow(distance / deviations[c], 2) / 2) /
                   (2 * M_PI * pow(deviations[c], 2));
    }
    return density;
}

/* `grid` covers the space with cells of equal area. */
static void expect_to_learn(flow_block block, flow_feed data, double (*truth)(const double *),
                            double *grid, double area)
{
    static double x[HELD_OUT * 3], log_density[GRID];
    flow_spec spec = spec_of(&block, nn_mlp);
    spec.network.settings.time_features = 4;
    nn_params *params = trained_params(&spec, train_options(data, 256), 8000);
    flow_sampler *sampler = flow_sampler_create(&spec, params, NULL, &error);
    data.fill(&(flow_request){0, HELD_OUT, NULL, ad_stream_named(9, "held out", 0), x}, NULL);
    expect_ok(flow_log_density(sampler, &(flow_points){0, HELD_OUT, x}, log_density, NULL, &error),
              error);
    double gap = 0, entropy = 0, mass = 0, sampled = 0;
    for (int i = 0; i < HELD_OUT; i++) {
        gap += (log(truth(x + i * block.size)) - log_density[i]) / HELD_OUT;
        entropy -= log(truth(x + i * block.size)) / HELD_OUT;
    }
    expect_ok(flow_log_density(sampler, &(flow_points){0, GRID, grid}, log_density, NULL, &error) &&
                  flow_sample(sampler, &(flow_points){0, HELD_OUT, x}, &error),
              error);
    for (int i = 0; i < GRID; i++)
        mass += exp(log_density[i]) * area / GRID;
    for (int i = 0; i < HELD_OUT; i++)
        sampled -= log(truth(x + i * block.size)) / HELD_OUT;
    for (int i = 0; i < HELD_OUT * block.size; i++)
        assert_true(fabs(x[i]) <= M_PI);
    print_message("%s: %.4f nats from the truth, mass %.5f\n", block.space->name, gap, mass);
    expect_near(gap, 0, 0.03);
    expect_near(mass, 1, 0.01);
    expect_near(sampled, entropy, 0.2);
    flow_sampler_free(sampler);
    nn_params_free(params);
}

TEST(a_mixture_on_the_sphere_is_learnt)
{
    static double spiral[GRID][3];
    for (int i = 0; i < GRID; i++) {
        double z = (2 * i + 1.0) / GRID - 1, longitude = i * M_PI * (3 - sqrt(5));
        memcpy(spiral[i],
               (double[]){sqrt(1 - z * z) * cos(longitude), sqrt(1 - z * z) * sin(longitude), z},
               sizeof *spiral);
    }
    expect_to_learn((flow_block){&flow_sphere, 3}, (flow_feed){.fill = draw_von_mises_fisher},
                    von_mises_fisher, *spiral, 4 * M_PI);
}

TEST(a_mixture_across_the_seam_of_the_torus_is_learnt)
{
    static double grid[GRID_SIDE][GRID_SIDE][2];
    for (int i = 0; i < GRID_SIDE; i++)
        for (int j = 0; j < GRID_SIDE; j++)
            memcpy(grid[i][j], (double[]){2 * M_PI * i / GRID_SIDE, 2 * M_PI * j / GRID_SIDE},
                   sizeof **grid);
    expect_to_learn((flow_block){&flow_torus, 2}, (flow_feed){.fill = draw_wrapped_normals},
                    wrapped_normals, **grid, 4 * M_PI * M_PI);
}

static ad_tensor from_x1(const flow_block *block, ad_tensor x0, ad_tensor x1, const flow_moment *at)
{
    return flow_sphere.interpolate(block, x1, x0,
                                   at); // NOLINT(readability-suspicious-call-argument)
}

TEST(what_needs_flat_space_is_refused)
{
    const flow_space backwards = {"sphere", flow_sphere.draw, .interpolate = from_x1};
    const flow_block sphere = {&flow_sphere, 3};
    const struct {
        const char *words;
        flow_purpose use;
        flow_spec spec;
    } cases[] = {
        {"only learn its velocity", .spec.prediction = FLOW_PREDICT_DATA},
        {"only learn its velocity", .spec.meanflow = true},
        {"only a flat state", .spec.path = {.gamma = FLOW_GAMMA_BRIDGE, .noise = 1}},
        {"only a flat state", .spec.path.sigma_min = 0.1},
        {"own laws", .spec.source = FLOW_SOURCE_UNIFORM},
        {"either a list of blocks", .spec.network.sample = {1, {3}}},
        {"at least 2 entries", .spec.blocks = &(flow_block){&flow_sphere, 1}},
        {"must be x0", .spec.blocks = &(flow_block){&backwards, 3}},
        {"needs a space", .spec.blocks = &(flow_block){NULL, 3}},
        {"not flat", FLOW_FOR_SDE},
    };
    for (int k = 0; k < COUNT(cases); k++) {
        flow_spec spec = cases[k].spec;
        spec.network.field = nn_mlp;
        spec.blocks = spec.blocks ? spec.blocks : &sphere;
        spec.block_count = 1;
        expect_error(flow_check(&spec, cases[k].use, &error), error, cases[k].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(great_circles_hold_at_every_distance),
        cmocka_unit_test(angles_take_the_short_way_across_the_seam),
        cmocka_unit_test(geometry_and_losses_have_the_right_derivatives),
        cmocka_unit_test(solvers_stay_on_the_sphere_and_keep_their_orders),
        cmocka_unit_test(densities_are_exact_on_spheres_of_any_dimension),
        cmocka_unit_test(transport_has_the_least_geodesic_cost),
        cmocka_unit_test(a_mixture_on_the_sphere_is_learnt),
        cmocka_unit_test(a_mixture_across_the_seam_of_the_torus_is_learnt),
        cmocka_unit_test(what_needs_flat_space_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
