/* A codec's life and layout. */
#include "flows/columns/codec.h"

flow_codec *flow_codec_create(int64_t column_count, ad_error *error)
{
    flow_codec *codec = calloc(1, sizeof *codec);
    if (codec)
        codec->columns = flow_zeros(column_count, sizeof *codec->columns);
    if (!codec || !codec->columns) {
        free(codec);
        ad_no_memory(error);
        return NULL;
    }
    codec->pixel = flow_blank_column();
    codec->variable_count = (int)column_count;
    while (codec->column_count < column_count)
        codec->columns[codec->column_count++] = codec->pixel;
    return codec;
}

bool flow_codec_add_derived(flow_codec *codec, int count)
{
    int64_t capacity = codec->variable_count;
    if (!flow_grow(&codec->columns, &capacity, capacity + count, sizeof *codec->columns))
        return false;
    while (count-- > 0)
        codec->columns[codec->variable_count++] = flow_blank_column();
    return true;
}

void flow_codec_free(flow_codec *codec)
{
    if (!codec)
        return;
    for (int i = 0; i < codec->variable_count; i++)
        flow_modelled_clear(&codec->columns[i]);
    flow_modelled_clear(&codec->pixel);
    if (codec->joint)
        flow_joint_clear(codec->joint);
    free(codec->joint);
    free(codec->examples);
    flow_codec_clear_links(codec);
    for (int i = 0; i < codec->atlas_count; i++)
        flow_atlas_clear(&codec->atlases[i]);
    free(codec->atlases);
    free(codec->columns);
    free(codec->column_of_value);
    free(codec->description);
    free(codec);
}

static void choose_class(flow_codec *codec)
{
    codec->class_column = -1;
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (column->kind == &flow_category_kind && column->is_condition &&
            (codec->class_column < 0 || column->is_label)) {
            codec->class_column = i;
            codec->layout.class_count = column->states;
        }
        if (column->is_time) {
            codec->class_column = i;
            codec->layout.snapshots = column->notable;
            codec->layout.snapshot_count = column->notable_count;
            codec->layout.class_count = column->notable_count - 1;
            codec->layout.time_value = column->value;
            return;
        }
    }
}

static void place_features(flow_codec *codec, bool conditions)
{
    for (int i = 0; i < codec->column_count; i++) {
        flow_modelled *column = &codec->columns[i];
        if (column->is_condition != conditions)
            continue;
        column->feature = codec->layout.condition_count;
        if (i == codec->class_column)
            column->feature_count = 0;
        codec->layout.condition_count += column->feature_count;
    }
}

/* Whether a flow can be built on what a file says of the variable. */
static bool has_law(const flow_codec *codec, const flow_modelled *column, int32_t shares)
{
    if (codec->joint)
        return !shares && !column->map.count && !column->capacity &&
               codec->variable_count == codec->column_count &&
               (column->format1.bin_count > 0) ==
                   (column->is_condition && flow_is_numeric(column) && isnan(column->constant));
    double sum = 0;
    for (int32_t i = 0; i < shares; i++)
        sum += column->shares[i] >= 0 ? column->shares[i] : NAN;
    bool is_drawn = column->is_condition && flow_is_numeric(column) && isnan(column->constant) &&
                    !column->is_required;
    return (!shares || (shares == column->states && fabs(sum - 1) < 1e-3)) &&
           !column->format1.bin_count && (column->map.count || !is_drawn);
}

static bool prepare_variables(flow_codec *codec, ad_error *error)
{
    flow_joint *joint = codec->joint;
    if (joint && !(joint->states = flow_zeros(codec->column_count, sizeof *joint->states)))
        return ad_no_memory(error);
    for (flow_modelled *column = codec->columns; column < codec->columns + codec->variable_count;
         column++) {
        int32_t shares = column->shares ? column->states : 0;
        if (column->why_ignored)
            continue;
        if (!column->kind->prepare(column))
            return ad_no_memory(error);
        if (!has_law(codec, column, shares))
            return ad_fail_as(error, AD_ERROR_DATA, "a column's shares are malformed");
        if (joint && column->states > 1)
            joint->states[joint->count++] = column->states;
    }
    return true;
}

