/* How each column was understood, in words. */
#include "flows/columns/codec.h"
#include <inttypes.h>

enum { SHOWN_COLUMNS = 100, SHOWN_LINKS = 10 };

static bool describe_column(const flow_modelled *column, int name_width, FILE *out)
{
    fprintf(out, "%*s  ", name_width - flow_put_text(column->name, out), "");
    if (column->why_ignored)
        return fprintf(out, "left out: %s\n", column->why_ignored) > 0;
    if (column->empty_share == 1)
        return fputs("always empty\n", out) >= 0;
    fprintf(out, "%s%s",
            column->is_time        ? "snapshots, "
            : column->is_condition ? "condition, "
                                   : "",
            column->kind->type.name);
    bool ok = column->kind->describe(column, out);
    if (column->empty_share > 0) {
        flow_grid two_digits = {.digits = column->empty_share > 0.99 ? 6 : 2, .highest = 100};
        flow_put_value("; ", &flow_number_notation,
                       flow_grid_round(&two_digits, 100 * column->empty_share), out);
        fputs("% empty", out);
    }
    return ok && fputc('\n', out) != EOF;
}

/* A relation that every row keeps to, as in: total = net + tax. */
static void describe_rule(const flow_codec *codec, const flow_modelled *relation, FILE *out)
{
    flow_interval room = relation->possible;
    if (relation->period || (room.low != room.high && room.low != 0 && room.high != 0))
        return;
    fputs("in every row, ", out);
    for (int side = 1; side >= -1; side -= 2) {
        int shown = 0;
        for (int i = 0; i < relation->term_count; i++)
            if (side * relation->terms[i] > 0) {
                fputs(shown++ ? " + " : "", out);
                flow_put_text(codec->columns[flow_term_column(relation->terms[i])].name, out);
            }
        if (side > 0)
            fputs(room.low == room.high ? " = " : room.low == 0 ? " >= " : " <= ", out);
        else if (!shown || (room.low == room.high && room.low != 0))
            flow_put_value(shown ? " + " : "", &flow_number_notation,
                           room.low == room.high ? room.low : 0, out);
    }
    fputc('\n', out);
}

static bool describe_columns(const flow_codec *codec, FILE *out)
{
    int width = 0, passed = 0;
    for (int i = 0; i < codec->column_count; i++)
        width = (int)fmax(width, (double)strnlen(codec->columns[i].name, FLOW_SHOWN_BYTES + 3));
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (i >= SHOWN_COLUMNS && flow_is_numeric(column) && !column->is_condition)
            passed++;
        else if (!describe_column(column, width, out))
            return false;
    }
    if (passed)
        fprintf(out, "and %d more columns of numbers\n", passed);
    for (int i = codec->column_count; i < codec->variable_count; i++)
        describe_rule(codec, &codec->columns[i], out);
    for (int i = 0, shown = 0; i < codec->link_count && shown < SHOWN_LINKS; i++) {
        if (codec->columns[codec->links[i].from].is_moved) /* only its notable values do */
            continue;
        shown++;
        fputs("in every row, ", out);
        flow_put_text(codec->columns[codec->links[i].from].name, out);
        fputs(" settles ", out);
        flow_put_text(codec->columns[codec->links[i].to].name, out);
        fputc('\n', out);
    }
    return true;
}

bool flow_codec_write_description(flow_codec *codec, ad_error *error)
{
    size_t length;
    free(codec->description);
    codec->description = NULL;
    FILE *out = open_memstream(&codec->description, &length);
    if (!out)
        return ad_no_memory(error);
    const int64_t *dims = codec->images.point.dims;
    if (codec->images.is_array) {
        fprintf(out, "arrays  of shape %s, %s, on one scale\n",
                ad_shape_format(codec->images.item).text, codec->pixel.kind->type.name);
    } else if (codec->images.item.rank) {
        fprintf(out, "images  %" PRId64 " high, %" PRId64 " wide, %" PRId64 " channel%s, %s",
                dims[0], dims[1], dims[2], dims[2] == 1 ? "" : "s", codec->pixel.kind->type.name);
        flow_put_value(" from ", &flow_number_notation, codec->layout.lowest, out);
        flow_put_value(" to ", &flow_number_notation, codec->layout.highest, out);
        fputc('\n', out);
    }
    bool ok = describe_columns(codec, out) && !ferror(out);
    return (fclose(out) == 0 && ok && codec->description) || ad_no_memory(error);
}

const char *flow_codec_describe(const flow_codec *codec)
{
    return codec ? codec->description : "";
}
