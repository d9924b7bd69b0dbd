/* Optimal transport against brute force and a certificate of optimality; distances against closed
 * forms. */
#include "tests/flows/fields.h"

enum { MOST_ROWS = 300, MOST_D = 40 };
static double x0[MOST_ROWS * MOST_D], x1[MOST_ROWS * MOST_D], plan[MOST_ROWS * MOST_ROWS];
static int64_t partner[MOST_ROWS];
static ad_error error;

static double cost(int d, int64_t j, int64_t i)
{
    double sum = 0;
    for (int k = 0; k < d; k++)
        sum += pow(x1[j * d + k] - x0[i * d + k], 2);
    return sum;
}

enum { NORMAL, TIED, REPEATED, HEAVY_TAILED, UNEVEN_COLUMNS, FAR_AWAY, ALL_EQUAL, KINDS };

static void make_points(int rows, int d, int kind, uint64_t seed)
{
    fill_normal(x0, rows * d, 2 * seed);
    fill_normal(x1, rows * d, 2 * seed + 1);
    for (int k = 0; k < rows * d; k++) {
        double a = x0[k], b = x1[k], scale = k % d ? 1 : 1e6;
        double made[KINDS][2] = {{a, 3 * b},      {round(a), round(b)},   {a, x1[k % (3 * d)]},
                                 {a, exp(3 * b)}, {scale * a, scale * b}, {1e7 + a, 1e7 + b},
                                 {1, 2}};
        x0[k] = made[kind][0];
        x1[k] = made[kind][1];
    }
}

static double pair_up(int rows, int d)
{
    expect_ok(flow_ot_pair(rows, d, x0, x1, partner, &error), error);
    bool used[MOST_ROWS] = {0};
    double total = 0;
    for (int j = 0; j < rows; j++) {
        assert_true(partner[j] >= 0 && partner[j] < rows && !used[partner[j]]);
        used[partner[j]] = true;
        total += cost(d, j, partner[j]);
    }
    return total;
}

static double brute_force(int rows, int d, int row, unsigned used)
{
    double best = row == rows ? 0 : INFINITY;
    for (int i = 0; row < rows && i < rows; i++)
        if (!(used >> i & 1))
            best = fmin(best, cost(d, row, i) + brute_force(rows, d, row + 1, used | 1U << i));
    return best;
}

TEST(the_cost_is_that_of_brute_force)
{
    for (int seed = 0; seed < 8 * KINDS * 3; seed++) {
        int rows = 1 + seed % 8, d = (int[]){1, 2, 9}[seed % 3];
        make_points(rows, d, seed % KINDS, seed);
        double best = brute_force(rows, d, 0, 0);
        expect_near(pair_up(rows, d), best, 1e-9 * best);
    }
}

/* Bellman and Ford: if no cycle of exchanges gains more than `slack` per row, the prices settle. */
static bool no_cycle_gains(int rows, int d, double slack)
{
    double prices[MOST_ROWS] = {0};
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < rows; i++)
            plan[j * rows + i] = cost(d, j, i);
    bool changed = true;
    for (int pass = 0; changed && pass <= rows; pass++) {
        changed = false;
        for (int j = 0; j < rows; j++)
            for (int i = 0; i < rows; i++) {
                double through =
                    prices[partner[j]] + plan[j * rows + i] - plan[j * rows + partner[j]] + slack;
                if (i != partner[j] && through < prices[i]) {
                    prices[i] = through;
                    changed = true;
                }
            }
    }
    return !changed;
}

TEST(larger_pairings_cannot_be_improved)
{
    for (int seed = 0; seed < 4 * KINDS; seed++) {
        int rows = 101 + 7 * seed, d = (int[]){1, 2, 5, MOST_D}[seed % 4];
        make_points(rows, d, seed % KINDS, seed);
        assert_true(no_cycle_gains(rows, d, 1e-7 * pair_up(rows, d) / rows));
    }
    make_points(50, 2, NORMAL, 0);
    double total = pair_up(50, 2);
    int64_t first = partner[0];
    partner[0] = partner[1];
    partner[1] = first;
    assert_false(no_cycle_gains(50, 2, 1e-7 * total / 50));
}

TEST(the_permutation_is_not_its_inverse)
{
    expect_ok(flow_ot_pair(3, 1, (double[]){0, 10, 20}, (double[]){11, 21, 1}, partner, &error),
              error);
    assert_memory_equal(partner, ((int64_t[]){1, 2, 0}), 3 * sizeof *partner);
}

TEST(bad_points_are_refused)
{
    make_points(10, 2, NORMAL, 0);
    expect_error(flow_ot_pair(0, 2, x0, x1, partner, &error), error, "1 to 16384 rows");
    expect_error(flow_ot_pair(1 << 20, 2, x0, x1, partner, &error), error, "1 to 16384 rows");
    expect_error(flow_sinkhorn_plan(10, 2, x0, x1, 0, plan, &error), error, "epsilon");
    x1[7] = NAN;
    double distance;
    expect_error(flow_ot_pair(10, 2, x0, x1, partner, &error), error, "not finite");
    expect_error(flow_mmd(10, 2, x0, x1, 1, &distance, &error), error, "finite");
    expect_error(flow_sliced_wasserstein(10, 2, x0, x1, 4, 0, &distance, &error), error, "finite");
}

