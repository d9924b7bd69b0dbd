/* Where files and codecs meet: the readers learn the kinds of column, and the writer a codec's. */
#include "flows/columns/codec.h"
#include "flows/io/formats.h"
#include "flows/io/writer.h"

static flow_table *begin(const char *name, const flow_read_options *options, ad_error *error)
{
    return flow_table_create(name, options, flow_kind_types,
                             options && options->like ? flow_codec_follow : NULL, error);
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
    return end(table, table && flow_table_copy_array(table, dtype, values, shape, names, error),
               error);
}

flow_table *flow_table_from_columns(const flow_typed_column *columns, int count, int64_t rows,
                                    const flow_read_options *options, ad_error *error)
{
    flow_table *table = begin("the table", options, error);
    return end(table, table && flow_table_copy_columns(table, columns, count, rows, error), error);
}

static const char *name_at(const void *codec, int place)
{
    return flow_codec_name(codec, place);
}

static const char *text_at(const void *codec, int place, double value, char *buffer)
{
    return flow_codec_text(codec, place, value, buffer);
}

flow_writer *flow_writer_open(const char *path, const flow_writer_options *options, ad_error *error)
{
    const flow_codec *codec = options ? options->codec : NULL;
    if (!codec)
        return flow_writer_start(path, options, NULL, error);
    flow_row_format format = {codec->layout.value_count,
                              codec->layout.item,
                              flow_codec_element(codec, !options->unrounded),
                              codec,
                              name_at,
                              text_at};
    return flow_writer_start(path, options, &format, error);
}
