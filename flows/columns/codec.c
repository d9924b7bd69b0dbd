/* A codec's life and layout. */
#include "flows/columns/codec.h"
#include "flows/table/grow.h"

/* A category with more states is told to the network as this many pseudo-random signs. */
enum { MOST_FEATURES = 32 };

flow_modelled flow_blank_column(void)
{
    return (flow_modelled){.precision = {.lowest = -INFINITY, .highest = INFINITY},
                           .warp = flow_warp_affine(0, 1),
                           .pool = -1,
                           .constant = NAN,
                           .frequent = NAN,
                           .soft_lowest = -INFINITY,
                           .soft_highest = INFINITY};
}

flow_codec *flow_codec_create(int64_t column_count, ad_error *error)
{
    flow_codec *codec = calloc(1, sizeof *codec);
    if (codec)
        codec->columns = flow_zeros(column_count, sizeof *codec->columns);
    if (!codec || !codec->columns) {
        free(codec);
        flow_no_memory(error);
        return NULL;
    }
    codec->pixel = flow_blank_column();
    while (codec->column_count < column_count)
        codec->columns[codec->column_count++] = codec->pixel;
    return codec;
}

static void clear_column(flow_modelled *column)
{
    free(column->name);
    free(column->why_ignored);
    free(column->knots);
    free(column->level_numbers);
    free(column->spellings);
    flow_words_clear(&column->levels);
}

void flow_codec_free(flow_codec *codec)
{
    if (!codec)
        return;
    for (int i = 0; i < codec->column_count; i++)
        clear_column(&codec->columns[i]);
    clear_column(&codec->pixel);
    flow_joint_clear(&codec->joint);
    free(codec->columns);
    free(codec->column_of_value);
    free(codec->description);
    free(codec);
}

static int32_t count_states(const flow_modelled *column)
{
    if (column->type == FLOW_IGNORED || column->empty_share == 1)
        return 1;
    int32_t filled = column->type == FLOW_CATEGORY ? column->levels.count
                     : column->bin_count           ? column->bin_count
                                                   : 1 + !isnan(column->frequent);
    return filled + (column->empty_share > 0);
}

static int count_features(const flow_modelled *column)
{
    if (column->bin_count)
        return 1 + (column->empty_share > 0);
    if (column->type != FLOW_CATEGORY || column->states == 1)
        return column->states - 1;
    return column->states < MOST_FEATURES ? column->states : MOST_FEATURES;
}

static void choose_class(flow_codec *codec)
{
    codec->class_column = -1;
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (column->type == FLOW_CATEGORY && column->is_condition &&
            (codec->class_column < 0 || column->is_label)) {
            codec->class_column = i;
            codec->layout.class_count = column->states;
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
        column->feature_count = i == codec->class_column ? 0 : count_features(column);
        codec->layout.condition_count += column->feature_count;
    }
}

bool flow_codec_lay_out(flow_codec *codec, ad_error *error)
{
    flow_layout *layout = &codec->layout;
    flow_joint *joint = &codec->joint;
    joint->states = flow_zeros(codec->column_count, sizeof *joint->states);
    codec->column_of_value = flow_zeros(codec->column_count, sizeof *codec->column_of_value);
    if (!joint->states || !codec->column_of_value)
        return flow_no_memory(error);
    int pixels = codec->images.item.rank ? (int)ad_shape_size(codec->images.item) : 0, labels = 0;
    layout->value_count = pixels;
    for (int i = 0; i < codec->column_count; i++) {
        flow_modelled *column = &codec->columns[i];
        if (column->type == FLOW_CATEGORY && !flow_index_levels(column))
            return flow_no_memory(error);
        column->states = count_states(column);
        column->value = column->type == FLOW_IGNORED ? -1 : layout->value_count++;
        column->coordinate = flow_is_moved(column) ? codec->coordinate_count++ : -1;
        column->variable = column->states > 1 ? joint->count++ : -1;
        if (column->variable >= 0)
            joint->states[column->variable] = column->states;
        if (column->value >= 0)
            codec->column_of_value[column->value - pixels] = i;
        labels += column->value >= 0 && column->is_label;
    }
    choose_class(codec);
    place_features(codec, true);
    layout->guided_count = layout->condition_count;
    place_features(codec, false);
    layout->point = pixels ? codec->images.point
                           : AD_SHAPE(codec->coordinate_count ? codec->coordinate_count : 1);
    layout->item = pixels ? codec->images.item : AD_SHAPE(layout->value_count - labels);
    layout->lowest = codec->pixel.precision.lowest;
    layout->highest = codec->pixel.precision.highest;
    return true;
}

const flow_layout *flow_codec_layout(const flow_codec *codec)
{
    static const flow_layout nothing;
    return codec ? &codec->layout : &nothing;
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
    int pixels = codec->images.item.rank ? (int)ad_shape_size(codec->images.item) : 0;
    return value >= pixels && value < codec->layout.value_count
               ? &codec->columns[codec->column_of_value[value - pixels]]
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
    int32_t state = column->type == FLOW_CATEGORY ? flow_state_of(column, decoded) : -1;
    return state >= 0 && state < column->levels.count ? flow_words_at(&column->levels, state).at
                                                      : NULL;
}

int flow_codec_value_of(const flow_codec *codec, int coordinate)
{
    for (int i = 0; codec && coordinate >= 0 && i < codec->column_count; i++)
        if (codec->columns[i].coordinate == coordinate)
            return codec->columns[i].value;
    return -1;
}
