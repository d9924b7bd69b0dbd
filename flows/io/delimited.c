/* Delimited text, record by record: the header, the rows, and what is neither. */
#include "flows/io/cells.h"
#include "flows/io/dialect.h"
#include "flows/io/formats.h"
#include "flows/table/text.h"
#include <inttypes.h>

typedef struct {
    int64_t count, first_line;
} skipped_lines;

typedef struct {
    flow_table *table;
    flow_records records;
    flow_dialect dialect;
    flow_cells *cells;
    uint64_t header_hash, first_name_hash; /* to know the header when it comes again */

    int64_t kept_length, kept_capacity, offset_capacity;
    skipped_lines titles, comments, empty, headers, totals;
    int64_t empty_at_end, last_row_line;
    int64_t empty_rows; /* to be filled, which are added before the next row */
} text_reader;

static void skip(skipped_lines *skipped, int64_t line)
{
    if (!skipped->count++)
        skipped->first_line = line;
}

static uint64_t hash_fields(const flow_records *records, int count)
{
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = flow_hash(records->fields[i].at, records->fields[i].length, hash);
    return hash;
}

/* Appends the text of the columns that are kept. `fields` starts at column `first`. */
static bool keep_text(text_reader *reader, const flow_span *fields, int first)
{
    flow_table *table = reader->table;
    for (int i = 0; i < table->column_count; i++) {
        if (!table->columns[i].is_kept)
            continue;
        flow_span text = i < first ? flow_span_of("") : fields[i - first];
        int64_t end = reader->kept_length + (int64_t)text.length;
        if (!flow_grow(&table->kept_text, &reader->kept_capacity, end + 1, 1))
            return false;
        if (text.length)
            memcpy(table->kept_text + reader->kept_length, text.at, text.length);
        table->kept_text[end] = '\0';
        reader->kept_length = end + 1;
    }
    return true;
}

/* Makes the columns from the table's first record. */
static bool start_table(text_reader *reader, ad_error *error)
{
    flow_table *table = reader->table;
    const flow_read_options *options = &table->options;
    const flow_records *records = &reader->records;
    const flow_dialect *dialect = &reader->dialect;
    int count = records->count;
    /* A header may have delimiters at its end that the rows lack, or no name for the row names. */
    while (count > 1 && !records->fields[count - 1].length &&
           (count > dialect->width ||
            (count == dialect->width && dialect->last_is_empty && dialect->has_header)))
        count--;
    int unnamed = dialect->has_header && count == dialect->width - 1 && !dialect->last_is_empty;
    if (!flow_table_add_columns(table, unnamed + count, error))
        return false;
    if (dialect->has_header && !flow_table_name_columns(table, records->fields, unnamed, error))
        return ad_fail_within(error, "line %" PRId64, records->line);
    if (unnamed)
        flow_table_note(table, "the header is one name short, so the first column is an index");
    if (!options->header && dialect->header_is_numbers)
        flow_table_note(table,
                        "took the numbers in line %" PRId64
                        " as names; the option \"header\" set to no corrects it",
                        records->line);
    if (!options->header && !dialect->has_header)
        flow_table_note(table, "found no header, so columns are x1, x2...; the option \"header\" "
                               "set to yes corrects it");
    reader->first_name_hash = hash_fields(records, 1);
    reader->header_hash = hash_fields(records, records->count);

    reader->empty_rows = dialect->has_header ? 0 : reader->empty_rows;
    if (flow_table_plan(table, error) &&
        (keep_text(reader, records->fields, unnamed) || ad_no_memory(error)))
        reader->cells = flow_cells_create(table, dialect->delimiter, error);
    return reader->cells != NULL;
}

static bool add_cells(text_reader *reader, const flow_span *fields, ad_error *error)
{
    flow_table *table = reader->table;
    if (table->options.keep || table->keeps_all) {
        if (!flow_grow(&table->kept_offsets, &reader->offset_capacity, table->stored_rows + 1,
                       sizeof *table->kept_offsets))
            return ad_no_memory(error);
        table->kept_offsets[table->stored_rows] = reader->kept_length;
        if (!keep_text(reader, fields, 0))
            return ad_no_memory(error);
    }
    return flow_cells_add_row(reader->cells, fields, reader->records.line, error);
}

static bool add_empty_rows(text_reader *reader, ad_error *error)
{
    if (!reader->empty_rows)
        return true;
    flow_span *fields = flow_zeros(reader->table->column_count, sizeof *fields);
    if (!fields)
        return ad_no_memory(error);
    for (int i = 0; i < reader->table->column_count; i++)
        fields[i] = flow_span_of("");
    bool ok = true;
    for (; ok && reader->empty_rows; reader->empty_rows--)
        ok = add_cells(reader, fields, error);
    free(fields);
    return ok;
}

static bool starts_with_total(const flow_records *records)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum", NULL};
    int first = 0;
    while (first < records->count - 1 && !records->fields[first].length)
        first++;
    return flow_text_among(records->fields[first], words);
}

static bool has_only_empty_cells(const flow_records *records)
{
    for (int i = 0; i < records->count; i++)
        if (!flow_text_is_no_number(records->fields[i]))
            return false;
    return true;
}

