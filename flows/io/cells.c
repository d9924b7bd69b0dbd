#include "flows/io/cells.h"
#include "flows/table/grow.h"
#include "flows/table/maxima.h"
#include "flows/table/number.h"
#include "flows/table/tally.h"
#include "flows/table/text.h"
#include <inttypes.h>

/* This many distinct numbers or dates, and nothing else, settle a column's type. */
enum { CONVINCING = 64 };

typedef struct {
    int field;
    enum { COUNTING, PARSING, SKIPPING } stage;
    flow_spelling spelling; /* when parsing */
    bool is_unspelled;      /* parsing, but both spellings have read every cell alike so far */
    flow_tally tally;
    int64_t *first_lines; /* of each word */
    int64_t line_capacity;
} open_column;

struct flow_cells {
    flow_table *table;
    open_column *columns; /* those that are read; each row of the storage has a double for each */
    int count;
    int64_t capacity;
    char mark, delimiter;
    int64_t guessed_line; /* where a number such as 1,234 was first read without evidence */
};

static flow_column *column_of(const flow_cells *cells, const open_column *open)
{
    return &cells->table->columns[open->field];
}

static double *cell_at(const flow_cells *cells, const open_column *open, int64_t row)
{
    return (double *)cells->table->storage + row * cells->count + (open - cells->columns);
}

static bool fail_at(const flow_cells *cells, const open_column *open, int64_t line, flow_span text,
                    const char *cause, ad_error *error)
{
    return ad_fail_as(error, AD_ERROR_DATA, "line %" PRId64 ", column %d (%.60s): \"%.*s\" %s",
                      line, open->field + 1, column_of(cells, open)->name, FLOW_SHOWN(text), cause);
}

static const char *why_unreadable(flow_span text, flow_spelling spelling)
{
    static const char *const infinities[] = {"inf", "-inf", "+inf", "infinity", "-infinity", NULL};
    double value;
    if (flow_parse_as(text, spelling, &value) || flow_text_among(text, infinities))
        return "is past the limit of 1e100; correct it, or leave the cell empty";
    if (flow_parse_as(text, spelling ^ 1, &value))
        return spelling < FLOW_DAY_FIRST ? "has another decimal mark than the rest of its column"
                                         : "has another order of day and month than its column";
    return spelling < FLOW_DAY_FIRST
               ? "is not a number; correct it, or pass --type COLUMN=category or COLUMN=ignore"
               : "is not a date; correct it, or pass --type COLUMN=category or COLUMN=ignore";
}

/* ---- Which spelling ---- */

/* Bit s is set if some column of numbers shows that it has spelling s. */
static unsigned marks_in_file(const flow_cells *cells)
{
    unsigned marks = 0;
    for (int i = 0; i < cells->count; i++) {
        const flow_evidence *numbers = &cells->columns[i].tally.numbers;
        for (int spelling = FLOW_POINT; spelling <= FLOW_COMMA; spelling++)
            marks |= (unsigned)(numbers->only[spelling].line && !numbers->other.line) << spelling;
    }
    return marks;
}

/* Reads 1,234 or 1.234 in a column that has nothing clearer. */
static bool infer_mark(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                       ad_error *error)
{
    unsigned marks = marks_in_file(cells);
    bool has_comma = memchr(text.at, ',', text.length);
    open->spelling = marks == 1U << FLOW_COMMA ? FLOW_COMMA : FLOW_POINT;
    if (marks == 3 || (!marks && has_comma && cells->delimiter != ','))
        return fail_at(cells, open, line, text,
                       "could have decimals or thousands; pass --decimal . or --decimal ,", error);
    if (!marks && !cells->guessed_line)
        cells->guessed_line = line;
    if (has_comma == (open->spelling == FLOW_POINT))
        flow_table_note(cells->table,
                        "column %.60s: took \"%.*s\" as thousands; --decimal corrects it",
                        column_of(cells, open)->name, FLOW_SHOWN(text));
    return true;
}

static bool infer_spelling(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                           ad_error *error)
{
    if (open->spelling < FLOW_DAY_FIRST)
        return infer_mark(cells, open, text, line, error);
    return fail_at(cells, open, line, text,
                   "could have its day or its month first; pass --type COLUMN=date-dmy or "
                   "COLUMN=date-mdy",
                   error);
}

/* Sets the spelling from the caller's word or the column's own texts, if either tells. */
static bool take_known_spelling(const flow_cells *cells, open_column *open, bool dates)
{
    const flow_sighting *only = dates ? open->tally.dates.only : open->tally.numbers.only;
    char told = dates ? column_of(cells, open)->date_order : cells->mark;
    bool second = told ? told == 'm' || told == ','
                       : only[1].line && (!only[0].line || only[1].line < only[0].line);
    open->spelling = (dates ? FLOW_DAY_FIRST : FLOW_POINT) + second;
    return told || only[0].line || only[1].line;
}

/* ---- Parsing ---- */

