/* How one column of numbers, or the pixels, is modelled. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/number.h"

enum {
    SAMPLE_SIZE = 20000,
    WIDE_TABLE = 256, /* with more columns, the sample is smaller and only bounds bend the scale */
};

static int64_t count_of(flow_numbers numbers)
{
    return numbers.table->rows * (numbers.column ? 1 : ad_shape_size(numbers.table->images.point));
}

static inline double number_at(flow_numbers numbers, int64_t i)
{
    const flow_table *table = numbers.table;
    if (numbers.column)
        return flow_cell(table, numbers.column, i);
    if (!table->selected) /* any order will do */
        return flow_load_element(table->element,
                                 table->storage + i * flow_element_size(table->element));
    int64_t size = ad_shape_size(table->images.point);
    return flow_image_value(table, i / size, i % size);
}

static bool is_whole(double x)
{
    return fabs(x) < 0x1p63 && x == (double)(int64_t)x;
}

bool flow_are_whole(flow_numbers numbers)
{
    for (int64_t i = 0, count = count_of(numbers); i < count; i++)
        if (!is_whole(number_at(numbers, i)) && !isnan(number_at(numbers, i)))
            return false;
    return true;
}

bool flow_crowd_has(flow_numbers numbers, double value, bool equal)
{
    const flow_table *table = numbers.table;
    int64_t size = count_of(numbers) / table->rows;
    flow_holders holders = {0};
    int64_t filled = 0, matching = 0;
    bool is_crowd = false;
    for (int64_t row = 0; row < table->rows; row++)
        for (int64_t k = 0; k < size; k++) {
            double x = numbers.column ? flow_cell(table, numbers.column, row)
                                      : flow_image_value(table, row, k);
            filled += !isnan(x);
            if (isnan(x) || (x == value) != equal)
                continue;
            matching++;
            is_crowd = is_crowd || flow_holders_join(&holders, table, numbers.column, row);
            if (is_crowd && (double)matching >= numbers.least_share * (double)table->rows)
                return true;
        }
    return is_crowd && (double)matching >= numbers.least_share * (double)filled;
}

/* What one pass over all the numbers shows, but for empty cells and those equal to `skipped`. */
typedef struct {
    int64_t count, empty;
    double least, greatest, mean, deviation;
    double divisor; /* of their differences, if all are whole; else NaN */
} survey;

static survey take_survey(flow_numbers numbers, double skipped)
{
    survey all = {.least = INFINITY, .greatest = -INFINITY};
    double first = 0;
    long double sum = 0, squares = 0; /* their range holds the squares of tiny numbers */
    for (int64_t i = 0, count = count_of(numbers); i < count; i++) {
        double x = number_at(numbers, i);
        all.empty += isnan(x);
        if (isnan(x) || x == skipped)
            continue;
        first = all.count++ ? first : x;
        sum += x - first;
        squares += (long double)(x - first) * (x - first);
        all.least = x < all.least ? x : all.least;
        all.greatest = x > all.greatest ? x : all.greatest;
        if (isnan(all.divisor))
            continue;
        if (!is_whole(x))
            all.divisor = NAN;
        else if (all.divisor != 1)
            all.divisor = flow_common_divisor(x - first, all.divisor);
    }
    long double shift = all.count ? sum / all.count : 0;
    all.mean = first + (double)shift;
    all.deviation = all.count ? (double)sqrtl(fmaxl(squares / all.count - shift * shift, 0)) : 0;
    return all;
}

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

typedef struct {
    double *sorted;
    int64_t count;
} sample;

static bool is_wide(flow_numbers numbers)
{
    return numbers.table->column_count > WIDE_TABLE;
}

/* Takes the sample, with the true extremes at its ends. */
static void take_sample(sample *into, flow_numbers numbers, const survey *all, double skipped)
{
    int64_t total = count_of(numbers), wanted = is_wide(numbers) ? SAMPLE_SIZE / 20 : SAMPLE_SIZE;
    /* A column that is mostly empty needs a longer look. */
    int64_t looks =
        (int64_t)fmin((double)total, (double)wanted * (double)total / (double)all->count);
    into->count = 0;
    for (int64_t i = 0; i < looks && into->count < 2 * SAMPLE_SIZE; i++) {
        double x = number_at(numbers, flow_sampled_row(i, looks, total));
        if (!isnan(x) && x != skipped)
            into->sorted[into->count++] = x;
    }
    qsort(into->sorted, (size_t)into->count, sizeof(double), compare_numbers);
    into->count = into->count < 2 ? 2 : into->count;
    into->sorted[0] = all->least;
    into->sorted[into->count - 1] = all->greatest;
}

