#include "flows/io/dialect.h"
#include "flows/io/preview.h"
#include "flows/table/grow.h"
#include <inttypes.h>
#include <math.h>

/* ---- The delimiter ---- */

/* The right delimiter gives rows of one width, and fields that read as numbers. */
static double fitness(const flow_preview *preview)
{
    if (preview->width < 2)
        return 0;
    double values = 0, filled = 0;
    for (int i = 0; i < preview->row_count; i++) {
        values += preview->rows[i].values;
        filled += preview->rows[i].filled;
    }
    double regular = (double)preview->rows_of_width / preview->row_count;
    if (preview->delimiter != FLOW_BLANKS)
        return regular + values / filled;
    /* Spaces are also inside text and after commas, so they need more evidence. */
    if (preview->row_count == 1 && values < filled)
        return 0;
    return regular == 1 || (values > 0 && regular >= 0.5) ? regular + values / filled - 0.05 : 0;
}

/* Whether each line below the first is one number, date or time, such as 1,5 or 31 Jan 2024. */
static bool is_one_column(const flow_preview *whole_lines)
{
    for (int i = 1; i < whole_lines->row_count; i++)
        if (flow_preview_at(whole_lines, i, 0).holds == FLOW_FIELD_TEXT &&
            !flow_preview_at(whole_lines, i, 0).is_time)
            return false;
    return whole_lines->row_count > 1;
}

static bool preview_best(flow_preview *preview, flow_lines *lines, ad_error *error)
{
    if (!flow_preview_read(preview, lines, FLOW_UNDELIMITED, error))
        return false;
    bool one_column = is_one_column(preview);
    char best = FLOW_UNDELIMITED;
    double best_fitness = 0;
    for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
        if (!flow_preview_read(preview, lines, *delimiter, error))
            return false;
        if (fitness(preview) <= best_fitness)
            continue;
        const flow_preview_row *top = &preview->rows[0];
        bool is_regular = top->count == preview->width;
        if (one_column && (*delimiter == ',' ? top->count == 1 : !is_regular))
            continue;
        best = *delimiter;
        best_fitness = fitness(preview);
    }
    return flow_preview_read(preview, lines, best, error);
}

/* ---- The header ---- */

typedef struct {
    const flow_preview *preview;
    bool *holds_values; /* per column, judged from the later rows */
    int value_columns;
    int usual_filled;
    bool has_fractions, last_is_empty;
} table_body;

static void study_body(table_body *body)
{
    const flow_preview *preview = body->preview;
    body->last_is_empty = true;
    for (int column = 0; column < preview->width; column++) {
        int lead = 0;
        bool filled = false;
        for (int row = preview->row_count / 2; row < preview->row_count; row++) {
            flow_preview_field field = flow_preview_at(preview, row, column);
            lead += (field.holds == FLOW_FIELD_VALUE) - (field.holds == FLOW_FIELD_TEXT);
            filled |= field.holds != FLOW_FIELD_EMPTY;
            body->has_fractions |= field.number > floor(field.number);
        }
        body->holds_values[column] = lead > 0;
        body->value_columns += lead > 0;
        body->usual_filled += filled;
        body->last_is_empty = !filled;
    }
}

/* How many of the row's texts come again further down their columns, as names do not. One time is
 * as good as another. */
static int count_recurring(const flow_preview *preview, int row)
{
    int count = 0;
    for (int column = 0; column < preview->width; column++) {
        flow_preview_field field = flow_preview_at(preview, row, column);
        bool recurs = false;
        for (int below = row + 1; below < preview->row_count; below++)
            recurs |= flow_preview_at(preview, below, column).hash == field.hash ||
                      (field.is_time && flow_preview_at(preview, below, column).is_time);
        count += recurs && field.holds == FLOW_FIELD_TEXT;
    }
    return count;
}

/* Whether the row is wide and full enough to be part of the table, and no title. */
static bool fits(const table_body *body, int row)
{
    const flow_preview_row *at = &body->preview->rows[row];
    bool is_title = at->filled == 1 &&
                    flow_preview_at(body->preview, row, 0).holds == FLOW_FIELD_TEXT &&
                    !count_recurring(body->preview, row);
    return at->count >= body->preview->width - 1 &&
           (is_title ? body->usual_filled <= 1
                     : 2 * at->filled >= body->usual_filled || at->values == at->filled);
}

/* How many columns of numbers or dates hold that in this row. */
static int count_over_values(const table_body *body, int row, unsigned holds)
{
    /* R leaves the row names out of the header. */
    int shift = body->preview->rows[row].count == body->preview->width - 1 && !body->last_is_empty;
    int count = 0;
    for (int column = 0; column < body->preview->width; column++)
        count += body->holds_values[column] &&
                 flow_preview_at(body->preview, row, column - shift).holds == holds;
    return count;
}