static bool parse_unspelled(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                            ad_error *error)
{
    flow_tally fresh = {0};
    flow_tally_add(&fresh, text, (flow_sighting){line});
    bool dates = open->spelling >= FLOW_DAY_FIRST;
    const flow_evidence *seen = dates ? &fresh.dates : &fresh.numbers;
    memcpy(dates ? open->tally.dates.only : open->tally.numbers.only, seen->only,
           sizeof seen->only);
    open->is_unspelled = !take_known_spelling(cells, open, dates) && !seen->ambiguous.line;
    return !seen->ambiguous.line || infer_spelling(cells, open, text, line, error);
}

/* Whole numbers and dates that start with the year read alike in both spellings. */
static bool may_show_spelling(const open_column *open, flow_span text)
{
    if (open->spelling >= FLOW_DAY_FIRST)
        return text.length < 5 || text.at[4] != '-';
    bool has_mark = false;
    for (size_t i = 0; i < text.length; i++)
        has_mark |= text.at[i] == '.' || text.at[i] == ',';
    return has_mark;
}

static bool parse_value(flow_span text, flow_spelling spelling, double *value)
{
    if (flow_parse_as(text, spelling, value))
        return fabs(*value) <= FLOW_MAX_MAGNITUDE;
    *value = NAN;
    return flow_text_is_no_number(text);
}

static bool parse_cell(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                       double *cell, ad_error *error)
{
    if (open->is_unspelled && may_show_spelling(open, text) &&
        !parse_unspelled(cells, open, text, line, error))
        return false;
    return parse_value(text, open->spelling, cell) ||
           fail_at(cells, open, line, text, why_unreadable(text, open->spelling), error);
}

/* ---- Counting, and its end ---- */

/* Replaces each of the column's cells, a word's number, with that word's entry in `values`. */
static void translate(const flow_cells *cells, const open_column *open, const double *values)
{
    for (int64_t row = 0; row < cells->table->stored_rows; row++)
        *cell_at(cells, open, row) = values[(int32_t)*cell_at(cells, open, row)];
}

static bool start_parsing(flow_cells *cells, open_column *open, bool dates, ad_error *error)
{
    flow_column *column = column_of(cells, open);
    flow_sighting ambiguous = dates ? open->tally.dates.ambiguous : open->tally.numbers.ambiguous;
    bool known = take_known_spelling(cells, open, dates);
    open->is_unspelled = !known && !ambiguous.line;
    if (!known && ambiguous.line &&
        !infer_spelling(cells, open, flow_words_at(&column->words, ambiguous.word), ambiguous.line,
                        error))
        return false;
    double *values = flow_zeros(column->words.count, sizeof *values);
    bool ok = values || flow_no_memory(error);
    for (int32_t i = 0; ok && i < column->words.count; i++) {
        flow_span text = flow_words_at(&column->words, i);
        ok = parse_value(text, open->spelling, &values[i]) ||
             fail_at(cells, open, open->first_lines[i], text, why_unreadable(text, open->spelling),
                     error);
    }
    if (ok)
        translate(cells, open, values);
    free(values);
    flow_words_clear(&column->words);
    open->stage = PARSING;
    column->type = dates ? FLOW_DATE : column->type;
    return ok;
}

/* Among codes such as EU and AS, NA is one more. */
static bool has_two_letter_codes(const flow_words *words)
{
    int codes = 0;
    for (int32_t i = 0; i < words->count; i++) {
        flow_span text = flow_words_at(words, i);
        bool is_code = text.length >= 2 && text.length <= 4 &&
                       strspn(text.at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == text.length;
        if (!is_code && text.length)
            return false;
        codes += text.length == 2;
    }
    return codes >= 3;
}

/* Merges the spellings of one category, and makes NA and the like empty cells. */
static bool clean_words(flow_cells *cells, open_column *open, ad_error *error)
{
    flow_column *column = column_of(cells, open);
    flow_words clean = {0};
    column->has_level_na |= !column->is_demanded && has_two_letter_codes(&column->words);
    double *numbers = flow_zeros(column->words.count, sizeof *numbers);
    bool ok = numbers || flow_no_memory(error);
    for (int32_t i = 0; ok && i < column->words.count; i++) {
        char *text = flow_text_clean(flow_words_at(&column->words, i), error);
        if (!text && error)
            ad_fail_as(error, error->kind, "line %" PRId64 ", column %d (%.60s): %s",
                       open->first_lines[i], open->field + 1, column->name, error->message);
        numbers[i] = NAN;
        ok = text != NULL;
        if (ok && (!flow_text_is_missing(flow_span_of(text)) ||
                   (column->has_level_na && strcmp(text, "NA") == 0))) {
            int32_t word = flow_words_add(&clean, flow_span_of(text));
            ok = word >= 0 || flow_no_memory(error);
            numbers[i] = word;
            if (ok)
                clean.words[word].count += column->words.words[i].count - 1;
        }
        free(text);
    }
    if (ok)
        translate(cells, open, numbers);
    free(numbers);
    flow_words_clear(&column->words);
    column->words = clean;
    column->holds_words = true;
    column->type = column->type == FLOW_IGNORED ? FLOW_IGNORED : FLOW_CATEGORY;
    return ok;
}

/* Ends the counting, at the end of the file or with too many texts for a category. */
static bool decide(flow_cells *cells, open_column *open, ad_error *error)
{
    flow_column *column = column_of(cells, open);
    flow_column_type type =
        column->type ? column->type : flow_tally_verdict(&open->tally, &column->words);
    if (column->is_filter || (type == FLOW_CATEGORY && column->words.count <= FLOW_MAX_CATEGORIES))
        return clean_words(cells, open, error);
    if (type != FLOW_CATEGORY)
        return start_parsing(cells, open, type == FLOW_DATE, error);
    if (column->is_demanded)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "column %s has more categories than the limit of %d", column->name,
                          FLOW_MAX_CATEGORIES);
    flow_column_ignore(column, "an identifier or free text: it has too many different cells");
    flow_words_clear(&column->words);
    open->stage = SKIPPING;
    return true;
}

