/* Discrete flow matching against a joint law that is small enough to list. */
#include "tests/flows/fields.h"

enum { LENGTH = 3, VOCABULARY = 3, STATES = 27, MASK = VOCABULARY, SEEN = 64, SAMPLES = 100000 };

static ad_error error;
static double law[STATES], x[SAMPLES][LENGTH];
static bool known[SAMPLES][LENGTH];

static const flow_block masked = {&flow_masked_tokens, LENGTH, VOCABULARY};
static const flow_block uniform = {&flow_uniform_tokens, LENGTH, VOCABULARY};

static int token_of(int state, int position, int base)
{
    for (; position > 0; position--)
        state /= base;
    return state % base;
}

/* The tokens mostly sum to a multiple of 3, so no pair tells much and every triple does. */
static int make_law(void **state)
{
    (void)state;
    double total = 0;
    for (int s = 0; s < STATES; s++) {
        int a = token_of(s, 0, 3), b = token_of(s, 1, 3), c = token_of(s, 2, 3);
        total += law[s] = ((a + b + c) % 3 ? 0.03 : 1) * (1 + a) * (a == b ? 3 : 1);
    }
    for (int s = 0; s < STATES; s++)
        law[s] /= total;
    return 0;
}

/* p(x_t = seen | x1 = state), where `seen` is in base 4. */
static double likelihood(bool masks, double alpha, int seen, int state)
{
    double product = 1;
    for (int i = 0; i < LENGTH; i++) {
        int token = token_of(seen, i, 4);
        double source = masks ? token == MASK : (token != MASK) / (double)VOCABULARY;
        product *= alpha * (token == token_of(state, i, 3)) + (1 - alpha) * source;
    }
    return product;
}

static void log_posterior(bool masks, double alpha, int seen, double logits[LENGTH][VOCABULARY])
{
    double mass[LENGTH][VOCABULARY] = {{0}};
    for (int s = 0; s < STATES; s++) {
        double joint = law[s] * likelihood(masks, masks ? 0.5 : alpha, seen, s);
        for (int i = 0; i < LENGTH; i++)
            mass[i][token_of(s, i, 3)] += joint;
    }
    for (int i = 0; i < LENGTH; i++)
        for (int y = 0; y < VOCABULARY; y++)
            logits[i][y] = log(mass[i][y] + 1e-30);
}

/* Bayes's rule by brute force. `user` is the spec. */
static ad_tensor exact_posterior(nn_scope *net, const nn_field_input *in)
{
    const flow_spec *spec = in->user;
    int64_t rows = ad_dim(in->tokens, 0);
    void *values;
    ad_tensor logits = ad_empty(nn_tape(net), AD_SHAPE(rows, LENGTH, VOCABULARY), &values);
    const double *t = ad_data(in->t), *tokens = ad_data(in->tokens);
    double table[SEEN][LENGTH][VOCABULARY], time_of[SEEN], alpha = 0;
    memset(time_of, 0xff, sizeof time_of);
    for (int64_t i = 0; values && i < rows; i++, tokens += LENGTH) {
        int seen = (int)(tokens[0] + 4 * tokens[1] + 16 * tokens[2]);
        if (i == 0 || t[i] != t[i - 1])
            alpha = flow_path_at(&spec->path, t[i]).alpha;
        if (time_of[seen] != t[i])
            log_posterior(spec->blocks->space->masks, alpha, seen, table[seen]);
        time_of[seen] = t[i];
        memcpy((char *)values + i * sizeof *table, table[seen], sizeof *table);
    }
    return with_parameter(net, logits);
}

static ad_tensor smoothstep(ad_tensor t, void *user)
{
    (void)user;
    return ad_mul(ad_square(t), ad_shift(ad_scale(t, -2), 3));
}

static nn_params *make_exact(flow_spec *spec, const flow_block *block, flow_path path)
{
    *spec = (flow_spec){{exact_posterior, .user = spec}, path, .blocks = block, .block_count = 1};
    return new_params(spec, AD_F64);
}

