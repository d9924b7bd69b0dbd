/* Learning a codec from a table. */
#include "flows/data/codec.h"
#include "flows/data/grow.h"
#include "flows/data/number.h"

enum { JOINT_ROWS = 200000, JOINT_STATES = 20000000 };

static bool declare_column(flow_modelled *column, const flow_column *from)
{
    column->name = strdup(from->name);
    column->type = from->type;
    column->is_condition = from->is_condition && from->type != FLOW_IGNORED;
    column->is_label = from->is_label;
    if (from->type == FLOW_IGNORED)
        column->why_ignored = strdup(from->why_ignored);
    return column->name && (column->why_ignored || from->type != FLOW_IGNORED);
}

/* Numbers in their order, and then other text in the order of its bytes. */
static int compare_levels(const void *left, const void *right)
{
    const flow_span *a = left, *b = right;
    double x = INFINITY, y = INFINITY;
    flow_parse_number(*a, '.', &x);
    flow_parse_number(*b, '.', &y);
    return x != y ? (x > y) - (x < y) : strcmp(a->at, b->at);
}

/* The levels are the words in the rows that are used, so no other text reaches the model. */
static bool fit_levels(flow_modelled *column, const flow_table *table, const flow_column *from)
{
    flow_span *used = flow_zeros(from->words.count, sizeof *used);
    if (!used)
        return false;
    int64_t empty = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        double word = flow_cell(table, from, row);
        if (isnan(word))
            empty++;
        else
            used[(int32_t)word] = flow_words_at(&from->words, (int32_t)word);
    }
    column->empty_share = (double)empty / (double)table->rows;
    size_t count = 0;
    for (int32_t i = 0; i < from->words.count; i++)
        if (used[i].at)
            used[count++] = used[i];
    qsort(used, count, sizeof *used, compare_levels);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = flow_words_add(&column->levels, used[i]) >= 0;
    free(used);
    return ok;
}

static bool fit_column(flow_codec *codec, int index, const flow_table *data, flow_numbers source,
                       ad_error *error)
{
    flow_modelled *column = &codec->columns[index];
    const flow_column *from = &data->columns[index];
    if (column->type == FLOW_IGNORED)
        return true;
    if (column->type == FLOW_CATEGORY)
        return fit_levels(column, data, from) || flow_no_memory(error);
    if (!source.column || source.column->holds_words || column->is_condition)
        source.table = NULL;
    return flow_fit_numbers(column, (flow_numbers){data, from}, source, codec->scale, error);
}

static bool fit_columns(flow_codec *codec, const flow_table *data, const flow_table *source,
                        ad_error *error)
{
    int *matches = flow_zeros(codec->column_count, sizeof *matches);
    bool ok = matches || flow_no_memory(error);
    for (int i = 0; ok && i < codec->column_count; i++)
        ok = declare_column(&codec->columns[i], &data->columns[i]) || flow_no_memory(error);
    ok = ok && (!source || flow_codec_match(codec, source, FLOW_USE_POINTS, matches, error));
    for (int i = 0; ok && i < codec->column_count; i++) {
        flow_numbers other = {source,
                              source && matches[i] >= 0 ? &source->columns[matches[i]] : NULL};
        ok = fit_column(codec, i, data, other, error);
    }
    free(matches);
    if (!ok || !codec->images.item.rank)
        return ok;
    bool is_alike = source && source->images.item.rank;
    return flow_fit_numbers(&codec->pixel, (flow_numbers){data},
                            (flow_numbers){is_alike ? source : NULL}, codec->scale, error);
}

static bool fit_joint(flow_codec *codec, const flow_table *data, ad_error *error)
{
    int count = codec->joint.count;
    int64_t rows = count ? (int64_t)fmin(JOINT_ROWS, (double)JOINT_STATES / count) : 1;
    rows = rows < data->rows ? rows : data->rows;
    flow_dataset *dataset = flow_dataset_create(codec, data, FLOW_USE_ROWS, error);
    int32_t *states = dataset ? flow_zeros(rows * count, sizeof *states) : NULL;
    bool ok = dataset && (states || flow_no_memory(error));
    for (int64_t row = 0; ok && row < rows; row++)
        for (int i = 0; i < codec->column_count; i++) {
            const flow_modelled *column = &codec->columns[i];
            if (column->variable >= 0)
                states[row * count + column->variable] = flow_state_of(
                    column,
                    flow_dataset_value(dataset, i, flow_sampled_row(row, rows, data->rows)));
        }
    ok = ok && flow_joint_fit(&codec->joint, states, rows, error);
    free(states);
    flow_dataset_free(dataset);
    return ok;
}

static bool has_something_to_model(const flow_codec *codec, const flow_table *data, ad_error *error)
{
    const flow_modelled *left_out = NULL;
    for (const flow_modelled *column = codec->columns + codec->column_count;
         column-- > codec->columns;) {
        if (column->type != FLOW_IGNORED && !column->is_condition && column->empty_share < 1)
            return true;
        left_out = column->type == FLOW_IGNORED ? column : left_out;
    }
    if (codec->images.item.rank)
        return true;
    if (!left_out)
        return ad_fail(error, "%s: every column is empty or a condition", data->name);
    return ad_fail(error,
                   "%s: no column is left to model; \"%.60s\" is left out (%s), and --type "
                   "can bring it back",
                   data->name, left_out->name, left_out->why_ignored);
}

flow_codec *flow_codec_fit(const flow_table *data, const flow_table *source, flow_scale scale,
                           ad_error *error)
{
    flow_codec *codec = flow_codec_create(data->column_count, error);
    if (!codec)
        return NULL;
    codec->has_names = data->has_names;
    codec->scale = scale;
    codec->element = data->element;
    codec->images = data->images;
    if (fit_columns(codec, data, source, error) && has_something_to_model(codec, data, error) &&
        flow_codec_lay_out(codec, error) && fit_joint(codec, data, error) &&
        flow_codec_write_description(codec, error))
        return codec;
    flow_codec_free(codec);
    return NULL;
}
