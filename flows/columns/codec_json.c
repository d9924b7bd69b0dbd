/* A codec to and from JSON. docs/data.md describes the fields. */
#include "flows/columns/codec.h"
#include "flows/table/grow.h"
#include "flows/table/maxima.h"
#include "nn/json.h"
#include <float.h>

static const char *const scale_names[] = {"auto", "standard", "none", NULL};

/* A column's real members. One that has its blank value, which may be infinite, is left out. */
static const struct {
    const char *key;
    size_t offset;
} reals[] = {
    {"empty_share", offsetof(flow_modelled, empty_share)},
    {"constant", offsetof(flow_modelled, constant)},
    {"frequent", offsetof(flow_modelled, frequent)},
    {"multiple", offsetof(flow_modelled, precision.multiple)},
    {"phase", offsetof(flow_modelled, precision.phase)},
    {"lowest", offsetof(flow_modelled, precision.lowest)},
    {"highest", offsetof(flow_modelled, precision.highest)},
    {"soft_lowest", offsetof(flow_modelled, soft_lowest)},
    {"soft_highest", offsetof(flow_modelled, soft_highest)},
    {"low", offsetof(flow_modelled, warp.low)},
    {"high", offsetof(flow_modelled, warp.high)},
    {"softness", offsetof(flow_modelled, warp.softness)},
    {"middle", offsetof(flow_modelled, warp.middle)},
    {"width", offsetof(flow_modelled, warp.width)},
    {"mean", offsetof(flow_modelled, warp.mean)},
    {"deviation", offsetof(flow_modelled, warp.deviation)},
};

enum { REALS = sizeof reals / sizeof *reals };

/* Its switches, which are 1 or left out. */
static const struct {
    const char *key;
    size_t offset;
} switches[] = {
    {"condition", offsetof(flow_modelled, is_condition)},
    {"label", offsetof(flow_modelled, is_label)},
    {"required", offsetof(flow_modelled, is_required)},
    {"unrounded", offsetof(flow_modelled, is_unrounded)},
    {"entity", offsetof(flow_modelled, is_entity)},
    {"pooled", offsetof(flow_modelled, is_pooled)},
};

enum { SWITCHES = sizeof switches / sizeof *switches };

/* ---- Writing. Each function passes a failure on as NULL, and frees what it was given. ---- */

static json_t *write_reals(const double *values, int64_t count)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++)
        array = nn_json_append(array, json_real(values[i]));
    return array;
}

static json_t *write_column(const flow_modelled *column)
{
    json_t *object = json_pack("{s:s*, s:s, s:s*}", "name", column->name, "type",
                               flow_column_type_names[column->type], "why", column->why_ignored);
    if (json_object_size(object) != 1U + !!column->name + !!column->why_ignored)
        return nn_json_set(object, "type",
                           NULL); /* an optional string is dropped for lack of memory */
    for (int i = 0; i < SWITCHES; i++)
        if (*((const bool *)column + switches[i].offset))
            object = nn_json_set(object, switches[i].key, json_integer(1));
    if (column->precision.exponent)
        object = nn_json_set(object, "exponent", json_integer(column->precision.exponent));
    if (column->precision.digits)
        object = nn_json_set(object, "digits", json_integer(column->precision.digits));
    flow_modelled blank = flow_blank_column();
    for (int i = 0; i < REALS; i++) {
        double value = *(const double *)((const char *)column + reals[i].offset);
        if (isfinite(value) && value != *(const double *)((const char *)&blank + reals[i].offset))
            object = nn_json_set(object, reals[i].key, json_real(value));
    }
    if (column->bin_count)
        object = nn_json_set(object, "knots",
                             write_reals(column->knots, column->bin_count * FLOW_BIN_KNOTS));
    if (column->type != FLOW_CATEGORY)
        return object;
    json_t *levels = json_array();
    for (int32_t i = 0; i < column->levels.count; i++)
        levels = nn_json_append(levels, json_string(flow_words_at(&column->levels, i).at));
    return nn_json_set(object, "levels", levels);
}

