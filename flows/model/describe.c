#include "flows/model/model.h"
#include <string.h>

static json_int_t count_weights(const nn_archive *archive, const char *prefix)
{
    uint64_t total = 0;
    const char *name;
    json_t *tensor;
    json_object_foreach (archive->tensors, name, tensor) {
        uint64_t size =
            strncmp(name, prefix, strlen(prefix)) == 0 && !strchr(name + strlen(prefix), '/');
        size_t axis;
        const json_t *length;
        json_array_foreach (json_object_get(tensor, "shape"), axis, length)
            size *= (uint64_t)json_integer_value(length);
        total += size;
    }
    return (json_int_t)total;
}

static json_t *lines_of(const char *text)
{
    json_t *lines = json_array();
    for (; *text; text += *text == '\n') {
        size_t length = strcspn(text, "\n");
        lines = nn_json_append(lines, json_stringn(text, length));
        text += length;
    }
    return lines;
}

static json_t *describe_network(const flow_model *model, const nn_archive *archive)
{
    const flow_layout *layout = flow_codec_layout(model->codec);
    flow_spec spec = flow_recipe_spec(&model->recipe, layout, NULL);
    const char *reason;
    flow_verdict verdict = flow_regularity(&spec, &reason);
    json_t *point = json_array();
    for (int axis = 0; axis < layout->point.rank; axis++)
        point = nn_json_append(point, json_integer(layout->point.dims[axis]));
    return json_pack(
        "{s:I, s:I, s:o, s:i, s:i, s:b, s:s, s:s}", "parameters", count_weights(archive, ""),
        "masked-parameters", count_weights(archive, "masked/"), "coordinates", point, "conditions",
        layout->condition_count, "classes", layout->class_count, "own-path", model->has_own_path,
        "smooth-and-lipschitz", flow_verdict_names[verdict], "because", reason);
}

static json_t *describe_training(const flow_model *model)
{
    const flow_learnt *learnt = &model->learnt[flow_model_leader(model)];
    json_t *training = flow_history_to_json(learnt);
    json_object_del(training, "run");
    const flow_fit_point *kept = flow_history_kept(&learnt->history);
    return kept && learnt->history.validation_rows
               ? nn_json_set(training, "validation-loss", json_real(kept->validation_loss))
               : training;
}

char *flow_model_describe(const char *path, ad_error *error)
{
    if (!ad_given(path, "path", error))
        return NULL;
    nn_archive archive;
    char *text = NULL;
    flow_model *model =
        nn_archive_open(&archive, path, "resume/", error) ? flow_model_alloc(error) : NULL;
    if (model && flow_model_read_metadata(model, &archive, error))
        text = nn_json_print(json_pack("{s:O, s:o, s:o, s:o, s:o}", "format",
                                       json_object_get(archive.metadata, "tapeflow"), "columns",
                                       lines_of(flow_codec_describe(model->codec)), "network",
                                       describe_network(model, &archive), "recipe",
                                       flow_recipe_to_json(&model->recipe), "training",
                                       describe_training(model)),
                             error);
    flow_model_free(model);
    nn_archive_close(&archive);
    if (!text)
        ad_fail_within(error, "%s", path);
    return text;
}