/* Whether the row's numbers are 0, 1, 2..., which pandas writes for no names, or years. */
static bool counts_up(const table_body *body, int row)
{
    int count = 0;
    double first = 0;
    for (int column = 0; row < body->preview->row_count && column < body->preview->width;
         column++) {
        flow_preview_field field = flow_preview_at(body->preview, row, column);
        if (field.holds != FLOW_FIELD_VALUE)
            continue;
        first = count ? first : field.number;
        if (field.number != first + count++)
            return false;
    }
    if (first >= 1800 && first <= 2100 && first == floor(first))
        return count >= 2;
    return first == 0 && (count >= 4 || (count >= 2 && body->has_fractions));
}

/* The row of names below a block of titles and details such as "Exported:,2024-01-31", or 0. */
static int skip_details(const table_body *body)
{
    enum { MOST_DETAILS = 30 };
    const flow_preview *preview = body->preview;
    for (int row = 1; body->value_columns && row < preview->row_count && row <= MOST_DETAILS;
         row++) {
        const flow_preview_row *above = &preview->rows[row - 1], *at = above + 1;
        if (above->filled > 2 || flow_preview_at(preview, row - 1, 0).holds != FLOW_FIELD_TEXT ||
            count_recurring(preview, row - 1))
            break;
        if (count_over_values(body, row, FLOW_FIELD_TEXT) == body->value_columns &&
            fits(body, row) && (at->filled > 2 || at->line > above->line + 1) &&
            at->filled >= body->usual_filled)
            return row;
    }
    return 0;
}

/* From row `first` to `first_values`, the fullest with names over numbers, or -1. */
static bool find_names(const table_body *body, int first, int first_values, int *header,
                       ad_error *error)
{
    const flow_preview_row *rows = body->preview->rows;
    int last = -1;
    *header = -1;
    for (int row = first; row < first_values; row++) {
        if (!count_over_values(body, row, FLOW_FIELD_TEXT))
            continue;
        last = row;
        bool is_apart = *header < 0 || rows[row].line > rows[*header].line + 1;
        if (fits(body, row) && (*header < 0 || rows[row].filled + is_apart > rows[*header].filled))
            *header = row;
    }
    return *header < 0 || *header == last ||
           ad_fail_as(error, AD_ERROR_DATA,
                      "lines %" PRId64 " and %" PRId64 " both look like headers, such as names and "
                      "units; delete one, or start it with \"# \"",
                      rows[*header].line, rows[last].line);
}

/* Whether `row`, the table's first, names the columns although no text stands over numbers. */
static bool judge_first_row(const table_body *body, int row, flow_dialect *dialect, ad_error *error)
{
    const flow_preview *preview = body->preview;
    int texts = count_over_values(body, row, FLOW_FIELD_TEXT);
    int values = count_over_values(body, row, FLOW_FIELD_VALUE);
    dialect->header_is_numbers = counts_up(body, row) && !counts_up(body, row + 1);
    if (!body->value_columns)
        dialect->has_header = !count_recurring(preview, row);
    else
        dialect->has_header = dialect->header_is_numbers || texts > values;
    return dialect->has_header || !texts ||
           ad_fail_as(error, AD_ERROR_DATA,
                      "line %" PRId64 " has both text and numbers over columns of numbers; say "
                      "whether it names the columns by setting the option \"header\" to yes or no",
                      preview->rows[row].line);
}

static bool find_header(const table_body *body, flow_header wish, flow_dialect *dialect,
                        ad_error *error)
{
    const flow_preview *preview = body->preview;
    int first = skip_details(body), header = -1;
    while (first < preview->row_count && !fits(body, first))
        first++;
    first = first < preview->row_count ? first : 0;
    int first_values = first;
    while (first_values < preview->row_count &&
           !(fits(body, first_values) && count_over_values(body, first_values, FLOW_FIELD_VALUE)))
        first_values++;
    if (wish != FLOW_HEADER_NO && !find_names(body, first, first_values, &header, error))
        return false;
    dialect->first_line = preview->rows[header >= 0 ? header : first].line;
    dialect->has_header = header >= 0 || wish == FLOW_HEADER_YES;
    if (dialect->has_header || wish == FLOW_HEADER_NO)
        return true;
    if (!judge_first_row(body, first, dialect, error))
        return false;
    /* NumPy writes its header as a comment. */
    const flow_preview_row *comment = &preview->comment;
    if (!dialect->has_header && comment->line && comment->line + 1 == dialect->first_line &&
        comment->count == preview->width && !comment->values) {
        dialect->has_header = true;
        dialect->first_line = comment->line;
    }
    return true;
}

bool flow_dialect_sniff(flow_lines *lines, flow_header header, flow_dialect *dialect,
                        ad_error *error)
{
    flow_preview preview = {0};
    table_body body = {&preview};
    bool ok = preview_best(&preview, lines, error);
    *dialect = (flow_dialect){preview.delimiter, preview.width};
    if (ok && preview.row_count) {
        body.holds_values = flow_zeros(preview.width, sizeof *body.holds_values);
        ok = body.holds_values || ad_no_memory(error);
    }
    if (body.holds_values) {
        study_body(&body);
        dialect->last_is_empty = body.last_is_empty;
        ok = find_header(&body, header, dialect, error);
    }
    free(body.holds_values);
    free(preview.fields);
    return ok;
}
