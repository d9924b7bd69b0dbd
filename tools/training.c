#include "tools/training.h"
#include "tools/command.h"
#include "tools/figure.h"
#include "tools/progress.h"
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { PLOTTED_IMAGES = 36 };

static atomic_bool stop_requested;

static void request_stop(int signal_number)
{
    (void)signal_number;
    stop_requested = true;
}

static void catch_signals(void)
{
    struct sigaction stop = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &stop, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* nohup's choice stands */
        sigaction(SIGHUP, &stop, NULL);
    stop.sa_flags |= (int)SA_RESETHAND; /* a second Ctrl-C ends the run at once */
    sigaction(SIGINT, &stop, NULL);
    signal(SIGPIPE, SIG_IGN); /* the log's reader may have gone */
}

static flow_writer *open_log(const char *path, int rows, ad_error *error)
{
    static const char *const names[] = {"step", "training_loss", "validation_loss",
                                        "learning_rate"};
    return flow_writer_open(path, &(flow_writer_options){rows, .names = {names, COUNT(names)}},
                            error);
}

void training_check_log(const char *path)
{
    ad_error error;
    flow_writer *writer = open_log(path, 1, &error);
    command_check_call(writer, &error);
    flow_writer_discard(writer);
}

static bool write_log(const char *path, const flow_history *history, ad_error *error)
{
    flow_writer *writer = open_log(path, history->point_count, error);
    bool ok = writer != NULL;
    for (int i = 0; ok && i < history->point_count; i++) {
        const flow_fit_point *point = &history->points[i];
        double row[] = {(double)point->step, point->training_loss,
                        history->validation_rows ? point->validation_loss : NAN,
                        point->learning_rate};
        ok = flow_writer_write(writer, row, 1, error);
    }
    if (ok)
        return flow_writer_commit(writer, error);
    flow_writer_discard(writer);
    return false;
}

static void write_plot(const char *path, const flow_model *model, const flow_task *task)
{
    const flow_layout *layout = flow_codec_layout(flow_model_codec(model));
    int64_t count = figure_most_samples(model);
    if (flow_holds_images(layout) && count > PLOTTED_IMAGES)
        count = PLOTTED_IMAGES;
    flow_generate_options options = flow_generate_defaults();
    options.from = layout->snapshot_count ? task->data : task->source;
    int stops = layout->snapshot_count ? layout->snapshot_count : 1;
    int64_t each = count / stops;
    if (options.from && flow_table_rows(options.from) < each)
        each = flow_table_rows(options.from);
    count = each * stops;
    double *samples = command_alloc(count, layout->value_count * sizeof *samples);
    for (int stop = 0; stop < stops;
         stop++) { /* the first rows, as they would be at each snapshot */
        const double *times = layout->snapshots;
        options.solve.to = times ? (times[stop] - times[0]) / (times[stops - 1] - times[0]) : 1;
        ad_error error;
        flow_generator *generator = flow_generator_create(model, &options, &error);
        double *rows = samples + stop * each * layout->value_count;
        command_check(generator && flow_generate(generator, 0, each, rows, NULL, &error), &error);
        flow_generator_free(generator);
    }
    figure_write(
        path, model,
        &(figure_parts){task->data, "data", samples, count, &options, flow_model_history(model)});
    free(samples);
}

typedef struct {
    progress bar;
    const char *log; /* NULL unless it can be rewritten as training goes */
    int logged_points;
    double loss_sum;
    int64_t loss_count;
} watcher;

