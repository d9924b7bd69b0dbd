#include "flows/columns/given.h"
#include "flows/table/text.h"

static bool no_such_level(const flow_modelled *column, const char *text, ad_error *error)
{
    char levels[300] = "";
    for (int32_t i = 0; i < column->levels.count; i++)
        flow_text_list(levels, sizeof levels, flow_words_at(&column->levels, i).at);
    return ad_fail(error, "%.60s is never \"%.60s\"%s; its categories are: %s", column->name, text,
                   column->pool >= 0 ? ", unless as one of the rare texts in " FLOW_OTHER : "",
                   *levels ? levels : "none");
}

static bool parse_given(const flow_modelled *column, const char *text, double *value,
                        ad_error *error)
{
    flow_span span = flow_span_of(text);
    const flow_notation *notation = column->kind->type.notation;
    *value = flow_level_value(column, span);
    /* The pool would take any typing error. */
    if (column->pool >= 0 && flow_state_of(column, *value) == column->pool &&
        flow_spelling_key(span) != flow_spelling_key(flow_span_of(FLOW_OTHER)))
        *value = FLOW_PENDING;
    if (column->capacity ? !*text || (!column->is_literal && flow_text_is_missing(span))
                         : *value == FLOW_PENDING && flow_text_is_missing(span))
        *value = NAN;
    else if (column->capacity)
        return flow_state_of(column, *value) >= 0 ||
               ad_fail(error, "%.60s is never \"%.60s\" " FLOW_WHY_NO_SEQUENCE, column->name, text);
    else if (*value == FLOW_PENDING && !flow_is_numeric(column))
        return no_such_level(column, text, error);
    else if (flow_is_numeric(column) && !flow_parse_cell(column, span, value))
        return ad_fail(error, "%s takes a %s such as %s, not \"%s\"", column->name,
                       column->kind->type.limit ? "latitude from -90 to 90," : notation->noun,
                       column->kind->type.limit ? "51.5" : notation->example, text);
    *value = flow_wrap(column, *value);
    return flow_state_of(column, *value) >= 0 ||
           ad_fail(error, "%s is never %s in the training data", column->name,
                   *text ? text : "empty");
}

static bool refuse_seam(const flow_modelled *column, const char *text, ad_error *error)
{
    return ad_fail(error, "%s goes round from %g to %g, and the range %s must lie within that",
                   column->name, column->grid.lowest, column->grid.highest, text);
}

/* `text` has two dots at `dots`. */
static bool parse_range(const flow_given *given, const flow_modelled *column, const char *text,
                        const char *dots, flow_interval *range, ad_error *error)
{
    flow_span low = flow_text_trim((flow_span){text, (size_t)(dots - text)}),
              high = flow_text_trim(flow_span_of(dots + 2));
    if ((low.length && !flow_parse_cell(column, low, &range->low)) ||
        (high.length && !flow_parse_cell(column, high, &range->high)) || range->low > range->high ||
        low.length + high.length == 0)
        return ad_fail(error, "a range of %s is LOW..HIGH, each a %s such as %s, and not \"%s\"",
                       column->name, column->kind->type.notation->noun,
                       column->kind->type.notation->example, text);
    if (given->codec->joint || column->is_required || (column->is_moved && given->why_moved))
        return ad_fail_as(
            error, AD_ERROR_UNSUPPORTED, "%s cannot be given a range: %s", column->name,
            column->is_required ? "the model does not know its law" : given->why_moved);
    if (column->kind->turn && (isinf(range->low) ? range->high : range->low) < column->grid.lowest)
        return refuse_seam(column, text, error);
    if (column->kind->turn &&
        (isinf(range->high) ? range->low : range->high) > column->grid.highest)
        return refuse_seam(column, text, error);
    flow_interval left = flow_overlap(*range, column->possible);
    return left.low <= left.high ||
           ad_fail(error, "%s is never in the range %s", column->name, text);
}

static bool is_number(const flow_modelled *column, double cell)
{
    return flow_is_numeric(column) && isnan(column->constant) && flow_state_of(column, cell) == 0;
}

static bool can_be_given(const flow_given *given, const flow_modelled *column, double cell,
                         ad_error *error)
{
    return !column->is_moved || !given->why_moved || !is_number(column, cell) ||
           ad_fail_as(error, AD_ERROR_UNSUPPORTED, "%s cannot be given: %s", column->name,
                      given->why_moved);
}

static bool apply_setting(flow_given *given, const flow_table *names, const char *setting,
                          ad_error *error)
{
    const char *raw;
    int index = flow_table_find_setting(names, setting, &raw, error);
    char *text = index < 0 ? NULL : flow_text_clean(flow_span_of(raw), error);
    if (!text)
        return false;
    const flow_modelled *column = &given->codec->columns[index];
    flow_interval *range = &given->ranges[index];
    bool ok = (given->settings[index] == FLOW_HIDDEN && isinf(range->low) && isinf(range->high)) ||
              ad_fail(error, "%s is given twice", column->name);
    if (ok && column->why_ignored)
        ok = ad_fail(error, "the model leaves %s out: %s", column->name, column->why_ignored);
    const char *dots =
        ok && flow_is_numeric(column) && !column->capacity ? strstr(text, "..") : NULL;
    ok = ok && (dots ? parse_range(given, column, text, dots, range, error)
                     : parse_given(column, text, &given->settings[index], error) &&
                           can_be_given(given, column, given->settings[index], error));
    if (ok && column->capacity && isfinite(given->settings[index]))
        flow_sequence_read(column, flow_span_of(text),
                           given->settings + flow_first_letter(given->codec, column));
    free(text);
    return ok;
}

