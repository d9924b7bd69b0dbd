#include "flows/columns/dataset.h"
#include <inttypes.h>

static bool is_needed(const flow_modelled *column, flow_use use)
{
    return use == FLOW_USE_ROWS ? !column->why_ignored : use == FLOW_USE_POINTS && column->is_moved;
}

static bool translate_words(flow_dataset *dataset, int index, ad_error *error)
{
    const flow_words *words = &dataset->table->columns[dataset->matches[index]].words;
    double *values = dataset->word_values[index] = flow_zeros(words->count, sizeof *values);
    for (int32_t i = 0; values && i < words->count; i++)
        values[i] = flow_level_value(&dataset->codec->columns[index], flow_words_at(words, i));
    return values || ad_no_memory(error);
}

static bool has_any_cell(const flow_table *table, const flow_column *column)
{
    for (int64_t row = 0; row < table->rows; row++)
        if (!isnan(flow_cell(table, column, row)))
            return true;
    return false;
}

static bool bind_column(flow_dataset *dataset, int index, ad_error *error)
{
    const flow_modelled *column = &dataset->codec->columns[index];
    const flow_table *table = dataset->table;
    int *match = &dataset->matches[index];
    const flow_column *from = *match >= 0 ? &table->columns[*match] : NULL;
    if (from && !from->why_ignored) {
        if (from->holds_words && flow_is_numeric(column) && !column->capacity &&
            has_any_cell(table, from))
            return ad_fail_as(
                error, AD_ERROR_DATA,
                "%s: column %s holds text such as \"%.*s\", but the model's holds numbers",
                table->name, from->name, FLOW_SHOWN(flow_words_at(&from->words, 0)));
        if (!from->holds_words && column->capacity && has_any_cell(table, from))
            return ad_fail_as(error, AD_ERROR_DATA,
                              "%s: column %s holds numbers, but the model's holds sequences",
                              table->name, from->name);
        return !from->holds_words || translate_words(dataset, index, error);
    }
    *match = -1;
    if (!is_needed(column, dataset->use))
        return true;
    if (from)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "%s: the model needs column %s, which is left out: %s", table->name,
                          from->name, from->why_ignored);
    return ad_fail_as(error, AD_ERROR_DATA, "%s has no column %s, which the model needs%s",
                      table->name, column->name,
                      column->is_label ? "; name its file in the option \"labels\"" : "");
}

static bool bind_columns(flow_dataset *dataset, ad_error *error)
{
    const flow_codec *codec = dataset->codec;
    if (!flow_codec_match(codec, dataset->table, dataset->use, dataset->matches, error))
        return false;
    bool any = dataset->use != FLOW_USE_GIVEN;
    for (int i = 0; i < codec->column_count; i++) {
        if (!bind_column(dataset, i, error))
            return false;
        any |= dataset->matches[i] >= 0;
    }
    return any || ad_fail_as(error, AD_ERROR_DATA, "%s has none of the model's columns",
                             dataset->table->name);
}

flow_dataset *flow_dataset_create(const flow_codec *codec, const flow_table *table, flow_use use,
                                  ad_error *error)
{
    if (!ad_given(codec, "codec", error) || !ad_given(table, "table", error))
        return NULL;
    flow_dataset *dataset = calloc(1, sizeof *dataset);
    if (dataset)
        *dataset = (flow_dataset){codec, table, use, flow_zeros(codec->column_count, sizeof(int)),
                                  flow_zeros(codec->column_count, sizeof(double *))};
    if (!dataset || !dataset->matches || !dataset->word_values)
        ad_no_memory(error);
    else if (bind_columns(dataset, error))
        return dataset;
    flow_dataset_free(dataset);
    return NULL;
}

void flow_dataset_free(flow_dataset *dataset)
{
    if (!dataset)
        return;
    for (int i = 0; dataset->word_values && i < dataset->codec->column_count; i++)
        free(dataset->word_values[i]);
    free(dataset->word_values);
    free(dataset->matches);
    free(dataset);
}

void flow_dataset_cells(const flow_dataset *dataset, int64_t row, double *cells)
{
    for (int i = 0; i < dataset->codec->column_count; i++)
        cells[i] = flow_dataset_value(dataset, i, row);
}

flow_span flow_dataset_sequence(const flow_dataset *dataset, int index, int64_t row)
{
    int match = dataset->matches[index];
    double word = match < 0 ? NAN : flow_cell(dataset->table, &dataset->table->columns[match], row);
    return isnan(word) ? flow_span_of("")
                       : flow_words_at(&dataset->table->columns[match].words, (int32_t)word);
}

void flow_dataset_letters(const flow_dataset *dataset, int64_t row, double *letters)
{
    for (int i = 0; dataset->codec->layout.letter_count && i < dataset->codec->column_count; i++) {
        const flow_modelled *column = &dataset->codec->columns[i];
        if (column->capacity)
            flow_sequence_read(column, flow_dataset_sequence(dataset, i, row),
                               letters + column->first_letter);
    }
}

void flow_dataset_values(const flow_dataset *dataset, const int64_t *rows, int64_t count,
                         double *values)
{
    if (!dataset)
        return;
    const flow_codec *codec = dataset->codec;
    bool has_pixels = codec->images.item.rank && dataset->use != FLOW_USE_GIVEN;

    for (int64_t i = 0; i < count; i++, values += codec->layout.value_count) {
        int64_t row = rows ? rows[i] : i;
        for (int64_t k = 0; k < codec->pixel_count; k++)
            values[flow_image_place(&codec->images, k)] =
                has_pixels ? flow_image_value(dataset->table, row, k) : NAN;
        for (int j = 0; j < codec->column_count; j++) {
            double value = dataset->matches[j] < 0 ? NAN : flow_dataset_value(dataset, j, row);
            if (codec->columns[j].value >= 0)
                values[codec->columns[j].value] = value == FLOW_PENDING ? -1 : value;
        }
        flow_dataset_letters(dataset, row,
                             values + codec->layout.value_count - codec->layout.letter_count);
    }
}

bool flow_codec_values(const flow_codec *codec, const flow_table *table, const int64_t *rows,
                       int64_t count, double *values, ad_error *error)
{
    flow_dataset *dataset = flow_dataset_create(codec, table, FLOW_USE_POINTS, error);
    bool ok = dataset && ad_given(values, "values", error);
    for (int64_t i = 0; ok && i < count; i++) {
        int64_t row = rows ? rows[i] : i;
        ok = (row >= 0 && row < table->rows) ||
             ad_fail(error, "%s has no row of index %" PRId64, table->name, row);
    }
    if (ok)
        flow_dataset_values(dataset, rows, count, values);
    flow_dataset_free(dataset);
    return ok;
}
