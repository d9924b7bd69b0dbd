#include "tools/figure.h"
#include "tools/inputs.h"
#include "tools/plot.h"
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static flow_read_options reading;
static flow_evaluate_options comparing;
static bool as_json;
static const char *plot_path, *train_path;

static const option_entry options[] = {
    HEADING("Data"),
    TEXT(reading.columns, "columns", "A,B", "compare only these columns of REFERENCE"),
    LIST(reading.types, "type", "COLUMN=TYPE",
         "read a column as real, integer, category or date, or ignore it"),
    INPUT(train_path, "train", "FILE", "the training rows, to see whether the samples repeat them"),
    INCLUDE(input_options),
    INCLUDE(size_options),
    HEADING("Comparison"),
    NUMBER(comparing.rows, "rows", "N", "compare this many whole rows at once (4 blocks of 500)",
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
    "its floor is from the other half to that one, on equally many rows: perfect samples score "
    "about "
    "the floor. For tables it also tries to tell the two apart with a classifier, and names the "
    "rules that REFERENCE obeys and SAMPLES break. Use a reference that the model was not trained "
    "on.",
    "tapeflow-eval samples.csv held-out.csv --train training.csv\n"
    "tapeflow-eval samples.csv moons --json --plot moons.png",
    2,
    2,
    options};

enum { RULES_SHOWN = 10 };

static double number_in(const json_t *object, const char *key)
{
    const json_t *figure = json_object_get(object, key);
    return json_is_number(figure) ? json_number_value(figure) : NAN;
}

static void print_pair(char *title, const json_t *pair)
{
    printf("  %-45s%12.4g%12.4g\n", command_printable(title), number_in(pair, "distance"),
           number_in(pair, "floor"));
}

/* Each member of `figures` that has a floor. */
static void print_figures(const char *title, json_t *figures)
{
    const char *key;
    json_t *pair;
    json_object_foreach (figures, key, pair) {
        if (!json_object_get(pair, "floor"))
            continue;
        char line[192];
        snprintf(line, sizeof line, "%-24.127s %s", title, key);
        print_pair(line, pair);
        title = "";
    }
}

static void print_heading(const char *subject, double rows, const char *figure)
{
    char heading[64];
    snprintf(heading, sizeof heading, "%s, on %.0f rows each", subject, rows);
    printf("%-47s%12s%12s\n", heading, figure, "floor");
}

static void print_column_pairs(json_t *pairs, double rows)
{
    json_t *worst = json_object_get(pairs, "worst"), *pair;
    if (!json_array_size(worst))
        return;
    print_heading("Pairs of columns", rows, "distance");
    print_figures("all pairs", pairs);
    size_t i;
    json_array_foreach (worst, i, pair) {
        const json_t *names = json_object_get(pair, "columns");
        char title[192];
        snprintf(title, sizeof title, "%s and %s", json_string_value(json_array_get(names, 0)),
                 json_string_value(json_array_get(names, 1)));
        print_pair(title, pair);
    }
}

static void print_rules(const json_t *rules)
{
    size_t count = json_array_size(rules);
    if (count)
        printf("%-47s%12s%12s\n", "Rules of the reference, broken by", "samples", "floor");
    else
        printf("The samples break no rule that was found in the reference.\n");
    for (size_t i = 0; i < count && i < RULES_SHOWN; i++) {
        const json_t *rule = json_array_get(rules, i);
        char words[512];
        snprintf(words, sizeof words, "%s", json_string_value(json_object_get(rule, "rule")));
        printf("  %-45s%11.3g%%%11.3g%%\n", command_printable(words),
               100 * number_in(rule, "share"), 100 * number_in(rule, "floor"));
    }
    if (count > RULES_SHOWN)
        printf("  and %zu more, which --json lists\n", count - RULES_SHOWN);
}

static void print_table_parts(json_t *report)
{
    json_t *columns = json_object_get(report, "columns"), *figures;
    print_figures("standardised", json_object_get(report, "standardised"));
    print_heading("Columns", number_in(report, "column_rows"), "distance");
    const char *name;
    json_object_foreach (columns, name, figures)
        print_figures(name, figures);
    double examined = number_in(report, "examined_columns");
    if (examined < (double)json_object_size(columns))
        printf("Pairs, detection and rules take the first %.0f columns; --columns picks others.\n",
               examined);
    print_column_pairs(json_object_get(report, "pairs"), number_in(report, "column_rows"));
    json_t *detection = json_object_get(report, "detection");
    print_heading("Detection", number_in(detection, "rows"), "samples");
    print_figures("by boosted trees", detection);
    print_rules(json_object_get(report, "broken_rules"));
}

static void print_report(json_t *report)
{
    print_heading("Whole rows", number_in(report, "joint_rows"), "distance");
    print_figures("in the data's units", json_object_get(report, "joint"));
    if (json_object_get(report, "columns"))
        print_table_parts(report);
    json_t *nearness = json_object_get(report, "nearness");
    if (nearness)
        print_heading("Nearness to training", number_in(nearness, "rows"), "samples");
    print_figures("share of rows", nearness);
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
    flow_table *train =
        train_path ? input_table(train_path, (flow_read_options){.like = codec}) : NULL;

    comparing.codec = codec;
    comparing.train = train;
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
    flow_table_free(train);
    flow_table_free(samples);
    flow_table_free(reference);
    flow_codec_free(codec);
    return command_finish();
}
