#include "tools/figure.h"
#include "tools/inputs.h"
#include "tools/pictures/pictures.h"
#include "tools/plot.h"
#include "tools/progress.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static flow_generate_options generate;
static flow_read_options reading;
static const char *output, *from_name, *given_name, *fill_name, *trajectory_path, *plot_path;
static const char *folder; /* in place of `output` */
static const char *start, *until;
static int64_t count;
static bool reverse;

static const option_entry options[] = {
    HEADING("Output"),
    NUMBER(count, "count", "N",
           "how many rows (1000, or 64 images; 1 for each row of --given-file or --fill)",
           .low = 1),
    OUTPUT(output, "output", "FILE",
           ".csv, .npy, a .png or .svg picture, or FOLDER/ for a PNG of each image (CSV on "
           "standard output)"),
    OUTPUT(trajectory_path, "trajectory", "FILE.npy", "write the whole way, as (steps + 1, n, d)"),
    OUTPUT(plot_path, "plot", "FILE", "draw samples and trajectories"),
    NUMBER(generate.solve.seed, "seed", "N", "of every draw (a fresh one)"),
    INCLUDE(plugin_options),
    HEADING("Conditions"),
    LIST(generate.given, "given", "COLUMN=VALUE", "fix a column, or keep it in a range LOW..HIGH"),
    INPUT(given_name, "given-file", "FILE", "fix columns to each row of a table in turn"),
    INPUT(fill_name, "fill", "FILE",
          "return a table's rows, or images or arrays, with what is empty or NaN drawn"),
    NUMBER(generate.best, "best", NULL, "give one best guess, in place of a draw"),
    NAMED(flow_solve_option, generate.solve, "guidance"),
    HEADING("Moving points"),
    INPUT(from_name, "from", "DATA", "move these rows, in order, instead of noise"),
    NUMBER(reverse, "reverse", NULL, "move them from the data back towards the source"),
    TEXT(start, "start", "T", "they lie on the flow at time T: from 0 to 1, or in --time's units"),
    TEXT(until, "until", "T", "stop at time T, and do not round"),
    TEXT(reading.columns, "columns", "A,B", "read only these columns"),
    LIST(reading.where, "where", "COLUMN=VALUE", "read only the matching rows"),
    INPUT(reading.labels, "labels", "FILE", "a class for each row of --from or --fill"),
    INCLUDE(input_options),
    HEADING("Solver"),
    GROUP(flow_solve_option, generate.solve, "Solver"),
    GROUP(flow_solve_option, generate.solve, "Sampling"),
    NUMBER(generate.exact, "exact", NULL, "do not use mixed precision"),
    {{0}}};

static const command tool = {
    "tapeflow-sample",
    "MODEL",
    "draw samples from a flow, or move points along it",
    "Draws new rows from MODEL, with the data's own columns, units and precision, or moves given "
    "rows along its flow. Time runs from the source at 0 to the data at 1.",
    "tapeflow-sample wine.safetensors -n 5000 -o synthetic.csv\n"
    "tapeflow-sample penguins.safetensors --given species=Gentoo -n 10\n"
    "tapeflow-sample penguins.safetensors --fill gaps.csv --best -o filled.csv\n"
    "tapeflow-sample images.safetensors --given label=3 --guidance 2 -o grid.png\n"
    "tapeflow-sample wine.safetensors --from wine.csv --reverse -o latent.csv",
    1,
    1,
    options};

static void check_call(void)
{
    command_only_if(from_name, "reverse start", "needs --from");
    command_only_if(from_name || fill_name, "labels", "needs --from or --fill");
    command_only_if(from_name || given_name || fill_name, "columns where " INPUT_OPTION_NAMES,
                    "needs --from, --given-file or --fill");
    command_only_if(!fill_name, "given-file", "cannot go with --fill");
    command_only_if(given_name || fill_name || generate.given.count, "best",
                    "needs --fill, --given or --given-file");
    command_only_if(!generate.best, "count", "cannot go with --best, which gives one guess");
    generate.fill = reading.keep_all = fill_name;
    given_name = fill_name ? fill_name : given_name;
    command_only_if(!from_name, "given-file fill",
                    "cannot go with --from, whose rows hold what is given");
    command_only_if(!from_name || flow_table_is_builtin(from_name), "count",
                    "cannot go with --from, which moves every row of a file");
    flow_sample_options *solve = &generate.solve;
    ad_error error;
    command_check_call(flow_solve_check_asked(solve, command_asked(), trajectory_path, &error),
                       &error);
    generate.trajectories = trajectory_path;
    if (pictures_is_folder(output)) {
        folder = output;
        output = NULL;
    }
    plot_check(plot_is_picture(output) ? output : NULL);
    plot_check(plot_path);
    command_check_outputs();
}

/* A row of a snapshot has its own time, from which it goes either way. */
static void settle_times(const flow_codec *codec)
{
    flow_sample_options *solve = &generate.solve;
    bool has_times = flow_codec_layout(codec)->snapshot_count;
    generate.on_path = start || (reverse && !has_times);
    solve->from = reverse && !has_times;
    solve->to = !reverse;
    ad_error error;
    if (start && !flow_codec_parse_time(codec, start, &solve->from, &error))
        command_misuse("--start: %s", error.message);
    if (until && !flow_codec_parse_time(codec, until, &solve->to, &error))
        command_misuse("--until: %s", error.message);
    if (!has_times && (reverse ? solve->to > solve->from : solve->to < solve->from))
        command_misuse("the time cannot run from %g to %g with%s --reverse", solve->from, solve->to,
                       reverse ? "" : "out");
}

