/* Angles, and the two that give a point on a sphere. Their map is a straight line through their
 * mean direction, so that a law keeps its shape as it goes round. */
#include "flows/columns/kinds/numbers.h"

static double radians_in(const flow_modelled *column)
{
    return column->kind->turn ? 2 * M_PI / column->kind->turn : M_PI / 180;
}

double flow_wrap(const flow_modelled *column, double angle)
{
    double turn = column->kind->turn, past = angle - column->grid.lowest;
    if (!turn || !(past < 0 || past >= turn) || isinf(angle))
        return angle;
    angle = fmod(angle, turn);
    angle -= turn * floor((angle - column->grid.lowest) / turn);
    /* Decimals that the subtraction spoilt are restored. */
    return flow_clamp(rint(angle * 1e11) / 1e11, column->grid.lowest, column->grid.highest) + 0.0;
}

double flow_log_measure(const flow_modelled *column, double x)
{
    if (column->kind != &flow_latitude_kind)
        return column->kind->turn ? -log(radians_in(column)) : 0;
    /* A pole has no width, so it stands for the cap that rounds to it. */
    double from_pole = fmax(90 - fabs(x), fmax(flow_grid_cell(&column->grid, 90) / 4, 1e-6));
    return fabs(x) > 90 ? -INFINITY : -log(radians_in(column) * sin(from_pole * M_PI / 180));
}

/* Sets the mean direction, and the deviation about it. Both are blurred. */
static void find_centre(flow_modelled *column, flow_numbers data)
{
    double sine = 0, cosine = 0, squares = 0, count = 0, unit = radians_in(column);
    for (int64_t row = 0; row < data.table->rows; row++)
        if (!isnan(data.derived[row])) {
            sine += sin(unit * data.derived[row]);
            cosine += cos(unit * data.derived[row]);
            count++;
        }
    column->mean = atan2(sine, cosine) / unit;
    for (int64_t row = 0; row < data.table->rows; row++)
        if (!isnan(data.derived[row]))
            squares += pow(flow_unwrap(column, data.derived[row]) - column->mean, 2);
    column->deviation = flow_blur_size(fmax(sqrt(squares / count), 1e-9));
    column->mean = flow_blur(column->mean, column->deviation);
    column->mean = flow_wrap(column, column->mean);
}

static bool fit_circle(flow_modelled *column, flow_numbers data, flow_interval range)
{
    double turn = column->kind->turn;
    flow_grid *grid = &column->grid;
    grid->lowest = range.low;
    grid->highest = range.high;
    find_centre(column, data);
    if (turn) { /* the two ends are one angle, which must not be drawn twice as often */
        column->soft_lowest = -INFINITY;
        column->soft_highest = flow_last_up_to(grid, range.high - 1e-12 * turn, 1);
    }
    column->is_mapped = false;
    double reach = fmin(2 * (range.high - range.low) / column->deviation, 300);
    return flow_map_straight(&column->map, column->mean, column->deviation, reach);
}

/* Angles are written about 0 if any is negative, and otherwise from 0. */
static bool fit(flow_modelled *column, flow_numbers data, flow_numbers source, flow_scale scale)
{
    double turn = column->kind->turn, *angles = flow_zeros(data.table->rows, sizeof *angles);
    if (!angles)
        return false;
    flow_interval range = turn ? (flow_interval){0, turn} : (flow_interval){-90, 90};
    for (int64_t row = 0; turn && row < data.table->rows; row++)
        if (flow_number_at(data, row) < 0)
            range = (flow_interval){-turn / 2, turn / 2};
    column->grid = (flow_grid){.lowest = range.low, .highest = range.high};
    for (int64_t row = 0; row < data.table->rows; row++)
        angles[row] = flow_wrap(column, flow_number_at(data, row));
    data.derived = angles;
    bool ok = flow_fit_numbers(column, data, source, scale) &&
              (!column->map.count || fit_circle(column, data, range));
    if (!column->map.count) { /* it is constant, and must still be found after a turn */
        column->grid.lowest = range.low;
        column->grid.highest = range.high;
    }
    free(angles);
    return ok;
}

/* The continuous flow moves an angle on a line, which is cut opposite the mean direction. */
static double encode(const flow_modelled *column, double value, double *log_slope)
{
    return flow_encode_number(column, flow_unwrap(column, value), log_slope);
}

static double decode(const flow_modelled *column, double coordinate, bool rounded)
{
    double x = flow_wrap(column, flow_decode_number(column, coordinate, false));
    return rounded ? flow_round_number(column, x) : x;
}

static bool describe(const flow_modelled *column, FILE *out)
{
    return flow_describe_numbers(column, flow_grid_step(&column->grid), "", out);
}

static bool store(flow_modelled *column, flow_store *to)
{
    double turn = column->kind->turn;
    return flow_store_numbers(column, to) &&
           (!turn || (column->grid.highest - column->grid.lowest == turn &&
                      fabs(column->grid.lowest) < turn));
}

#define AS_ANGLES                                                                                  \
    .recognises = flow_never_recognises, .fit = fit, .prepare = flow_prepare_numbers,              \
    .state_of = flow_number_state, .feature = flow_number_feature, .encode = encode,               \
    .value_of = flow_number_value, .decode = decode, .describe = describe, .store = store

const flow_kind flow_angle_kind = {{"angle", &flow_number_notation}, AS_ANGLES, .turn = 360};
const flow_kind flow_radian_kind = {
    {"angle-rad", &flow_number_notation}, AS_ANGLES, .turn = 2 * M_PI};
const flow_kind flow_latitude_kind = {{"latitude", &flow_number_notation, .limit = 90}, AS_ANGLES};
const flow_kind flow_longitude_kind = {
    {"longitude", &flow_number_notation}, AS_ANGLES, .turn = 360};
