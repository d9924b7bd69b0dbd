/* Learning a codec from a table. */
#include "flows/columns/codec.h"
#include "flows/table/grow.h"

enum { JOINT_ROWS = 200000, JOINT_STATES = 20000000 };

static bool declare_column(flow_modelled *column, const flow_column *from)
{
    column->name = strdup(from->name);
    const char *why = flow_why_left_out(from);
    column->type = why ? FLOW_IGNORED : from->type;
    column->is_condition = from->is_condition && !why;
    column->is_label = from->is_label;
    column->is_entity = from->is_entity;
    if (why && asprintf(&column->why_ignored, "%s%s", why,
                        from->is_entity ? "; rows that share it are one entity" : "") < 0)
        column->why_ignored = NULL;
    return column->name && (column->why_ignored || !why);
}

static bool fit_column(flow_codec *codec, int index, const flow_table *data, flow_numbers source,
                       ad_error *error)
{
    flow_modelled *column = &codec->columns[index];
    const flow_column *from = &data->columns[index];
    if (column->type == FLOW_IGNORED)
        return true;
    if (column->type == FLOW_CATEGORY)
        return flow_fit_levels(column, data, from) || flow_no_memory(error);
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
    int32_t *entities = states && data->entities ? flow_zeros(rows, sizeof *entities) : NULL;
    bool ok = dataset && ((states && (entities || !data->entities)) || flow_no_memory(error));
    for (int64_t row = 0; ok && entities && row < rows; row++)
        entities[row] = flow_entity(data, flow_sampled_row(row, rows, data->rows));
    for (int64_t row = 0; ok && row < rows; row++)
        for (int i = 0; i < codec->column_count; i++) {
            const flow_modelled *column = &codec->columns[i];
            if (column->variable >= 0)
                states[row * count + column->variable] = flow_state_of(
                    column,
                    flow_dataset_value(dataset, i, flow_sampled_row(row, rows, data->rows)));
        }
    ok = ok && flow_joint_fit(&codec->joint, states, entities, rows, error);
    free(entities);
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
        return ad_fail_as(error, AD_ERROR_DATA, "%s: every column is empty or a condition",
                          data->name);
    return ad_fail_as(error, AD_ERROR_DATA,
                      "%s: no column is left to model; \"%.60s\" is left out (%s), and --type "
                      "can bring it back",
                      data->name, left_out->name, left_out->why_ignored);
}

flow_codec *flow_codec_fit(const flow_table *data, const flow_table *source, flow_scale scale,
                           ad_error *error)
{
    flow_codec *codec =
        ad_given(data, "data", error) ? flow_codec_create(data->column_count, error) : NULL;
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
