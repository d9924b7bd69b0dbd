/* Where files and codecs meet: the readers learn the kinds of column, and the writer a codec's. */
#include "flows/columns/codec.h"
#include "flows/io/formats.h"
#include "flows/io/writer.h"

static flow_table *begin(const char *name, const flow_read_options *options, ad_error *error)
{
    flow_read_options own = options ? *options : (flow_read_options){0};
    if (own.like && own.like->pixel_count)
        own.items = own.like->images.is_array ? FLOW_ARRAYS : FLOW_IMAGES;
    return flow_table_create(name, &own, flow_kind_types, own.like ? flow_codec_follow : NULL,
                             error);
}

static flow_table *end(flow_table *table, bool is_filled, ad_error *error)
{
    return flow_table_finish(table, is_filled && flow_read_labels(table, error), error);
}

flow_table *flow_table_read(const char *name, const flow_read_options *options, ad_error *error)
{
    flow_table *table =
        ad_given(name, "name", error) ? begin(flow_file_name(name), options, error) : NULL;
    return end(table, table && flow_read_named(table, name, error), error);
}

flow_table *flow_table_from_array(ad_dtype dtype, const void *values, ad_shape shape,
                                  const char *const *names, const flow_read_options *options,
                                  ad_error *error)
{
    flow_table *table = begin("the array", options, error);
    flow_element element = dtype == AD_F64 ? FLOW_FLOAT64 : FLOW_FLOAT32;
    return end(table, table && flow_table_copy_array(table, element, values, shape, names, error),
               error);
}

flow_table *flow_table_from_bytes(const uint8_t *values, ad_shape shape,
                                  const flow_read_options *options, ad_error *error)
{
    flow_table *table = begin("the array", options, error);
    return end(table, table && flow_table_copy_array(table, FLOW_UINT8, values, shape, NULL, error),
               error);
}

flow_table *flow_table_from_columns(const flow_typed_column *columns, int count, int64_t rows,
                                    const flow_read_options *options, ad_error *error)
{
    flow_table *table = begin("the table", options, error);
    return end(table,
               table && flow_table_copy_columns(table, columns, count, rows, error) &&
                   flow_read_texts(table, error),
               error);
}

static const char *name_at(const void *codec, int place)
{
    return flow_codec_name(codec, place);
}

static const char *text_at(const void *codec, int place, double value, char *buffer)
{
    return flow_codec_text(codec, place, value, buffer);
}

static bool sequence_at(const void *codec, int place, const double *row, char *text)
{
    _Static_assert(sizeof(flow_sequence_buffer) == FLOW_SEQUENCE_SIZE, "it is only its text");
    return flow_codec_sequence(codec, place, row, (flow_sequence_buffer *)text) != NULL;
}

/* Times that were not rounded are all written to the microsecond. */
static flow_style style_for(const flow_modelled *column, bool unrounded)
{
    flow_style style = flow_style_for_step(column->style, flow_grid_step(&column->grid));
    if (unrounded && column->style.precision != FLOW_AS_NEEDED)
        flow_style_refine(&style, &(flow_style){.precision = FLOW_TO_SECONDS, .decimals = 6});
    return style;
}

static const char *unrounded_text_at(const void *codec, int place, double value, char *buffer)
{
    const flow_modelled *column = flow_codec_column(codec, place);
    if (!column->kind->type.notation->parse_styled)
        return text_at(codec, place, value, buffer);
    flow_style style = style_for(column, true);
    flow_format_typed(&column->kind->type, &style, value, buffer);
    return buffer;
}

/* An array's own number stays one, unless a category stands for just that number. */
static const char *exact_text_at(const void *codec, int place, double value, char *buffer)
{
    const char *text = text_at(codec, place, value, buffer);
    return text && flow_level_value(flow_codec_column(codec, place), flow_span_of(text)) == value
               ? text
               : NULL;
}

/* What each place of a decoded row is in the table to fill. The caller frees it. */
static flow_place *find_places(const flow_writer_options *options, ad_error *error)
{
    const flow_codec *codec = options->codec;
    int *matches = flow_zeros(codec->column_count, sizeof *matches);
    flow_place *places = flow_zeros(codec->layout.value_count, sizeof *places);
    bool ok = matches && places
                  ? flow_codec_match(codec, options->filled, FLOW_USE_ROWS, matches, error)
                  : ad_no_memory(error);
    for (int place = 0; ok && places && matches && place < codec->layout.value_count; place++) {
        const flow_modelled *column = flow_codec_column(codec, place);
        places[place] = (flow_place){&column->kind->type, style_for(column, options->unrounded),
                                     column->name ? matches[column - codec->columns] : -1};
    }
    free(matches);
    if (!ok)
        free(places);
    return ok ? places : NULL;
}

flow_writer *flow_writer_open(const char *path, const flow_writer_options *options, ad_error *error)
{
    const flow_codec *codec = options ? options->codec : NULL;
    if (!codec)
        return flow_writer_start(path, options, NULL, error);
    flow_writer_options whole = *options;
    if (codec->pixel_count) { /* the decoded rows hold the given entries as they were */
        whole.filled = NULL;
        options = &whole;
    }
    flow_place *places = options->filled ? find_places(options, error) : NULL;
    if (options->filled && !places)
        return NULL;
    flow_row_format format = {codec->layout.value_count,
                              codec->layout.item,
                              flow_codec_element(codec, !options->unrounded),
                              codec,
                              name_at,
                              places               ? exact_text_at
                              : options->unrounded ? unrounded_text_at
                                                   : text_at,
                              places,
                              codec->layout.letter_count,
                              sequence_at};
    flow_writer *writer = flow_writer_start(path, options, &format, error);
    free(places);
    return writer;
}
