#include "flows/columns/given.h"
#include "flows/table/text.h"

struct flow_given {
    const flow_codec *codec;
    flow_posterior *posterior;
    double *settings; /* per column: a decoded value, or FLOW_PENDING */
    double *values;   /* the same, with those of the current `from` row */
    int32_t *states;
    double *uniform;
    bool requires_conditions;
    char notes[256];
};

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
    if (flow_is_numeric(column) && !column->is_condition)
        return ad_fail(error,
                       "%s cannot be given: it is no category, and was no condition in training",
                       column->name);
    *value = flow_level_value(column, span);
    /* The pool would take any typing error. */
    if (column->pool >= 0 && flow_state_of(column, *value) == column->pool &&
        flow_spelling_key(span) != flow_spelling_key(flow_span_of(FLOW_OTHER)))
        *value = FLOW_PENDING;
    if (*value == FLOW_PENDING && flow_text_is_missing(span))
        *value = NAN;
    else if (*value == FLOW_PENDING && !flow_is_numeric(column))
        return no_such_level(column, text, error);
    else if (flow_is_numeric(column) && !flow_parse_cell(column, span, value))
        return ad_fail(error, "%s takes a %s such as %s, not \"%s\"", column->name, notation->noun,
                       notation->example, text);
    return flow_state_of(column, *value) >= 0 ||
           ad_fail(error, "%s is never %s in the training data", column->name,
                   *text ? text : "empty");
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
    bool ok =
        given->settings[index] == FLOW_PENDING || ad_fail(error, "%s is given twice", column->name);
    if (ok && column->why_ignored)
        ok = ad_fail(error, "the model leaves %s out: %s", column->name, column->why_ignored);
    ok = ok && parse_given(column, text, &given->settings[index], error);
    free(text);
    return ok;
}

static bool apply_settings(flow_given *given, flow_strings settings, ad_error *error)
{
    const flow_codec *codec = given->codec;
    /* Columns are named here as they are when a table is read. */
    flow_table names = {.columns = flow_zeros(codec->column_count, sizeof(flow_column)),
                        .column_count = codec->column_count};
    if (!names.columns)
        return ad_no_memory(error);
    bool ok = true;
    for (int i = 0; i < codec->column_count; i++) {
        names.columns[i].name = codec->columns[i].name;
        given->settings[i] = FLOW_PENDING;
    }
    for (int i = 0; ok && i < settings.count; i++)
        ok = apply_setting(given, &names, settings.items[i], error);
    free(names.columns);
    return ok;
}

flow_given *flow_given_create(const flow_codec *codec, flow_strings settings, ad_error *error)
{
    if (!ad_given(codec, "codec", error))
        return NULL;
    flow_given *given = calloc(1, sizeof *given);
    if (given)
        *given = (flow_given){codec,
                              flow_posterior_create(&codec->joint),
                              flow_zeros(codec->column_count, sizeof(double)),
                              flow_zeros(codec->column_count, sizeof(double)),
                              flow_zeros(codec->joint.count, sizeof(int32_t)),
                              flow_zeros(codec->joint.count + 1, sizeof(double))};
    if (!given || !given->posterior || !given->settings || !given->values || !given->states ||
        !given->uniform)
        ad_no_memory(error);
    else if (apply_settings(given, settings, error))
        return given;
    flow_given_free(given);
    return NULL;
}

void flow_given_free(flow_given *given)
{
    if (!given)
        return;
    flow_posterior_free(given->posterior);
    free(given->settings);
    free(given->values);
    free(given->states);
    free(given->uniform);
    free(given);
}

const char *flow_given_notes(const flow_given *given)
{
    return given ? given->notes : "";
}

void flow_given_require_conditions(flow_given *given)
{
    given->requires_conditions = true;
}

/* Notes the first condition that is further outside the knots than half their range. */
static void note_if_far(flow_given *given, const flow_modelled *column, double value)
{
    if (*given->notes || !column->bin_count || column->is_required)
        return;
    double least = column->knots[0],
           greatest = column->knots[column->bin_count * FLOW_BIN_KNOTS - 1];
    double margin = least < greatest ? (greatest - least) / 2 : 4 * column->warp.deviation;
    if (!(value < least - margin || value > greatest + margin))
        return;
    char texts[3][FLOW_CELL_SIZE];
    const double shown[] = {value, flow_grid_round(&column->grid, least),
                            flow_grid_round(&column->grid, greatest)};
    for (int i = 0; i < 3; i++)
        flow_format_cell(column, shown[i], texts[i]);
    snprintf(given->notes, sizeof given->notes,
             "%.50s=%.35s is far outside the training data, which runs from about %.35s to %.35s, "
             "so its samples are guesses\n",
             column->name, texts[0], texts[1], texts[2]);
}