/* A line of dashes under the header, which rules it off or says that there are no units. */
static bool is_rule(const flow_records *records)
{
    for (int i = 0; i < records->count; i++)
        for (size_t k = 0; k < records->fields[i].length; k++)
            if (!strchr("-=+:", records->fields[i].at[k]))
                return false;
    return true;
}

static bool add_row(text_reader *reader, ad_error *error)
{
    const flow_records *records = &reader->records;
    int count = records->count, width = reader->table->column_count;
    if (reader->dialect.has_header && width > 1 &&
        hash_fields(records, 1) == reader->first_name_hash &&
        hash_fields(records, count) == reader->header_hash) {
        skip(&reader->headers, records->line);
        return true;
    }
    while (count > width && !records->fields[count - 1].length)
        count--;
    if (count != width)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "line %" PRId64 " has %d field%s, but line %" PRId64 " has %d; %s",
                          records->line, count, count == 1 ? "" : "s", reader->dialect.first_line,
                          width,
                          count < width ? "if it is a note, start it with \"# \""
                                        : "a cell with a delimiter in it needs quotes");
    if (starts_with_total(records))
        skip(&reader->totals, records->line);
    reader->last_row_line = records->line;
    reader->empty_at_end = 0;
    return add_empty_rows(reader, error) && add_cells(reader, records->fields, error);
}

/* In a file to fill, a line of delimiters is a row. So is a blank line among one column's cells. */
static bool is_row_to_fill(const text_reader *reader)
{
    int width = reader->cells ? reader->table->column_count : reader->dialect.width;
    return reader->table->keeps_all &&
           (width == 1 ? reader->cells != NULL : reader->records.count >= width);
}

static bool take_record(text_reader *reader, flow_record_kind kind, ad_error *error)
{
    int64_t line = reader->records.line;
    if (line == reader->dialect.first_line)
        return start_table(reader, error) && (reader->dialect.has_header || add_row(reader, error));
    if (kind == FLOW_RECORD_COMMENT) {
        skip(&reader->comments, line);
    } else if (kind == FLOW_RECORD_EMPTY && is_row_to_fill(reader)) {
        reader->empty_rows++;
    } else if (!reader->cells) {
        if (kind == FLOW_RECORD_FIELDS)
            skip(&reader->titles, line);
    } else if (kind == FLOW_RECORD_EMPTY) {
        skip(&reader->empty, line);
        reader->empty_at_end++;
    } else if (reader->dialect.has_header && line == reader->dialect.first_line + 1 &&
               reader->table->column_count > 1 && is_rule(&reader->records) &&
               !(reader->table->keeps_all && has_only_empty_cells(&reader->records))) {
        flow_table_note(reader->table, "skipped line %" PRId64 " as a rule under the header", line);
    } else {
        return add_row(reader, error);
    }
    return true;
}

static void note_skipped(flow_table *table, skipped_lines skipped, const char *what)
{
    if (skipped.count == 1)
        flow_table_note(table, "skipped line %" PRId64 " as %s", skipped.first_line, what);
    else if (skipped.count)
        flow_table_note(table, "skipped line %" PRId64 " and %" PRId64 " more as %s",
                        skipped.first_line, skipped.count - 1, what);
}

static bool read_records(text_reader *reader, ad_error *error)
{
    flow_table *table = reader->table;
    for (flow_record_kind kind; (kind = flow_records_next(&reader->records, error));)
        if (kind >= FLOW_RECORD_MALFORMED || !take_record(reader, kind, error))
            return false;
    if (table->column_count > 1 && !add_empty_rows(reader, error))
        return false;
    if (!table->stored_rows)
        return ad_fail_as(error, AD_ERROR_DATA,
                          reader->cells ? "it has a header but no rows" : "it has no rows");
    if (reader->totals.count == 1 && reader->totals.first_line == reader->last_row_line)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "line %" PRId64 " is a row of totals; delete it, or start it with \"# \"",
                          reader->last_row_line);
    reader->empty.count -= reader->empty_at_end;
    note_skipped(table, reader->titles, "text above the table");
    note_skipped(table, reader->comments, "comment");
    note_skipped(table, reader->empty, "empty");
    note_skipped(table, reader->headers, "the header again");
    return flow_cells_finish(reader->cells, error);
}

bool flow_read_delimited(flow_table *table, flow_bytes *input, ad_error *error)
{
    const flow_read_options *options = &table->options;
    if (options->decimal && options->decimal != '.' && options->decimal != ',')
        return ad_fail(error, "the decimal mark must be . or ,");
    flow_lines lines;
    text_reader reader = {table, {&lines}};
    bool ok = flow_lines_open(&lines, input, options->encoding, error) &&
              flow_dialect_sniff(&lines, options->header, &reader.dialect, error);
    lines.forgets = true;
    reader.records.delimiter = reader.dialect.delimiter;
    ok = ok && read_records(&reader, error);
    flow_cells_free(reader.cells);
    flow_records_clear(&reader.records);
    flow_lines_close(&lines);
    return ok;
}