static json_t *write_joint(const flow_joint *joint)
{
    json_t *patterns = json_array(), *tree = json_array();
    for (int64_t i = 0; i < joint->pattern_count * joint->count; i++)
        patterns = nn_json_append(patterns, json_integer(joint->patterns[i]));
    for (const flow_tree_node *node = joint->nodes; node < joint->nodes + joint->count; node++) {
        json_t *pairs = json_array();
        for (const flow_pair *pair = node->pairs; pair < node->pairs + node->pair_count; pair++)
            pairs = nn_json_append(
                pairs, json_pack("[iif]", pair->parent_state, pair->state, pair->weight));
        tree = nn_json_append(
            tree, nn_json_set(json_pack("{s:i, s:i, s:f}", "variable", node->variable, "parent",
                                        node->parent, "smoothing", node->smoothing),
                              "pairs", pairs));
    }
    json_t *object =
        nn_json_set(json_pack("{s:f}", "tree_share", joint->tree_share), "patterns", patterns);
    return nn_json_set(
        nn_json_set(object, "shares", write_reals(joint->shares, joint->pattern_count)), "tree",
        tree);
}

char *flow_codec_to_json(const flow_codec *codec, ad_error *error)
{
    if (!ad_given(codec, "codec", error))
        return NULL;
    json_t *columns = json_array();
    for (int i = 0; i < codec->column_count; i++)
        columns = nn_json_append(columns, write_column(&codec->columns[i]));
    json_t *root =
        json_pack("{s:b, s:s, s:s}", "named", codec->has_names, "scale", scale_names[codec->scale],
                  "element", flow_element_codes[codec->element]);
    root = nn_json_set(nn_json_set(root, "columns", columns), "joint", write_joint(&codec->joint));
    if (codec->images.item.rank) {
        json_t *shape = json_array();
        for (int axis = 0; axis < codec->images.item.rank; axis++)
            shape = nn_json_append(shape, json_integer(codec->images.item.dims[axis]));
        root = nn_json_set(root, "channels_first", json_boolean(codec->images.channels_first));
        root = nn_json_set(nn_json_set(root, "image", shape), "pixel", write_column(&codec->pixel));
    }
    char *text = nn_json_text(root, JSON_COMPACT, 0);
    json_decref(root);
    if (!text)
        flow_no_memory(error);
    return text;
}

/* ---- Reading. Each function returns false for malformed text and for lack of memory alike. ----
 */

static int index_of(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

static double *read_reals(const json_t *array)
{
    double *values = flow_zeros((int64_t)json_array_size(array), sizeof *values);
    for (size_t i = 0; values && i < json_array_size(array); i++)
        values[i] = json_number_value(json_array_get(array, i));
    return values;
}

static bool read_levels(flow_modelled *column, const json_t *levels)
{
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const char *text = json_string_value(json_array_get(levels, i));
        if (!text || flow_words_add(&column->levels, flow_span_of(text)) != (int32_t)i)
            return false;
    }
    return column->levels.count <= FLOW_MAX_CATEGORIES;
}

static bool is_sound(const flow_modelled *column)
{
    const flow_warp *warp = &column->warp;
    const flow_precision *precision = &column->precision;
    bool has_one_end = !isinf(warp->low) != !isinf(warp->high),
         is_category = column->type == FLOW_CATEGORY;
    bool needs_bins = flow_is_numeric(column) && column->is_condition && isnan(column->constant);
    return column->type != FLOW_UNTYPED && column->empty_share >= 0 && column->empty_share <= 1 &&
           (column->type == FLOW_IGNORED) == !!column->why_ignored &&
           !(column->type == FLOW_IGNORED && column->is_condition) &&
           (is_category || !column->is_pooled) &&
           (column->levels.count > 0) == (is_category && column->empty_share < 1) &&
           (column->bin_count > 0) == needs_bins && column->bin_count <= FLOW_MOST_BINS &&
           (column->empty_share < 1 || is_category || !isnan(column->constant)) &&
           (isnan(column->frequent) || flow_is_moved(column)) && warp->deviation > 0 &&
           warp->width >= 0 && warp->low < warp->high && (!has_one_end || warp->softness > 0) &&
           precision->multiple >= 0 && precision->lowest <= precision->highest &&
           precision->digits >= 0 && precision->digits <= DBL_DIG &&
           precision->exponent >= DBL_MIN_10_EXP && precision->exponent <= DBL_MAX_10_EXP;
}

