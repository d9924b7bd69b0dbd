#include "flows/io/cells.h"
#include "flows/io/tally.h"
#include "flows/table/date.h"
#include "flows/table/entities.h"
#include "flows/table/number.h"
#include "flows/table/personal.h"
#include "flows/table/retype.h"
#include "flows/table/text.h"
#include <inttypes.h>

/* This many distinct values in one notation, and nothing else, settle a column's. */
enum { CONVINCING = 64 };

/* Different texts that take more bytes than this are no categories, unless the caller says so. */
enum { MOST_TEXT_BYTES = 1 << 26 };

typedef struct {
    flow_column *column;
    enum { COUNTING, PARSING, HASHING } stage;
    flow_tally *tallies; /* one for each notation, with that of numbers first */
    flow_tally *chosen;  /* when parsing */
    int spelling;
    bool is_unspelled;    /* parsing, but both spellings have read every cell alike so far */
    int64_t *first_lines; /* of each word */
    int64_t line_capacity;
    flow_style_poll styles; /* of the cells that were parsed */
} open_column;

struct flow_cells {
    flow_table *table;
    open_column *columns; /* those that are read; each row of the storage has a double for each */
    flow_tally *tallies;
    int count, notation_count;
    int64_t capacity;
    char delimiter;
    int64_t guessed_line; /* where a number such as 1,234 was first read without evidence */
};

static bool locate(const flow_cells *cells, const open_column *open, int64_t line, ad_error *error)
{
    return ad_fail_within(error, "line %" PRId64 ", column %d (%.60s)", line,
                          (int)(open->column - cells->table->columns) + 1, open->column->name);
}

/* ---- Which spelling ---- */

/* Bit s is set if some column of numbers shows that it has spelling s. */
static unsigned marks_in_file(const flow_cells *cells)
{
    unsigned marks = 0;
    for (int i = 0; i < cells->count; i++) {
        const flow_tally *numbers = cells->columns[i].tallies;
        for (int spelling = 0; spelling < 2; spelling++)
            marks |= (unsigned)(numbers->only[spelling].line && !numbers->other.line) << spelling;
    }
    return marks;
}

/* Reads 1,234 or 1.234, in a column that has nothing clearer, as the file's other numbers. */
static bool infer_spelling(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                           ad_error *error)
{
    unsigned marks = marks_in_file(cells);
    bool has_comma = memchr(text.at, ',', text.length);
    open->spelling = marks == 2;
    if (open->chosen != open->tallies || marks == 3 ||
        (!marks && has_comma && cells->delimiter != ',')) {
        ad_fail_as(error, AD_ERROR_DATA, "\"%.*s\" %s", FLOW_SHOWN(text),
                   open->chosen->notation->unclear);
        return locate(cells, open, line, error);
    }
    if (!marks && !cells->guessed_line)
        cells->guessed_line = line;
    if (has_comma != open->spelling)
        flow_table_note(
            cells->table,
            "column %.60s: took \"%.*s\" as thousands; the option \"decimal\" corrects it",
            open->column->name, FLOW_SHOWN(text));
    return true;
}

/* Sets the spelling from the caller's word or the column's own texts, if either tells. */
static bool take_known_spelling(const flow_cells *cells, open_column *open, const flow_tally *tally)
{
    const flow_sighting *only = tally->only;
    char mark = cells->table->options.decimal;
    int told = tally != open->tallies ? open->column->told_spelling : mark ? 1 + (mark == ',') : 0;
    open->spelling =
        told ? told - 1 : only[1].line && (!only[0].line || only[1].line < only[0].line);
    return told || only[0].line || only[1].line;
}

/* `ambiguous` is the text that the chosen tally has seen as such, if it has seen one. */
static bool choose_spelling(flow_cells *cells, open_column *open, flow_span ambiguous,
                            ad_error *error)
{
    int64_t line = open->chosen->ambiguous.line;
    bool is_known = take_known_spelling(cells, open, open->chosen);
    open->is_unspelled = !is_known && !line && open->chosen->notation->may_differ;
    return is_known || !line || infer_spelling(cells, open, ambiguous, line, error);
}

/* ---- Parsing ---- */

