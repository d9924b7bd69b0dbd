/* Learning a codec from a table. */
#include "flows/columns/dataset.h"
#include "flows/columns/times.h"

static bool declare_column(flow_modelled *column, const flow_table *data, const flow_column *from)
{
    column->name = strdup(from->name);
    const char *why = flow_why_left_out(from);
    column->kind = why ? &flow_ignored_kind : flow_kind_for((flow_numbers){data, from});
    column->is_condition = from->is_condition && !why;
    column->is_moved = flow_is_numeric(column) && !column->is_condition; /* until it is fitted */
    column->style = why ? (flow_style){0} : from->style;
    column->is_label = from->is_label;
    column->is_time = from->is_time;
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
        if (ok && column->is_time)
            ok = flow_fit_snapshots(column, (flow_numbers){data, &data->columns[i]}, error);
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

flow_codec *flow_codec_learn(const flow_table *data, const flow_table *source, flow_scale scale,
                             bool is_detailed, ad_error *error)
{
    flow_codec *codec =
        ad_given(data, "data", error) ? flow_codec_create(data->column_count, error) : NULL;
    if (!codec)
        return NULL;
    codec->has_names = data->has_names;
    codec->scale = scale;
    codec->element = data->element;
    codec->images = data->images;
    for (int i = 0; i < codec->column_count; i++)
        codec->columns[i].is_detailed = is_detailed;
    if (flow_table_has_times(data)) /* its snapshots are each other's sources */
        source = data;
    if (fit_columns(codec, data, source, error) && has_something_to_model(codec, data, error) &&
        (scale != FLOW_SCALE_AUTO || source || data->is_builtin ||
         flow_codec_derive(codec, data, is_detailed, error)) &&
        flow_codec_lay_out(codec, error) &&
        (!is_detailed || flow_codec_chart(codec, data, error)) &&
        flow_codec_count(codec, data, false, error))
        return codec;
    flow_codec_free(codec);
    return NULL;
}

static bool keep_examples(flow_codec *codec, const flow_table *data, ad_error *error)
{
    enum { MOST_CELLS = 1 << 20 };
    int64_t count =
        (int64_t)fmin((double)data->rows, (double)MOST_CELLS / (codec->column_count + 1));
    flow_dataset *dataset = flow_dataset_create(codec, data, FLOW_USE_ROWS, error);
    codec->examples = flow_zeros(count * codec->column_count, sizeof *codec->examples);
    bool ok = dataset && (codec->examples || ad_no_memory(error));
    size_t size = (size_t)codec->column_count * sizeof *codec->examples;
    for (int64_t i = 0; ok && codec->examples && i < count; i++) { /* an inside-out shuffle */
        double *place = codec->examples +
                        (int64_t)ad_draw_below((ad_stream){0}, i, i + 1) * codec->column_count;
        memmove(codec->examples + i * codec->column_count, place, size);
        flow_dataset_cells(dataset, flow_sampled_row(i, count, data->rows), place);
    }
    codec->example_count = count;
    flow_dataset_free(dataset);
    return ok;
}

flow_codec *flow_codec_fit(const flow_table *data, const flow_table *source, flow_scale scale,
                           ad_error *error)
{
    flow_codec *codec = flow_codec_learn(data, source, scale, false, error);
    if (!codec || keep_examples(codec, data, error))
        return codec;
    flow_codec_free(codec);
    return NULL;
}
