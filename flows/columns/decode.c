/* Between decoded values, discrete states, the network's conditions and the flow's points. */
#include "flows/columns/codec.h"
#include "flows/table/maxima.h"

/* A float32 cell is equal to the decimal that it was rounded from. */
static bool is_same(double value, double decimal)
{
    return value == decimal || (decimal != 0 && value != 0 && value == (float)decimal);
}

int32_t flow_state_of(const flow_modelled *column, double value)
{
    if (isnan(value))
        return column->empty_share > 0 ? column->states - 1 : FLOW_IMPOSSIBLE;
    if (column->empty_share == 1)
        return FLOW_IMPOSSIBLE;
    if (column->type == FLOW_CATEGORY)
        return flow_level_of_value(column, value);
    if (!isnan(column->constant))
        return is_same(value, column->constant) ? 0 : FLOW_IMPOSSIBLE;
    int32_t bin = 0;
    while (bin + 1 < column->bin_count && value > column->knots[(bin + 1) * FLOW_BIN_KNOTS - 1])
        bin++;
    return column->bin_count ? bin : is_same(value, column->frequent);
}

static double round_number(const flow_modelled *column, double x)
{
    const flow_precision *precision = &column->precision;
    x = flow_clamp(x, column->soft_lowest, column->soft_highest);
    if (column->is_unrounded)
        return flow_clamp(x, precision->lowest, precision->highest);
    return flow_precision_round(precision, x);
}

double flow_value_of_state(const flow_modelled *column, int32_t state, double uniform)
{
    if (column->empty_share > 0 && state == column->states - 1)
        return NAN;
    if (column->type == FLOW_CATEGORY)
        return column->level_numbers ? column->level_numbers[state] : state;
    if (!isnan(column->constant))
        return column->constant;
    if (!column->bin_count)
        return state ? column->frequent : FLOW_PENDING;
    double place = uniform * (FLOW_BIN_KNOTS - 1);
    const double *knot = column->knots + state * FLOW_BIN_KNOTS + (int)place;
    return round_number(column, knot[0] + (place - floor(place)) * (knot[1] - knot[0]));
}

static double feature_of(const flow_modelled *column, int32_t state, double value, int feature)
{
    if (column->bin_count && feature == 0)
        return isfinite(value) ? flow_warp_apply(&column->warp, value, NULL) : 0;
    if (column->bin_count)
        return isnan(value);
    if (column->type != FLOW_CATEGORY)
        return state == feature + 1;
    if (column->feature_count == column->states)
        return state == feature;
    /* Multiplying by an odd number and folding is one-to-one, so no two states share their signs.
     */
    uint32_t signs = (uint32_t)(state + 1) * 0x9e3779b1U;
    return (signs ^ signs >> 15) >> feature & 1 ? 0.5 : -0.5;
}

void flow_write_condition(const flow_codec *codec, const flow_modelled *column, double value,
                          int64_t row, flow_encoded out)
{
    bool is_class = column - codec->columns == codec->class_column;
    if (!column->feature_count && !is_class)
        return;
    int32_t state = flow_state_of(column, value);
    if (is_class && out.classes)
        out.classes[row] = state < 0 ? 0 : state;
    int64_t first = row * codec->layout.condition_count + column->feature;
    for (int feature = 0; out.conditions && feature < column->feature_count; feature++)
        ad_store(out.dtype, out.conditions, first + feature,
                 feature_of(column, state, value, feature));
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

static double decode_number(const flow_modelled *column, double point, bool rounded)
{
    double x = flow_warp_invert(&column->warp, point);
    x = flow_clamp(x, -FLOW_MAX_MAGNITUDE, FLOW_MAX_MAGNITUDE);
    return rounded ? round_number(column, x) : x;
}

static bool decode_image(const flow_codec *codec, ad_dtype dtype, const void *points, int64_t row,
                         bool rounded, double *values)
{
    int64_t size = ad_shape_size(codec->images.point);
    bool finite = true;
    for (int64_t k = 0; k < size; k++) {
        double point = ad_load(dtype, points, row * size + k);
        finite &= isfinite(point) != 0;
        values[flow_image_place(&codec->images, k)] = decode_number(&codec->pixel, point, rounded);
    }
    return finite;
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
            finite &= decode_image(codec, dtype, points, row, rounded, values + row * length);
        for (const flow_modelled *column = codec->columns;
             column < codec->columns + codec->column_count; column++) {
            if (column->value < 0)
                continue;
            double value = drawn[row * length + column->value];
            if (value == FLOW_PENDING && column->coordinate >= 0) {
                double point =
                    ad_load(dtype, points, row * codec->coordinate_count + column->coordinate);
                finite &= isfinite(point) != 0;
                value = decode_number(column, point, rounded);
            }
            values[row * length + column->value] = value;
        }
    }
    return finite;
}