static bool read_column(flow_modelled *column, json_t *object)
{
    const char *name = NULL, *type, *why = NULL;
    json_t *levels = NULL, *knots = NULL;
    if (json_unpack(object, "{s?s, s:s, s?s, s?i, s?i, s?o, s?o}", "name", &name, "type", &type,
                    "why", &why, "exponent", &column->precision.exponent, "digits",
                    &column->precision.digits, "levels", &levels, "knots", &knots) != 0 ||
        index_of(type, flow_column_type_names) < 0)
        return false;
    column->type = (flow_column_type)index_of(type, flow_column_type_names);
    for (int i = 0; i < SWITCHES; i++) {
        int on = 0;
        if (json_unpack(object, "{s?i}", switches[i].key, &on) != 0)
            return false;
        *((bool *)column + switches[i].offset) = on;
    }
    column->bin_count = (int)(json_array_size(knots) / FLOW_BIN_KNOTS);
    for (int i = 0; i < REALS; i++)
        if (json_unpack(object, "{s?F}", reals[i].key,
                        (double *)((char *)column + reals[i].offset)) != 0)
            return false;
    column->name = name ? strdup(name) : NULL;
    column->why_ignored = why ? strdup(why) : NULL;
    column->knots = knots ? read_reals(knots) : NULL;
    return (!knots || column->knots) && read_levels(column, levels) && is_sound(column);
}

static bool read_images(flow_codec *codec, const json_t *image, const json_t *root)
{
    flow_array array = {codec->element, {1 + (int)json_array_size(image), {1}}};
    for (int axis = 1; axis < array.shape.rank && axis < AD_MAX_RANK; axis++)
        array.shape.dims[axis] = json_integer_value(json_array_get(image, (size_t)axis - 1));
    if (array.shape.rank < 3 || !flow_array_check(array, NULL))
        return false;
    codec->images = flow_images_of(
        array.shape, json_is_true(json_object_get(root, "channels_first")), (const int64_t[4]){0});
    return read_column(&codec->pixel, json_object_get(root, "pixel")) &&
           flow_is_moved(&codec->pixel) && !codec->pixel.name;
}

static bool read_node(flow_tree_node *node, json_t *object)
{
    json_t *pairs;
    *node = (flow_tree_node){.parent = -1, .smoothing = 1};
    if (json_unpack(object, "{s:i, s?i, s?F, s:o}", "variable", &node->variable, "parent",
                    &node->parent, "smoothing", &node->smoothing, "pairs", &pairs) != 0)
        return false;
    node->pair_count = (int64_t)json_array_size(pairs);
    node->pairs = flow_zeros(node->pair_count, sizeof *node->pairs);
    for (int64_t i = 0; node->pairs && i < node->pair_count; i++)
        if (json_unpack(json_array_get(pairs, (size_t)i), "[iiF]", &node->pairs[i].parent_state,
                        &node->pairs[i].state, &node->pairs[i].weight) != 0)
            return false;
    return node->pairs != NULL;
}

static bool read_joint(flow_joint *joint, json_t *object)
{
    json_t *patterns = NULL, *shares = NULL, *tree = NULL;
    joint->tree_share = 1;
    if (object && json_unpack(object, "{s?F, s?o, s?o, s?o}", "tree_share", &joint->tree_share,
                              "patterns", &patterns, "shares", &shares, "tree", &tree) != 0)
        return false;
    joint->pattern_count = (int64_t)json_array_size(shares);
    int64_t states = joint->pattern_count * joint->count;
    if ((int64_t)json_array_size(patterns) != states ||
        (int64_t)json_array_size(tree) != joint->count)
        return false;
    joint->shares = read_reals(shares);
    joint->patterns = flow_zeros(states, sizeof *joint->patterns);
    joint->nodes = flow_zeros(joint->count, sizeof *joint->nodes);
    bool ok = joint->shares && joint->patterns && joint->nodes;
    for (int64_t i = 0; ok && i < states; i++)
        ok = json_unpack(json_array_get(patterns, (size_t)i), "i", &joint->patterns[i]) == 0;
    for (int i = 0; ok && i < joint->count; i++)
        ok = read_node(&joint->nodes[i], json_array_get(tree, (size_t)i));
    return ok && flow_joint_prepare(joint, NULL);
}

