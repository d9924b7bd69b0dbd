#include "tools/inputs.h"
#include "tools/pictures/pictures.h"

static flow_read_options text_form;

const option_entry input_options[] = {GROUP(flow_read_option, text_form, "Text"), {{0}}};

static int size;

const option_entry size_options[] = {NUMBER(size, "size", "N",
                                            "crop and resize a folder's pictures to N x N",
                                            .low = 5, .high = 1024),
                                     {{0}}};

flow_table *input_table(const char *name, flow_read_options options)
{
    options.encoding = text_form.encoding;
    options.header = text_form.header;
    options.decimal = text_form.decimal;
    ad_error error;
    bool is_folder = pictures_is_folder(name);
    command_only_if(is_folder || options.like, "size", "needs a folder of pictures");
    flow_table *table =
        is_folder ? pictures_read(name, size, options) : flow_table_read(name, &options, &error);
    command_check(table, &error);
    command_note("%s", flow_table_notes(table));
    return table;
}

const char *plugin_path;

const option_entry plugin_options[] = {
    INPUT(plugin_path, "arch", "PLUGIN.so", "the plug-in that the model was trained with"), {{0}}};

nn_field input_plugin(void)
{
    ad_error error;
    nn_field field = plugin_path ? nn_plugin_load(plugin_path, &error) : NULL;
    command_check(field || !plugin_path, &error);
    return field;
}

static flow_model *load(const char *path, bool resumes)
{
    ad_error error;
    flow_model *model =
        (resumes ? flow_model_load : flow_model_load_to_use)(path, input_plugin(), &error);
    if (!model && !plugin_path && error.kind == AD_ERROR_ARGUMENT)
        command_fail("%s: --arch PLUGIN.so", error.message);
    command_check(model, &error);
    return model;
}

flow_model *input_model(const char *path)
{
    return load(path, false);
}

flow_model *input_checkpoint(const char *path)
{
    return load(path, true);
}
