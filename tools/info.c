#include "tools/inputs.h"
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static bool as_json;

static const option_entry options[] = {
    HEADING("Options"),
    NUMBER(as_json, "json", NULL, "print JSON, with the whole loss curve"),
    INCLUDE(plugin_options),
    {{0}}};

static const command tool = {
    "tapeflow-info",
    "MODEL",
    "describe a model",
    "Checks MODEL, and prints its columns, network, recipe and validation figures. It needs no "
    "plug-in, but checks that one which is given fits.",
    "tapeflow-info wine.safetensors\n"
    "tapeflow-info wine.safetensors --json",
    1,
    1,
    options};

static void print_line(const char *key, const json_t *value)
{
    char *text = json_is_string(value)
                     ? strdup(json_string_value(value))
                     : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    if (!text)
        command_fail("out of memory");
    printf("  %-*s%s\n", *key ? 22 : 0, key, command_printable(text));
    free(text);
}

static void print_description(const char *text)
{
    json_t *description = json_loads(text, 0, NULL), *section, *value;
    if (!description)
        command_fail("out of memory");
    json_object_del(json_object_get(description, "training"), "curve");
    const char *title, *key;
    size_t index;
    json_object_foreach (description, title, section) {
        printf("%s:\n", title);
        if (json_is_string(section))
            print_line("", section);
        json_array_foreach (section, index, value)
            print_line("", value);
        json_object_foreach (section, key, value)
            print_line(key, value);
    }
    json_decref(description);
}

int main(int argc, char **argv)
{
    const char *path = command_parse(&tool, argc, argv)[0];
    if (plugin_path)
        flow_model_free(input_model(path));
    ad_error error;
    char *text = flow_model_describe(path, &error);
    command_check(text, &error);
    if (as_json)
        puts(text);
    else
        print_description(text);
    free(text);
    return command_finish();
}