/* Between the first `count` samples and the law, given the tokens of `state` in the set `given`. */
static double total_variation(int count, int given, int state)
{
    double shares[STATES] = {0}, conditional[STATES], total = 0, distance = 0;
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < LENGTH; k++)
            assert_true(x[i][k] == 0 || x[i][k] == 1 || x[i][k] == 2);
        shares[(int)(x[i][0] + 3 * x[i][1] + 9 * x[i][2])] += 1.0 / count;
    }
    for (int s = 0; s < STATES; s++) {
        conditional[s] = law[s];
        for (int k = 0; k < LENGTH; k++)
            conditional[s] *= !(given >> k & 1) || token_of(s, k, 3) == token_of(state, k, 3);
        total += conditional[s];
    }
    for (int s = 0; s < STATES; s++)
        distance += fabs(shares[s] - conditional[s] / total) / 2;
    return distance;
}

static double sampled_distance(const flow_spec *spec, const nn_params *params,
                               flow_sample_options options, int count, int given, int state)
{
    for (int i = 0; i < count; i++)
        for (int k = 0; k < LENGTH; k++) {
            known[i][k] = given >> k & 1;
            x[i][k] = known[i][k] ? token_of(state, k, 3) : NAN;
        }
    run(flow_sample, spec, params, options,
        (flow_points){0, count, *x, .known = given ? *known : NULL});
    return total_variation(count, given, state);
}

TEST(the_exact_posterior_gives_the_law)
{
    const struct {
        const char *name;
        const flow_block *block;
        flow_path path;
        flow_solver solver;
        double corrector;
    } cases[] = {
        {"masks, revealed", &masked},
        {"masks, jumps", &masked, {FLOW_TRIG}, FLOW_EULER},
        {"masks, corrector", &masked, .corrector = 1},
        {"uniform, jumps", &uniform},
        {"uniform, corrector", &uniform, {.own.schedule = smoothstep}, .corrector = 1},
    };
    for (int k = 0; k < COUNT(cases); k++) {
        flow_spec spec;
        nn_params *params = make_exact(&spec, cases[k].block, cases[k].path);
        flow_sample_options options = flow_sample_defaults();
        options.solver = cases[k].solver;
        options.corrector = cases[k].corrector;
        double distance = sampled_distance(&spec, params, options, SAMPLES, 0, 0);
        print_message("%s: total variation %.4f\n", cases[k].name, distance);
        expect_near(distance, 0, 0.01);
        nn_params_free(params);
    }
}

TEST(tokens_that_jump_together_miss_the_law_and_the_corrector_masks_again)
{
    enum { ROWS = 5000, STEPS = 40 };
    static double frames[STEPS + 1][ROWS][LENGTH];
    flow_spec spec;
    nn_params *params = make_exact(&spec, &masked, (flow_path){FLOW_POLYNOMIAL});
    assert_true(sampled_distance(&spec, params, sample_options(FLOW_EULER, 1), ROWS, 0, 0) > 0.5);
    for (int corrector = 0; corrector <= 5; corrector += 5) {
        flow_sample_options options = sample_options(FLOW_EULER, STEPS);
        options.corrector = corrector;
        run(flow_sample, &spec, params, options,
            (flow_points){0, ROWS, *x, .trajectory = **frames});
        int masked_again = 0;
        for (int step = 1; step <= STEPS; step++) {
            double arrived = 0;
            for (int i = 0; i < ROWS; i++)
                for (int k = 0; k < LENGTH; k++) {
                    arrived += (frames[step][i][k] != MASK) / (double)(ROWS * LENGTH);
                    masked_again += frames[step][i][k] == MASK && frames[step - 1][i][k] != MASK;
                }
            expect_near(arrived, pow((double)step / STEPS, 2), 0.015);
        }
        assert_int_equal(masked_again > ROWS, corrector > 0);
        assert_int_equal(masked_again == 0, corrector == 0);
    }
    nn_params_free(params);
}

