#include "tools/column_options.h"
#include "tools/inputs.h"
#include "tools/plot.h"
#include "tools/recipe_options.h"
#include "tools/team.h"
#include "tools/training.h"
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static flow_strings source_where;
static training_options training;
static const char *teacher_path;
static int missing;
static bool resume, force;

static const option_entry options[] = {
    {.help = "Data"},
    {.more = column_options},
    {"source-where", "COLUMN=VALUE", "as --where, for --source", .list = &source_where},
    {"scale", "NAME", "how columns are mapped for the network (auto)",
     .choice = &chosen.recipe.scale, .names = flow_scale_names},
    {"missing", "model|drop", "what becomes of rows with empty cells", .choice = &missing},
    {"val-fraction", "F", "the share of rows held out (0.1); 0 keeps the last weights",
     .real = &chosen.recipe.val_fraction},
    {.more = input_options},
    {.more = flow_options},
    {"reflow", "MODEL", "learn straighter paths from this model's pairs", .text = &teacher_path},
    {.more = network_options},
    {.more = optimiser_options},
    {.help = "Run"},
    {"output", "MODEL", "the safetensors file to write", 'o', .text = &training.fit.path},
    {"resume", NULL, "go on with MODEL, from the same data and options", .flag = &resume},
    {"force", NULL, "replace MODEL", .flag = &force},
    {"checkpoint-every", "N", "save every N steps (at least once a minute)",
     .count = &training.fit.checkpoint_every, .low = 1},
    {"log", "FILE.csv", "write the losses", .text = &training.log},
    {"plot", "FILE", "draw data, samples, trajectories and losses", .text = &training.plot},
    {"seed", "N", "of the first weights and of every draw (0)", .seed = &chosen.recipe.seed},
    {0}};

static const command tool = {
    "tapeflow-train",
    "DATA -o MODEL",
    "learn a flow from data",
    "Learns a flow from noise, or from other data, to DATA: a table, .npy or IDX file, - for "
    "standard input, or one of moons, 8gaussians, checkerboard, spirals and scurve. Whatever is "
    "not "
    "given is chosen to suit the data. Ctrl-C saves, and --resume goes on.",
    "tapeflow-train wine.csv -o wine.safetensors --plot wine.png\n"
    "tapeflow-train moons --source 8gaussians --coupling ot -o bridge.safetensors\n"
    "tapeflow-train images.npy --labels labels.npy -o images.safetensors\n"
    "mpirun -n 4 tapeflow-train big.csv --batch 4096 -o big.safetensors",
    1,
    1,
    options};

static bool file_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !nn_file_is_direct(path);
}

static void check_call(const char *data, bool writes)
{
    const char *path = training.fit.path;
    if (!path || strcmp(path, "-") == 0)
        command_misuse("name the model's file with -o MODEL");
    if (training.log && strcmp(training.log, "-") == 0)
        command_misuse("--log takes a file, which is rewritten as training goes on");
    command_only_if(!resume, "force", "cannot go with --resume");
    command_only_if(!nn_file_is_direct(path), "checkpoint-every",
                    "needs -o to name a file, since a pipe takes only one model");
    command_only_if(chosen.source, "source-where", "needs --source DATA");
    command_only_if(!teacher_path, "columns type condition entity keep-rare scale coupling",
                    "cannot go with --reflow, whose model decides it");
    command_only_if(column_choices.condition || column_choices.labels || teacher_path,
                    "condition-dropout", "needs --condition or --labels");
    command_only_if(chosen.recipe.coupling != FLOW_PAIRED || chosen.source, "coupling",
                    "paired needs --source DATA");
    plot_check(training.plot);
    if (!writes)
        return;
    const char *outputs[] = {path, training.log, training.plot};
    const char *inputs[] = {data, chosen.source, column_choices.labels, teacher_path,
                            chosen.plugin};
    command_check_outputs(outputs, COUNT(outputs), inputs, COUNT(inputs));
    if (!nn_file_is_direct(training.log)) /* a pipe's reader would take the check for the log */
        training_check_log(training.log);
    ad_error error;
    command_check(nn_file_claim(path, &error), &error);
    if (file_exists(path) && !resume && !force)
        command_fail("%s exists: --resume goes on with it, and --force replaces it", path);
}

static flow_model *load_teacher(nn_field field)
{
    ad_error error;
    flow_model *teacher = field ? flow_model_load(teacher_path, field, &error) : NULL;
    if (!teacher) /* a plug-in may learn from a built-in network */
        teacher = flow_model_load(teacher_path, NULL, field ? NULL : &error);
    command_check(teacher, &error);
    return teacher;
}

/* The source's columns are those that the data's turn out to be. */
static flow_table *read_source(const flow_table *data, const char *data_name)
{
    flow_read_options like_data = {.where = source_where,
                                   .drop_missing = column_choices.drop_missing,
                                   .like = column_choices.like,
                                   .builtin_seed = 1};
    if (strcmp(chosen.source, data_name) == 0)
        like_data.columns = column_choices.columns;
    ad_error error;
    flow_codec *codec =
        column_choices.like ? NULL : flow_codec_fit(data, NULL, FLOW_SCALE_NONE, &error);
    like_data.like = codec ? codec : column_choices.like;
    command_check(like_data.like, &error);
    flow_table *source = input_table(chosen.source, like_data);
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
        flow_model *model = flow_model_create(task, &chosen.recipe, &error);
        command_check(model, &error);
        return model;
    }
    flow_model *model = flow_model_load(path, task->field, &error);
    command_check(model, &error);
    if (!command_given("seed"))
        chosen.recipe.seed = flow_model_recipe(model)->seed;
    if (!flow_model_resume(model, task, &chosen.recipe, &error))
        command_fail("%s: %s", path, error.message);
    return model;
}

int main(int argc, char **argv)
{
    chosen.recipe = flow_recipe_defaults();
    const char *data_name = command_parse(&tool, argc, argv).operands[0];
    recipe_options_finish();
    nn_team team = training.fit.team = team_join();
    if (team.rank > 0)
        command_silence();
    check_call(data_name, team.rank == 0);

    nn_field field = input_plugin(chosen.plugin);
    flow_model *teacher = teacher_path ? load_teacher(field) : NULL;
    column_choices.like = teacher ? flow_model_codec(teacher) : NULL;
    column_choices.drop_missing = missing;
    flow_table *data = input_table(data_name, column_choices);
    flow_table *source = chosen.source ? read_source(data, data_name) : NULL;
    flow_task task = {data, source, teacher, field};
    flow_model *model = open_model(&task);
    recipe_options_check_used(flow_model_recipe(model));
    command_note("%s has %" PRId64 " rows:", data_name, flow_table_rows(data));
    command_note_lines(flow_codec_describe(flow_model_codec(model)));

    bool finished = training_run(model, &task, &training);
    team_leave(team);
    if (!finished && team.rank == 0)
        command_fail("stopped after step %" PRId64 ", and saved %s. To go on, repeat the command "
                     "with --resume%s.",
                     flow_model_history(model)->step, training.fit.path,
                     force ? " instead of --force" : "");
    flow_model_free(model);
    flow_model_free(teacher);
    flow_table_free(source);
    flow_table_free(data);
    return command_finish();
}
