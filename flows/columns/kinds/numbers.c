/* Encoding, decoding, describing and storing a column of numbers that has been fitted. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/doubles.h"
#include <float.h>

static flow_interval with_notable(const flow_modelled *column, flow_interval numbers)
{
    int count = column->notable_count;
    return count ? (flow_interval){fmin(numbers.low, column->notable[0]),
                                   fmax(numbers.high, column->notable[count - 1])}
                 : numbers;
}

static void find_intervals(flow_modelled *column)
{
    const flow_map *map = &column->map;
    column->possible =
        with_notable(column, (flow_interval){column->grid.lowest, column->grid.highest});
    column->ordinary = column->seen = column->possible;
    if (!isnan(column->constant))
        column->ordinary = column->seen = column->possible =
            (flow_interval){column->constant, column->constant};
    if (!map->count)
        return;
    column->ordinary = (flow_interval){flow_round_number(column, flow_map_invert(map, -map->reach)),
                                       flow_round_number(column, flow_map_invert(map, map->reach))};
    bool has_ordinary = !column->shares || column->shares[0] > 0;
    column->seen = with_notable(column, has_ordinary ? column->ordinary
                                                     : (flow_interval){INFINITY, -INFINITY});
}

bool flow_prepare_numbers(flow_modelled *column)
{
    bool has_empty = column->empty_share > 0, varies = isnan(column->constant);
    int32_t filled =
        column->format1.bin_count ? column->format1.bin_count : 1 + column->notable_count;
    column->states = column->empty_share == 1 ? 1 : filled + has_empty;
    column->feature_count = column->is_condition && varies
                                ? 1 + has_empty
                                : (int)fmin(column->states - 1, FLOW_MOST_FEATURES);
    column->is_moved = !column->is_condition && varies && !column->is_listed && !column->capacity;
    column->feature_count *= !column->is_time;
    find_intervals(column);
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
    if (column->format1.bin_count)
        return flow_format1_bin_of(&column->format1, value);
    /* Among large whole numbers, a neighbour of a notable one is not its float32. */
    bool is_large = column->map.count && fabs(value) > 0x1p24 && fabs(value) < 0x1p53;
    int32_t above = (int32_t)flow_count_up_to(column->notable, column->notable_count, value);
    for (int32_t i = above ? above - 1 : 0; i <= above && i < column->notable_count; i++)
        if (value == column->notable[i] || (!is_large && is_same(value, column->notable[i])))
            return i + 1;
    return 0;
}

double flow_number_feature(const flow_modelled *column, int32_t state, double value, int feature)
{
    if (!column->is_condition || !isnan(column->constant))
        return flow_state_feature(state - 1, column->states - 1, feature);
    return feature ? isnan(value) : isfinite(value) ? column->kind->encode(column, value, NULL) : 0;
}

double flow_encode_number(const flow_modelled *column, double value, double *log_slope)
{
    double slope = 1 / column->deviation;
    double image = column->is_mapped
                       ? flow_map_apply(&column->map, value, &slope)
                       : (flow_format1_curve(&column->format1, value, log_slope) - column->mean) /
                             column->deviation;
    if (log_slope)
        *log_slope += log(slope);
    return image;
}

double flow_round_number(const flow_modelled *column, double x)
{
    x = flow_clamp(x, column->soft_lowest, column->soft_highest);
    return column->is_unrounded ? flow_clamp(x, column->grid.lowest, column->grid.highest)
                                : flow_grid_round(&column->grid, x);
}

double flow_number_value(const flow_modelled *column, int32_t state)
{
    return !isnan(column->constant) ? column->constant
           : state                  ? column->notable[state - 1]
                                    : FLOW_PENDING;
}

double flow_decode_number(const flow_modelled *column, double coordinate, bool rounded)
{
    double x =
        column->is_mapped
            ? flow_map_invert(&column->map, coordinate)
            : flow_format1_uncurve(&column->format1, coordinate * column->deviation + column->mean);
    x = flow_clamp(x, -FLOW_MAX_MAGNITUDE, FLOW_MAX_MAGNITUDE);
    return rounded ? flow_round_number(column, x) : x;
}

static void describe_notable(const flow_modelled *column, FILE *out)
{
    int commonest = 0;
    for (int i = 1; column->shares && i < column->notable_count; i++)
        commonest = column->shares[i + 1] > column->shares[commonest + 1] ? i : commonest;
    flow_put_cell(", often exactly ", column, column->notable[commonest], out);
    if (column->notable_count > 1)
        fprintf(out, " or one of %d more", column->notable_count - 1);
}