/* A value far commoner than any other among many, such as 0 for rainfall, or NaN. */
static double find_frequent(sample numbers)
{
    int64_t longest = 0, runner_up = 0, distinct = 0;
    double value = NAN;
    for (int64_t start = 0, end = 0; start < numbers.count; start = end, distinct++) {
        while (end < numbers.count && numbers.sorted[end] == numbers.sorted[start])
            end++;
        int64_t shorter = end - start < longest ? end - start : longest;
        runner_up = shorter > runner_up ? shorter : runner_up;
        if (end - start > longest) {
            longest = end - start;
            value = numbers.sorted[start];
        }
    }
    return distinct > 10 && 20 * longest >= numbers.count && longest >= 8 * runner_up ? value : NAN;
}

/* Numbers that lie far apart on their grid, such as salaries, do not repeat by chance. Whether or
 * not an identifier shows it, each may be one person's, unless it has the rows of a crowd of them.
 */
static double find_least_share(const flow_grid *grid, sample numbers)
{
    enum { FEWEST_VALUES = 12, FAR_APART = 10 };
    double distinct = 1, far = 0;
    for (const double *x = numbers.sorted + 1; x < numbers.sorted + numbers.count; x++) {
        distinct += *x != x[-1];
        far += *x - x[-1] > FAR_APART * flow_grid_cell(grid, *x);
    }
    return distinct >= FEWEST_VALUES && 2 * far > distinct ? (FLOW_CROWD - 0.5) / distinct : 0;
}

/* Whether a tenth of the rows are a few people's one number, on which a warp would centre. */
static bool has_private_pile(flow_numbers data, sample numbers)
{
    int64_t tenth = numbers.count / 10;
    for (int64_t i = 0; tenth > 1 && i < 10; i++) {
        const double *first = numbers.sorted + (numbers.count - tenth) * i / 9;
        if (*first == first[tenth - 1] && !flow_crowd_has(data, *first, true))
            return true;
    }
    return false;
}

static void fit_precision(flow_modelled *column, flow_numbers data, const survey *all,
                          sample numbers)
{
    enum { FEWEST_FOR_MULTIPLES = 20 };
    flow_grid *grid = &column->grid;
    /* Where only a few entities differ from the rest, the common step is made of their cells. */
    bool shows_step = flow_crowd_has(data, numbers.sorted[numbers.count / 2], false);
    if (isnan(all->divisor)) {
        flow_grid_fit(grid, numbers.sorted, numbers.count, data.column->element == FLOW_FLOAT32);
        grid->multiple = shows_step ? grid->multiple : 1;
        grid->phase = shows_step ? grid->phase : 0;
        return;
    }
    grid->multiple = all->divisor;
    if (all->count < FEWEST_FOR_MULTIPLES || !shows_step) {
        double unit = fmax(column->kind->unit, 1);
        grid->multiple = flow_common_divisor(flow_common_divisor(all->divisor, all->least), unit);
    }
    grid->phase = fmod(all->least, grid->multiple);
    column->is_unrounded = !column->kind->unit;
}

/* The end of the interval that rounds to a bound. If rows sit on the bound, they get some room. */
static double outer_edge(const flow_grid *grid, double bound, double extreme, double next)
{
    if (isinf(bound) || (grid->digits && fabs(bound) < fabs(extreme) && fabs(bound) < 1e-300))
        return isinf(bound) ? bound : 0;
    double room = flow_grid_cell(grid, bound);
    if (bound == extreme && grid->digits)
        room = fmax(room, flow_blur_size(fabs(next - extreme)));
    return bound + copysign(fmax(room / 2, fabs(bound) * 1e-15), extreme - next);
}

/* Fits the warp to the sample as training will see it: with equal numbers spread over their cell.
 */
static void fit_warp(flow_modelled *column, const survey *all, sample numbers)
{
    const flow_grid *grid = &column->grid;
    double *sorted = numbers.sorted, above_least = all->greatest, below_greatest = all->least;
    for (int64_t start = 0, end = 0; start < numbers.count; start = end) {
        double x = sorted[start], cell = flow_grid_cell(grid, x);
        above_least = x > all->least ? fmin(above_least, x) : above_least;
        below_greatest = x < all->greatest ? x : below_greatest;
        while (end < numbers.count && sorted[end] == x)
            end++;
        for (int64_t i = start; i < end; i++)
            sorted[i] += cell * (((double)(i - start) + 0.5) / (double)(end - start) - 0.5);
    }
    qsort(sorted, (size_t)numbers.count, sizeof *sorted, compare_numbers);
    double low = outer_edge(grid, grid->lowest, all->least, above_least);
    double high = outer_edge(grid, grid->highest, all->greatest, below_greatest);
    if (column->is_condition) { /* any value may be given */
        low = -INFINITY;
        high = INFINITY;
    }
    column->warp = flow_warp_fit(sorted, numbers.count, all->count, low, high, column->warp);
}

/* Zero mean and unit variance over the data and the source, which weigh the same. */
static flow_warp standardise(const survey *data, const survey *source, double step)
{
    double apart = (data->mean - source->mean) / 2;
    double deviation = hypot(hypot(data->deviation, source->deviation) / sqrt(2), apart);
    deviation = hypot(deviation, step / sqrt(12));
    return flow_warp_affine(data->mean - apart, deviation > 1e-300 ? deviation : 1);
}

