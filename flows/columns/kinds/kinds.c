/* The table of kinds, and what all of them share. */
#include "flows/columns/kinds/kind.h"
#include "flows/table/number.h"

/* Each is defined by a file of this folder. Of two that recognise a column, the later takes it. */
#define KINDS(ROW)                                                                                 \
    ROW(flow_real_kind)                                                                            \
    ROW(flow_integer_kind)                                                                         \
    ROW(flow_date_kind)                                                                            \
    ROW(flow_duration_kind)                                                                        \
    ROW(flow_time_kind)                                                                            \
    ROW(flow_angle_kind)                                                                           \
    ROW(flow_radian_kind)                                                                          \
    ROW(flow_latitude_kind)                                                                        \
    ROW(flow_longitude_kind)                                                                       \
    ROW(flow_category_kind)                                                                        \
    ROW(flow_sequence_kind)                                                                        \
    ROW(flow_ignored_kind)

#define DECLARE(kind) extern const flow_kind kind;
#define TYPE(kind) &(kind).type,

KINDS(DECLARE) /* NOLINT(readability-redundant-declaration): kind.h has a few */
const flow_type *const flow_kind_types[] = {KINDS(TYPE) NULL};

const flow_kind *flow_kind_for(flow_numbers data)
{
    if (data.column && data.column->type)
        return (const flow_kind *)data.column->type;
    const flow_notation *notation = data.column ? data.column->notation : &flow_number_notation;
    const flow_kind *found = &flow_real_kind;
    for (const flow_type *const *type = flow_kind_types; *type; type++) {
        const flow_kind *kind = (const flow_kind *)*type;
        if (kind->type.notation == notation && (!kind->recognises || kind->recognises(data)))
            found = kind;
    }
    return found;
}

bool flow_never_recognises(flow_numbers data)
{
    (void)data;
    return false;
}

const flow_kind *flow_kind_named(const char *name)
{
    const flow_type *const *type = flow_kind_types;
    while (*type && strcmp((*type)->name, name) != 0)
        type++;
    return (const flow_kind *)*type;
}

flow_modelled flow_blank_column(void)
{
    return (flow_modelled){&flow_ignored_kind,
                           .grid = {.lowest = -INFINITY, .highest = INFINITY},
                           .deviation = 1,
                           .format1 = {-INFINITY, INFINITY},
                           .map = {.low = -INFINITY, .high = INFINITY},
                           .pool = -1,
                           .constant = NAN,
                           .soft_lowest = -INFINITY,
                           .soft_highest = INFINITY};
}

void flow_modelled_clear(flow_modelled *column)
{
    free(column->name);
    free(column->why_ignored);
    free(column->shares);
    free(column->notable);
    free(column->steps);
    free(column->step_shares);
    free(column->terms);
    free(column->edges);
    free(column->alphabet);
    free(column->format1.knots);
    flow_map_clear(&column->map);
    free(column->level_numbers);
    flow_words_clear(&column->spellings);
    flow_words_clear(&column->levels);
}

int flow_put_text(const char *text, FILE *out)
{
    int width = 0;
    for (int i = 0; text[i]; i++) {
        bool starts_character = ((unsigned char)text[i] & 0xc0) != 0x80;
        if (i >= FLOW_SHOWN_BYTES && starts_character)
            return width + fprintf(out, "...");
        fputc((unsigned char)text[i] < ' ' ? '?' : text[i], out);
        width += starts_character;
    }
    return width;
}

void flow_put_value(const char *before, const flow_notation *notation, double value, FILE *out)
{
    char text[FLOW_CELL_SIZE];
    notation->format(value, NULL, text);
    fprintf(out, "%s%s", before, text);
}

void flow_put_cell(const char *before, const flow_modelled *column, double value, FILE *out)
{
    char text[FLOW_CELL_SIZE];
    column->kind->type.notation->format(value, &column->style, text);
    fprintf(out, "%s%s", before, text);
}

size_t flow_format_cell(const flow_modelled *column, double value, char *text)
{
    flow_style style = flow_style_for_step(column->style, flow_grid_step(&column->grid));
    return flow_format_typed(&column->kind->type, &style, value, text);
}

bool flow_parse_cell(const flow_modelled *column, flow_span text, double *value)
{
    const flow_type *type = &column->kind->type;
    const flow_notation *notation = type->notation;
    if (!notation->parse_styled)
        return !memchr(text.at, ',', text.length) && notation->parse(text, 0, value) &&
               fabs(*value) <= (type->limit ? type->limit : FLOW_MAX_MAGNITUDE) &&
               !(type->is_whole && flow_is_rounded_integer(text, *value));
    flow_style shown;
    if ((notation->may_differ && notation->may_differ(text)) ||
        !notation->parse_styled(text, 0, value, &shown))
        return false;
    *value -= shown.zone ? 0 : column->style.utc_offset;
    return !type->period || (*value >= 0 && *value < type->period);
}

void flow_store_style(flow_style *style, flow_store *store)
{
    flow_store_integer(store, "utc_offset", &style->utc_offset, 0);
    flow_store_integer(store, "zone", &style->zone, FLOW_NO_ZONE);
    flow_store_integer(store, "time_precision", &style->precision, FLOW_AS_NEEDED);
    flow_store_integer(store, "time_decimals", &style->decimals, 0);
    flow_store_integer(store, "time_traits", &style->traits, 0);
    store->failed |=
        style->utc_offset <= -FLOW_DAY || style->utc_offset >= FLOW_DAY ||
        (unsigned)style->zone > FLOW_ZONE_OFFSET || (unsigned)style->precision > FLOW_TO_SECONDS ||
        (unsigned)style->decimals > FLOW_MOST_DECIMALS || (unsigned)style->traits > FLOW_ALL_TRAITS;
}