static bool is_unclear(const flow_cells *cells, open_column *open, bool dates)
{
    const flow_evidence *evidence = dates ? &open->tally.dates : &open->tally.numbers;
    return !evidence->other.line && evidence->ambiguous.line &&
           !take_known_spelling(cells, open, dates);
}

static bool is_ready(const flow_cells *cells, open_column *open)
{
    const flow_column *column = column_of(cells, open);
    const flow_tally *tally = &open->tally;
    if (column->is_filter || is_unclear(cells, open, true))
        return false; /* sorted times can take long to reach the 13th of a month */
    if (column->words.count > FLOW_MAX_CATEGORIES)
        return true;
    return column->words.count >= CONVINCING && column->type != FLOW_CATEGORY &&
           !is_unclear(cells, open, false) &&
           ((!tally->numbers.other.line && !tally->has_codes) || !tally->dates.other.line);
}

static bool count_cell(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                       double *cell, ad_error *error)
{
    flow_words *words = &column_of(cells, open)->words;
    int32_t word = flow_words_add(words, text);
    *cell = word;
    if (word >= 0 && words->words[word].count > 1)
        return true;
    if (word < 0 || !flow_grow(&open->first_lines, &open->line_capacity, word + 1, sizeof line))
        return flow_no_memory(error);
    open->first_lines[word] = line;
    flow_tally_add(&open->tally, text, (flow_sighting){line, word});
    return !is_ready(cells, open) || decide(cells, open, error);
}

/* ---- Rows ---- */

flow_cells *flow_cells_create(flow_table *table, char mark, char delimiter, ad_error *error)
{
    flow_cells *cells = calloc(1, sizeof *cells);
    open_column *columns = flow_zeros(table->column_count, sizeof *columns);
    if (!cells || !columns) {
        free(cells);
        free(columns);
        flow_no_memory(error);
        return NULL;
    }
    *cells = (flow_cells){table, columns, .mark = mark, .delimiter = delimiter};
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].type != FLOW_IGNORED || table->columns[i].is_filter)
            columns[cells->count++].field = i;
    return cells;
}

void flow_cells_free(flow_cells *cells)
{
    if (!cells)
        return;
    for (int i = 0; i < cells->count; i++)
        free(cells->columns[i].first_lines);
    free(cells->columns);
    free(cells);
}

bool flow_cells_add_row(flow_cells *cells, const flow_span *fields, int64_t line, ad_error *error)
{
    flow_table *table = cells->table;
    int64_t row = table->stored_rows++;
    if (row >= FLOW_MAX_ROWS || row * cells->count >= FLOW_MAX_CELLS)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "it is past the limit of %d rows and %" PRId64 " cells", FLOW_MAX_ROWS,
                          FLOW_MAX_CELLS);
    if (!flow_grow(&table->storage, &cells->capacity, (row + 1) * cells->count, sizeof(double)))
        return flow_no_memory(error);
    for (open_column *open = cells->columns; open < cells->columns + cells->count; open++) {
        flow_span text = fields[open->field];
        double *cell = cell_at(cells, open, row);
        if (open->stage == PARSING
                ? !parse_cell(cells, open, text, line, cell, error)
                : open->stage == COUNTING && !count_cell(cells, open, text, line, cell, error))
            return false;
    }
    return true;
}

bool flow_cells_finish(flow_cells *cells, ad_error *error)
{
    for (open_column *open = cells->columns; open < cells->columns + cells->count; open++) {
        if (open->stage == COUNTING && !decide(cells, open, error))
            return false;
        flow_column *column = column_of(cells, open);
        column->cells = (char *)cell_at(cells, open, 0);
        column->stride = cells->count * (int64_t)sizeof(double);
    }
    cells->table->rows = cells->table->stored_rows;
    return !cells->guessed_line || !(marks_in_file(cells) & 1U << FLOW_COMMA) ||
           ad_fail_as(error, AD_ERROR_DATA,
                      "line %" PRId64 " has a number that could have decimals or thousands; pass "
                      "--decimal . or --decimal ,",
                      cells->guessed_line);
}