/* Makes a column's value known, unless it is FLOW_PENDING. Returns whether the model has it. */
static bool tell(flow_given *given, int index, double value)
{
    const flow_modelled *column = &given->codec->columns[index];
    int32_t state = value == FLOW_PENDING ? FLOW_ANY_STATE : flow_state_of(column, value);
    given->values[index] = state >= 0 && column->bin_count ? value : FLOW_PENDING;
    if (state >= 0)
        note_if_far(given, column, value);
    if (column->variable >= 0)
        given->states[column->variable] = state >= 0 ? state : FLOW_ANY_STATE;
    return state >= 0;
}

static bool observe(flow_given *given, ad_error *error)
{
    for (int i = 0; i < given->codec->column_count; i++)
        if (given->codec->columns[i].is_required && given->values[i] == FLOW_PENDING)
            return ad_fail(error, "the condition %s must be given", given->codec->columns[i].name);
    flow_posterior_observe(given->posterior, given->states);
    return true;
}

static void draw_row(flow_given *given, ad_stream stream, int64_t row, double *drawn)
{
    const flow_codec *codec = given->codec;
    int variables = codec->joint.count;
    uint64_t index = (uint64_t)row * (uint64_t)(variables + 1 + codec->column_count);
    for (int v = 0; variables && v <= variables; v++) /* a rare category needs more than 23 bits */
        given->uniform[v] =
            ((double)ad_draw_below(stream, index + v, UINT64_C(1) << 52) + 0.5) * 0x1p-52;
    if (variables)
        flow_posterior_draw(given->posterior, given->uniform, given->states);
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (column->value < 0)
            continue;
        int32_t state = column->variable < 0 ? 0 : given->states[column->variable];
        double place =
            column->bin_count
                ? (double)ad_draw_below(stream, index + variables + 1 + i, 1 << 30) * 0x1p-30
                : 0;
        drawn[column->value] = given->values[i] == FLOW_PENDING
                                   ? flow_value_of_state(column, state, place)
                                   : given->values[i];
    }
}

bool flow_given_draw(flow_given *given, const flow_dataset *from, int64_t from_row,
                     ad_stream stream, int64_t first, int64_t count, double *drawn, ad_error *error)
{
    if (!ad_given(given, "given", error))
        return false;
    for (int i = 0; i < given->codec->column_count; i++) {
        if (given->settings[i] != FLOW_PENDING || !from || from->matches[i] < 0)
            tell(given, i, given->settings[i]);
        /* A source may hold categories that the data lacks. The data's are then drawn instead. */
        else if (!tell(given, i, flow_dataset_value(from, i, from_row)) &&
                 (from->use != FLOW_USE_POINTS || given->codec->columns[i].is_condition))
            return flow_dataset_refuse_cell(from, i, from_row, "in the training data", error);
    }
    if (!observe(given, error))
        return false;
    for (int64_t i = 0; i < count; i++)
        draw_row(given, stream, first + i, drawn + i * given->codec->layout.value_count);
    return true;
}

bool flow_given_complete(flow_given *given, ad_stream stream, int64_t first, int64_t count,
                         double *drawn, ad_error *error)
{
    if (!ad_given(given, "given", error))
        return false;
    const flow_codec *codec = given->codec;
    for (int64_t row = 0; row < count; row++, drawn += codec->layout.value_count) {
        for (int i = 0; i < codec->column_count; i++) {
            const flow_modelled *column = &codec->columns[i];
            if (given->requires_conditions && column->is_condition && isnan(drawn[column->value]) &&
                given->settings[i] == FLOW_PENDING)
                return ad_fail(error, "the condition %s is NaN", column->name);
            if ((column->kind != &flow_category_kind && !column->is_condition) ||
                isnan(drawn[column->value]))
                tell(given, i, given->settings[i]);
            else if (isinf(drawn[column->value]) || !tell(given, i, drawn[column->value]))
                return ad_fail(error, "%s is never %g in the training data", column->name,
                               drawn[column->value]);
        }
        if (!observe(given, error))
            return false;
        draw_row(given, stream, first + row, drawn);
    }
    return true;
}
