/* The model file, as docs/model-format.md describes it. */
#include "flows/model/model.h"
#include <string.h>

#define FORMAT "2"

/* For each network: its weights, and then the stores of resuming. */
enum { GROUPS = 1 + RESUME_STORES };
static const char *const prefixes[FLOW_NETWORKS * GROUPS] = {"",
                                                             "resume/weights/",
                                                             "resume/average/",
                                                             "resume/first-moment/",
                                                             "resume/second-moment/",
                                                             "masked/",
                                                             "resume/masked/weights/",
                                                             "resume/masked/average/",
                                                             "resume/masked/first-moment/",
                                                             "resume/masked/second-moment/"};

static const char *const history_keys[FLOW_NETWORKS] = {"training", "masked-training"};

/* ---- Saving ---- */

/* Takes `value`, and gives its text as a string, since safetensors metadata holds only those. */
static json_t *quoted(json_t *value)
{
    char *text = nn_json_text(value, JSON_COMPACT, 0);
    json_t *string = json_string(text);
    free(text);
    json_decref(value);
    return string;
}

static json_t *make_metadata(const flow_model *model, ad_error *error)
{
    bool own = model->recipe.arch == FLOW_OWN_FIELD;
    double signature[SIGNATURE_SIZE];
    char *codec = !own || flow_model_signature(model, signature, error)
                      ? flow_codec_to_json(model->codec, error)
                      : NULL;
    if (!codec)
        return NULL;
    json_t *metadata = json_pack("{s:s, s:o, s:s}", "tapeflow", FORMAT, "recipe",
                                 quoted(flow_recipe_to_json(&model->recipe)), "codec", codec);
    free(codec);
    for (int i = 0; i < FLOW_NETWORKS; i++)
        if (model->learnt[i].weights)
            metadata = nn_json_set(metadata, history_keys[i],
                                   quoted(flow_history_to_json(&model->learnt[i])));
    if (model->has_own_path)
        metadata = nn_json_set(metadata, "own-path", json_string("true"));
    if (model->annotation)
        metadata = nn_json_set(metadata, "annotation", json_incref(model->annotation));
    if (own) {
        json_t *numbers = json_array();
        for (int i = 0; i < SIGNATURE_SIZE; i++)
            numbers = nn_json_append(numbers, json_real(signature[i]));
        metadata = nn_json_set(metadata, "witness", quoted(numbers));
    }
    if (!metadata)
        ad_no_memory(error);
    return metadata;
}

static bool write_model(const flow_model *model, nn_archive_target *target, ad_error *error)
{
    if (!ad_given(model, "model", error))
        return false;
    nn_archive_group groups[FLOW_NETWORKS * GROUPS];
    for (int i = 0; i < FLOW_NETWORKS * GROUPS; i++) {
        const flow_learnt *learnt = &model->learnt[i / GROUPS];
        groups[i] = (nn_archive_group){prefixes[i], i % GROUPS ? learnt->resume[i % GROUPS - 1]
                                                               : learnt->weights};
    }
    json_t *metadata = make_metadata(model, error);
    bool ok = metadata ? nn_archive_write(target, metadata, FLOW_NETWORKS * GROUPS, groups, error)
                       : nn_archive_unwritten(target, error);
    json_decref(metadata);
    return ok;
}

bool flow_model_save(const flow_model *model, const char *path, ad_error *error)
{
    return ad_given(path, "path", error) && write_model(model, &(nn_archive_target){path}, error);
}

void *flow_model_to_bytes(const flow_model *model, size_t *size, ad_error *error)
{
    nn_archive_target memory = {0};
    write_model(model, &memory, error);
    *size = memory.size;
    return memory.bytes;
}

/* ---- Loading ---- */

static const char *text_of(const nn_archive *archive, const char *key)
{
    const char *text = json_string_value(json_object_get(archive->metadata, key));
    return text ? text : "";
}

static json_t *parse_entry(const nn_archive *archive, const char *key, ad_error *error)
{
    const char *text = text_of(archive, key);
    json_t *json = nn_json_parse(text, strlen(text));
    if (!json && errno == ENOMEM)
        ad_no_memory(error);
    else if (!json)
        ad_fail_as(error, AD_ERROR_DATA, "its entry \"%s\" is not JSON", key);
    return json;
}

bool flow_model_lacks(const char *part, const char *name, ad_error *error)
{
    return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                      "it needs the %s \"%.80s\", which tapeflow %s lacks", part, name,
                      TAPEFLOW_VERSION);
}