bool flow_given_open(flow_given *given, flow_strings settings, ad_error *error)
{
    const flow_codec *codec = given->codec;
    /* Columns are named here as they are when a table is read. */
    flow_table names = {.columns = flow_zeros(codec->column_count, sizeof(flow_column)),
                        .column_count = codec->column_count};
    given->settings = flow_zeros(codec->cell_count, sizeof *given->settings);
    given->ranges = flow_zeros(codec->column_count, sizeof *given->ranges);
    bool ok = names.columns && given->settings && given->ranges;
    if (!ok)
        ad_no_memory(error);
    for (int i = 0; ok && i < codec->column_count; i++) {
        names.columns[i].name = codec->columns[i].name;
        given->settings[i] = FLOW_HIDDEN;
        given->ranges[i] = FLOW_ANYWHERE;
    }
    for (int i = 0; ok && i < settings.count; i++)
        ok = apply_setting(given, &names, settings.items[i], error);
    free(names.columns);
    return ok;
}

void flow_given_close(flow_given *given)
{
    free(given->settings);
    free(given->ranges);
}

/* Notes the first number that is further outside the knots than half their range. */
static void note_if_far(flow_given *given, const flow_modelled *column, double value)
{
    int count = column->map.count ? column->map.count : column->format1.bin_count * FLOW_BIN_KNOTS;
    if (*given->notes || !count || !isfinite(value) || column->is_required || column->capacity)
        return;
    flow_interval data = column->map.count ? column->seen
                                           : (flow_interval){column->format1.knots[0],
                                                             column->format1.knots[count - 1]};
    double margin = data.low < data.high ? (data.high - data.low) / 2 : 4 * column->deviation;
    if (!(value < data.low - margin || value > data.high + margin))
        return;
    char texts[3][FLOW_CELL_SIZE];
    const double shown[] = {value, flow_grid_round(&column->grid, data.low),
                            flow_grid_round(&column->grid, data.high)};
    for (int i = 0; i < 3; i++)
        flow_format_cell(column, shown[i], texts[i]);
    snprintf(given->notes, sizeof given->notes,
             "%.50s=%.35s is far outside the training data, which runs from about %.35s to %.35s, "
             "so its samples are guesses\n",
             column->name, texts[0], texts[1], texts[2]);
}

static bool finish_row(flow_given *given, const double *cells, ad_error *error)
{
    for (int i = 0; i < given->codec->column_count; i++) {
        const flow_modelled *column = &given->codec->columns[i];
        if (column->is_required && cells[i] == FLOW_HIDDEN)
            return ad_fail(error, "the condition %s must be given", column->name);
        if (isfinite(cells[i]) && !can_be_given(given, column, cells[i], error))
            return false;
        note_if_far(given, column, cells[i]);
    }
    return true;
}

static void take_set_letters(const flow_given *given, double *cells)
{
    memcpy(cells + given->codec->variable_count, given->settings + given->codec->variable_count,
           (size_t)given->codec->layout.letter_count * sizeof *cells);
}

bool flow_given_row(flow_given *given, const flow_dataset *from, int64_t row, double *cells,
                    ad_error *error)
{
    take_set_letters(given, cells);
    for (int i = 0; i < given->codec->column_count; i++) {
        const flow_modelled *column = &given->codec->columns[i];
        cells[i] = given->settings[i];
        if (!from || from->matches[i] < 0 || (cells[i] != FLOW_HIDDEN && !given->fills))
            continue;
        double cell = flow_dataset_value(from, i, row);
        bool is_point = from->use == FLOW_USE_POINTS && !column->is_condition;
        if (given->fills && isnan(cell))
            continue;
        if (column->capacity)
            flow_sequence_read(column, flow_dataset_sequence(from, i, row),
                               cells + flow_first_letter(given->codec, column));
        if (flow_state_of(column, cell) >= 0)
            cells[i] =
                is_point && column->is_moved && is_number(column, cell) ? FLOW_PENDING : cell;
        /* A source may hold categories that the data lacks. The data's are then drawn instead. */
        else if (!is_point && !(given->fills && column->states == 1))
            return flow_dataset_refuse_cell(from, i, row, "in the training data", error);
    }
    return finish_row(given, cells, error);
}

static bool take_letters(const flow_codec *codec, const flow_modelled *column, const double *values,
                         double *cells, ad_error *error)
{
    const double *from = values + flow_first_decoded_letter(codec, column);
    for (int i = 0; i < column->capacity; i++) {
        bool is_letter = i < values[column->value];
        if (is_letter && flow_letter_index(column, from[i]) < 0)
            return ad_fail(error, "%s never has the code point %g in the training data",
                           column->name, from[i]);
        cells[flow_first_letter(codec, column) + i] = is_letter ? from[i] : 0;
    }
    return true;
}

bool flow_given_values(flow_given *given, const double *values, double *cells, ad_error *error)
{
    take_set_letters(given, cells);
    for (int i = 0; i < given->codec->column_count; i++) {
        const flow_modelled *column = &given->codec->columns[i];
        bool is_read = column->value >= 0 &&
                       (given->fills || column->is_condition || !flow_is_numeric(column));
        double value = is_read ? values[column->value] : NAN;
        cells[i] = isnan(value) ? given->settings[i] : value;
        if (given->requires_conditions && column->is_condition && isnan(value) &&
            cells[i] == FLOW_HIDDEN)
            return ad_fail(error, "the condition %s is NaN", column->name);
        if (!isnan(value) && (isinf(value) || flow_state_of(column, value) < 0))
            return ad_fail(error, "%s is never %g in the training data", column->name, value);
        if (!isnan(value) && column->capacity &&
            !take_letters(given->codec, column, values, cells, error))
            return false;
    }
    return finish_row(given, cells, error);
}
