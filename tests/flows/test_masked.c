/* The masked flow's law, under random weights, against sums over every row that it could give. */
#include "flows/model/model.h"
#include "tests/flows/files.h"
#include "tests/support/allocations.h"

static ad_error error;

static double normal(int stream, int i)
{
    return ad_draw_normal((ad_stream){stream}, i);
}

static double uniform(int stream, int i)
{
    return ad_draw_uniform((ad_stream){stream}, i);
}

/* An untrained model whose columns depend on each other at random. */
static flow_model *random_model(const flow_table *table, int numbers)
{
    flow_recipe recipe = flow_recipe_defaults();
    recipe.numbers = numbers;
    recipe.width = recipe.masked_width = 8;
    recipe.depth = recipe.masked_depth = 1;
    recipe.precision = FLOW_F64;
    flow_model *model = flow_model_create(&(flow_task){table}, &recipe, &error);
    expect_ok(model, error);
    nn_params_randomise(model->learnt[FLOW_MASKED].weights, 1);
    return model;
}

static flow_table *table_of(const double *cells, int64_t rows, int64_t columns,
                            const flow_read_options *options)
{
    flow_table *table =
        flow_table_from_array(AD_F64, cells, AD_SHAPE(rows, columns), NULL, options, &error);
    expect_ok(table, error);
    return table;
}

static double *probabilities(const flow_model *model, const double *cells, int64_t rows,
                             int64_t columns)
{
    double *scores = doubles(rows);
    flow_table *table = table_of(cells, rows, columns, OPTIONS(.like = model->codec));
    expect_ok(flow_model_score(model, table, NULL, scores, NULL, &error), error);
    for (int64_t i = 0; i < rows; i++)
        scores[i] = exp(scores[i]);
    flow_table_free(table);
    return scores;
}

static double total(const flow_model *model, const double *cells, int64_t rows, int64_t columns)
{
    double *scores = probabilities(model, cells, rows, columns), sum = 0;
    for (int64_t i = 0; i < rows; i++)
        sum += scores[i];
    free(scores);
    return sum;
}

static double *draw(const flow_model *model, flow_strings given, int64_t count)
{
    double *values = doubles(count * model->codec->layout.value_count);
    flow_generate_options options = flow_generate_defaults();
    options.given = given;
    flow_generator *generator = flow_generator_create(model, &options, &error);
    expect_ok(generator && flow_generate(generator, 0, count, values, NULL, &error), error);
    flow_generator_free(generator);
    return values;
}

enum { ROWS = 3000, DRAWS = 100000, SIDE = 200 };

/* Two whole numbers in order. The first is often 0 or a multiple of 5, and the second may be empty.
 */
static flow_table *ordered_pairs(void)
{
    static double cells[ROWS][2];
    for (int i = 0; i < ROWS; i++) {
        double first = 1 + floor(60 * uniform(1, i));
        cells[i][0] = i % 5 == 0 ? 0 : i % 5 < 3 ? 5 * ceil(first / 5) : first;
        cells[i][1] = i % 7 == 0 ? NAN : cells[i][0] + (i % 3 ? floor(50 * uniform(2, i)) : 0);
    }
    return table_of(*cells, ROWS, 2, NULL);
}

/* The last of the second column's values stands for an empty cell. */
static double *all_pairs(void)
{
    double *cells = doubles(2 * SIDE * SIDE);
    for (int first = 0, at = 0; first < SIDE; first++)
        for (int second = 0; second < SIDE; second++) {
            cells[at++] = first;
            cells[at++] = second == SIDE - 1 ? NAN : second;
        }
    return cells;
}

