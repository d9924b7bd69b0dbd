/* How each column was understood, in words. */
#include "flows/columns/codec.h"
#include "flows/table/date.h"
#include "flows/table/grow.h"
#include "flows/table/number.h"
#include "flows/table/text.h"
#include <inttypes.h>

enum { SHOWN_BYTES = 40, SHOWN_LEVELS = 5, SHOWN_COLUMNS = 100 };

/* Text from a file, cut short between characters and unable to steer a terminal. */
static int put_text(const char *text, FILE *out)
{
    int width = 0;
    for (int i = 0; text[i]; i++) {
        bool starts_character = ((unsigned char)text[i] & 0xc0) != 0x80;
        if (i >= SHOWN_BYTES && starts_character)
            return width + fprintf(out, "...");
        fputc((unsigned char)text[i] < ' ' ? '?' : text[i], out);
        width += starts_character;
    }
    return width;
}

static void put_number(const char *before, double value, bool is_date, FILE *out)
{
    char text[FLOW_NUMBER_SIZE];
    if (is_date)
        flow_format_date(value, false, text);
    else
        flow_format_number(value, text);
    fprintf(out, "%s%s", before, text);
}

static void describe_levels(const flow_words *levels, FILE *out)
{
    if (levels->count > 1)
        fprintf(out, " of %d", levels->count);
    for (int32_t i = 0; i < levels->count && i < SHOWN_LEVELS; i++) {
        fputs(i ? " | " : levels->count > 1 ? ": " : ", always ", out);
        put_text(flow_words_at(levels, i).at, out);
    }
    if (levels->count > SHOWN_LEVELS)
        fputs(" | ...", out);
}

/* Case or a stray period may be a typo or may matter, so such levels stay apart, with a word. */
static bool describe_lookalikes(const flow_words *levels, FILE *out)
{
    flow_words seen = {0};
    int32_t first = 0, i = 0;
    for (; i < levels->count && first >= 0; i++) {
        uint64_t likeness = flow_text_likeness(flow_words_at(levels, i).at);
        first = flow_words_add(&seen, (flow_span){(const char *)&likeness, sizeof likeness});
        if (first < 0 || first == i)
            continue;
        fputs("; \"", out);
        put_text(flow_words_at(levels, first).at, out);
        fputs("\" and \"", out);
        put_text(flow_words_at(levels, i).at, out);
        fputs("\" look alike but are spelled differently, so they stay apart", out);
        break;
    }
    flow_words_clear(&seen);
    return first >= 0;
}

static void describe_numbers(const flow_modelled *column, FILE *out)
{
    const flow_precision *precision = &column->precision;
    bool is_date = column->type == FLOW_DATE;
    double step = flow_precision_step(precision);
    if (!isnan(column->constant)) {
        put_number(", always ", column->constant, is_date, out);
        return;
    }
    if (precision->digits) {
        fprintf(out, ", %d significant digits", precision->digits);
    } else if (is_date && step != FLOW_DAY) {
        put_number(", in steps of ", fmod(step, FLOW_DAY) == 0 ? step / FLOW_DAY : step, false,
                   out);
        fputs(fmod(step, FLOW_DAY) == 0 ? " days" : " s", out);
    } else if (!is_date && step > 0 && !column->is_unrounded &&
               (step != 1 || column->type == FLOW_REAL)) {
        put_number(", in steps of ", step, false, out);
    }
    double lowest = fmax(precision->lowest, column->soft_lowest);
    double highest = fmin(precision->highest, column->soft_highest);
    bool only_positive = lowest > 0 && lowest <= step,
         only_negative = highest < 0 && highest >= -step;
    if ((only_positive || only_negative) && !is_date)
        fputs(only_positive ? ", positive" : ", negative", out);
    if (isfinite(lowest) && !only_positive)
        put_number(", at least ", lowest, is_date, out);
    if (isfinite(highest) && !only_negative)
        put_number(", at most ", highest, is_date, out);
    if (!isnan(column->frequent))
        put_number(", often exactly ", column->frequent, is_date, out);
    if (!flow_warp_is_affine(&column->warp))
        fputs(", on a curved scale", out);
}

static bool describe_column(const flow_modelled *column, int name_width, FILE *out)
{
    fprintf(out, "%*s  ", name_width - put_text(column->name, out), "");
    if (column->type == FLOW_IGNORED)
        return fprintf(out, "left out: %s\n", column->why_ignored) > 0;
    if (column->empty_share == 1)
        return fputs("always empty\n", out) >= 0;
    fprintf(out, "%s%s", column->is_condition ? "condition, " : "",
            flow_column_type_names[column->type]);
    if (column->type == FLOW_CATEGORY)
        describe_levels(&column->levels, out);
    else
        describe_numbers(column, out);
    if (column->is_pooled)
        fputs(column->pool < 0 ? "; rare spellings are folded in" : "; rare texts are " FLOW_OTHER,
              out);
    if (column->empty_share > 0) {
        flow_precision two_digits = {.digits = column->empty_share > 0.99 ? 6 : 2, .highest = 100};
        put_number("; ", flow_precision_round(&two_digits, 100 * column->empty_share), false, out);
        fputs("% empty", out);
    }
    return (column->level_numbers || describe_lookalikes(&column->levels, out)) &&
           fputc('\n', out) != EOF;
}

static bool describe_columns(const flow_codec *codec, FILE *out)
{
    int width = 0, passed = 0;
    for (int i = 0; i < codec->column_count; i++)
        width = (int)fmax(width, (double)strnlen(codec->columns[i].name, SHOWN_BYTES + 3));
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (i >= SHOWN_COLUMNS && flow_is_numeric(column) && !column->is_condition)
            passed++;
        else if (!describe_column(column, width, out))
            return false;
    }
    return !passed || fprintf(out, "and %d more columns of numbers\n", passed) > 0;
}

bool flow_codec_write_description(flow_codec *codec, ad_error *error)
{
    size_t length;
    FILE *out = open_memstream(&codec->description, &length);
    if (!out)
        return flow_no_memory(error);
    const int64_t *dims = codec->images.point.dims;
    if (codec->images.item.rank) {
        fprintf(out, "images  %" PRId64 " high, %" PRId64 " wide, %" PRId64 " channel%s, %s",
                dims[0], dims[1], dims[2], dims[2] == 1 ? "" : "s",
                flow_column_type_names[codec->pixel.type]);
        put_number(" from ", codec->layout.lowest, false, out);
        put_number(" to ", codec->layout.highest, false, out);
        fputc('\n', out);
    }
    bool ok = describe_columns(codec, out) && !ferror(out);
    return (fclose(out) == 0 && ok && codec->description) || flow_no_memory(error);
}

const char *flow_codec_describe(const flow_codec *codec)
{
    return codec ? codec->description : "";
}
