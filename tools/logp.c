#include "tools/inputs.h"
#include "tools/progress.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { EXACT, HUTCHINSON };
enum { DEFAULT_PROBES = 8, BUILTIN_ROWS = 10000 };

static flow_score_options scoring;
static flow_read_options reading = {.builtin_rows = BUILTIN_ROWS, .builtin_seed = 2};
static flow_score_report report;
static const char *output;
static int divergence;

static const option_entry options[] = {
    HEADING("Rows"),
    OUTPUT(output, "output", "FILE", ".csv or .npy (CSV on standard output)"),
    TEXT(reading.keep, "keep", "A,B", "copy these columns of DATA to the output"),
    TEXT(reading.columns, "columns", "A,B", "read only these columns"),
    LIST(reading.where, "where", "COLUMN=VALUE", "score only the matching rows"),
    INPUT(reading.labels, "labels", "FILE", "a class for each row or image"),
    INCLUDE(input_options),
    INCLUDE(plugin_options),
    HEADING("Method"),
    NUMBER(divergence, "divergence", "NAME", "exact up to 64 coordinates, and estimated beyond",
           FLOW_CHOICES("exact", "hutchinson")),
    GROUP(flow_solve_option, scoring.solve, "Density"),
    NUMBER(scoring.draws, "draws", "N",
           "points in each integer's interval; more tighten the bound (4)", .low = 1, .high = 1e4),
    NUMBER(scoring.solve.seed, "seed", "N", "of the probes and draws (0)"),
    HEADING("Solver"),
    GROUP(flow_solve_option, scoring.solve, "Solver"),
    {{0}}};

static const command tool = {
    "tapeflow-logp",
    "MODEL DATA",
    "score rows by their log-density under a flow",
    "Writes the natural log-density of each row of DATA under MODEL, in order and in the data's "
    "own "
    "units. It is conditional on the model's conditions. A row that the model cannot produce gets "
    "-inf. A built-in set gives 10,000 rows that training never saw.",
    "tapeflow-logp wine.safetensors held-out.csv -o scores.csv --keep id\n"
    "tapeflow-logp images.safetensors test.npy --labels labels.npy --probes 2 -o scores.npy",
    2,
    2,
    options};

/* The report knows the kind of the figures from the first rows on. */
static void show_progress(int64_t rows_done, void *bar)
{
    command_only_if(report.kind == FLOW_DENSITY_BOUND, "draws",
                    "has no effect, since no cell stands for an interval");
    if (progress_due(bar))
        progress_show(bar, rows_done, "");
}

static void summarise(const double *scores, int64_t rows)
{
    int64_t finite = 0, first_impossible = -1;
    double mean = 0, squares = 0;
    for (int64_t i = 0; i < rows; i++)
        if (isfinite(scores[i])) {
            double step = scores[i] - mean;
            mean += step / (double)++finite;
            squares += step * (scores[i] - mean);
        } else if (first_impossible < 0) {
            first_impossible = i;
        }
    if (finite > 1)
        command_note(
            "The mean log-density is %.4f nats, with a standard error of %.4f, over %" PRId64
            " rows.",
            mean, sqrt(squares / (double)(finite - 1) / (double)finite), finite);
    if (finite < rows)
        command_note("The model cannot produce %" PRId64 " of the rows, first row %" PRId64
                     ". They get -inf, and the mean leaves them out.",
                     rows - finite, first_impossible + 1);
    command_note("%s", report.notes);
    if (report.pooled_rows)
        command_note("%" PRId64
                     " of the rows have a rare or unknown text, which is scored as (other).",
                     report.pooled_rows);
    if (report.probes == 1)
        command_note("Each figure is an estimate, from one probe.");
    else if (report.probes)
        command_note("Each figure is an estimate, with a standard error of about %.2g.",
                     report.probe_error);
    if (report.kind == FLOW_DENSITY_BOUND)
        command_note("Some cells stand for intervals, so on average each figure is a lower bound.");
    if (!report.comparable)
        command_note("Rows with different empty cells, or with and without a notable "
                     "value, have densities in different units, and cannot be compared.");
}

/* Without --divergence or --probes, the library chooses. */
static void take_divergence(void)
{
    if (!command_given("divergence"))
        return;
    command_only_if(divergence == HUTCHINSON, "probes", "needs --divergence hutchinson");
    if (!command_given("probes"))
        scoring.solve.probes = divergence == HUTCHINSON ? DEFAULT_PROBES : 0;
}

int main(int argc, char **argv)
{
    scoring.solve = flow_sample_defaults();
    char **operands = command_parse(&tool, argc, argv);
    ad_error error;
    command_check_call(flow_solve_check_asked(&scoring.solve, command_asked(), false, &error),
                       &error);
    take_divergence();
    command_check_outputs();
    flow_model *model = input_model(operands[0]);
    reading.like = flow_model_codec(model);
    flow_table *table = input_table(operands[1], reading);

    int64_t rows = flow_table_rows(table);
    const char *name = "logp";
    flow_writer_options format = {rows, .names = {&name, 1}, .kept = reading.keep ? table : NULL};
    flow_writer *writer = flow_writer_open(output, &format, &error);
    command_check_call(writer, &error);
    double *scores = command_alloc(rows, sizeof *scores);
    progress bar = progress_start("rows", 0, rows);
    scoring.progress = show_progress;
    scoring.user = &bar;
    bool ok = flow_model_score(model, table, &scoring, scores, &report, &error);
    progress_end(&bar);
    command_check(ok && flow_writer_write(writer, scores, rows, &error) &&
                      flow_writer_commit(writer, &error),
                  &error);
    summarise(scores, rows);
    free(scores);
    flow_table_free(table);
    flow_model_free(model);
    return command_finish();
}