TEST(rows_are_drawn_as_often_as_they_are_scored)
{
    flow_table *table = ordered_pairs();
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    expect_words(flow_codec_describe(model->codec), "often a multiple of 5, often exactly 0");
    expect_words(flow_codec_describe(model->codec), "in every row, x2 >= x1");
    double *pairs = all_pairs(), *chances = probabilities(model, pairs, SIDE * SIDE, 2);
    double *drawn = draw(model, (flow_strings){0}, DRAWS), *counts = doubles(SIDE * SIDE);
    for (int i = 0; i < DRAWS; i++)
        counts[SIDE * (int)drawn[2 * i] +
               (isnan(drawn[2 * i + 1]) ? SIDE - 1 : (int)drawn[2 * i + 1])]++;
    /* Samples keep to a range that scores do not, so the two agree in proportion to each other. */
    double sum = 0, kept = 0, squares = 0, terms = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        assert_true(pairs[2 * i + 1] < pairs[2 * i] ? chances[i] == 0 && counts[i] == 0
                                                    : chances[i] >= 0);
        sum += chances[i];
    }
    for (int i = 0; i < SIDE; i++)
        kept += counts[i] ? chances[i] : 0;
    double first_is_0 = 0;
    for (int i = 0; i < SIDE; i++)
        first_is_0 += counts[i];
    for (int i = 0; i < SIDE; i++) {
        double expected = counts[i] ? first_is_0 * chances[i] / kept : 0;
        squares += expected > 10 ? pow(counts[i] - expected, 2) / expected : 0;
        terms += expected > 10;
    }
    expect_near(sum, 1, 2e-3);
    assert_true(terms > 40);
    expect_near(squares / terms, 1, 0.6);
    free(pairs);
    free(chances);
    free(drawn);
    free(counts);
    flow_model_free(model);
    flow_table_free(table);
}

TEST(a_range_cuts_the_law_and_does_not_bend_it)
{
    flow_table *table = ordered_pairs();
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    double *all = draw(model, (flow_strings){0}, DRAWS),
           *cut = draw(model, STRINGS("x1=13..31", "x2=..35"), DRAWS / 20);
    double count = 0, means[2] = {0}, cut_means[2] = {0};
    for (const double *row = all; row < all + 2 * DRAWS; row += 2)
        if (row[0] >= 13 && row[0] <= 31 && row[1] <= 35) {
            count++;
            means[0] += row[0];
            means[1] += row[1];
        }
    for (const double *row = cut; row < cut + 2 * (DRAWS / 20); row += 2) {
        assert_true(row[0] >= 13 && row[0] <= 31 && row[1] <= 35 && row[1] >= row[0]);
        cut_means[0] += 20 * row[0] / DRAWS;
        cut_means[1] += 20 * row[1] / DRAWS;
    }
    expect_near(cut_means[0], means[0] / count, 0.35);
    expect_near(cut_means[1], means[1] / count, 0.35);
    free(all);
    free(cut);
    flow_model_free(model);
    flow_table_free(table);
}

static double one_column_total(const flow_model *model, double first, double step, int count)
{
    double *cells = doubles(count);
    for (int i = 0; i < count; i++)
        cells[i] = first + step * i;
    double sum = total(model, cells, count, 1);
    free(cells);
    return sum;
}

TEST(densities_integrate_to_one_and_probabilities_sum_to_one)
{
    static const struct {
        const char *type;
        double first, step; /* of the points that are summed over */
        int count;
    } cases[] = {{"x1=real", 0.0005, 0.001, 60000},
                 {"x1=real", -99.995, 0.01, 20000},
                 {"x1=integer", 0, 1, 30000},
                 {"x1=date", 86400 * 17000.0, 86400, 4000}};
    static double cells[ROWS];
    for (int c = 0; c < COUNT(cases); c++) {
        for (int i = 0; i < ROWS; i++) {
            double z = normal(3, i);
            cells[i] = (double[]){round(100 * exp(z / 2)) / 100, z + 9 * (i % 2),
                                  25 * round(160 + 20 * z), 86400 * round(19000 + 100 * z)}[c];
        }
        flow_table *table = table_of(cells, ROWS, 1, OPTIONS(.types = STRINGS(cases[c].type)));
        for (int numbers = c == 3; numbers < 2; numbers++) {
            flow_model *model = random_model(table, numbers);
            expect_near((c < 2 ? cases[c].step : 1) *
                            one_column_total(model, cases[c].first, cases[c].step, cases[c].count),
                        1, 0.005);
            flow_model_free(model);
        }
        flow_table_free(table);
    }
}

