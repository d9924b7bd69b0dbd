/* Learning a codec from a table. */
#include "flows/columns/dataset.h"

enum { JOINT_ROWS = 200000, JOINT_STATES = 20000000 };

static bool declare_column(flow_modelled *column, const flow_table *data, const flow_column *from)
{
    column->name = strdup(from->name);
    const char *why = flow_why_left_out(from);
    column->kind = why ? &flow_ignored_kind : flow_kind_for((flow_numbers){data, from});
    column->is_condition = from->is_condition && !why;
    column->is_moved = flow_is_numeric(column) && !column->is_condition; /* until it is fitted */
    column->style = why ? (flow_style){0} : from->style;
    column->is_label = from->is_label;
    column->is_entity = from->is_entity;
    if (why && asprintf(&column->why_ignored, "%s%s", why,
                        from->is_entity ? "; rows that share it are one entity" : "") < 0)
        column->why_ignored = NULL;
    return column->name && (column->why_ignored || !why);
}

/* A column that the caller named must not come to nothing in silence. */
static bool is_honoured(const flow_modelled *column, const flow_table *data,
                        const flow_column *from, ad_error *error)
{
    bool is_lost = column->why_ignored
                       ? !from->why_ignored
                       : column->is_pooled && column->levels.count == 1 &&
                             flow_words_find(&column->levels, flow_span_of(FLOW_OTHER)) == 0;
    return !is_lost || !from->is_demanded || from->is_label ||
           ad_fail_as(error, AD_ERROR_DATA,
                      "%s: too few people share any value of column %.60s for a model to store it; "
                      "the option \"keep-rare\" allows that",
                      data->name, column->name);
}

static bool fit_columns(flow_codec *codec, const flow_table *data, const flow_table *source,
                        ad_error *error)
{
    int *matches = flow_zeros(codec->column_count, sizeof *matches);
    if (!matches)
        return ad_no_memory(error);
    bool ok = true;
    for (int i = 0; ok && i < codec->column_count; i++)
        ok = declare_column(&codec->columns[i], data, &data->columns[i]) || ad_no_memory(error);
    ok = ok && (!source || flow_codec_match(codec, source, FLOW_USE_POINTS, matches, error));
    for (int i = 0; ok && i < codec->column_count; i++) {
        flow_modelled *column = &codec->columns[i];
        flow_numbers other = {0};
        if (source && matches[i] >= 0 && column->is_moved &&
            !source->columns[matches[i]].holds_words)
            other = (flow_numbers){source, &source->columns[matches[i]]};
        ok = column->why_ignored ||
             column->kind->fit(column, (flow_numbers){data, &data->columns[i]}, other,
                               codec->scale) ||
             ad_no_memory(error);
        ok = ok && is_honoured(column, data, &data->columns[i], error);
    }
    free(matches);
    if (!ok || !codec->images.item.rank)
        return ok;
    codec->pixel.kind = flow_kind_for((flow_numbers){data});
    return codec->pixel.kind->fit(&codec->pixel, (flow_numbers){data}, (flow_numbers){source},
                                  codec->scale) ||
           ad_no_memory(error);
}

/* The likeliest people that are many enough to make crowds, or NULL for the rows. */
static const int32_t *main_people(const flow_table *data)
{
    for (int k = 1; k < data->people_count; k++)
        if (data->people[k].count >= FLOW_FEW_GROUPS)
            return data->people[k].of_row;
    return NULL;
}

static bool fit_joint(flow_codec *codec, const flow_table *data, ad_error *error)
{
    int count = codec->joint.count;
    int64_t rows = count ? (int64_t)fmin(JOINT_ROWS, (double)JOINT_STATES / count) : 1;
    rows = rows < data->rows ? rows : data->rows;
    flow_dataset *dataset = flow_dataset_create(codec, data, FLOW_USE_ROWS, error);
    int32_t *states = flow_zeros(rows * (count + 1), sizeof *states); /* and then the people */
    const int32_t *people = main_people(data);
    for (int64_t i = 0; dataset && states && i < rows; i++) {
        int64_t row = flow_sampled_row(i, rows, data->rows);
        states[rows * count + i] = people ? people[row] : 0;
        for (int j = 0; j < codec->column_count; j++) {
            const flow_modelled *column = &codec->columns[j];
            if (column->variable >= 0)
                states[i * count + column->variable] =
                    flow_state_of(column, flow_dataset_value(dataset, j, row));
        }
    }
    bool ok =
        dataset && (states ? flow_joint_fit(&codec->joint, states,
                                            people ? states + rows * count : NULL, rows, error)
                           : ad_no_memory(error));
    free(states);
    flow_dataset_free(dataset);
    return ok;
}

static bool has_something_to_model(const flow_codec *codec, const flow_table *data, ad_error *error)
{
    const flow_modelled *left_out = NULL;
    for (const flow_modelled *column = codec->columns + codec->column_count;
         column-- > codec->columns;) {
        if (!column->why_ignored && !column->is_condition && column->empty_share < 1)
            return true;
        left_out = column->why_ignored ? column : left_out;
    }
    if (codec->images.item.rank)
        return true;
    if (!left_out)
        return ad_fail_as(error, AD_ERROR_DATA, "%s: every column is empty or a condition",
                          data->name);
    return ad_fail_as(
        error, AD_ERROR_DATA,
        "%s: no column is left to model; \"%.60s\" is left out (%s), and the option \"type\" "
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
        flow_codec_lay_out(codec, error) && fit_joint(codec, data, error))
        return codec;
    flow_codec_free(codec);
    return NULL;
}
