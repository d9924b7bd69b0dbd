/* What a program needs to know to turn decoded rows into typed columns of its own. */
#include "flows/columns/codec.h"

flow_column_info flow_codec_column_info(const flow_codec *codec, int value)
{
    if (!codec)
        return (flow_column_info){0};
    const flow_modelled *column = flow_codec_column(codec, value);
    return (flow_column_info){column->name,
                              column->kind->type.name,
                              column->name ? (int)(column - codec->columns) : -1,
                              column->levels.count,
                              column->empty_share > 0,
                              column->style.zone != FLOW_NO_ZONE,
                              column->style.utc_offset,
                              column->capacity ? flow_first_decoded_letter(codec, column) : 0,
                              column->capacity};
}

double flow_codec_category_value(const flow_codec *codec, int value, int index)
{
    const flow_modelled *column = codec ? flow_codec_column(codec, value) : NULL;
    return column && index >= 0 && index < column->levels.count ? flow_value_of_state(column, index)
                                                                : NAN;
}

const char *flow_codec_cell(const flow_codec *codec, int value, double decoded,
                            flow_cell_buffer *buffer)
{
    _Static_assert(sizeof buffer->text >= FLOW_CELL_SIZE, "a cell must fit");
    if (!codec || isnan(decoded))
        return "";
    const char *text = flow_codec_text(codec, value, decoded, buffer->text);
    if (!text)
        flow_number_notation.format(decoded, NULL, buffer->text);
    return text ? text : buffer->text;
}

const char *flow_codec_sequence(const flow_codec *codec, int value, const double *row,
                                flow_sequence_buffer *buffer)
{
    _Static_assert(sizeof buffer->text > (size_t)4 * FLOW_MOST_LETTERS, "a sequence must fit");
    const flow_modelled *column = codec ? flow_codec_column(codec, value) : NULL;
    if (!column || !column->capacity)
        return NULL;
    flow_sequence_write(row + flow_first_decoded_letter(codec, column),
                        isnan(row[value]) ? 0 : column->capacity, buffer->text);
    return buffer->text;
}

bool flow_codec_find_columns(const flow_codec *codec, const flow_table *table, int *columns,
                             ad_error *error)
{
    if (!ad_given(codec, "codec", error) || !ad_given(table, "table", error))
        return false;
    int *matches = flow_zeros(codec->column_count, sizeof *matches);
    if (!matches)
        return ad_no_memory(error);
    bool ok = flow_codec_match(codec, table, FLOW_USE_ROWS, matches, error);
    for (int value = 0; ok && value < codec->layout.value_count; value++) {
        int own = flow_codec_column_info(codec, value).index;
        columns[value] = own < 0 ? -1 : matches[own];
    }
    free(matches);
    return ok;
}
