#include "tools/inputs.h"

static const char *encoding;
static int header, decimal;

const option_entry input_options[] = {
    {"encoding", "NAME", "the encoding of text files (UTF-8)", .text = &encoding},
    {"header", "auto|yes|no", "whether the first row names the columns", .choice = &header},
    {"decimal", "auto|.|,", "the decimal mark", .choice = &decimal},
    {0}};

flow_table *input_table(const char *name, flow_read_options options)
{
    options.encoding = encoding;
    options.header = (flow_header)header;
    options.decimal = "\0.,"[decimal];
    ad_error error;
    flow_table *table = flow_table_read(name, &options, &error);
    command_check(table, &error);
    command_note_lines(flow_table_notes(table));
    return table;
}

static const char *plugin_path;

const option_entry plugin_options[] = {
    {"arch", "PLUGIN.so", "the plug-in that the model was trained with", .text = &plugin_path},
    {0}};

const char *input_plugin_path(void)
{
    return plugin_path;
}

nn_field input_plugin(const char *path)
{
    ad_error error;
    nn_field field = path ? nn_plugin_load(path, &error) : NULL;
    command_check(field || !path, &error);
    return field;
}

flow_model *input_model(const char *path)
{
    ad_error error;
    flow_model *model = flow_model_load(path, input_plugin(plugin_path), &error);
    command_check(model, &error);
    return model;
}
