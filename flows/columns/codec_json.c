/* A codec to and from JSON. docs/data.md describes the members. */
#include "flows/columns/codec.h"

static const char *const scale_names[] = {"auto", "standard", "none", NULL};

/* Closes `store`, and passes its faults on to `outer`. */
static void store_column(flow_modelled *column, flow_store store, flow_store *outer)
{
    flow_store_text(&store, "name", &column->name);
    const char *type = json_string_value(flow_store_member(
        &store, "type", store.reads ? NULL : json_string(column->kind->type.name)));
    const flow_kind *kind = type ? flow_kind_named(type) : NULL;
    if (!kind) {
        outer->failed = true;
        outer->unknown = outer->unknown ? outer->unknown : type;
        return;
    }
    if (store.reads)
        column->kind = kind;
    flow_store_text(&store, "why", &column->why_ignored);
    flow_store_switch(&store, "condition", &column->is_condition);
    flow_store_switch(&store, "label", &column->is_label);
    flow_store_switch(&store, "required", &column->is_required);
    flow_store_switch(&store, "entity", &column->is_entity);
    flow_store_real(&store, "empty_share", &column->empty_share, 0);
    flow_store_style(&column->style, &store);
    bool is_sound = kind == &flow_ignored_kind
                        ? column->why_ignored && !column->is_condition
                        : kind->store(column, &store) && !column->why_ignored;
    store.failed |= !is_sound || column->empty_share < 0 || column->empty_share > 1;
    flow_store_close(&store, outer);
}

static void store_images(flow_codec *codec, flow_store *store)
{
    int32_t sizes[3], *dims = store->reads ? NULL : sizes;
    for (int axis = 0; axis < codec->images.item.rank; axis++)
        sizes[axis] = (int32_t)codec->images.item.dims[axis];
    bool channels_first = flow_store_boolean(store, "channels_first", codec->images.channels_first);
    int64_t rank = flow_store_integers(store, "image", &dims, codec->images.item.rank);
    store_column(&codec->pixel, flow_store_object(store, "pixel"), store);
    if (!store->reads)
        return;
    flow_array array = {codec->element, {rank == 2 || rank == 3 ? 1 + (int)rank : 0, {1}}};
    for (int axis = 1; axis < array.shape.rank; axis++)
        array.shape.dims[axis] = dims[axis - 1];
    free(dims);
    const flow_modelled *pixel = &codec->pixel;
    store->failed |= !flow_array_check(array, NULL) || pixel->name ||
                     pixel->kind->type.notation != &flow_number_notation || pixel->is_condition ||
                     !isnan(pixel->constant);
    if (!store->failed)
        codec->images = flow_images_of(array.shape, channels_first, (const int64_t[4]){0});
}

static void store_node(flow_tree_node *node, flow_store store, flow_store *outer)
{
    enum { ABSENT = -2 };
    flow_store_integer(&store, "variable", &node->variable, ABSENT);
    flow_store_integer(&store, "parent", &node->parent, store.reads ? -1 : ABSENT);
    flow_store_real(&store, "smoothing", &node->smoothing, store.reads ? 1 : NAN);
    json_t *pairs = flow_store_array(&store, "pairs");
    if (store.reads) {
        node->pair_count = (int64_t)json_array_size(pairs);
        store.failed |= !(node->pairs = flow_zeros(node->pair_count, sizeof *node->pairs));
    }
    for (int64_t i = 0; !store.failed && i < node->pair_count; i++) {
        flow_pair *pair = &node->pairs[i];
        store.failed = store.reads
                           ? json_unpack(json_array_get(pairs, (size_t)i), "[iiF]",
                                         &pair->parent_state, &pair->state, &pair->weight)
                           : json_array_append_new(pairs, json_pack("[iif]", pair->parent_state,
                                                                    pair->state, pair->weight));
    }
    flow_store_close(&store, outer);
}

static void store_joint(flow_joint *joint, flow_store store, flow_store *outer)
{
    flow_store_real(&store, "tree_share", &joint->tree_share, store.reads ? 1 : NAN);
    int64_t states = flow_store_integers(&store, "patterns", &joint->patterns,
                                         joint->pattern_count * joint->count);
    int64_t patterns = flow_store_reals(&store, "shares", &joint->shares, joint->pattern_count);
    json_t *tree = flow_store_array(&store, "tree");
    if (store.reads) {
        joint->pattern_count = patterns;
        joint->nodes = flow_zeros(joint->count, sizeof *joint->nodes);
        store.failed |= !joint->nodes || states != patterns * joint->count ||
                        (int64_t)json_array_size(tree) != joint->count;
    }
    for (int i = 0; !store.failed && i < joint->count; i++)
        store_node(&joint->nodes[i], flow_store_item(&store, tree, (size_t)i), &store);
    flow_store_close(&store, outer);
}

static void store_codec(flow_codec *codec, flow_store *store)
{
    bool has_images =
        store->reads ? json_object_get(store->object, "image") != NULL : codec->pixel_count > 0;
    bool has_names = flow_store_boolean(store, "named", codec->has_names);
    int scale = flow_store_choice(store, "scale", scale_names, codec->scale);
    int element = flow_store_choice(store, "element", flow_element_codes, codec->element);
    if (store->reads) {
        codec->has_names = has_names;
        codec->scale = (flow_scale)scale;
        codec->element = (flow_element)element;
    }
    json_t *columns = flow_store_array(store, "columns");
    for (int i = 0; i < codec->column_count; i++) {
        flow_modelled *column = &codec->columns[i];
        store_column(column, flow_store_item(store, columns, (size_t)i), store);
        store->failed |= !column->name ||
                         (column->is_label ? i != codec->column_count - 1 || flow_is_numeric(column)
                                           : has_images && !column->is_condition);
    }
    if (has_images)
        store_images(codec, store);
    if (store->reads && !store->failed)
        store->failed = !flow_codec_lay_out(codec, NULL) || ad_shape_size(codec->layout.item) < 1;
    store_joint(&codec->joint, flow_store_object(store, "joint"), store);
    flow_store_close(store, store);
}

char *flow_codec_to_json(const flow_codec *codec, ad_error *error)
{
    if (!ad_given(codec, "codec", error))
        return NULL;
    flow_store store = {json_object()};
    store_codec((flow_codec *)codec, &store);
    char *text = store.failed ? NULL : nn_json_text(store.object, JSON_COMPACT, 0);
    json_decref(store.object);
    if (!text)
        ad_no_memory(error);
    return text;
}

flow_codec *flow_codec_from_json(const char *json, ad_error *error)
{
    if (!ad_given(json, "json", error))
        return NULL;
    flow_store store = {nn_json_parse(json, strlen(json)), .reads = true};
    size_t count = json_array_size(json_object_get(store.object, "columns"));
    flow_codec *codec = store.object && count <= FLOW_MAX_COLUMNS + 1
                            ? flow_codec_create((int64_t)count, NULL)
                            : NULL;
    if (codec)
        store_codec(codec, &store);
    bool ok = codec && !store.failed && !store.unknown && flow_joint_prepare(&codec->joint, NULL);
    if (errno == ENOMEM)
        ok = ad_no_memory(error);
    else if (store.unknown)
        ad_fail_as(error, AD_ERROR_UNSUPPORTED,
                   "the description of the columns has \"%.60s\", which needs a later tapeflow",
                   store.unknown);
    else if (!ok)
        ad_fail_as(error, AD_ERROR_DATA, "the description of the columns is malformed");
    json_decref(store.object);
    if (ok)
        return codec;
    flow_codec_free(codec);
    return NULL;
}
