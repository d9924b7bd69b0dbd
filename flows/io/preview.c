#include "flows/io/preview.h"
#include "flows/table/grow.h"
#include "flows/table/maxima.h"
#include "flows/table/notation.h"

#include "flows/table/text.h"
#include <math.h>

enum { ENOUGH_BYTES = 1 << 20, FEWEST_ROWS = 8 };

static flow_preview_field classify(flow_span text)
{
    flow_preview_field field = {FLOW_FIELD_VALUE, NAN, flow_hash(text.at, text.length, 0)};
    double date;
    if (flow_parse_either(&flow_number_notation, text, &field.number) ||
        flow_parse_either(&flow_date_notation, text, &date))
        return field;
    field.is_time = flow_clock_notation.parse(text, 0, &date);
    field.holds = flow_text_is_no_number(text) ? FLOW_FIELD_MISSING : FLOW_FIELD_TEXT;
    field.holds = text.length ? field.holds : FLOW_FIELD_EMPTY;
    return field;
}

static bool add_row(flow_preview *preview, const flow_records *records, flow_preview_row *row)
{
    if (!flow_grow(&preview->fields, &preview->field_capacity,
                   preview->field_count + records->count, sizeof *preview->fields))
        return false;
    *row = (flow_preview_row){records->line, preview->field_count, records->count};
    for (int i = 0; i < records->count; i++) {
        flow_preview_field field = classify(records->fields[i]);
        row->filled += field.holds != FLOW_FIELD_EMPTY;
        row->values += field.holds == FLOW_FIELD_VALUE;
        preview->fields[preview->field_count++] = field;
    }
    return true;
}

/* Titles come first, so among equally common widths the later wins. */
static void find_width(flow_preview *preview)
{
    for (int i = 0; i < preview->row_count; i++) {
        int alike = 0;
        for (int j = 0; j < preview->row_count; j++)
            alike += preview->rows[j].count == preview->rows[i].count;
        if (alike >= preview->rows_of_width) {
            preview->rows_of_width = alike;
            preview->width = preview->rows[i].count;
        }
    }
}

bool flow_preview_read(flow_preview *preview, flow_lines *lines, char delimiter, ad_error *error)
{
    *preview = (flow_preview){delimiter, .fields = preview->fields,
                              .field_capacity = preview->field_capacity};
    flow_records records = {lines, delimiter};
    bool ok = true;
    while (ok && preview->row_count < FLOW_PREVIEW_ROWS &&
           lines->next < (preview->row_count < FEWEST_ROWS ? FLOW_MAX_ROW_BYTES : ENOUGH_BYTES)) {
        flow_record_kind kind = flow_records_next(&records, error);
        if (kind == FLOW_RECORD_FIELDS) {
            ok = add_row(preview, &records, &preview->rows[preview->row_count++]) ||
                 ad_no_memory(error);
        } else if (kind == FLOW_RECORD_COMMENT && !preview->row_count) {
            preview->field_count = 0;
            ok = add_row(preview, &records, &preview->comment) || ad_no_memory(error);
        } else if (kind != FLOW_RECORD_COMMENT && kind != FLOW_RECORD_EMPTY) {
            ok = kind != FLOW_RECORD_FAILED;
            break;
        }
    }
    flow_records_clear(&records);
    flow_lines_rewind(lines);
    find_width(preview);
    return ok;
}
