/* The codec that changes nothing. */
#include "flows/columns/codec.h"

static bool name_column(flow_modelled *column, const char *stem, int number)
{
    char name[24];
    snprintf(name, sizeof name, "%s%.0d", stem, number);
    column->name = strdup(name);
    return column->name != NULL;
}

static bool declare_number(flow_modelled *column, bool is_condition, int number)
{
    column->kind = &flow_real_kind;
    column->is_unrounded = true;
    column->is_condition = column->is_required = is_condition;
    return name_column(column, is_condition ? "c" : "x", number);
}

static bool declare_label(flow_modelled *column, int classes)
{
    column->kind = &flow_category_kind;
    column->is_condition = column->is_label = true;
    bool ok = name_column(column, "label", 0);
    for (int i = 0; ok && i < classes; i++) {
        char level[16];
        snprintf(level, sizeof level, "%d", i);
        ok = flow_words_add(&column->levels, flow_span_of(level)) >= 0;
    }
    return ok;
}

flow_codec *flow_codec_identity(ad_shape point, int conditions, int classes, ad_error *error)
{
    int64_t width = point.rank == 1 ? point.dims[0] : 0;
    if (point.rank < 1 || point.rank >= AD_MAX_RANK || conditions < 0 ||
        width + conditions > FLOW_MAX_COLUMNS || classes < 0 || classes > FLOW_MAX_CATEGORIES) {
        ad_fail(error, "a model's points have 1 to %d axes, with at most %d columns and %d classes",
                AD_MAX_RANK - 1, FLOW_MAX_COLUMNS, FLOW_MAX_CATEGORIES);
        return NULL;
    }
    flow_array array = {FLOW_FLOAT64, ad_shape_batch(1, point)};
    flow_codec *codec = flow_array_check(array, error)
                            ? flow_codec_create(width + conditions + (classes > 0), error)
                            : NULL;
    if (!codec)
        return NULL;
    codec->scale = FLOW_SCALE_NONE;
    if (point.rank > 1) {
        codec->images = flow_images_of(array.shape, point.rank == 3 ? FLOW_IMAGES : FLOW_ARRAYS,
                                       false, (const int64_t[AD_MAX_RANK]){0});
        codec->pixel.kind = &flow_real_kind;
    }
    bool ok = !classes || declare_label(&codec->columns[width + conditions], classes);
    for (int i = 0; ok && i < width + conditions; i++)
        ok = declare_number(&codec->columns[i], i >= width, 1 + (i >= width ? i - (int)width : i));
    if ((ok || ad_no_memory(error)) && flow_codec_lay_out(codec, error))
        return codec;
    flow_codec_free(codec);
    return NULL;
}
