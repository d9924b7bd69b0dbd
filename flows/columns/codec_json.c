/* A codec to and from JSON. docs/model-format.md describes the members. */
#include "flows/columns/times.h"
#include "flows/table/date.h"
#include <float.h>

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
    flow_store_switch(&store, "snapshots", &column->is_time);
    flow_store_switch(&store, "required", &column->is_required);
    flow_store_switch(&store, "entity", &column->is_entity);
    flow_store_real(&store, "empty_share", &column->empty_share, 0);
    flow_store_style(&column->style, &store);
    int64_t states =
        flow_store_reals(&store, "shares", &column->shares, column->shares ? column->states : 0);
    if (store.reads)
        column->states = (int32_t)states; /* for the layout to check */
    bool is_sound = kind == &flow_ignored_kind
                        ? column->why_ignored && !column->is_condition && !states
                        : kind->store(column, &store) && !column->why_ignored;
    is_sound &= !column->is_time ||
                (column->is_condition && column->empty_share == 0 && column->notable_count > 1 &&
                 column->notable_count <= FLOW_MOST_SNAPSHOTS);
    store.failed |= !is_sound || column->empty_share < 0 || column->empty_share > 1;
    flow_store_close(&store, outer);
}

static void store_images(flow_codec *codec, flow_store *store)
{
    int32_t sizes[AD_MAX_RANK], *dims = store->reads ? NULL : sizes;
    for (int axis = 0; axis < codec->images.item.rank; axis++)
        sizes[axis] = (int32_t)codec->images.item.dims[axis];
    bool channels_first = flow_store_boolean(store, "channels_first", codec->images.channels_first);
    bool is_array = codec->images.is_array;
    flow_store_switch(store, "array", &is_array);
    int64_t rank = flow_store_integers(store, "image", &dims, codec->images.item.rank);
    store_column(&codec->pixel, flow_store_object(store, "pixel"), store);
    if (!store->reads)
        return;
    flow_array array = {codec->element, {rank >= 2 && rank < AD_MAX_RANK ? 1 + (int)rank : 0, {1}}};
    for (int axis = 1; axis < array.shape.rank; axis++)
        array.shape.dims[axis] = dims[axis - 1];
    free(dims);
    const flow_modelled *pixel = &codec->pixel;
    store->failed |= !flow_array_check(array, NULL) || pixel->name ||
                     pixel->kind->type.notation != &flow_number_notation || pixel->is_condition ||
                     !isnan(pixel->constant);
    if (!store->failed)
        codec->images = flow_images_of(array.shape, is_array ? FLOW_ARRAYS : FLOW_IMAGES,
                                       channels_first, (const int64_t[AD_MAX_RANK]){0});
}

/* Closes `store`, and passes its faults on to `outer`. */
static void store_derived(const flow_codec *codec, flow_modelled *derived, flow_store store,
                          flow_store *outer)
{
    int64_t count = flow_store_integers(&store, "terms", &derived->terms, derived->term_count);
    flow_store_integer(&store, "last_place", &derived->last_place, 0);
    flow_store_real(&store, "period", &derived->period, 0);
    int64_t edges = flow_store_reals(&store, "edges", &derived->edges,
                                     derived->edges ? (int64_t)derived->period - 1 : 0);
    if (store.reads)
        derived->term_count = (int)count;
    bool has_period = edges ? edges < FLOW_MOST_BANDS && derived->period == (double)edges + 1
                            : derived->period == FLOW_WEEKDAYS || derived->period == FLOW_DAY;
    store.failed |= abs(derived->last_place) > DBL_MAX_10_EXP || count > FLOW_MOST_TERMS ||
                    (derived->period || edges ? count != 1 || !has_period : count < 2);
    for (int i = 0; !store.failed && i < count; i++) {
        int32_t term = derived->terms[i];
        store.failed = !term || term < -codec->column_count || term > codec->column_count ||
                       !codec->columns[flow_term_column(term)].map.count;
    }
    store_column(derived, store, outer);
    outer->failed |= !flow_is_numeric(derived) || derived->is_condition || derived->name;
}

static void store_link(const flow_codec *codec, flow_link *link, flow_store store,
                       flow_store *outer)
{
    flow_store_integer(&store, "from", &link->from, -1);
    flow_store_integer(&store, "to", &link->to, -1);
    store.failed |= link->from < 0 || link->from >= codec->column_count || link->to < 0 ||
                    link->to >= codec->column_count;
    int64_t count = store.failed ? 0 : codec->columns[link->from].states;
    store.failed |= flow_store_integers(&store, "states", &link->states, count) != count ||
                    count < 2 || codec->columns[link->to].states < 2;
    for (int64_t i = 0; !store.failed && i < count; i++)
        store.failed = link->states[i] >= codec->columns[link->to].states;
    flow_store_close(&store, outer);
}

static void store_links(flow_codec *codec, flow_store *store)
{
    json_t *links = flow_store_array(store, "links");
    if (store->reads && !store->failed) {
        codec->links = flow_zeros((int64_t)json_array_size(links), sizeof *codec->links);
        codec->link_count = codec->links ? (int)json_array_size(links) : 0;
        store->failed = !codec->links;
    }
    for (int i = 0; !store->failed && i < codec->link_count; i++)
        store_link(codec, &codec->links[i], flow_store_item(store, links, (size_t)i), store);
}

static void store_atlases(flow_codec *codec, flow_store *store)
{
    json_t *atlases =
        store->reads || codec->atlas_count ? flow_store_array(store, "atlases") : NULL;
    if (store->reads && !store->failed) {
        codec->atlases = flow_zeros((int64_t)json_array_size(atlases), sizeof *codec->atlases);
        codec->atlas_count = codec->atlases ? (int)json_array_size(atlases) : 0;
        store->failed = !codec->atlases;
    }
    for (int i = 0; !store->failed && i < codec->atlas_count; i++) {
        flow_store item = flow_store_item(store, atlases, (size_t)i);
        item.failed |=
            !flow_atlas_store(&codec->atlases[i], codec->columns, codec->column_count, &item);
        flow_store_close(&item, store);
    }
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
    json_t *derived = flow_store_array(store, "derived");
    for (int i = codec->column_count; !store->failed && i < codec->variable_count; i++)
        store_derived(codec, &codec->columns[i],
                      flow_store_item(store, derived, (size_t)(i - codec->column_count)), store);
    if (store->reads && json_object_get(store->object, "joint"))
        store->failed |= !(codec->joint = flow_zeros(1, sizeof *codec->joint));
    if (has_images)
        store_images(codec, store);
    if (store->reads && !store->failed)
        store->failed = !flow_codec_lay_out(codec, NULL) || ad_shape_size(codec->layout.item) < 1;
    store_links(codec, store);
    store_atlases(codec, store);
    if (codec->joint && !store->failed)
        flow_joint_store(codec->joint, flow_store_object(store, "joint"), store);
    if (!store->failed) /* or some members were never asked for */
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
    size_t derived = json_array_size(json_object_get(store.object, "derived"));
    flow_codec *codec = store.object && count <= FLOW_MAX_COLUMNS + 1 && derived <= FLOW_MAX_COLUMNS
                            ? flow_codec_create((int64_t)count, NULL)
                            : NULL;
    store.failed = !codec || !flow_codec_add_derived(codec, (int)derived);
    if (!store.failed)
        store_codec(codec, &store);
    bool ok = codec && !store.failed && !store.unknown &&
              (!codec->joint || flow_joint_prepare(codec->joint, NULL));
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