/* The first key of `stored`, at any depth, that `known` does not have, or NULL. */
static const char *unknown_key(json_t *stored, const json_t *known)
{
    const char *key, *unknown = NULL;
    json_t *value;
    json_object_foreach (stored, key, value) {
        const json_t *twin = json_object_get(known, key);
        unknown = unknown ? unknown : twin ? unknown_key(value, twin) : key;
    }
    return unknown;
}

/* Takes `known`, which is how this version would write what it has read of `stored`. To pass over
 * the rest could give wrong samples. */
static bool read_whole(json_t *stored, json_t *known, const char *part, ad_error *error)
{
    if (!known)
        return ad_no_memory(error);
    const char *unknown = unknown_key(stored, known);
    json_decref(known);
    return !unknown || flow_model_lacks(part, unknown, error);
}

/* Whether the first `length` bytes of `name` are one of the names. */
static bool is_among(const char *name, size_t length, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (strlen(names[i]) == length && memcmp(name, names[i], length) == 0)
            return true;
    return false;
}

static bool knows_every_part(const nn_archive *archive, ad_error *error)
{
    static const char *const entries[] = {"crc32",    "tapeflow",        "recipe",
                                          "codec",    "training",        "witness",
                                          "own-path", "masked-training", "annotation"};
    const char *name;
    json_t *value;
    json_object_foreach (archive->metadata, name, value)
        if (!is_among(name, strlen(name), entries, sizeof entries / sizeof *entries))
            return flow_model_lacks("entry", name, error);
    json_object_foreach (archive->tensors, name, value) {
        const char *slash = strrchr(name, '/');
        if (slash && !is_among(name, slash + 1 - name, prefixes, FLOW_NETWORKS * GROUPS))
            return flow_model_lacks("tensor", name, error);
    }
    return true;
}

/* What would be a caller's mistake is a fault of the file when it comes from there. */
static bool blame_file(ad_error *error)
{
    return error && error->kind == AD_ERROR_ARGUMENT &&
           ad_fail_as(error, AD_ERROR_DATA, "%s", error->message);
}

static bool read_history(flow_model *model, const nn_archive *archive, int network, ad_error *error)
{
    if (network == FLOW_MASKED && !*text_of(archive, history_keys[network]))
        return true;
    flow_learnt *learnt = &model->learnt[network];
    json_t *json = parse_entry(archive, history_keys[network], error);
    bool ok = json && flow_history_from_json(learnt, json, error) &&
              read_whole(json, flow_history_to_json(learnt), "record of training", error);
    json_decref(json);
    return ok;
}

bool flow_model_read_metadata(flow_model *model, const nn_archive *archive, ad_error *error)
{
    const char *format = text_of(archive, "tapeflow");
    if (!*format)
        return ad_fail_as(error, AD_ERROR_DATA, "a safetensors file, but not a tapeflow model");
    if (strcmp(format, FORMAT) != 0 && strcmp(format, "1") != 0)
        return ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                          "a model of format %.20s, which needs a later tapeflow than %s", format,
                          TAPEFLOW_VERSION);
    if (!archive->has_checksum)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "altered: its header does not start with its checksum");
    if (!knows_every_part(archive, error))
        return false;
    model->has_own_path = *text_of(archive, "own-path");
    if (*text_of(archive, "annotation"))
        model->annotation = json_incref(json_object_get(archive->metadata, "annotation"));
    json_t *recipe = parse_entry(archive, "recipe", error);
    if (recipe && flow_recipe_from_json(&model->recipe, recipe, error) &&
        read_whole(recipe, flow_recipe_to_json(&model->recipe), "option", error) &&
        read_history(model, archive, FLOW_CONTINUOUS, error) &&
        read_history(model, archive, FLOW_MASKED, error))
        model->codec = flow_codec_from_json(text_of(archive, "codec"), error);
    json_decref(recipe);
    return (model->codec && flow_model_plan(model, error)) || blame_file(error);
}

/* The fewest weights that a ready-made network of these sizes has. A header may claim any sizes,
 * and must not make us allocate much more than the file's own length. */
static double fewest_weights(const flow_recipe *recipe, const flow_layout *layout)
{
    if (recipe->arch == FLOW_OWN_FIELD)
        return 0;
    double width = recipe->width, point = (double)ad_shape_size(layout->point);
    double inputs = recipe->time_features + layout->condition_count;
    if (recipe->arch == FLOW_UNET || recipe->arch == FLOW_DIT)
        return width * (width * recipe->depth + inputs);
    return width * (width * (recipe->depth - (recipe->arch == FLOW_MLP)) + inputs) +
           point * (width + 0.5 * recipe->fourier_features + recipe->skip * recipe->time_features);
}