bool flow_codec_lay_out(flow_codec *codec, ad_error *error)
{
    flow_layout *layout = &codec->layout;
    if (!prepare_variables(codec, error))
        return false;
    codec->column_of_value = flow_zeros(codec->column_count, sizeof *codec->column_of_value);
    if (!codec->column_of_value)
        return ad_no_memory(error);
    int pixels = codec->images.item.rank ? (int)ad_shape_size(codec->images.item) : 0, labels = 0;
    layout->value_count = codec->pixel_count = pixels;
    for (int i = 0; i < codec->column_count; i++) {
        flow_modelled *column = &codec->columns[i];
        column->value = column->why_ignored ? -1 : layout->value_count++;
        column->coordinate = column->is_moved ? codec->coordinate_count++ : -1;
        if (column->value >= 0)
            codec->column_of_value[column->value - pixels] = i;
        column->first_letter = layout->letter_count;
        layout->letter_count += column->capacity;
        labels += column->value >= 0 && column->is_label;
    }
    choose_class(codec);
    place_features(codec, true);
    layout->guided_count = layout->condition_count;
    place_features(codec, false);
    layout->point = pixels ? codec->images.point
                           : AD_SHAPE(codec->coordinate_count ? codec->coordinate_count : 1);
    layout->is_array = codec->images.is_array;
    layout->point = layout->is_array ? codec->images.item : layout->point;
    layout->item = pixels ? codec->images.item : AD_SHAPE(layout->value_count - labels);
    layout->value_count += layout->letter_count;
    codec->cell_count = codec->variable_count + layout->letter_count;
    layout->channels_first = codec->images.channels_first;
    layout->element = flow_element_codes[flow_codec_element(codec, true)];
    layout->lowest = codec->pixel.grid.lowest;
    layout->highest = codec->pixel.grid.highest;
    return flow_codec_write_description(codec, error);
}

const flow_layout *flow_codec_layout(const flow_codec *codec)
{
    static const flow_layout nothing;
    return codec ? &codec->layout : &nothing;
}

double flow_usual_letters(const flow_codec *codec)
{
    double sum = 0;
    for (int i = 0; i < codec->column_count; i++)
        sum += codec->columns[i].capacity ? flow_usual_length(&codec->columns[i]) : 0;
    return sum;
}

const flow_modelled *flow_codec_entity(const flow_codec *codec)
{
    for (int i = 0; i < codec->column_count; i++)
        if (codec->columns[i].is_entity)
            return &codec->columns[i];
    return NULL;
}

const flow_modelled *flow_codec_column(const flow_codec *codec, int value)
{
    return value >= codec->pixel_count &&
                   value < codec->layout.value_count - codec->layout.letter_count
               ? &codec->columns[codec->column_of_value[value - codec->pixel_count]]
               : &codec->pixel;
}

const char *flow_codec_name(const flow_codec *codec, int value)
{
    return codec ? flow_codec_column(codec, value)->name : NULL;
}

const char *flow_codec_category(const flow_codec *codec, int value, double decoded)
{
    if (!codec)
        return NULL;
    const flow_modelled *column = flow_codec_column(codec, value);
    int32_t state = column->levels.count ? flow_state_of(column, decoded) : -1;
    return state >= 0 && state < column->levels.count ? flow_words_at(&column->levels, state).at
                                                      : NULL;
}

const char *flow_codec_text(const flow_codec *codec, int value, double decoded, char *buffer)
{
    const flow_modelled *column = flow_codec_column(codec, value);
    const flow_notation *notation = column->kind->type.notation;
    if (notation == &flow_number_notation || column->capacity)
        return NULL;
    if (notation->format) {
        flow_format_cell(column, decoded, buffer);
        return buffer;
    }
    const char *level = flow_codec_category(codec, value, decoded);
    return level ? level : "";
}

flow_element flow_codec_element(const flow_codec *codec, bool rounded)
{
    if (codec->pixel_count && codec->element == FLOW_UINT8 && rounded)
        return FLOW_UINT8;
    bool fits_float = codec->element == FLOW_FLOAT32 || codec->element == FLOW_FLOAT16 ||
                      (codec->pixel_count && flow_element_size(codec->element) <= 2);
    return fits_float ? FLOW_FLOAT32 : FLOW_FLOAT64;
}
