/* From the part of a row that is drawn first to the network's conditions, and from points to rows.
 */
#include "flows/columns/codec.h"

void flow_write_condition(const flow_codec *codec, const flow_modelled *column, double value,
                          int64_t row, flow_encoded out)
{
    bool is_class = column - codec->columns == codec->class_column;
    if (!column->feature_count && !is_class)
        return;
    int32_t state = flow_state_of(column, value);
    if (is_class && out.classes)
        out.classes[row] =
            (int32_t)fmax(column->is_time ? state - 2 : state, 0); /* the interval before */
    int64_t first = row * codec->layout.condition_count + column->feature;
    for (int feature = 0; out.conditions && feature < column->feature_count; feature++)
        ad_store(out.dtype, out.conditions, first + feature,
                 column->kind->feature(column, state, value, feature));
}

void flow_codec_conditions(const flow_codec *codec, const double *drawn, int64_t rows,
                           flow_encoded out)
{
    if (!codec)
        return;
    for (const flow_modelled *column = codec->columns;
         column < codec->columns + codec->column_count; column++)
        for (int64_t row = 0; column->value >= 0 && row < rows; row++)
            flow_write_condition(codec, column,
                                 drawn[row * codec->layout.value_count + column->value], row, out);
}

void flow_codec_encode_known(const flow_codec *codec, const double *values, int64_t rows,
                             double *points, bool *known)
{
    for (int64_t row = 0; row < rows; row++, values += codec->layout.value_count)
        for (int64_t k = 0; k < codec->pixel_count; k++, points++, known++) {
            double value = values[flow_image_place(&codec->images, k)];
            *known = !isnan(value);
            *points = *known ? codec->pixel.kind->encode(&codec->pixel, value, NULL) : 0;
        }
}

static bool decode_image(const flow_codec *codec, const double *drawn, ad_dtype dtype,
                         const void *points, int64_t row, bool rounded, double *values)
{
    int64_t size = codec->pixel_count;
    bool finite = true;
    for (int64_t k = 0; k < size; k++) {
        double point = ad_load(dtype, points, row * size + k);
        finite &= isfinite(point) != 0;
        int64_t place = flow_image_place(&codec->images, k);
        values[place] = isnan(drawn[place])
                            ? codec->pixel.kind->decode(&codec->pixel, point, rounded)
                            : drawn[place];
    }
    return finite;
}

/* The flow knows nothing of rules, so a row that breaks one has its last number moved to meet it.
 */
static void keep_rule(const flow_codec *codec, const flow_modelled *relation, double *values)
{
    double sum = 0, *last = NULL;
    int sign = 0;
    for (int i = 0; i < relation->term_count; i++) {
        const flow_modelled *column = &codec->columns[flow_term_column(relation->terms[i])];
        double *value = values + column->value;
        sum += relation->terms[i] > 0 ? *value : -*value;
        if (column->is_moved && flow_state_of(column, *value) == 0 && (!last || value > last)) {
            last = value;
            sign = relation->terms[i] > 0 ? 1 : -1;
        }
    }
    sum = flow_snap(relation, sum);
    if (last && (sum < relation->possible.low || sum > relation->possible.high))
        *last = flow_snap(relation, *last + sign * (flow_clamp(sum, relation->possible.low,
                                                               relation->possible.high) -
                                                    sum));
}

void flow_codec_rein_in(const flow_codec *codec, double *points, int64_t rows)
{
    for (const flow_modelled *column = codec->columns;
         column < codec->columns + codec->column_count; column++)
        for (int64_t row = 0; column->is_moved && column->is_mapped && row < rows; row++) {
            double *point = points + row * codec->coordinate_count + column->coordinate;
            *point = isfinite(*point) ? flow_clamp(*point, -column->map.reach, column->map.reach)
                                      : *point;
        }
}

bool flow_codec_decode(const flow_codec *codec, const double *drawn, ad_dtype dtype,
                       const void *points, int64_t rows, bool rounded, double *values)
{
    if (!codec)
        return false;
    int64_t length = codec->layout.value_count;
    bool finite = true;
    for (int64_t row = 0; row < rows; row++) {
        if (codec->images.item.rank)
            finite &= decode_image(codec, drawn + row * length, dtype, points, row, rounded,
                                   values + row * length);
        for (const flow_modelled *column = codec->columns;
             column < codec->columns + codec->column_count; column++) {
            if (column->value < 0)
                continue;
            double value = drawn[row * length + column->value];
            if (value == FLOW_PENDING && column->coordinate >= 0) {
                double point =
                    ad_load(dtype, points, row * codec->coordinate_count + column->coordinate);
                finite &= isfinite(point) != 0;
                value = column->kind->decode(column, point, rounded);
            }
            values[row * length + column->value] = value;
        }
        memmove(values + (row + 1) * length - codec->layout.letter_count,
                drawn + (row + 1) * length - codec->layout.letter_count,
                (size_t)codec->layout.letter_count * sizeof *values);
        for (int i = codec->column_count; rounded && i < codec->variable_count; i++)
            if (!codec->columns[i].period)
                keep_rule(codec, &codec->columns[i], values + row * length);
    }
    return finite;
}
