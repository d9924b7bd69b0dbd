/* Encoding, decoding, describing and storing a column of numbers that has been fitted. */
#include "flows/columns/kinds/numbers.h"
#include <float.h>

bool flow_prepare_numbers(flow_modelled *column)
{
    bool has_empty = column->empty_share > 0;
    int32_t filled = column->bin_count ? column->bin_count : 1 + !isnan(column->frequent);
    column->states = column->empty_share == 1 ? 1 : filled + has_empty;
    column->feature_count = column->bin_count ? 1 + has_empty : column->states - 1;
    column->is_moved = !column->is_condition && isnan(column->constant);
    return true;
}

/* A float32 cell is equal to the decimal that it was rounded from. */
static bool is_same(double value, double decimal)
{
    return value == decimal || (decimal != 0 && value != 0 && value == (float)decimal);
}

int32_t flow_number_state(const flow_modelled *column, double value)
{
    if (!isnan(column->constant))
        return is_same(value, column->constant) ? 0 : FLOW_IMPOSSIBLE;
    int32_t bin = 0;
    while (bin + 1 < column->bin_count && value > column->knots[(bin + 1) * FLOW_BIN_KNOTS - 1])
        bin++;
    return column->bin_count ? bin : is_same(value, column->frequent);
}

double flow_number_feature(const flow_modelled *column, int32_t state, double value, int feature)
{
    if (!column->bin_count)
        return state == feature + 1;
    return feature ? isnan(value) : isfinite(value) ? column->kind->encode(column, value, NULL) : 0;
}

double flow_encode_number(const flow_modelled *column, double value, double *log_slope)
{
    return flow_warp_apply(&column->warp, value, log_slope);
}

static double round_number(const flow_modelled *column, double x)
{
    x = flow_clamp(x, column->soft_lowest, column->soft_highest);
    return column->is_unrounded ? flow_clamp(x, column->grid.lowest, column->grid.highest)
                                : flow_grid_round(&column->grid, x);
}

double flow_number_value(const flow_modelled *column, int32_t state, double uniform)
{
    if (!isnan(column->constant))
        return column->constant;
    if (!column->bin_count)
        return state ? column->frequent : FLOW_PENDING;
    double place = uniform * (FLOW_BIN_KNOTS - 1);
    const double *knot = column->knots + state * FLOW_BIN_KNOTS + (int)place;
    return round_number(column, knot[0] + (place - floor(place)) * (knot[1] - knot[0]));
}

double flow_decode_number(const flow_modelled *column, double coordinate, bool rounded)
{
    double x = flow_warp_invert(&column->warp, coordinate);
    x = flow_clamp(x, -FLOW_MAX_MAGNITUDE, FLOW_MAX_MAGNITUDE);
    return rounded ? round_number(column, x) : x;
}

bool flow_describe_numbers(const flow_modelled *column, double step, const char *unit, FILE *out)
{
    const flow_grid *grid = &column->grid;
    const flow_notation *notation = column->kind->type.notation;
    if (!isnan(column->constant)) {
        flow_put_cell(", always ", column, column->constant, out);
        return true;
    }
    if (grid->digits) {
        fprintf(out, ", %d significant digits", grid->digits);
    } else if (step > 0) {
        flow_put_value(", in steps of ", &flow_number_notation, step, out);
        fputs(unit, out);
    }
    double lowest = fmax(grid->lowest, column->soft_lowest);
    double highest = fmin(grid->highest, column->soft_highest);
    bool only_positive = lowest > 0 && lowest <= flow_grid_step(grid),
         only_negative = highest < 0 && highest >= -flow_grid_step(grid);
    if ((only_positive || only_negative) && notation == &flow_number_notation)
        fputs(only_positive ? ", positive" : ", negative", out);
    if (isfinite(lowest) && !only_positive)
        flow_put_cell(", at least ", column, lowest, out);
    if (isfinite(highest) && !only_negative)
        flow_put_cell(", at most ", column, highest, out);
    if (!isnan(column->frequent))
        flow_put_cell(", often exactly ", column, column->frequent, out);
    if (!flow_warp_is_affine(&column->warp))
        fputs(", on a curved scale", out);
    return true;
}

static bool is_sound(const flow_modelled *column)
{
    const flow_warp *warp = &column->warp;
    const flow_grid *grid = &column->grid;
    bool has_one_end = !isinf(warp->low) != !isinf(warp->high), varies = isnan(column->constant);
    return (column->bin_count > 0) == (column->is_condition && varies) &&
           column->bin_count <= FLOW_MOST_BINS && (column->empty_share < 1 || !varies) &&
           (isnan(column->frequent) || (varies && !column->is_condition)) && warp->deviation > 0 &&
           warp->width >= 0 && warp->low < warp->high && (!has_one_end || warp->softness > 0) &&
           grid->multiple >= 0 && grid->lowest <= grid->highest && grid->digits >= 0 &&
           grid->digits <= DBL_DIG && grid->exponent >= DBL_MIN_10_EXP &&
           grid->exponent <= DBL_MAX_10_EXP;
}

bool flow_store_numbers(flow_modelled *column, flow_store *store)
{
    flow_store_switch(store, "unrounded", &column->is_unrounded);
    flow_store_integer(store, "exponent", &column->grid.exponent, 0);
    flow_store_integer(store, "digits", &column->grid.digits, 0);
    flow_store_real(store, "constant", &column->constant, NAN);
    flow_store_real(store, "frequent", &column->frequent, NAN);
    flow_store_real(store, "multiple", &column->grid.multiple, 0);
    flow_store_real(store, "phase", &column->grid.phase, 0);
    flow_store_real(store, "lowest", &column->grid.lowest, -INFINITY);
    flow_store_real(store, "highest", &column->grid.highest, INFINITY);
    flow_store_real(store, "soft_lowest", &column->soft_lowest, -INFINITY);
    flow_store_real(store, "soft_highest", &column->soft_highest, INFINITY);
    flow_store_real(store, "low", &column->warp.low, -INFINITY);
    flow_store_real(store, "high", &column->warp.high, INFINITY);
    flow_store_real(store, "softness", &column->warp.softness, 0);
    flow_store_real(store, "middle", &column->warp.middle, 0);
    flow_store_real(store, "width", &column->warp.width, 0);
    flow_store_real(store, "mean", &column->warp.mean, 0);
    flow_store_real(store, "deviation", &column->warp.deviation, 1);
    if (store->reads || column->bin_count) {
        int64_t count =
            flow_store_reals(store, "knots", &column->knots, column->bin_count * FLOW_BIN_KNOTS);
        if (store->reads)
            column->bin_count = (int)(count / FLOW_BIN_KNOTS);
    }
    return is_sound(column);
}