/* The optimum is the one plan with these sums whose log, plus cost / epsilon, is f(j) + g(i). */
TEST(sinkhorn_has_the_gibbs_form_and_the_marginals)
{
    enum { ROWS = 37 };
    for (int d = 2; d <= 9; d += 7) {
        make_points(ROWS, d, NORMAL, d);
        expect_ok(flow_sinkhorn_plan(ROWS, d, x0, x1, 2, plan, &error), error);
        double miss = 0;
        for (int j = 0; j < ROWS; j++) {
            expect_near(moments_of(plan + j * ROWS, ROWS, 1).mean * ROWS, 1, 1e-12);
            miss += fabs(moments_of(plan + j, ROWS, ROWS).mean * ROWS - 1) / ROWS;
            for (int i = 0; i < ROWS; i++)
                expect_near(2 * log(plan[j * ROWS + i] * plan[0] / (plan[j * ROWS] * plan[i])),
                            cost(d, j, 0) + cost(d, 0, i) - cost(d, j, i) - cost(d, 0, 0), 1e-9);
        }
        assert_true(miss < 1e-3);
    }
}

TEST(sinkhorn_nears_exact_transport_where_a_plain_kernel_underflows)
{
    enum { ROWS = 64 };
    make_points(ROWS, 2, NORMAL, 3);
    double exact = pair_up(ROWS, 2), total = 0;
    expect_ok(flow_sinkhorn_plan(ROWS, 2, x0, x1, 1e-3, plan, &error), error);
    for (int k = 0; k < ROWS * ROWS; k++)
        total += plan[k] * cost(2, k / ROWS, k % ROWS);
    expect_near(total, exact, 2e-3 * exact);
}

/* Where the objective is least, c + epsilon log plan + penalty log (both marginals) is constant. */
TEST(an_unbalanced_plan_is_stationary_however_far_its_outliers_lie)
{
    enum { ROWS = 40 };
    const double epsilon = 0.5, penalty = 3, distances[] = {0, 6, 1e4};
    for (int k = 0; k < COUNT(distances); k++) {
        make_points(ROWS, 2, NORMAL, k);
        x0[2 * ROWS - 1] += distances[k];
        x1[2 * ROWS - 2] -= distances[k];
        expect_ok(flow_unbalanced_plan(ROWS, 2, x0, x1, epsilon, penalty, plan, &error), error);
        expect_near(moments_of(plan, ROWS * ROWS, 1).mean * ROWS, 1, 1e-12);
        double first = NAN;
        for (int j = 0; j < ROWS; j++)
            for (int i = 0; i < ROWS; i++) {
                double masses = moments_of(plan + j * ROWS, ROWS, 1).mean *
                                moments_of(plan + i, ROWS, ROWS).mean;
                double slope =
                    cost(2, j, i) + epsilon * log(plan[j * ROWS + i]) + penalty * log(masses);
                first = i + j ? first : slope;
                if (distances[k] > 100 && (i == ROWS - 1 || j == ROWS - 1))
                    expect_near(plan[j * ROWS + i], 0, 1e-30);
                else
                    expect_near(slope, first, 2e-3);
            }
    }
    expect_error(flow_unbalanced_plan(ROWS, 2, x0, x1, 1, 0, plan, &error), error, "penalty");
}

TEST(distances_to_a_shifted_copy_are_known)
{
    enum { ROWS = 200 };
    fill_normal(x0, 2 * ROWS, 0);
    for (int k = 0; k < 2 * ROWS; k++)
        x1[k] = x0[(k + 10) % (2 * ROWS)] + (k % 2 ? 3 : 4);
    double distance;
    expect_ok(flow_wasserstein(ROWS, 2, x0, x1, &distance, &error), error);
    expect_near(distance, 5, 1e-9);
    expect_ok(flow_sliced_wasserstein(ROWS, 2, x0, x1, 1000, 0, &distance, &error), error);
    expect_near(distance, 5 / sqrt(2), 0.15);
    expect_ok(flow_mmd(ROWS, 2, x0, x0, 1, &distance, &error), error);
    expect_near(distance, 0, 1e-7);
    for (int k = 0; k < ROWS; k++) { /* two point masses */
        x0[k] = 1e8;
        x1[k] = 1e8 + 3;
    }
    expect_ok(flow_mmd(ROWS, 1, x0, x1, 2, &distance, &error), error);
    expect_near(distance, sqrt(2 - 2 * exp(-9.0 / 8)), 1e-9);
}

TEST(columns_are_compared_by_their_distribution_functions)
{
    flow_column_distance gap = flow_compare_columns(4, (double[]){3, 0, 1, 1}, 2, (double[]){5, 1});
    expect_near(gap.wasserstein, 0.25 * 1 + 0.25 * 2 + 0.5 * 2, 1e-15);
    expect_near(gap.kolmogorov, 0.5, 0);
    gap = flow_compare_columns(3, (double[]){7, 7, 7}, 1, (double[]){7});
    expect_near(gap.wasserstein + gap.kolmogorov, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cost_is_that_of_brute_force),
        cmocka_unit_test(larger_pairings_cannot_be_improved),
        cmocka_unit_test(the_permutation_is_not_its_inverse),
        cmocka_unit_test(bad_points_are_refused),
        cmocka_unit_test(sinkhorn_has_the_gibbs_form_and_the_marginals),
        cmocka_unit_test(sinkhorn_nears_exact_transport_where_a_plain_kernel_underflows),
        cmocka_unit_test(an_unbalanced_plan_is_stationary_however_far_its_outliers_lie),
        cmocka_unit_test(distances_to_a_shifted_copy_are_known),
        cmocka_unit_test(columns_are_compared_by_their_distribution_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