/* An extreme pixel, or a round number past it if few images have it. `side` is -1 or 1. */
static double pixel_limit(const flow_modelled *pixel, flow_numbers data, const survey *all,
                          double side)
{
    double extreme = side > 0 ? all->greatest : all->least, range = all->greatest - all->least;
    double unit = fmax(exp2(floor(log2(range)) - 3), pixel->kind->unit);
    double round = unit > 0 ? side * unit * ceil(side * extreme / unit) + 0.0 : extreme;
    return round == extreme || flow_crowd_has(data, extreme, true) ? extreme : round;
}

static void fit_pixels(flow_modelled *pixel, flow_numbers data, const survey *all, flow_scale scale)
{
    flow_grid *grid = &pixel->grid;
    /* Masks of 0 and 1 are bytes too, and keep their own range. */
    bool bytes = data.table->element == FLOW_UINT8 && all->greatest > 127;
    *grid = (flow_grid){pixel->kind->unit, .lowest = bytes ? 0 : pixel_limit(pixel, data, all, -1),
                        .highest = bytes ? UINT8_MAX : pixel_limit(pixel, data, all, 1)};
    double half_range = (grid->highest - grid->lowest + grid->multiple) / 2;
    if (scale == FLOW_SCALE_AUTO && half_range > 1e-300)
        pixel->warp = flow_warp_affine((grid->lowest + grid->highest) / 2, half_range);
}

static bool fit_varying(flow_modelled *column, flow_numbers data, survey *all, bool may_bend)
{
    sample numbers = {
        flow_zeros(all->count < 2 * SAMPLE_SIZE ? all->count : 2 * SAMPLE_SIZE, sizeof(double))};
    if (!numbers.sorted)
        return false;
    take_sample(&numbers, data, all, NAN);
    if (may_bend && !column->is_condition)
        column->frequent = find_frequent(numbers);
    if (!isnan(column->frequent) && !flow_crowd_has(data, column->frequent, true))
        column->frequent = NAN;
    if (!isnan(column->frequent)) {
        double divisor = all->divisor;
        *all = take_survey(data, column->frequent);
        all->divisor = isnan(divisor) ? NAN : all->divisor;
        take_sample(&numbers, data, all, column->frequent);
    }
    fit_precision(column, data, all, numbers);
    data.least_share = find_least_share(&column->grid, numbers);
    if (!data.table->is_builtin)
        flow_fit_bounds(column, data, numbers.sorted, numbers.count);
    column->warp = standardise(all, all, flow_grid_step(&column->grid));
    bool ok = !column->is_condition || flow_fit_bins(column, data);
    if (!data.table->keeps_rare &&
        has_private_pile((flow_numbers){data.table, data.column}, numbers))
        column->warp.mean = flow_blur(column->warp.mean, column->warp.deviation);
    else if (may_bend && !is_wide(data))
        fit_warp(column, all, numbers);
    free(numbers.sorted);
    return ok;
}

bool flow_fit_numbers(flow_modelled *column, flow_numbers data, flow_numbers source,
                      flow_scale scale)
{
    survey all = take_survey(data, NAN);
    survey other = source.table ? take_survey(source, NAN) : all;
    other = other.count ? other : all;
    column->empty_share = (double)all.empty / (double)count_of(data);
    bool whole = !isnan(all.divisor);
    if (!all.count) { /* then every cell is empty, and the one state says so */
        column->constant = 0;
        return true;
    }
    bool may_bend = scale == FLOW_SCALE_AUTO && !source.table && !data.table->is_builtin;
    if (!data.column) {
        column->warp = standardise(&all, &other, whole);
        all.least = fmin(all.least, other.least);
        all.greatest = fmax(all.greatest, other.greatest);
        fit_pixels(column, data, &all, scale);
    } else if (all.least < all.greatest) {
        if (!fit_varying(column, data, &all, may_bend))
            return false;
    } else if (!data.table->keeps_rare && !flow_crowd_has(data, all.least, true)) {
        column->kind = &flow_ignored_kind;
        column->is_condition = column->is_moved = false;
        column->empty_share = 0;
        column->why_ignored = strdup("it has one value, which fewer than 5 people share");
        return column->why_ignored != NULL;
    } else {
        double value =
            data.column->element == FLOW_FLOAT32 ? flow_widen((float)all.least) : all.least;
        column->grid.lowest = column->grid.highest = value;
        column->constant = other.least == all.least && other.greatest == all.least ? value : NAN;
    }
    if (source.table && data.column)
        column->warp = standardise(&all, &other, flow_grid_step(&column->grid));
    /* The mean and deviation of a few numbers can be solved for them. */
    if (data.column && !data.table->keeps_rare && !flow_crowd_has(data, NAN, false)) {
        column->warp.mean = flow_blur(column->warp.mean, column->warp.deviation);
        column->warp.deviation = flow_blur_size(column->warp.deviation);
    }
    if (scale == FLOW_SCALE_NONE)
        column->warp = flow_warp_affine(0, 1);
    return true;
}