static bool watch(const flow_model *model, const nn_step_report *report, void *user)
{
    watcher *seen = user;
    const flow_history *history = flow_model_history(model);
    seen->loss_sum += report->loss;
    seen->loss_count++;
    if (progress_due(&seen->bar)) {
        char detail[80];
        snprintf(detail, sizeof detail,
                 history->validation_rows ? "loss %.4g  validation %.4g" : "loss %.4g",
                 seen->loss_sum / (double)seen->loss_count,
                 history->points[history->point_count - 1].validation_loss);
        progress_show(&seen->bar, history->step, detail);
        seen->loss_sum = 0;
        seen->loss_count = 0;
    }
    /* The log is not worth ending the run for. Its last writing reports any failure. */
    if (seen->log && seen->logged_points < history->point_count)
        write_log(seen->log, history, NULL);
    seen->logged_points = history->point_count;
    return !stop_requested;
}

static void announce(const flow_model *model, const nn_team *team)
{
    const flow_recipe *recipe = flow_model_recipe(model);
    char network[100];
    if (recipe->numbers == FLOW_NUMBERS_MASKED)
        snprintf(network, sizeof network, "a masked flow (width %d, depth %d)",
                 recipe->masked_width, recipe->masked_depth);
    else
        snprintf(network, sizeof network, "%s (width %d, depth %d, %" PRId64 " parameters)",
                 recipe->arch == FLOW_OWN_FIELD ? "a plug-in"
                                                : flow_recipe_get(recipe, "arch").text,
                 recipe->width, recipe->depth, nn_params_size(flow_model_params(model)));
    command_note("Training %s for %s%" PRId64 " steps of %" PRId64 " rows.", network,
                 recipe->patience ? "up to " : "", recipe->steps, recipe->batch);
    if (team->size > 1)
        command_note("%d ranks share each batch.", team->size);
    if (flow_model_history(model)->step > 0)
        command_note("Resuming after step %" PRId64 ".", flow_model_history(model)->step);
}

static void sum_up(const flow_model *model, const char *path, double seconds)
{
    const flow_history *history = flow_model_history(model);
    command_note("Saved %s after %" PRId64 " steps, in %.1f s.", path, history->step, seconds);
    for (int i = 0; history->validation_rows && i < history->point_count; i++)
        if (history->points[i].step == history->kept_step)
            command_note("It keeps the weights of step %" PRId64 ", whose loss is %.4g on %" PRId64
                         " held-out rows.",
                         history->kept_step, history->points[i].validation_loss,
                         history->validation_rows);
}

bool training_run(flow_model *model, const flow_task *task, const training_options *options)
{
    const flow_history *history = flow_model_history(model);
    flow_fit_options fit = options->fit;
    bool writes = fit.team.rank == 0;
    const char *log = writes ? options->log : NULL;
    announce(model, &fit.team);
    watcher seen = {progress_start("steps", history->step, flow_model_recipe(model)->steps),
                    nn_file_is_direct(log) ? NULL : log};
    fit.progress = watch;
    fit.user = &seen;
    catch_signals();
    ad_error error;
    bool ok = flow_model_train(model, task, &fit, &error);
    double seconds = progress_end(&seen.bar);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    if (!writes && history->status == FLOW_DIVERGED)
        return false; /* the first rank has weights to save before it ends the job */
    if (log && history->status == FLOW_DIVERGED)
        write_log(log, history, NULL);
    command_check(ok && (!log || write_log(log, history, &error)), &error);
    if (history->status != FLOW_FINISHED)
        return false;
    sum_up(model, fit.path, seconds);
    bool is_masked = flow_model_recipe(model)->numbers == FLOW_NUMBERS_MASKED;
    if (writes && flow_model_learnt_nothing(model) && is_masked)
        command_print("tapeflow-train: the run learnt nothing: no step did better than the weights "
                      "that it started with, which the model keeps. That is right if the columns "
                      "are unrelated, since each has its own law from the start.\n");
    else if (writes && flow_model_learnt_nothing(model))
        command_print("tapeflow-train: the run learnt nothing: no step did better than the weights "
                      "that it started with, which the model keeps. Try more rows, more --steps or "
                      "another --lr.\n");
    if (writes && options->plot)
        write_plot(options->plot, model, task);
    return true;
}