bool flow_describe_numbers(const flow_modelled *column, double step, const char *unit, FILE *out)
{
    const flow_grid *grid = &column->grid;
    const flow_notation *notation = column->kind->type.notation;
    if (!isnan(column->constant)) {
        flow_put_cell(", always ", column, column->constant, out);
        return true;
    }
    if (column->is_listed) {
        fprintf(out, ", %d value%s", column->notable_count, column->notable_count == 1 ? "" : "s");
        flow_put_cell(" from ", column, column->notable[0], out);
        flow_put_cell(" to ", column, column->notable[column->notable_count - 1], out);
        fputs(flow_share_of(column, 0) > 0 ? ", and rarely another" : "", out);
        return true;
    }
    if (grid->digits) {
        fprintf(out, ", %d significant digits", grid->digits);
    } else if (step > 0) {
        flow_put_value(", in steps of ", &flow_number_notation, step, out);
        fputs(unit, out);
    }
    flow_interval bounds =
        with_notable(column, (flow_interval){fmax(grid->lowest, column->soft_lowest),
                                             fmin(grid->highest, column->soft_highest)});
    double lowest = bounds.low, highest = bounds.high;
    bool only_positive = lowest > 0 && lowest <= flow_grid_step(grid),
         only_negative = highest < 0 && highest >= -flow_grid_step(grid);
    if ((only_positive || only_negative) && notation == &flow_number_notation)
        fputs(only_positive ? ", positive" : ", negative", out);
    if (isfinite(lowest) && !only_positive)
        flow_put_cell(", at least ", column, lowest, out);
    if (isfinite(highest) && !only_negative)
        flow_put_cell(", at most ", column, highest, out);
    for (int i = 0; i < column->step_count; i++)
        flow_put_value(i ? " or " : ", often a multiple of ", &flow_number_notation,
                       column->steps[i], out);
    if (column->notable_count)
        describe_notable(column, out);
    if (flow_format1_is_curved(&column->format1))
        fputs(", on a curved scale", out);
    return true;
}

static bool increases(const double *values, int count)
{
    for (int i = 1; i < count; i++)
        if (values[i] <= values[i - 1])
            return false;
    return true;
}

static bool is_sound(const flow_modelled *column)
{
    const flow_grid *grid = &column->grid;
    bool varies = isnan(column->constant), has_bins = column->format1.bin_count > 0;
    bool has_law = varies && !has_bins;
    return (!has_bins || (column->is_condition && varies)) &&
           (column->empty_share < 1 || !varies) &&
           (has_law || !(column->notable_count || column->map.count)) &&
           (column->map.count || !column->is_mapped) &&
           (column->notable_count || !column->is_listed) &&
           column->notable_count <= FLOW_MOST_NOTABLE &&
           increases(column->notable, column->notable_count) &&
           column->step_count <= FLOW_MOST_STEPS && (!column->step_count || column->steps[0] > 0) &&
           increases(column->steps, column->step_count) && column->deviation > 0 &&
           grid->multiple >= 0 && grid->lowest <= grid->highest && grid->digits >= 0 &&
           grid->digits <= DBL_DIG && grid->exponent >= DBL_MIN_10_EXP &&
           grid->exponent <= DBL_MAX_10_EXP;
}

static bool store_repeats(flow_modelled *column, flow_store *store)
{
    int64_t notable = flow_store_reals(store, "notable", &column->notable, column->notable_count);
    int64_t steps = flow_store_reals(store, "steps", &column->steps, column->step_count);
    int64_t shares =
        flow_store_reals(store, "step_shares", &column->step_shares, steps ? steps + 1 : 0);
    if (!store->reads)
        return true;
    double frequent; /* format 1 had one notable value at most */
    flow_store_real(store, "frequent", &frequent, NAN);
    if (!isnan(frequent) && !notable && (column->notable = flow_zeros(1, sizeof frequent)))
        column->notable[notable++] = frequent;
    column->notable_count = (int)notable;
    column->step_count = (int)steps;
    for (int i = 0; i < shares; i++)
        store->failed |= !(column->step_shares[i] >= 0 && column->step_shares[i] <= 1);
    return shares == (steps ? steps + 1 : 0) && (isnan(frequent) || notable == 1);
}

bool flow_store_numbers(flow_modelled *column, flow_store *store)
{
    flow_store_switch(store, "unrounded", &column->is_unrounded);
    flow_store_integer(store, "exponent", &column->grid.exponent, 0);
    flow_store_integer(store, "digits", &column->grid.digits, 0);
    flow_store_real(store, "constant", &column->constant, NAN);
    flow_store_real(store, "multiple", &column->grid.multiple, 0);
    flow_store_real(store, "phase", &column->grid.phase, 0);
    flow_store_real(store, "lowest", &column->grid.lowest, -INFINITY);
    flow_store_real(store, "highest", &column->grid.highest, INFINITY);
    flow_store_real(store, "soft_lowest", &column->soft_lowest, -INFINITY);
    flow_store_real(store, "soft_highest", &column->soft_highest, INFINITY);
    flow_store_real(store, "mean", &column->mean, 0);
    flow_store_real(store, "deviation", &column->deviation, 1);
    flow_store_switch(store, "mapped", &column->is_mapped);
    flow_store_switch(store, "listed", &column->is_listed);
    bool ok = store_repeats(column, store);
    ok &= flow_map_store(&column->map, store);
    ok &= flow_format1_store_numbers(&column->format1, store);
    return ok && is_sound(column);
}
