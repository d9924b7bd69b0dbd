#include "tools/recipe_options.h"
#include <string.h>

flow_recipe recipe;
const char *source_name;

/* Two options can also name a file here. */
const option_entry network_options[] = {
    HEADING("Network"),
    INPUT(plugin_path, "arch", "NAME",
          "mlp, resmlp (for tables), unet (for images), dit, or a plug-in such as ./mine.so"),
    RECIPE(recipe, "Network"),
    {{0}}};

const option_entry flow_options[] = {
    HEADING("Path and objective"),
    INPUT(source_name, "source", "SOURCE",
          "where the flow starts: normal (the default), uniform, or DATA"),
    RECIPE(recipe, "Path and objective"),
    {{0}}};

/* Text that is no other choice of the option stays, as the name of a file. */
static void choose_or_keep(const char **text, const char *name, const char *choice_for_files)
{
    if (*text && strcmp(*text, choice_for_files) != 0 &&
        flow_recipe_set(&recipe, name, *text, NULL))
        *text = NULL;
    else if (*text)
        flow_recipe_set(&recipe, name, choice_for_files, NULL);
}

void recipe_options_finish(void)
{
    choose_or_keep(&source_name, "source", "data");
    choose_or_keep(&plugin_path, "arch", "own");
    if (plugin_path && !strpbrk(plugin_path, "./"))
        command_misuse("--arch takes mlp, resmlp, unet, dit or a plug-in's file, not '%s'",
                       plugin_path);
    ad_error error;
    command_check_call(flow_recipe_check(&recipe, &error), &error);
}

void recipe_options_check_used(const flow_recipe *complete)
{
    ad_error error;
    command_check_call(flow_recipe_check_asked(complete, command_asked(), &error), &error);
}