TEST(a_category_in_groups_sums_to_one_and_is_drawn_so)
{
    enum { LEVELS = 2500, MANY = 8 * LEVELS };
    double *cells = doubles(2 * MANY), *all = doubles(4 * (LEVELS + 1));
    for (int i = 0; i < MANY; i++) {
        cells[2 * i] = i < 7 * LEVELS ? i % LEVELS : i % 2 ? NAN : 7;
        cells[2 * i + 1] = uniform(4, i) < 0.5;
    }
    for (int i = 0; i <= LEVELS; i++) {
        all[4 * i] = all[4 * i + 2] = i < LEVELS ? i : NAN;
        all[4 * i + 3] = 1;
    }
    flow_table *table = table_of(cells, MANY, 2, OPTIONS(.types = STRINGS("1:2=category")));
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    expect_near(total(model, all, 2 * (LEVELS + 1), 2), 1, 1e-9);
    double *drawn = draw(model, (flow_strings){0}, MANY), sevens = 0, empty = 0;
    for (int i = 0; i < MANY; i++) {
        sevens += drawn[2 * i] == 7;
        empty += isnan(drawn[2 * i]) != 0;
    }
    expect_near(sevens / MANY, total(model, all + 4 * 7, 2, 2), 0.008);
    expect_near(empty / MANY, total(model, all + 4 * LEVELS, 2, 2), 0.008);
    free(cells);
    free(all);
    free(drawn);
    flow_model_free(model);
    flow_table_free(table);
}

static flow_table *trips(void)
{
    static double cells[ROWS][5];
    for (int i = 0; i < ROWS; i++) {
        cells[i][0] = 1.7e9 + floor(1e7 * uniform(5, i));
        cells[i][1] = cells[i][0] + 60 * ceil(40 * uniform(6, i));
        cells[i][2] = i % 4 ? normal(7, i) : 0;
        cells[i][3] = i % 9 ? round(100 * exp(normal(8, i))) * (i % 2 ? 10 : 1) : NAN;
        cells[i][4] = i % 3;
    }
    return table_of(*cells, ROWS, 5, OPTIONS(.types = STRINGS("1:2=date", "5=category")));
}

static void read_row(int64_t row, double *cells, const void *dataset)
{
    flow_dataset_cells(dataset, row, cells);
    flow_dataset_letters(dataset, row,
                         cells + ((const flow_dataset *)dataset)->codec->variable_count);
}

/* It frees both. */
static void check_gradient(flow_model *model, flow_table *table)
{
    flow_dataset *dataset = flow_dataset_create(model->codec, table, FLOW_USE_ROWS, &error);
    for (uint64_t seed = 0; seed < 6; seed++) {
        flow_masked_feed feed = {model->masked, flow_table_rows(table), read_row, dataset, seed};
        expect_ok(nn_check(model->learnt[FLOW_MASKED].weights, flow_masked_loss, &feed,
                           &(ad_check_options){.tolerance = 1e-5}, &error),
                  error);
    }
    flow_dataset_free(dataset);
    flow_model_free(model);
    flow_table_free(table);
}

TEST(the_loss_has_the_gradient_of_finite_differences)
{
    flow_table *table = trips();
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    assert_int_equal(model->codec->variable_count,
                     5 + 1 + 4); /* a relation, and the dates' parts */
    check_gradient(model, table);
}

/* Places across the date line, and round the north pole. Half are in whole degrees. */
static flow_table *places(void)
{
    enum { PLACES = 400 };
    static double cells[PLACES][2];
    for (int i = 0; i < PLACES; i++) {
        double unit = i % 2 ? 1 : 100;
        double latitude = i % 3 ? 15 * normal(9, i) : 90 - 30 * sqrt(uniform(9, i));
        double longitude = i % 3 ? 175 + latitude + 20 * normal(10, i) : 360 * uniform(10, i);
        cells[i][0] = round(unit * latitude) / unit;
        cells[i][1] = round(unit * remainder(longitude, 360)) / unit;
    }
    return table_of(*cells, PLACES, 2, OPTIONS(.spheres = STRINGS("x1,x2")));
}