/* The integral over alpha of the expected divergence, by listing every x_t. */
static double listed_bound(int state)
{
    enum { NODES = 2000 };
    double total = 0, logits[LENGTH][VOCABULARY];
    for (int node = 0; node < NODES; node++)
        for (int seen = 0; seen < SEEN; seen++) {
            double alpha = (node + 0.5) / NODES, chance = likelihood(false, alpha, seen, state);
            log_posterior(false, alpha, seen, logits);
            for (int i = 0; chance > 0 && i < LENGTH; i++) {
                int now = token_of(seen, i, 4), last = token_of(state, i, 3);
                double mass = exp(logits[i][0]) + exp(logits[i][1]) + exp(logits[i][2]);
                double leaving = 1 - exp(logits[i][now]) / mass;
                double divergence =
                    now == last ? leaving : leaving - 1 - logits[i][last] + log(mass);
                total -= chance * divergence / (1 - alpha) / NODES;
            }
        }
    return total;
}

TEST(the_bound_is_tight_for_masks_and_is_the_listed_integral_otherwise)
{
    const int states[] = {0, 13, 26, 5, 1};
    for (int masks = 0; masks < 2; masks++) {
        flow_spec spec;
        nn_params *params =
            make_exact(&spec, masks ? &masked : &uniform, (flow_path){.own.schedule = smoothstep});
        flow_sample_options options = flow_sample_defaults();
        options.probes = 10000;
        flow_sampler *sampler = flow_sampler_create(&spec, params, &options, &error);
        for (int i = 0; i < COUNT(states); i++) {
            double bound, deviation;
            for (int k = 0; k < LENGTH; k++)
                x[0][k] = token_of(states[i], k, 3);
            expect_ok(
                flow_log_density(sampler, &(flow_points){0, 1, *x}, &bound, &deviation, &error),
                error);
            double truth = log(law[states[i]]), expected = masks ? truth : listed_bound(states[i]);
            assert_true(deviation < 0.03 * fabs(expected) && expected <= truth);
            expect_near(bound, expected, 4 * deviation);
        }
        flow_sampler_free(sampler);
        nn_params_free(params);
    }
}

static void draw_from_law(const flow_request *request, void *user)
{
    (void)user;
    for (int64_t i = 0; i < request->count; i++) {
        double left = ad_draw_uniform(request->stream, request->first + i);
        int s = 0;
        while (s < STATES - 1 && left > law[s])
            left -= law[s++];
        for (int k = 0; k < LENGTH; k++)
            request->x[i * LENGTH + k] = token_of(s, k, 3);
    }
}

static flow_spec learner(const flow_block *block, flow_token_loss loss)
{
    return (flow_spec){{nn_resmlp, .settings = {48, 2}},
                       .blocks = block,
                       .block_count = 1,
                       .token_loss = loss,
                       .takes_known = !block->space->masks};
}

TEST(a_trained_network_gives_the_law_given_any_subset)
{
    const flow_spec specs[] = {learner(&masked, FLOW_CROSS_ENTROPY),
                               learner(&masked, FLOW_GENERALISED_KL),
                               learner(&uniform, FLOW_CROSS_ENTROPY)};
    for (const flow_spec *spec = specs; spec < specs + COUNT(specs); spec++) {
        flow_train_options options = train_options((flow_feed){.fill = draw_from_law}, 512);
        options.known_share = 1; /* among so few tokens, rows that know none are common anyway */
        nn_params *params = trained_params(spec, options, spec->takes_known ? 12000 : 4000);
        double worst = 0;
        for (int given = 0; given < 1 << LENGTH; given++)
            worst = fmax(worst, sampled_distance(spec, params, flow_sample_defaults(),
                                                 given ? 6000 : 20000, given, given % 2 ? 26 : 21));
        print_message("%s, loss %d: worst total variation %.4f\n", spec->blocks->space->name,
                      spec->token_loss, worst);
        expect_near(worst, 0, 0.03);
        nn_params_free(params);
    }
}