static double fewest_masked_weights(const flow_model *model)
{
    double width = model->recipe.masked_width;
    return model->masked && flow_masked_needs_weights(model->masked)
               ? width * (width * model->recipe.masked_depth +
                          (double)flow_masked_breadth(model->masked))
               : 0;
}

static bool same_signature(const flow_model *model, const nn_archive *archive, ad_error *error)
{
    double signature[SIGNATURE_SIZE], difference = 0, size = 0;
    if (!flow_model_signature(model, signature, error))
        return false;
    json_t *stored = parse_entry(archive, "witness", error);
    if (!stored)
        return false;
    for (int i = 0; i < SIGNATURE_SIZE; i++) {
        difference = hypot(difference, signature[i] - json_number_value(json_array_get(stored, i)));
        size = hypot(size, signature[i]);
    }
    json_decref(stored);
    return difference <= 1e-3 * size + 1e-6 || ad_fail(error, "it computes something else");
}

static bool read_weights(flow_model *model, const nn_archive *archive, nn_field field,
                         ad_error *error)
{
    bool own = model->recipe.arch == FLOW_OWN_FIELD;
    if (own && !field)
        return ad_fail(error,
                       "its network is a plug-in or a field of your own, which is needed again");
    if (!own && field)
        return ad_fail(error, "its network is the built-in %s, so it takes no plug-in",
                       flow_recipe_get(&model->recipe, "arch").text);
    if (sizeof(float) * (fewest_weights(&model->recipe, flow_codec_layout(model->codec)) +
                         fewest_masked_weights(model)) >
        (double)archive->data_bytes)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "its recipe describes a larger network than it holds");
    if (flow_model_build(model, field, error) &&
        nn_archive_get(archive, "", model->learnt[FLOW_CONTINUOUS].weights, error) &&
        (!model->learnt[FLOW_MASKED].weights ||
         nn_archive_get(archive, prefixes[GROUPS], model->learnt[FLOW_MASKED].weights, error)) &&
        (!own || same_signature(model, archive, error)))
        return true;
    return own ? ad_fail_within(error, "the plug-in does not fit the model") : blame_file(error);
}

static bool read_resume(flow_model *model, const nn_archive *archive, ad_error *error)
{
    for (int i = 0; i < FLOW_NETWORKS * GROUPS; i++) {
        flow_learnt *learnt = &model->learnt[i / GROUPS];
        if (i % GROUPS == 0 || !learnt->weights || !nn_params_count(learnt->weights))
            continue;
        char first[NN_ARCHIVE_MAX_NAME];
        snprintf(first, sizeof first, "%s%s", prefixes[i],
                 nn_params_entry(learnt->weights, 0)->name);
        if (!json_object_get(archive->tensors, first))
            continue;
        nn_params **store = &learnt->resume[i % GROUPS - 1];
        *store = nn_params_clone(learnt->weights, nn_params_dtype(learnt->weights), error);
        if (!*store || !nn_archive_get(archive, prefixes[i], *store, error))
            return false;
    }
    return true;
}

/* Closes the archive, whether or not it could be opened. */
static flow_model *read_model(nn_archive *archive, bool is_open, nn_field field, ad_error *error)
{
    flow_model *model = is_open ? flow_model_alloc(error) : NULL;
    bool ok = model && flow_model_read_metadata(model, archive, error) &&
              read_weights(model, archive, field, error) && read_resume(model, archive, error);
    nn_archive_close(archive);
    if (ok)
        return model;
    flow_model_free(model);
    return NULL;
}

static flow_model *load(const char *path, const char *skipped, nn_field field, ad_error *error)
{
    if (!ad_given(path, "path", error))
        return NULL;
    nn_archive archive;
    flow_model *model =
        read_model(&archive, nn_archive_open(&archive, path, skipped, error), field, error);
    if (!model)
        ad_fail_within(error, "%s", path);
    return model;
}

flow_model *flow_model_load(const char *path, nn_field field, ad_error *error)
{
    return load(path, NULL, field, error);
}

flow_model *flow_model_load_to_use(const char *path, nn_field field, ad_error *error)
{
    return load(path, "resume/", field, error);
}

flow_model *flow_model_from_bytes(const void *bytes, size_t size, nn_field field, ad_error *error)
{
    if (!ad_given(bytes, "bytes", error))
        return NULL;
    nn_archive archive;
    flow_model *model =
        read_model(&archive, nn_archive_open_bytes(&archive, bytes, size, error), field, error);
    if (!model)
        ad_fail_within(error, "the model in memory");
    return model;
}
