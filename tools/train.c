#include "tools/pictures/pictures.h"
#include "tools/plot.h"
#include "tools/recipe_options.h"
#include "tools/team.h"
#include "tools/training.h"
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static flow_read_options reading;
static flow_strings source_where;
static training_options training;
static const char *teacher_path, *init_path;
static bool resume, force;

static const option_entry options[] = {
    HEADING("Data"),
    GROUP(flow_read_option, reading, "Data"),
    LIST(source_where, "source-where", "COLUMN=VALUE", "as --where, for --source"),
    RECIPE(recipe, "Data"),
    INCLUDE(input_options),
    INCLUDE(size_options),
    INCLUDE(flow_options),
    INPUT(teacher_path, "reflow", "MODEL", "learn straighter paths from this model's pairs"),
    INCLUDE(network_options),
    HEADING("Masked flow"),
    RECIPE(recipe, "Masked flow"),
    HEADING("Optimiser"),
    RECIPE(recipe, "Optimiser"),
    HEADING("Run"),
    OUTPUT(training.fit.path, "output", "MODEL", "the safetensors file to write"),
    NUMBER(resume, "resume", NULL, "go on with MODEL, from the same data and options"),
    INPUT(init_path, "init", "MODEL", "fine-tune this model on DATA"),
    NUMBER(force, "force", NULL, "replace MODEL"),
    NUMBER(training.fit.checkpoint_every, "checkpoint-every", "N",
           "save every N steps (at least once a minute)", .low = 1),
    OUTPUT(training.log, "log", "FILE.csv", "write the losses"),
    OUTPUT(training.plot, "plot", "FILE", "draw data, samples, trajectories and losses"),
    RECIPE(recipe, "Run"),
    {{0}}};

static const command tool = {
    "tapeflow-train",
    "DATA -o MODEL",
    "learn a flow from data",
    "Learns a flow from noise, or from other data, to DATA: a table, .npy or IDX file, a folder of "
    "pictures, - for "
    "standard input, or one of moons, 8gaussians, checkerboard, spirals and scurve. Whatever is "
    "not given is chosen to suit the data. Ctrl-C saves, and --resume goes on.",
    "tapeflow-train wine.csv -o wine.safetensors --plot wine.png\n"
    "tapeflow-train moons --source 8gaussians --coupling ot -o bridge.safetensors\n"
    "tapeflow-train images.npy --labels labels.npy -o images.safetensors\n"
    "tapeflow-train photos --size 32 -o photos.safetensors\n"
    "mpirun -n 4 tapeflow-train big.csv --batch 4096 -o big.safetensors",
    1,
    1,
    options};

static bool file_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !nn_file_is_direct(path);
}

static void check_call(const char *data_name, bool writes)
{
    const char *path = training.fit.path;
    if (!path || strcmp(path, "-") == 0)
        command_misuse("name the model's file with -o MODEL");
    if (training.log && strcmp(training.log, "-") == 0)
        command_misuse("--log takes a file, which is rewritten as training goes on");
    command_only_if(!resume, "force", "cannot go with --resume");
    command_only_if(!nn_file_is_direct(path), "checkpoint-every",
                    "needs -o to name a file, since a pipe takes only one model");
    ad_error error;
    command_check_call(flow_fit_check_asked(command_asked(), &error), &error);
    command_only_if(!teacher_path && !init_path, "size", "cannot go with a model that decides it");
    command_only_if(reading.condition || reading.labels || teacher_path || init_path ||
                        pictures_is_folder(data_name),
                    "condition-dropout", "needs --condition or --labels");
    command_only_if(source_name, "source-where", "needs --source DATA");
    command_only_if(recipe.coupling != FLOW_PAIRED || source_name, "coupling",
                    "paired needs --source DATA");
    plot_check(training.plot);
    if (!writes)
        return;
    command_check_outputs();
    if (!nn_file_is_direct(training.log)) /* a pipe's reader would take the check for the log */
        training_check_log(training.log);
    command_check(nn_file_claim(path, &error), &error);
    if (file_exists(path) && !resume && !force)
        command_fail("%s exists: --resume goes on with it, and --force replaces it", path);
}

/* A plug-in may learn from a built-in network. */
static flow_model *load_teacher(void)
{
    flow_model *built_in = plugin_path ? flow_model_load_to_use(teacher_path, NULL, NULL) : NULL;
    return built_in ? built_in : input_model(teacher_path);
}

/* The source's columns are those that the data's turn out to be. */
static flow_table *read_source(const flow_table *data, const char *data_name)
{
    flow_read_options like_data = {.where = source_where,
                                   .drop_missing = reading.drop_missing,
                                   .like = reading.like,
                                   .builtin_seed = 1};
    if (strcmp(source_name, data_name) == 0)
        like_data.columns = reading.columns;
    ad_error error;
    flow_codec *codec = reading.like ? NULL : flow_codec_fit(data, NULL, FLOW_SCALE_NONE, &error);
    like_data.like = codec ? codec : reading.like;
    command_check(like_data.like, &error);
    flow_table *source = input_table(source_name, like_data);
    flow_codec_free(codec);
    return source;
}

static flow_model *open_model(const flow_task *task)
{
    const char *path = training.fit.path;
    ad_error error;
    if (!resume || !file_exists(path)) {
        if (resume)
            command_note("There is no %s yet, so training starts afresh.", path);
        flow_model *model = flow_model_create(task, &recipe, &error);
        command_check(model, &error);
        return model;
    }
    flow_model *model = input_checkpoint(path);
    if (!command_given("seed"))
        recipe.seed = flow_model_recipe(model)->seed;
    if (!flow_model_resume(model, task, &recipe, &error))
        command_fail("%s: %s", path, error.message);
    return model;
}

int main(int argc, char **argv)
{
    recipe = flow_recipe_defaults();
    const char *data_name = command_parse(&tool, argc, argv)[0];
    recipe_options_finish();
    nn_team team = training.fit.team = team_join();
    command_quiet |= team.rank > 0;
    check_call(data_name, team.rank == 0);

    nn_field field = input_plugin();
    flow_model *teacher = teacher_path ? load_teacher() : NULL;
    flow_model *init = init_path ? input_model(init_path) : NULL;
    reading.like = flow_model_codec(init ? init : teacher);
    flow_table *data = input_table(data_name, reading);
    flow_table *source = source_name ? read_source(data, data_name) : NULL;
    flow_task task = {data, source, teacher, field, init};
    flow_model *model = open_model(&task);
    recipe_options_check_used(flow_model_recipe(model));
    command_note("%s has %" PRId64 " rows:", data_name, flow_table_rows(data));
    command_note("%s", flow_codec_describe(flow_model_codec(model)));

    bool finished = training_run(model, &task, &training);
    team_leave(team);
    if (!finished && team.rank == 0)
        command_fail("stopped after step %" PRId64 ", and saved %s. To go on, repeat the command "
                     "with --resume%s.",
                     flow_model_history(model)->step, training.fit.path,
                     force ? " instead of --force" : "");
    flow_model_free(model);
    flow_model_free(teacher);
    flow_model_free(init);
    flow_table_free(source);
    flow_table_free(data);
    return command_finish();
}
