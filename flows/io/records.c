#include "flows/io/records.h"
#include "flows/table/grow.h"
#include "flows/table/maxima.h"
#include "flows/table/text.h"
#include <inttypes.h>

/* One field past the limit is kept, to show that it was passed. */
static void add_field(flow_records *records, flow_span field)
{
    if (records->count > FLOW_MAX_COLUMNS)
        return;
    if (flow_grow(&records->fields, &records->field_capacity, records->count + 1, sizeof field))
        records->fields[records->count++] = field;
    else
        records->out_of_memory = true;
}

/* Most lines have no quotes, and their fields need no copying. */
static void split_in_place(flow_records *records, flow_span line)
{
    const char *at = line.at, *end = at + line.length;
    bool blanks = records->delimiter == FLOW_BLANKS;
    for (;;) {
        const char *stop = blanks ? at : memchr(at, records->delimiter, (size_t)(end - at));
        while (blanks && stop < end && *stop != ' ' && *stop != '\t')
            stop++;
        stop = stop ? stop : end;
        if (!blanks || stop > at)
            add_field(records, flow_text_trim((flow_span){at, (size_t)(stop - at)}));
        if (stop == end)
            return;
        at = stop + 1;
    }
}

/* The copies move as they grow, so for now a field has only its length. */
static void on_field(void *bytes, size_t length, void *user)
{
    flow_records *records = user;
    if (!bytes && records->delimiter == FLOW_BLANKS)
        return;
    flow_span field = flow_text_trim((flow_span){bytes ? bytes : "", length});
    int64_t end = records->unquoted_length + (int64_t)field.length;
    if (!flow_grow(&records->unquoted, &records->unquoted_capacity, end + 1, 1)) {
        records->out_of_memory = true;
        return;
    }
    memcpy(records->unquoted + records->unquoted_length, field.at, field.length);
    records->unquoted_length = end;
    add_field(records, (flow_span){NULL, field.length});
}

static void on_record_end(int terminator, void *user)
{
    (void)terminator;
    ((flow_records *)user)->complete = true;
}

static void restart_parser(flow_records *records, unsigned char strictness)
{
    if (!records->parser.quote_char) {
        csv_init(&records->parser, 0);
        csv_set_blk_size(&records->parser, 1 << 12);
    }
    csv_set_opts(&records->parser, CSV_EMPTY_IS_NULL);
    csv_fini(&records->parser, NULL, NULL, NULL);
    csv_set_opts(&records->parser, CSV_EMPTY_IS_NULL | strictness);
    records->complete = false;
    records->unquoted_length = records->count = 0;
}

static bool feed(flow_records *records, const char *bytes, size_t count, char delimiter)
{
    csv_set_delim(&records->parser, (unsigned char)delimiter);
    return csv_parse(&records->parser, bytes, count, on_field, on_record_end, records) == count;
}

/* libcsv knows one delimiter at a time, so blanks go byte by byte, and a tab takes its turn. */
static bool feed_line(flow_records *records, flow_span line)
{
    char delimiter = records->delimiter;
    bool blanks = delimiter == FLOW_BLANKS,
         ok = blanks || feed(records, line.at, line.length, delimiter);
    for (size_t i = 0; blanks && ok && i < line.length; i++)
        ok = feed(records, line.at + i, 1, line.at[i] == '\t' ? '\t' : ' ');
    ok = ok && feed(records, "\n", 1, delimiter);
    records->out_of_memory |= !ok && csv_error(&records->parser) != CSV_EPARSE;
    return ok;
}

static flow_record_kind malformed(const flow_records *records, const char *cause, ad_error *error)
{
    ad_fail_as(error, AD_ERROR_DATA, "line %" PRId64 ", column %d: %s", records->line,
               records->count + 1, cause);
    return FLOW_RECORD_MALFORMED;
}

/* libcsv reads a record with quotes, which may go on for several lines. A stray quote, as in
 * 5" pipe, is text only if the record ends with its line; otherwise it could swallow rows. */
static flow_record_kind split_quoted(flow_records *records, flow_span line, ad_error *error)
{
    static const char stray[] = "a quote is not closed at the end of its cell";
    restart_parser(records, CSV_STRICT);
    if (!feed_line(records, line)) {
        restart_parser(records, 0);
        if (!feed_line(records, line) || !records->complete)
            return malformed(records, stray, error);
    }
    for (size_t size = line.length; !records->complete; size += line.length + 1) {
        if (!flow_lines_next(records->lines, &line, error))
            return FLOW_RECORD_FAILED;
        if (!line.at || size > FLOW_MAX_ROW_BYTES)
            return malformed(records, "a quote is never closed", error);
        if (!feed_line(records, line))
            return malformed(records, stray, error);
    }
    const char *at = records->unquoted;
    for (int i = 0; i < records->count; at += records->fields[i++].length)
        records->fields[i].at = at;
    return FLOW_RECORD_FIELDS;
}

/* #ff0000 and #N/A are cells, so a # starts a comment only in a line that is like no row. */
static bool skip_comment_sign(flow_span *line, char delimiter)
{
    flow_span rest = flow_text_trim(*line);
    if (!rest.length || (*rest.at != '#' && *rest.at != '`'))
        return false;
    if (!flow_text_skip(&rest, "```") &&
        !(flow_text_skip(&rest, "#") &&
          (!rest.length || *rest.at == ' ' || *rest.at == '#' || delimiter == FLOW_BLANKS ||
           (delimiter != FLOW_UNDELIMITED && !memchr(rest.at, delimiter, rest.length)))))
        return false;
    *line = rest;
    return true;
}

static bool is_empty(const flow_records *records)
{
    for (int i = 0; i < records->count; i++)
        if (records->fields[i].length)
            return false;
    return true;
}

flow_record_kind flow_records_next(flow_records *records, ad_error *error)
{
    flow_span line;
    if (!flow_lines_next(records->lines, &line, error))
        return FLOW_RECORD_FAILED;
    if (!line.at)
        return FLOW_RECORD_END;
    records->line = records->lines->number;
    records->count = 0;
    flow_record_kind kind =
        skip_comment_sign(&line, records->delimiter) ? FLOW_RECORD_COMMENT : FLOW_RECORD_FIELDS;
    bool quoted = kind == FLOW_RECORD_FIELDS && memchr(line.at, '"', line.length);
    if (quoted)
        kind = split_quoted(records, line, error);
    else
        split_in_place(records, line);
    if (records->out_of_memory) {
        ad_no_memory(error);
        return FLOW_RECORD_FAILED;
    }
    bool is_empty_cell = quoted && records->count == 1; /* how one column writes an empty cell */
    return kind == FLOW_RECORD_FIELDS && !is_empty_cell && is_empty(records) ? FLOW_RECORD_EMPTY
                                                                             : kind;
}

void flow_records_clear(flow_records *records)
{
    csv_free(&records->parser);
    free(records->fields);
    free(records->unquoted);
    *records = (flow_records){0};
}
