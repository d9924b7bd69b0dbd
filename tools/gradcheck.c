#include "tools/recipe_options.h"
#include <stdlib.h>
#include <string.h>

enum { SMALL_WIDTH = 8, SMALL_DEPTH = 2 };

static ad_check_options check;
static bool on_images;
static const char *shape_text;
static char checked[32]; /* what the next reports are about */
static int failures;

static const option_entry options[] = {
    INCLUDE(network_options),
    INCLUDE(flow_options),
    HEADING("Check"),
    NUMBER(on_images, "images", NULL, "check on small images, not on rows of 3 numbers"),
    TEXT(shape_text, "shape", "A,B", "or on arrays of this shape"),
    NUMBER(check.tolerance, "tolerance", "E",
           "on an error, as a share of the gradient's norm (1e-6)", .low = 1e-30),
    NUMBER(check.seed, "seed", "N", "of the weights, points and directions (0)"),
    {{0}}};

static const command tool = {
    "tapeflow-gradcheck",
    "[MODEL]",
    "check derivatives against finite differences",
    "Checks the tape's derivatives against float64 central differences, with randomised weights: "
    "the gradients of the loss and of a short solve in each parameter tensor, and the network's "
    "derivatives in x and t. It prints "
    "the worst relative error of each. It checks MODEL, or the flow that the options describe, or "
    "with neither, every op and built-in network.",
    "tapeflow-gradcheck\n"
    "tapeflow-gradcheck --arch ./mine.so --meanflow\n"
    "tapeflow-gradcheck wine.safetensors",
    0,
    1,
    options};

static void report(const char *name, double error, bool passed, void *user)
{
    (void)user;
    if (!command_quiet || !passed)
        printf("%-6s %8.1e  %s: %s\n", passed ? "ok" : "FAILED", error, checked, name);
}

static void count_failure(bool ok, const ad_error *error)
{
    if (!ok)
        printf("%s: %s\n", checked, error->message);
    failures += !ok;
}

static void check_flow(const flow_spec *spec, const nn_params *params, const char *name)
{
    ad_error error;
    snprintf(checked, sizeof checked, "%s loss", name);
    if (spec->path.own.missing)
        command_note("The model does not hold its path, so its loss cannot be checked.");
    else
        count_failure(flow_check_gradient(spec, params, NULL, &check, &error), &error);
    snprintf(checked, sizeof checked, "%s solve", name);
    if (!flow_network(spec).tokens)
        count_failure(flow_check_solve_gradient(spec, params, &check, &error), &error);
    snprintf(checked, sizeof checked, "%s field", name);
    nn_network network = flow_network(spec);
    count_failure(nn_network_check(&network, params, &check, &error), &error);
}

static ad_shape read_shape(void)
{
    ad_shape shape = {0};
    for (char *end = NULL; !end || *end;) {
        long size = strtol(end ? end + 1 : shape_text, &end, 10);
        if (size < 1 || size > 1 << 16 || (*end && *end != ',') || shape.rank == AD_MAX_RANK - 1)
            command_misuse("--shape takes 1 to %d sizes, such as 4,2, and not %s", AD_MAX_RANK - 1,
                           shape_text);
        shape.dims[shape.rank++] = size;
    }
    return shape;
}

/* Small sizes, unless others are given, on rows with a class and conditions. */
static void check_recipe(flow_recipe small)
{
    small.width = small.width == FLOW_AUTO ? SMALL_WIDTH : small.width;
    small.depth = small.depth == FLOW_AUTO ? SMALL_DEPTH : small.depth;
    bool images = on_images || small.arch == FLOW_UNET || small.arch == FLOW_DIT;
    flow_layout layout = {images ? AD_SHAPE(10, 6, 2) : AD_SHAPE(3), .condition_count = 2,
                          .guided_count = 2, .class_count = 3};
    layout.point = shape_text ? read_shape() : layout.point;
    layout.is_array = shape_text && layout.point.rank > 1;
    flow_spec spec;
    ad_error error;
    command_check(flow_recipe_plan(&small, &layout, 1000, input_plugin(), &spec, &error), &error);
    recipe_options_check_used(&small);
    nn_params *params = flow_init(&spec, AD_F64, check.seed, &error);
    command_check(params, &error);
    check_flow(&spec, params, flow_recipe_get(&small, "arch").text);
    nn_params_free(params);
}

static void check_file(const char *path)
{
    flow_model *model = input_model(path);
    check_flow(flow_model_spec(model), flow_model_params(model), "model");
    flow_model_free(model);
}

static void check_everything(void)
{
    ad_error error;
    snprintf(checked, sizeof checked, "op");
    count_failure(ad_check_ops(&check, &error), &error);
    for (recipe.arch = 0; recipe.arch < FLOW_OWN_FIELD; recipe.arch++)
        check_recipe(recipe);
}

int main(int argc, char **argv)
{
    recipe = flow_recipe_defaults();
    const char *path = command_parse(&tool, argc, argv)[0];
    recipe_options_finish();
    check.report = report;
    int choices = command_count_given("Network") + command_count_given("Path and objective") +
                  on_images + !!shape_text;
    command_only_if(!on_images, "shape", "cannot go with --images");
    if (path && choices > (plugin_path != NULL))
        command_misuse(
            "MODEL decides the network and the path: only --arch PLUGIN.so can be added");
    if (source_name && strcmp(source_name, "data") != 0)
        command_misuse("the check reads no file: --source takes normal, uniform or data");
    if (path)
        check_file(path);
    else if (choices)
        check_recipe(recipe);
    else
        check_everything();
    if (failures)
        command_fail("a derivative does not match finite differences");
    return command_finish();
}