TEST(both_losses_have_the_right_gradient)
{
    const flow_block both[] = {masked, {&flow_uniform_tokens, 2, 5}};
    for (flow_token_loss loss = FLOW_CROSS_ENTROPY; loss <= FLOW_GENERALISED_KL; loss++) {
        flow_spec spec = {{nn_resmlp, .settings = {6, 1}},
                          {.own.schedule = smoothstep},
                          .blocks = both,
                          .block_count = 2,
                          .token_loss = loss};
        nn_params *params = new_params(&spec, AD_F64);
        nn_network network = flow_network(&spec);
        expect_ok(flow_check_gradient(&spec, params, NULL, NULL, &error) &&
                      nn_network_check(&network, params, NULL, &error),
                  error);
        nn_params_free(params);
    }
}

TEST(rows_do_not_depend_on_how_a_job_is_cut)
{
    enum { ROWS = 50 };
    flow_spec spec;
    nn_params *params = make_exact(&spec, &masked, (flow_path){0});
    for (int steps = 0; steps <= 7; steps += 7) {
        flow_sample_options options = sample_options(FLOW_SOLVER_AUTO, steps);
        options.corrector = steps;
        run(flow_sample, &spec, params, options, (flow_points){0, ROWS, *x});
        run(flow_sample, &spec, params, options, (flow_points){20, ROWS - 20, x[ROWS]});
        assert_memory_equal(x[20], x[ROWS], (ROWS - 20) * sizeof *x);
    }
    nn_params_free(params);
}

static void expect_refusal(sampler_call call, const flow_block *block, flow_sample_options options,
                           flow_points points, const char *words)
{
    flow_spec spec;
    nn_params *params = make_exact(&spec, block, (flow_path){0});
    expect_error(try_call(call, &spec, params, options, points, &error) >= 0, error, words);
    nn_params_free(params);
}

TEST(misuse_is_refused_with_the_reason)
{
    flow_sample_options usual = flow_sample_defaults(), backwards = usual;
    backwards.from = 1;
    backwards.to = 0;
    flow_points row = {0, 1, (double[]){0, 3, 1}}, given = row;
    given.known = (bool[]){true, true, false};
    expect_refusal(flow_sample, &masked, usual, given,
                   "entry 1 of row 0 is 3, not a token from 0 to 2");
    expect_refusal(flow_move, &uniform, usual, row, "not a token");
    expect_refusal(flow_sample_from, &masked, usual, row, "is 0, not a token from 3 to 3");
    expect_refusal(flow_sample, &uniform, usual, given, "trained without");
    expect_refusal(flow_move, &masked, backwards, row, "backwards");
    expect_refusal(flow_sample, &masked, sample_options(FLOW_DOPRI5, 0), row, "fixed steps");
    expect_refusal(flow_sample, &uniform, sample_options(FLOW_REVEAL, 0), row,
                   "masked tokens alone");

    flow_spec spec = learner(&masked, FLOW_CROSS_ENTROPY);
    nn_params *params = new_params(&spec, AD_F32);
    flow_train_options options = train_options((flow_feed){1, (double[]){0, 1.5, 2}}, 4);
    options.train.steps = 1;
    expect_error(flow_train(&spec, params, &options, &error), error, "is 1.5, not a token");
    expect_error(flow_model_from_params(&spec, params, NULL, &error), error, "blocks");
    spec.path.kind = FLOW_VP;
    expect_error(flow_check(&spec, FLOW_FOR_TRAINING, &error), error, "schedule from 0 to 1");
    spec = learner(&(flow_block){&flow_masked_tokens, 3}, FLOW_CROSS_ENTROPY);
    expect_error(flow_check(&spec, FLOW_FOR_TRAINING, &error), error, "vocabulary of 0");
    nn_params_free(params);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exact_posterior_gives_the_law),
        cmocka_unit_test(tokens_that_jump_together_miss_the_law_and_the_corrector_masks_again),
        cmocka_unit_test(the_bound_is_tight_for_masks_and_is_the_listed_integral_otherwise),
        cmocka_unit_test(a_trained_network_gives_the_law_given_any_subset),
        cmocka_unit_test(both_losses_have_the_right_gradient),
        cmocka_unit_test(rows_do_not_depend_on_how_a_job_is_cut),
        cmocka_unit_test(misuse_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, make_law, NULL);
}