TEST(a_sphere_has_a_density_per_steradian_by_which_it_is_drawn)
{
    enum { POINTS = 6000, BOX = 30, BOXES = 6 * 12, FEW = 20000 };
    flow_table *table = places();
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    assert_int_equal(model->codec->atlas_count, 1);
    static double spiral[POINTS][2]; /* of equal areas, with longitudes that must be wrapped */
    for (int i = 0; i < POINTS; i++) {
        spiral[i][0] = asin(1 - (2 * i + 1.0) / POINTS) * 180 / M_PI;
        spiral[i][1] = fmod(i * 180 * (3 - sqrt(5)), 360);
    }
    double *densities = probabilities(model, *spiral, POINTS, 2);
    double *drawn = draw(model, (flow_strings){0}, FEW), gaps[BOXES] = {0}, sum = 0, distance = 0;
    for (int i = 0; i < POINTS; i++) {
        double mass = densities[i] * 4 * M_PI / POINTS;
        gaps[(int)((spiral[i][0] + 90) / BOX) + 6 * (int)(spiral[i][1] / BOX)] += mass;
        sum += mass;
    }
    for (const double *row = drawn; row < drawn + 2 * FEW; row += 2) {
        assert_true(fabs(row[0]) <= 90 && row[1] >= -180 && row[1] < 180);
        gaps[(int)fmin((row[0] + 90) / BOX, 5) + 6 * (int)(fmod(row[1] + 360, 360) / BOX)] -=
            1.0 / FEW;
    }
    for (int i = 0; i < BOXES; i++)
        distance += fabs(gaps[i]) / 2;
    expect_near(sum, 1, 0.015);
    expect_near(distance, 0, 0.04);
    free(densities);
    free(drawn);
    check_gradient(model, table);
}

TEST(an_angle_has_a_density_per_radian_and_no_seam)
{
    enum { POINTS = 3600 };
    static double cells[ROWS];
    for (int in_radians = 0; in_radians < 2; in_radians++) {
        double turn = in_radians ? 2 * M_PI : 360;
        for (int i = 0; i < ROWS; i++)
            cells[i] = fmod(turn * (1.02 + normal(11, i) / 8), turn);
        flow_table *table = table_of(
            cells, ROWS, 1, OPTIONS(.types = STRINGS(in_radians ? "x1=angle-rad" : "x1=angle")));
        for (int numbers = 0; numbers < 2; numbers++) {
            flow_model *model = random_model(table, numbers);
            double sum = one_column_total(model, -2.3 * turn, turn / POINTS, POINTS);
            expect_near(sum * 2 * M_PI / POINTS, 1, 0.005);
            expect_near(one_column_total(model, turn * 1e-7, 0, 1) /
                            one_column_total(model, turn * (1 - 1e-7), 0, 1),
                        1, 0.005);
            flow_model_free(model);
        }
        flow_table_free(table);
    }
}

TEST(three_clumped_columns_get_an_atlas_whose_loss_has_the_right_gradient)
{
    enum { FEW = 1100, CLUMPS = 90 };
    static double cells[FEW][3];
    for (int i = 0; i < FEW; i++) {
        cells[i][0] = normal(12, i % CLUMPS) + normal(13, i) / 30;
        cells[i][1] = 360 * uniform(14, i % CLUMPS) + normal(13, i) + normal(15, i);
        cells[i][2] = i % 50 ? normal(16, i % CLUMPS) + normal(17, i) / 30 : NAN;
    }
    flow_table *table = table_of(*cells, FEW, 3, OPTIONS(.types = STRINGS("x2=angle")));
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    assert_int_equal(model->codec->atlas_count, 1);
    assert_int_equal(model->codec->atlases->column_count, 3);
    check_gradient(model, table);
}

/* The strings of a and ß, numbered in binary after a leading 1, each with a class. Number 1 is
 * empty. */
static flow_table *strings(int first, int end, int count, const flow_read_options *options)
{
    static char texts[ROWS][16];
    static const char *cells[ROWS], *classes[ROWS];
    for (int i = 0; i < count; i++) {
        char *text = texts[i];
        for (int number = first + i % (end - first); number > 1; number /= 2)
            text = stpcpy(text, number % 2 ? "a" : "ß");
        *text = '\0';
        cells[i] = texts[i];
        classes[i] = i / (end - first) % 2 ? "odd" : "even";
    }
    flow_typed_column columns[] = {{"text", "sequence", .texts = cells},
                                   {"class", "category", .texts = classes}};
    flow_table *table = flow_table_from_columns(columns, 2, count, options, &error);
    expect_ok(table, error);
    return table;
}