static bool refuse_cell(const open_column *open, flow_span text, ad_error *error)
{
    const flow_notation *notation = open->chosen->notation;
    int spelling = open->spelling;
    static const char *const infinities[] = {"inf", "-inf", "+inf", "infinity", "-infinity", NULL};
    double value;
    if (open->column->is_weight && !notation->parse(text, !spelling, &value))
        return ad_fail_as(error, AD_ERROR_DATA, "the weight \"%.*s\" is not a finite number",
                          FLOW_SHOWN(text));
    if (notation->parse(text, spelling, &value) || flow_text_among(text, infinities))
        return ad_fail_as(
            error, AD_ERROR_DATA,
            "\"%.*s\" is past the limit of 1e100; correct it, or leave the cell empty",
            FLOW_SHOWN(text));
    if (notation->parse(text, !spelling, &value))
        return ad_fail_as(error, AD_ERROR_DATA, "\"%.*s\" %s", FLOW_SHOWN(text), notation->mixed);
    return ad_fail_as(error, AD_ERROR_DATA,
                      "\"%.*s\" is not a %s; correct it, or set the option \"type\" to "
                      "COLUMN=category or COLUMN=ignore",
                      FLOW_SHOWN(text), notation->noun);
}

static bool check_digits(open_column *open, flow_span text, double value, ad_error *error)
{
    open->chosen->has_fractions |= value != floor(value);
    /* 20,240,131 and $20240131 are plainly amounts. */
    open->column->is_no_date =
        open->column->is_no_date ||
        (flow_date_of_digits(value, &(double){0}) && !flow_parse_date(text, true, &(double){0}));
    return fabs(value) < 0x1p53 || open->chosen->has_fractions ||
           flow_column_may_round(open->column) || !flow_is_rounded_integer(text, value) ||
           ad_fail_as(error, AD_ERROR_DATA, "%.*s %s", FLOW_SHOWN(text), flow_long_integer_remedy);
}

/* Reads a text that stands in `count` cells. */
static bool parse_cell(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                       int64_t count, double *cell, ad_error *error)
{
    const flow_notation *notation = open->chosen->notation;
    if (open->is_unspelled && notation->may_differ(text)) {
        flow_tally_add(open->chosen, text, (flow_sighting){line});
        if (!choose_spelling(cells, open, text, error))
            return false;
    }
    *cell = NAN;
    flow_style shown;
    bool is_read = notation->parse_styled
                       ? notation->parse_styled(text, open->spelling, cell, &shown)
                       : notation->parse(text, open->spelling, cell);
    if (is_read && notation->parse_styled)
        return flow_style_vote(&open->styles, shown, count) || ad_no_memory(error);
    if (is_read && fabs(*cell) <= FLOW_MAX_MAGNITUDE)
        return check_digits(open, text, *cell, error) || locate(cells, open, line, error);
    if (!is_read && flow_text_is_no_number(text))
        return true;
    refuse_cell(open, text, error);
    return locate(cells, open, line, error);
}

/* ---- Counting, and its end ---- */

