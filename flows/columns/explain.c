/* Why a model cannot produce a row, in words. */
#include "flows/columns/dataset.h"
#include <inttypes.h>

bool flow_dataset_refuse_cell(const flow_dataset *dataset, int index, int64_t row, const char *why,
                              ad_error *error)
{
    const flow_table *table = dataset->table;
    const flow_column *column = &table->columns[dataset->matches[index]];
    char buffer[FLOW_CELL_SIZE];
    const char *text = flow_cell_text(column, flow_stored_row(table, row), buffer);
    const char *quote = column->holds_words && *text ? "\"" : "";
    if (dataset->codec->columns[index].capacity && *text)
        why = FLOW_WHY_NO_SEQUENCE;
    return ad_fail_as(error, AD_ERROR_DATA, "%s: row %" PRId64 ": %.60s is never %s%.60s%s %s",
                      table->name, flow_stored_row(table, row) + 1, column->name, quote,
                      *text ? text : "empty", quote, why);
}

/* The column to blame, or -1. */
static int explain_row(const flow_dataset *dataset, int64_t row, ad_error *why)
{
    const flow_codec *codec = dataset->codec;
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (column->value < 0)
            continue;
        double value = flow_dataset_value(dataset, i, row);
        int32_t state = flow_state_of(column, value);
        bool is_moved = state == 0 && (column->is_moved || column->is_listed);
        const char *cause = NULL;
        if (state == FLOW_IMPOSSIBLE)
            cause = "in the training data";
        else if (is_moved && isinf(flow_number_offset(codec, column, value)))
            cause = "in the model: it is past a bound, or between whole numbers";
        else if ((is_moved || (column->is_condition && flow_is_numeric(column))) &&
                 fabs(column->kind->encode(column, value, NULL)) > FLOW_REMOTE)
            cause = "in the model: it is too far from the data";
        if (cause) {
            flow_dataset_refuse_cell(dataset, i, row, cause, why);
            return i;
        }
    }
    ad_fail_as(why, AD_ERROR_DATA, "%s: row %" PRId64 ": the flow gives it no density%s",
               dataset->table->name, flow_stored_row(dataset->table, row) + 1,
               codec->variable_count > codec->column_count ? ", or it breaks a rule between columns"
                                                           : "");
    return -1;
}

void flow_dataset_explain(const flow_dataset *dataset, const double *log_density, char *notes,
                          size_t size)
{
    enum { MOST_LINES = 4 };
    int blamed[MOST_LINES], count = 0;
    for (int64_t row = 0; row < dataset->table->rows && count < MOST_LINES; row++) {
        if (isfinite(log_density[row]))
            continue;
        ad_error why;
        blamed[count] = explain_row(dataset, row, &why);
        int first = 0;
        while (blamed[first] != blamed[count])
            first++;
        if (first < count)
            continue;
        snprintf(notes + strlen(notes), size - strlen(notes), "%.500s\n", why.message);
        count++;
    }
}

int64_t flow_dataset_pooled_rows(const flow_dataset *dataset)
{
    int64_t count = 0;
    for (int64_t row = 0; row < dataset->table->rows; row++) {
        bool is_pooled = false;
        for (int i = 0; !is_pooled && i < dataset->codec->column_count; i++) {
            const flow_modelled *column = &dataset->codec->columns[i];
            is_pooled = column->pool >= 0 &&
                        flow_state_of(column, flow_dataset_value(dataset, i, row)) == column->pool;
        }
        count += is_pooled;
    }
    return count;
}
