#include "tools/comparison.h"
#include "tools/figure.h"
#include "tools/inputs.h"
#include "tools/plot.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Columns are compared on more rows than whole rows are, up to these limits. */
enum { MOST_COLUMN_ROWS = 50000, MOST_COLUMN_CELLS = 2000000 };

static flow_read_options reading;
static int64_t joint_rows = 2000;
static uint64_t seed;
static bool as_json;
static const char *plot_path;

static const option_entry options[] = {
    {.help = "Data"},
    {"columns", "A,B", "compare only these columns of REFERENCE", .text = &reading.columns},
    {"type", "COLUMN=TYPE", "read a column as real, integer, category or date, or ignore it",
     .list = &reading.types},
    {.more = input_options},
    {.help = "Comparison"},
    {"rows", "N", "the most rows for distances between whole rows (2000)", .count = &joint_rows,
     .low = 2, .high = FLOW_MAX_TRANSPORT_ROWS},
    {"seed", "N", "of the rows and directions that are drawn (0)", .seed = &seed},
    {"json", NULL, "print JSON", .flag = &as_json},
    {"plot", "FILE", "draw the two sets side by side, as .png or .svg", .text = &plot_path},
    {0}};

static const command tool = {
    "tapeflow-eval",
    "SAMPLES REFERENCE",
    "measure how close two sets are",
    "Splits REFERENCE at random into two halves. Each distance is from SAMPLES to one half, and "
    "its "
    "floor is from the other half to that one, on equally many rows: perfect samples score about "
    "the floor. Use a reference that the model was not trained on.",
    "tapeflow-eval samples.csv held-out.csv\n"
    "tapeflow-eval samples.csv moons --json --plot moons.png",
    2,
    2,
    options};

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* `count` different rows, decoded, in random order. */
static double *draw_rows(const flow_codec *codec, const flow_table *table, int64_t count,
                         const char *name)
{
    ad_error error;
    flow_dataset *dataset = flow_dataset_create(codec, table, FLOW_USE_ROWS, &error);
    command_check(dataset, &error);
    int64_t total = flow_table_rows(table), *order = command_alloc(total, sizeof *order);
    for (int64_t i = 0; i < total; i++)
        order[i] = i;
    ad_stream stream = ad_stream_named(seed, name, 0);
    for (int64_t i = 0; i < count; i++) {
        int64_t pick = i + (int64_t)ad_draw_below(stream, i, total - i), row = order[pick];
        order[pick] = order[i];
        order[i] = row;
    }
    double *values = command_alloc(count, flow_codec_layout(codec)->value_count * sizeof *values);
    flow_dataset_values(dataset, order, count, values);
    free(order);
    flow_dataset_free(dataset);
    return values;
}

static void print_figures(const char *title, json_t *figures)
{
    const char *key;
    json_t *pair;
    json_object_foreach (figures, key, pair) {
        printf("  %-24s %-20s", title, key);
        for (int i = 0; i < 2; i++) {
            const json_t *figure = json_object_get(pair, i ? "floor" : "distance");
            printf("%12.4g", json_is_real(figure) ? json_real_value(figure) : NAN);
        }
        printf("\n");
        title = "";
    }
}

static void print_heading(const char *subject, int64_t rows)
{
    char heading[64];
    snprintf(heading, sizeof heading, "%s, on %" PRId64 " rows each", subject, rows);
    printf("%-47s%12s%12s\n", heading, "distance", "floor");
}

static void print_report(json_t *report, const comparison *sets)
{
    print_heading("Whole rows", sets->joint_rows);
    print_figures("in the data's units", json_object_get(report, "joint"));
    print_figures("standardised", json_object_get(report, "standardised"));
    json_t *columns = json_object_get(report, "columns"), *figures;
    if (columns)
        print_heading("Columns", sets->rows);
    const char *name;
    json_object_foreach (columns, name, figures) {
        char shown[128];
        snprintf(shown, sizeof shown, "%s", name);
        print_figures(command_printable(shown), figures);
    }
}

static comparison draw_sets(const flow_codec *codec, const flow_table *samples,
                            const flow_table *reference)
{
    int64_t width = flow_codec_layout(codec)->value_count;
    int64_t available = smaller(flow_table_rows(samples), flow_table_rows(reference) / 2);
    if (available < 2)
        command_fail("a comparison needs at least 2 samples and 4 rows of reference, not %" PRId64
                     " and %" PRId64,
                     flow_table_rows(samples), flow_table_rows(reference));
    comparison sets = {codec,
                       smaller(available, smaller(MOST_COLUMN_ROWS, MOST_COLUMN_CELLS / width)),
                       smaller(available, joint_rows), .seed = seed};
    sets.rows = sets.rows > sets.joint_rows ? sets.rows : sets.joint_rows;
    sets.values[SAMPLES] = draw_rows(codec, samples, sets.rows, "samples");
    sets.values[FIRST_HALF] = draw_rows(codec, reference, 2 * sets.rows, "reference");
    sets.values[OTHER_HALF] = sets.values[FIRST_HALF] + sets.rows * width;
    return sets;
}

int main(int argc, char **argv)
{
    char **paths = command_parse(&tool, argc, argv).operands;
    plot_check(plot_path);
    command_check_outputs(&plot_path, 1, (const char *const *)paths, 2);
    /* A built-in set gives rows that neither training nor the other operand has. */
    reading.builtin_seed = ad_stream_named(seed, "reference", 0).key;
    flow_table *reference = input_table(paths[1], reading);
    ad_error error;
    flow_codec *codec = flow_codec_fit(reference, NULL, FLOW_SCALE_NONE, &error);
    command_check(codec, &error);
    flow_table *samples = input_table(
        paths[0], (flow_read_options){.like = codec, .builtin_seed = ~reading.builtin_seed});

    comparison sets = draw_sets(codec, samples, reference);
    json_t *report = comparison_report(&sets);
    if (as_json) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        printf("\n");
    } else {
        print_report(report, &sets);
    }
    if (plot_path)
        figure_write_sets(plot_path, codec,
                          (plot_set){"reference", sets.joint_rows, sets.values[FIRST_HALF]},
                          (plot_set){"samples", sets.joint_rows, sets.values[SAMPLES]});
    json_decref(report);
    free(sets.values[SAMPLES]);
    free(sets.values[FIRST_HALF]);
    flow_table_free(samples);
    flow_table_free(reference);
    flow_codec_free(codec);
    return command_finish();
}