/* Converts the cells so far, and goes on in `stage`. */
static bool convert(flow_cells *cells, open_column *open, int stage, ad_error *error)
{
    const flow_words *words = &open->column->words;
    double *values = flow_zeros(words->count, sizeof *values);
    if (!values)
        return ad_no_memory(error);
    bool ok = true;
    for (int32_t i = 0; ok && i < words->count; i++)
        if (stage == HASHING)
            values[i] = flow_entity_key(flow_words_at(words, i));
        else
            ok = parse_cell(cells, open, flow_words_at(words, i), open->first_lines[i],
                            words->words[i].count, &values[i], error);
    if (ok)
        flow_column_translate(cells->table, open->column, values);
    free(values);
    open->stage = stage;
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

/* The storage moves as it grows. */
static void point_at_cells(const flow_cells *cells, const open_column *open)
{
    open->column->cells = cells->table->storage + (open - cells->columns) * sizeof(double);
    open->column->stride = cells->count * (int64_t)sizeof(double);
}

/* The caller's notation, or the first that reads every text, or else most. NULL is texts. */
static flow_tally *choose_tally(const flow_cells *cells, const open_column *open)
{
    const flow_column *column = open->column;
    for (int strays = 0; strays < 2 && !column->is_filter; strays++)
        for (flow_tally *tally = open->tallies; tally < open->tallies + cells->notation_count;
             tally++)
            if (column->notation ? column->notation == tally->notation
                                 : (tally->other.line != 0) == strays &&
                                       flow_tally_convinces(tally, &column->words))
                return tally;
    return NULL;
}

/* Whether a column of many texts can be no category, whatever follows. */
static bool is_full(const flow_column *column)
{
    const flow_words *words = &column->words;
    return words->count > FLOW_MAX_CATEGORIES ||
           (!column->is_demanded && words->count > FLOW_MANY_TEXTS &&
            words->byte_count > MOST_TEXT_BYTES);
}

/* Keeps only keys, and the first few texts, which show what the column is about. */
static bool start_hashing(flow_cells *cells, open_column *open, ad_error *error)
{
    flow_column *column = open->column;
    column->why_ignored = "an identifier or free text: it has too many different cells";
    column->is_identifier = true;
    flow_words first = {0};
    bool ok = convert(cells, open, HASHING, error);
    for (int32_t i = 0; ok && i < FLOW_MANY_TEXTS; i++)
        ok = flow_words_add(&first, flow_words_at(&column->words, i)) >= 0 || ad_no_memory(error);
    flow_words_clear(&column->words);
    column->words = first;
    free(open->first_lines);
    open->first_lines = NULL;
    return ok;
}

static bool is_missing_or_question(flow_span text)
{
    return flow_text_is_missing(text) || flow_span_equal(text, flow_span_of("?"));
}

static bool is_blank(flow_span text)
{
    return !text.length;
}

/* Among short peptides, NA and NAN are two more. */
static bool may_spell_na(const flow_column *column)
{
    enum { SHORT = 4 };
    bool has_n = false, has_a = false, has_short = false;
    for (int32_t i = 0; column->type && column->type->limit && i < column->words.count; i++) {
        flow_span text = flow_words_at(&column->words, i);
        if (flow_text_is_missing(flow_text_trim(text)))
            continue;
        has_n |= strchr(text.at, 'N') != NULL;
        has_a |= strchr(text.at, 'A') != NULL;
        has_short |= text.length <= SHORT;
    }
    return has_n && has_a && has_short;
}

/* Chooses the notation. That ends the counting, unless texts may yet turn out to be categories. */
static bool decide(flow_cells *cells, open_column *open, bool is_last, ad_error *error)
{
    flow_column *column = open->column;
    point_at_cells(cells, open);
    open->chosen = choose_tally(cells, open);
    if (!open->chosen && !column->notation && !column->is_filter &&
        open->tallies->has_long_integers && !open->tallies->other.line)
        flow_note_long_integers(cells->table, column);
    column->notation = open->chosen ? open->chosen->notation : &flow_text_notation;
    if (open->chosen) {
        bool ok =
            choose_spelling(cells, open,
                            flow_words_at(&column->words, open->chosen->ambiguous.word), error) &&
            convert(cells, open, PARSING, error);
        flow_words_clear(&column->words);
        return ok;
    }
    if (!column->is_filter && column->is_demanded && is_full(column))
        return flow_column_refuse_texts(column, error);
    if (!column->is_filter && !column->is_demanded && column->words.count > FLOW_MANY_TEXTS &&
        (is_full(column) || flow_is_identifier_name(column->name) ||
         (is_last && flow_texts_are_too_many(&column->words))))
        return start_hashing(cells, open, error);
    if (!is_last)
        return true;
    column->has_level_na |= !column->is_demanded && has_two_letter_codes(&column->words);
    column->is_literal |= may_spell_na(column);
    int32_t at_fault = flow_column_clean(cells->table, column,
                                         column->is_literal           ? is_blank
                                         : column->has_empty_question ? is_missing_or_question
                                                                      : flow_text_is_missing,
                                         error);
    return at_fault < 0 || locate(cells, open, open->first_lines[at_fault], error);
}

static bool is_ready(const flow_cells *cells, open_column *open)
{
    const flow_column *column = open->column;
    bool is_pure = false, is_many = column->words.count > FLOW_MANY_TEXTS;
    if (column->is_filter || column->words.count < CONVINCING)
        return false;
    if (is_many && column->notation == &flow_text_notation)
        return is_full(column);
    for (flow_tally *tally = open->tallies; tally < open->tallies + cells->notation_count;
         tally++) {
        /* Only numbers can be inferred, and sorted times can take long to reach a month's 13th. */
        if (!tally->other.line && tally->ambiguous.line && !take_known_spelling(cells, open, tally))
            return is_many && tally == open->tallies;
        is_pure |= !tally->other.line && !flow_tally_has_codes(tally);
    }
    return is_many || (is_pure && column->notation != &flow_text_notation);
}

static bool count_cell(flow_cells *cells, open_column *open, flow_span text, int64_t line,
                       double *cell, ad_error *error)
{
    flow_words *words = &open->column->words;
    int32_t word = flow_words_add(words, text);
    *cell = word;
    if (word >= 0 && words->words[word].count > 1)
        return true;
    if (word < 0 || !flow_grow(&open->first_lines, &open->line_capacity, word + 1, sizeof line))
        return ad_no_memory(error);
    open->first_lines[word] = line;
    bool is_text = word > FLOW_MANY_TEXTS && open->column->notation == &flow_text_notation;
    for (int i = 0; !is_text && i < cells->notation_count; i++)
        flow_tally_add(&open->tallies[i], text, (flow_sighting){line, word});
    return !is_ready(cells, open) || decide(cells, open, false, error);
}

/* ---- Rows ---- */

/* Starts a tally for each notation of the table's types, and returns how many there are. */
static int start_tallies(const flow_table *table, flow_tally *tallies)
{
    int count = 1;
    tallies->notation = &flow_number_notation;
    for (const flow_type *const *type = table->types; *type; type++) {
        const flow_notation *notation = (*type)->notation;
        bool is_new = notation && notation->parse;
        for (int i = 0; i < count; i++)
            is_new &= tallies[i].notation != notation;
        if (is_new)
            tallies[count++].notation = notation;
    }
    return count;
}

flow_cells *flow_cells_create(flow_table *table, char delimiter, ad_error *error)
{
    int64_t most_notations = 1;
    while (table->types[most_notations - 1])
        most_notations++;
    flow_cells *cells = calloc(1, sizeof *cells);
    if (cells)
        *cells = (flow_cells){table, flow_zeros(table->column_count, sizeof(open_column)),
                              flow_zeros(table->column_count * most_notations, sizeof(flow_tally)),
                              .delimiter = delimiter};
    if (!cells || !cells->columns || !cells->tallies) {
        flow_cells_free(cells);
        ad_no_memory(error);
        return NULL;
    }
    for (flow_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        if (column->why_ignored && !column->is_filter && !column->is_weight)
            continue;
        flow_tally *tallies = cells->tallies + cells->count * cells->notation_count;
        cells->columns[cells->count++] = (open_column){column, .tallies = tallies};
        cells->notation_count = start_tallies(table, tallies);
    }
    return cells;
}

void flow_cells_free(flow_cells *cells)
{
    if (!cells)
        return;
    for (int i = 0; i < cells->count; i++) {
        free(cells->columns[i].first_lines);
        flow_words_clear(&cells->columns[i].styles.forms);
    }
    free(cells->columns);
    free(cells->tallies);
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
        return ad_no_memory(error);
    for (int i = 0; i < cells->count; i++) {
        open_column *open = &cells->columns[i];
        flow_span text = fields[open->column - table->columns];
        double *cell = (double *)table->storage + row * cells->count + i;
        if (open->stage == HASHING)
            *cell = flow_entity_key(text);
        else if (open->stage == PARSING ? !parse_cell(cells, open, text, line, 1, cell, error)
                                        : !count_cell(cells, open, text, line, cell, error))
            return false;
    }
    return true;
}

bool flow_cells_finish(flow_cells *cells, ad_error *error)
{
    for (open_column *open = cells->columns; open < cells->columns + cells->count; open++) {
        point_at_cells(cells, open);
        if (open->stage == COUNTING && !decide(cells, open, true, error))
            return false;
        if (open->stage == PARSING && !open->is_unspelled)
            open->column->shown_spelling = 1 + open->spelling;
        if (open->styles.forms.count &&
            !flow_column_take_style(cells->table, open->column, &open->styles, error))
            return false;
    }
    char mark = cells->table->options.decimal;
    cells->table->has_decimal_comma = mark ? mark == ',' : marks_in_file(cells) == 2;
    cells->table->delimiter = cells->delimiter;
    cells->table->rows = cells->table->stored_rows;
    return !cells->guessed_line || !(marks_in_file(cells) & 2) ||
           ad_fail_as(error, AD_ERROR_DATA, "line %" PRId64 " has a number that %s",
                      cells->guessed_line, flow_number_notation.unclear);
}
