/* Sample quality and straightness on the three planar tasks of Tong et al. (arXiv 2302.00482), with
 * their network, batch and number of steps. Usage: quality [SEEDS] */
#include <math.h>
#include <stdlib.h>
#include <tapeflow/flows.h>

enum { TRAINING_ROWS = 10000, TEST_ROWS = 3000, TESTS = 3, STEPS = 20000, EULER_STEPS = 100 };
enum { REFLOW_PAIRS = 100000 };

/* Normal noise around a point, on eight points of a circle, or on two moons; then scaled. */
typedef struct {
    enum { POINT, CIRCLE, MOONS } shape;
    double noise, scale, shift[2];
} law;

/* Both coordinates of moons with noise 0.1, taken together, have this mean and deviation. */
#define MOONS_MEAN 0.375
#define MOONS_DEVIATION 0.723
#define WIDE (7 / MOONS_DEVIATION)

static const struct {
    const char *name;
    law source, target;
} tasks[] = {
    {"normal to 8 Gaussians", {POINT, 1, 1}, {CIRCLE, 1 / 5.0, 5}},
    {"normal to moons", {POINT, 1, 1}, {MOONS, 0.05, 2, {-1, 0}}},
    {"moons to 8 Gaussians",
     {MOONS, 0.1, WIDE, {-MOONS_MEAN * WIDE, -MOONS_MEAN *WIDE}},
     {CIRCLE, 1.5 / 12, 12}},
};

enum { INDEPENDENT, OT, REFLOW, MEANFLOW, FLOOR, METHODS };
static const char *const method_names[] = {"independent", "ot", "reflow, 1 step",
                                           "MeanFlow, 1 step", "floor"};

static ad_error error;

static void require(bool ok)
{
    if (!ok) {
        fprintf(stderr, "quality: %s\n", error.message);
        exit(1);
    }
}

static void draw(const law *from, ad_stream stream, int count, double *x)
{
    ad_stream places = ad_stream_named(stream.key, "places", stream.step);
    for (int i = 0; i < count; i++) {
        /* The tasks take their moons from scikit-learn, which spaces them evenly. */
        double u = from->shape == MOONS ? (i + 0.5) / count : ad_draw_uniform(places, i);
        double angle = 2 * M_PI * (from->shape == CIRCLE ? floor(8 * u) / 8 : u);
        double centre[2] = {cos(angle), sin(angle)};
        if (from->shape == MOONS && u > 0.5) {
            centre[0] += 1;
            centre[1] += 0.5;
        }
        for (int k = 0; k < 2; k++) {
            double noise = from->noise * ad_draw_normal(stream, 2 * i + k);
            x[2 * i + k] =
                from->scale * ((from->shape == POINT ? 0 : centre[k]) + noise) + from->shift[k];
        }
    }
}

static nn_params *train(const flow_spec *spec, flow_pairs feeds, uint64_t seed)
{
    flow_train_options options = flow_train_defaults();
    options.source = feeds.source;
    options.target = feeds.target;
    options.train.steps = STEPS;
    options.train.ema = 0.999;
    options.train.seed = seed;
    nn_params *params = flow_init(spec, AD_F32, seed, &error);
    require(params && flow_train(spec, params, &options, &error));
    return params;
}

static double distance(const double *a, const double *b)
{
    double w2;
    require(flow_wasserstein(TEST_ROWS, 2, a, b, &w2, &error));
    return w2;
}

typedef struct {
    double w2, npe;
} figures;