static bool read_codec(flow_codec *codec, json_t *root)
{
    json_t *columns = NULL, *joint = NULL, *image = NULL;
    const char *scale = scale_names[0], *element = flow_element_codes[0];
    int named = 0;
    if (json_unpack(root, "{s?b, s?s, s?s, s?o, s?o, s?o}", "named", &named, "scale", &scale,
                    "element", &element, "columns", &columns, "joint", &joint, "image",
                    &image) != 0 ||
        index_of(scale, scale_names) < 0 || index_of(element, flow_element_codes) < 0)
        return false;
    codec->has_names = named;
    codec->scale = (flow_scale)index_of(scale, scale_names);
    codec->element = (flow_element)index_of(element, flow_element_codes);
    for (int i = 0; i < codec->column_count; i++) {
        flow_modelled *column = &codec->columns[i];
        if (!read_column(column, json_array_get(columns, (size_t)i)) || !column->name ||
            (column->is_label ? i != codec->column_count - 1 || flow_is_numeric(column)
                              : image && !column->is_condition))
            return false;
    }
    return (!image || read_images(codec, image, root)) && flow_codec_lay_out(codec, NULL) &&
           ad_shape_size(codec->layout.item) > 0 && read_joint(&codec->joint, joint) &&
           flow_codec_write_description(codec, NULL);
}

/* ---- What a later version may have added ---- */

typedef enum { ROOT, COLUMN, JOINT, NODE, LEAF } part;

/* The members besides `reals` and `switches`, with what each holds or the texts that it may be. */
static const struct {
    part owner;
    const char *key;
    part holds;
    const char *const *choices;
} members[] = {
    {ROOT, "named", LEAF},
    {ROOT, "scale", LEAF, scale_names},
    {ROOT, "element", LEAF, flow_element_codes},
    {ROOT, "columns", COLUMN},
    {ROOT, "joint", JOINT},
    {ROOT, "image", LEAF},
    {ROOT, "channels_first", LEAF},
    {ROOT, "pixel", COLUMN},
    {COLUMN, "name", LEAF},
    {COLUMN, "type", LEAF, flow_column_type_names},
    {COLUMN, "why", LEAF},
    {COLUMN, "exponent", LEAF},
    {COLUMN, "digits", LEAF},
    {COLUMN, "levels", LEAF},
    {COLUMN, "knots", LEAF},
    {JOINT, "tree_share", LEAF},
    {JOINT, "patterns", LEAF},
    {JOINT, "shares", LEAF},
    {JOINT, "tree", NODE},
    {NODE, "variable", LEAF},
    {NODE, "parent", LEAF},
    {NODE, "smoothing", LEAF},
    {NODE, "pairs", LEAF},
};

/* The first member or choice in `json` that this version does not know, or NULL. */
static const char *find_unknown(json_t *json, part kind)
{
    const char *unknown = NULL, *key;
    for (size_t i = 0; !unknown && i < json_array_size(json); i++)
        unknown = find_unknown(json_array_get(json, i), kind);
    json_t *value;
    json_object_foreach (json, key, value) {
        unknown = key;
        for (int i = 0; kind == COLUMN && i < REALS + SWITCHES; i++)
            if (strcmp(key, i < REALS ? reals[i].key : switches[i - REALS].key) == 0)
                unknown = NULL;
        const char *text = json_string_value(value);
        for (size_t i = 0; i < sizeof members / sizeof *members; i++)
            if (members[i].owner == kind && strcmp(key, members[i].key) == 0)
                unknown = text && members[i].choices && index_of(text, members[i].choices) < 0
                              ? text
                              : find_unknown(value, members[i].holds);
        if (unknown)
            break;
    }
    return unknown;
}

flow_codec *flow_codec_from_json(const char *json, ad_error *error)
{
    if (!ad_given(json, "json", error))
        return NULL;
    json_t *root = nn_json_parse(json, strlen(json));
    const char *unknown = find_unknown(root, ROOT);
    size_t count = json_array_size(json_object_get(root, "columns"));
    flow_codec *codec =
        root && count <= FLOW_MAX_COLUMNS + 1 ? flow_codec_create((int64_t)count, NULL) : NULL;
    bool ok = codec && !unknown && read_codec(codec, root);
    if (errno == ENOMEM)
        ok = flow_no_memory(error);
    else if (unknown)
        ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                   "the description of the columns has \"%.60s\", which needs a later tapeflow",
                   unknown);
    else if (!ok)
        ad_fail_as(error, AD_ERROR_DATA, "the description of the columns is malformed");
    json_decref(root);
    if (ok)
        return codec;
    flow_codec_free(codec);
    return NULL;
}