/* Reads --from, --given-file or --fill, if there is one, and settles the number of rows. */
static flow_table *read_rows(const flow_model *model)
{
    reading.like = flow_model_codec(model);
    if (!count)
        count = given_name || generate.best                          ? 1
                : flow_holds_images(flow_codec_layout(reading.like)) ? 64
                                                                     : 1000;
    if (!from_name && flow_model_spec(model)->source == FLOW_SOURCE_DATA)
        command_misuse(
            "this flow starts from data, which a model does not store: give it with --from");
    if (!from_name && !given_name)
        return NULL;
    reading.builtin_rows = from_name ? count : 0;
    reading.builtin_seed = generate.solve.seed + 2; /* training used 0 and 1 */
    flow_table *table = input_table(from_name ? from_name : given_name, reading);
    *(from_name ? &generate.from : &generate.given_table) = table;
    generate.rows_per_given = from_name ? 1 : count;
    if (__builtin_mul_overflow(flow_table_rows(table), generate.rows_per_given, &count))
        command_misuse("that is too many rows");
    return table;
}

static flow_writer *open_writer(const char *path, const flow_model *model, int64_t frames)
{
    flow_writer_options format = {count,
                                  flow_model_codec(model),
                                  .unrounded = frames || generate.solve.to != 1,
                                  .frames = frames,
                                  .rows_per_given = given_name && !frames &&
                                                            (!fill_name || command_given("count"))
                                                        ? generate.rows_per_given
                                                        : 0,
                                  .filled = fill_name ? generate.given_table : NULL};
    ad_error error;
    flow_writer *writer = flow_writer_open(path, &format, &error);
    command_check_call(writer, &error);
    return writer;
}

/* Streams every row to the files, and returns the first `kept` of them. */
static double *write_rows(flow_generator *generator, const flow_model *model, int64_t kept)
{
    int64_t length = flow_codec_layout(flow_model_codec(model))->value_count;
    int64_t steps = flow_sampler_settings(flow_generator_sampler(generator)).steps;
    int64_t frames = trajectory_path ? steps + 1 : 0, chunk = flow_generator_batch(generator);
    flow_writer *rows = folder || plot_is_picture(output) ? NULL : open_writer(output, model, 0);
    flow_writer *ways = frames ? open_writer(trajectory_path, model, frames) : NULL;
    double *first_rows = command_alloc(kept, length * sizeof(double));
    double *values = command_alloc(chunk, (1 + frames) * length * sizeof(double));
    double *way = frames ? values + chunk * length : NULL;
    progress bar = progress_start("rows", 0, count);
    ad_error error;
    bool ok = true;
    for (int64_t first = 0; ok && first < count; first += chunk) {
        int64_t part = count - first < chunk ? count - first : chunk;
        ok = flow_generate(generator, first, part, values, way, &error) &&
             (!rows || flow_writer_write(rows, values, part, &error)) &&
             (!folder || pictures_write(folder, flow_model_codec(model), values, first, part, count,
                                        &error)) &&
             (!ways || flow_writer_write(ways, way, part, &error));
        if (first < kept)
            memcpy(first_rows + first * length, values,
                   (kept - first < part ? kept - first : part) * length * sizeof(double));
        if ((output || folder) && progress_due(&bar))
            progress_show(&bar, first + part, "");
    }
    progress_end(&bar);
    command_check(ok && (!rows || flow_writer_commit(rows, &error)) &&
                      (!ways || flow_writer_commit(ways, &error)),
                  &error);
    free(values);
    return first_rows;
}

static void report_solver(flow_generator *generator)
{
    const flow_sampler *sampler = flow_generator_sampler(generator);
    double evaluations = (double)flow_sampler_evaluations(sampler) / (double)count, error;
    if (!evaluations) {
        command_note("%" PRId64 " rows by the masked flow, one cell at a time.", count);
        return;
    }
    command_note("%" PRId64 " rows by %s, with %.4g network evaluations each.", count,
                 flow_solver_names[flow_sampler_settings(sampler).solver], evaluations);
    if (!command_quiet && generate.solve.diffusion == 0 &&
        flow_generator_error(generator, count / 50 + 1, &error, NULL))
        command_note("The solver's error is about %.1e in the model's coordinates.", error);
}

int main(int argc, char **argv)
{
    generate = flow_generate_defaults();
    const char *model_path = command_parse(&tool, argc, argv)[0];
    check_call();
    flow_model *model = input_model(model_path);
    settle_times(flow_model_codec(model));
    if (!command_given("seed") && !generate.best) {
        uint32_t fresh;
        if (getentropy(&fresh, sizeof fresh) != 0)
            command_fail("the system has no fresh seed: give --seed");
        generate.solve.seed = fresh;
        command_note("The seed is %" PRIu32 ".", fresh);
    }
    flow_table *table = read_rows(model);
    int64_t shown = count < figure_most_samples(model) ? count : figure_most_samples(model);
    if (plot_is_picture(output) && !trajectory_path && shown < count) {
        command_note("A picture shows only the first %" PRId64 " rows.", shown);
        count = shown;
    }

    ad_error error;
    flow_generator *generator = flow_generator_create(model, &generate, &error);
    command_check(generator, &error);
    if (folder)
        pictures_prepare(folder, flow_model_codec(model));
    double *samples =
        write_rows(generator, model, plot_path || plot_is_picture(output) ? shown : 0);
    command_note("%s", flow_generator_notes(generator));
    report_solver(generator);
    if (plot_is_picture(output))
        figure_write(output, model, &(figure_parts){.samples = samples, .sample_count = shown});
    if (plot_path)
        figure_write(plot_path, model,
                     &(figure_parts){generate.from, "from", samples, shown, &generate});
    free(samples);
    flow_generator_free(generator);
    flow_table_free(table);
    flow_model_free(model);
    return command_finish();
}