/* Moves fresh points. Without a sampler, compares two fresh samples of the target. */
static figures test(int task, flow_sampler *sampler, uint64_t seed)
{
    static double x[2 * TEST_ROWS], target[2 * TEST_ROWS],
        frames[(EULER_STEPS + 1) * 2 * TEST_ROWS];
    int steps = sampler ? flow_sampler_settings(sampler).steps : 0;
    figures mean = {0, 0};
    for (int k = 0; k < TESTS; k++) {
        draw(sampler ? &tasks[task].source : &tasks[task].target,
             ad_stream_named(seed, "test source", k), TEST_ROWS, x);
        draw(&tasks[task].target, ad_stream_named(seed, "test target", k), TEST_ROWS, target);
        require(!sampler ||
                flow_move(sampler, &(flow_points){0, TEST_ROWS, x, .trajectory = frames}, &error));
        mean.w2 += distance(x, target) / TESTS;
        if (steps < EULER_STEPS)
            continue;
        double energy = 0, least = pow(distance(frames, target), 2);
        for (int i = 0; i < steps * 2 * TEST_ROWS; i++)
            energy += pow(frames[i + 2 * TEST_ROWS] - frames[i], 2) * steps / TEST_ROWS;
        mean.npe += fabs(energy - least) / least / TESTS;
    }
    return mean;
}

static void run_seed(int task, uint64_t seed, figures *found)
{
    static double source[2 * TRAINING_ROWS], target[2 * TRAINING_ROWS];
    draw(&tasks[task].source, ad_stream_named(seed, "source", 0), TRAINING_ROWS, source);
    draw(&tasks[task].target, ad_stream_named(seed, "target", 0), TRAINING_ROWS, target);
    bool from_normal = tasks[task].source.shape == POINT;
    flow_pairs feeds = {{TRAINING_ROWS, from_normal ? NULL : source}, {TRAINING_ROWS, target}};
    flow_pairs *straight = NULL;
    for (int method = 0; method < FLOOR; method++) {
        flow_spec spec = {
            .network = {nn_mlp, AD_SHAPE(2), .settings = {64, 3, NN_SELU}},
            .source = from_normal ? FLOW_SOURCE_NORMAL : FLOW_SOURCE_DATA,
            .coupling = method == OT       ? FLOW_OT
                        : method == REFLOW ? FLOW_PAIRED
                                           : FLOW_INDEPENDENT,
            .meanflow = method == MEANFLOW,
        };
        nn_params *params = train(&spec, method == REFLOW && straight ? *straight : feeds, seed);
        flow_sample_options options = flow_sample_defaults();
        options.solver = method == MEANFLOW ? FLOW_JUMP : FLOW_EULER;
        options.steps = method < REFLOW ? EULER_STEPS : 1;
        flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
        require(sampler);
        found[method] = test(task, sampler, seed);
        if (method == INDEPENDENT) {
            straight = flow_reflow(sampler, &feeds, REFLOW_PAIRS, &error);
            require(straight);
        }
        flow_sampler_free(sampler);
        nn_params_free(params);
    }
    found[FLOOR] = test(task, NULL, seed);
    flow_pairs_free(straight);
}

static void print_mean(double sum, double squares, int count)
{
    double mean = sum / count;
    printf("  %6.3f ± %.3f", mean, sqrt(fmax(squares / count - mean * mean, 0) / (count - 1)));
}

int main(int argc, char **argv)
{
    int seeds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 5;
    require(seeds >= 2 || ad_fail(&error, "a standard error needs at least 2 seeds"));
    printf("Means of %d seeds, with standard errors. NPE is the normalised path energy.\n", seeds);
    for (size_t task = 0; task < sizeof tasks / sizeof *tasks; task++) {
        figures sums[METHODS] = {0}, squares[METHODS] = {0}, found[METHODS];
        for (int seed = 0; seed < seeds; seed++) {
            run_seed((int)task, seed, found);
            for (int m = 0; m < METHODS; m++) {
                sums[m] = (figures){sums[m].w2 + found[m].w2, sums[m].npe + found[m].npe};
                squares[m] = (figures){squares[m].w2 + pow(found[m].w2, 2),
                                       squares[m].npe + pow(found[m].npe, 2)};
            }
        }
        printf("\n%-24s %-15s %s\n", tasks[task].name, "W2", "NPE");
        for (int m = 0; m < METHODS; m++) {
            printf("  %-20s", method_names[m]);
            print_mean(sums[m].w2, squares[m].w2, seeds);
            if (m < REFLOW)
                print_mean(sums[m].npe, squares[m].npe, seeds);
            printf("\n");
        }
        fflush(stdout);
    }
    return 0;
}