TEST(sequences_sum_to_one_and_are_drawn_as_often_as_they_are_scored)
{
    enum { END = 32, FEW = 20000 };
    flow_table *table = strings(1, END, 20 * (END - 1), NULL);
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    flow_table *all = strings(1, END, 2 * (END - 1), OPTIONS(.like = model->codec));
    double scores[2][END - 1], counts[2][END] = {{0}}, sum = 0, squares = 0;
    expect_ok(flow_model_score(model, all, NULL, *scores, NULL, &error), error);
    flow_column_info info = flow_codec_column_info(model->codec, 0);
    int length = model->codec->layout.value_count;
    assert_int_equal(length, 2 + info.letter_count);
    double *drawn = draw(model, (flow_strings){0}, FEW);
    for (const double *row = drawn; row < drawn + FEW * length; row += length) {
        int number = 1;
        for (int i = isnan(row[0]) ? 0 : (int)row[0]; i-- > 0;)
            number = 2 * number + (row[info.first_letter + i] == 'a');
        assert_in_range(number, 1, END - 1);
        counts[(int)row[1]][number]++;
    }
    for (int i = 0; i < 2 * (END - 1); i++) {
        double chance = exp(scores[i % 2][i / 2]);
        squares += pow(counts[i % 2][1 + i / 2] - FEW * chance, 2) / (FEW * chance);
        sum += chance;
    }
    expect_near(sum, 1, 1e-4);
    expect_near(squares / (2 * END - 3), 1, 0.6);

    flow_generate_options options = flow_generate_defaults();
    options.given_in_values = options.fill = true;
    options.solve.warm_rows = 2;
    options.solve.compute.threads = 1;
    flow_generator *generator = flow_generator_create(model, &options, &error);
    drawn[0] = 2;
    drawn[info.first_letter] = 0xdf;
    drawn[info.first_letter + 1] = 'a';
    drawn[1] = drawn[length] = NAN;
    long before = allocations_count();
    expect_ok(generator && flow_generate(generator, 0, 2, drawn, NULL, &error), error);
    assert_int_equal(allocations_count(), before);
    assert_string_equal(flow_codec_sequence(model->codec, 0, drawn, &(flow_sequence_buffer){0}),
                        "ßa");
    assert_true(drawn[length] >= 1 && drawn[length + info.first_letter] >= 'a');
    drawn[info.first_letter] = 'b';
    expect_error(flow_generate(generator, 0, 1, drawn, NULL, &error), error, "code point 98");
    flow_generator_free(generator);
    free(drawn);
    flow_table_free(all);
    check_gradient(model, table);
}

TEST(a_warm_generator_fills_without_allocating_and_keeps_what_is_given)
{
    flow_table *table = trips();
    flow_model *model = random_model(table, FLOW_NUMBERS_MASKED);
    flow_generate_options options = flow_generate_defaults();
    options.given_in_values = options.fill = true;
    options.solve.warm_rows = 2;
    options.solve.compute.threads = 1;
    flow_generator *generator = flow_generator_create(model, &options, &error);
    double rows[2][5] = {{NAN, 1.705e9, M_PI, NAN, NAN}, {1.705e9, NAN, NAN, 7, 2}};
    long before = allocations_count();
    expect_ok(generator && flow_generate(generator, 0, 2, *rows, NULL, &error), error);
    assert_int_equal(allocations_count(), before);
    assert_true(rows[0][1] == 1.705e9 && rows[0][2] == M_PI && rows[1][0] == 1.705e9 &&
                rows[1][3] == 7);
    for (int i = 0; i < 2; i++) {
        assert_in_range(rows[i][1] - rows[i][0], 60, 3000);
        assert_true(isfinite(rows[i][2] + rows[i][3] + rows[i][4]));
    }
    flow_generator_free(generator);
    flow_model_free(model);
    flow_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_drawn_as_often_as_they_are_scored),
        cmocka_unit_test(a_range_cuts_the_law_and_does_not_bend_it),
        cmocka_unit_test(densities_integrate_to_one_and_probabilities_sum_to_one),
        cmocka_unit_test(a_category_in_groups_sums_to_one_and_is_drawn_so),
        cmocka_unit_test(the_loss_has_the_gradient_of_finite_differences),
        cmocka_unit_test(a_sphere_has_a_density_per_steradian_by_which_it_is_drawn),
        cmocka_unit_test(an_angle_has_a_density_per_radian_and_no_seam),
        cmocka_unit_test(three_clumped_columns_get_an_atlas_whose_loss_has_the_right_gradient),
        cmocka_unit_test(sequences_sum_to_one_and_are_drawn_as_often_as_they_are_scored),
        cmocka_unit_test(a_warm_generator_fills_without_allocating_and_keeps_what_is_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
