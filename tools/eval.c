#include "tools/figure.h"
#include "tools/inputs.h"
#include "tools/plot.h"
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static flow_read_options reading;
static flow_evaluate_options comparing;
static bool as_json;
static const char *plot_path;

static const option_entry options[] = {
    HEADING("Data"),
    TEXT(reading.columns, "columns", "A,B", "compare only these columns of REFERENCE"),
    LIST(reading.types, "type", "COLUMN=TYPE",
         "read a column as real, integer, category or date, or ignore it"),
    INCLUDE(input_options),
    HEADING("Comparison"),
    NUMBER(comparing.rows, "rows", "N", "the most rows for distances between whole rows (2000)",
           .low = 2, .high = FLOW_MAX_TRANSPORT_ROWS),
    NUMBER(comparing.seed, "seed", "N", "of the rows and directions that are drawn (0)"),
    NUMBER(as_json, "json", NULL, "print JSON"),
    OUTPUT(plot_path, "plot", "FILE", "draw the two sets side by side, as .png or .svg"),
    {{0}}};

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

static void print_heading(const char *subject, const json_t *rows)
{
    char heading[64];
    snprintf(heading, sizeof heading, "%s, on %.0f rows each", subject, json_number_value(rows));
    printf("%-47s%12s%12s\n", heading, "distance", "floor");
}

static void print_report(json_t *report)
{
    print_heading("Whole rows", json_object_get(report, "joint_rows"));
    print_figures("in the data's units", json_object_get(report, "joint"));
    print_figures("standardised", json_object_get(report, "standardised"));
    json_t *columns = json_object_get(report, "columns"), *figures;
    if (columns)
        print_heading("Columns", json_object_get(report, "column_rows"));
    const char *name;
    json_object_foreach (columns, name, figures) {
        char shown[128];
        snprintf(shown, sizeof shown, "%s", name);
        print_figures(command_printable(shown), figures);
    }
}

static void draw_sets(const flow_codec *codec, int64_t rows, const double *samples,
                      const double *reference, void *user)
{
    (void)user;
    figure_write_sets(plot_path, codec, (plot_set){"reference", rows, reference},
                      (plot_set){"samples", rows, samples});
}

int main(int argc, char **argv)
{
    char **paths = command_parse(&tool, argc, argv);
    plot_check(plot_path);
    command_check_outputs();
    /* A built-in set gives rows that neither training nor the other operand has. */
    reading.builtin_seed = ad_stream_named(comparing.seed, "reference", 0).key;
    flow_table *reference = input_table(paths[1], reading);
    ad_error error;
    flow_codec *codec = flow_codec_fit(reference, NULL, FLOW_SCALE_NONE, &error);
    command_check(codec, &error);
    flow_table *samples = input_table(
        paths[0], (flow_read_options){.like = codec, .builtin_seed = ~reading.builtin_seed});

    comparing.codec = codec;
    comparing.inspect = plot_path ? draw_sets : NULL;
    char *text = flow_evaluate(samples, reference, &comparing, &error);
    command_check(text, &error);
    json_t *report = json_loads(text, 0, NULL);
    if (!report)
        command_fail("out of memory");
    if (as_json) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        printf("\n");
    } else {
        print_report(report);
    }
    json_decref(report);
    free(text);
    flow_table_free(samples);
    flow_table_free(reference);
    flow_codec_free(codec);
    return command_finish();
}
