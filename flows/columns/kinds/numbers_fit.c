/* How one column of numbers, or the pixels, is modelled. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/number.h"

static int64_t count_of(flow_numbers numbers)
{
    return numbers.table->rows * (numbers.column ? 1 : ad_shape_size(numbers.table->images.point));
}

static inline double number_at(flow_numbers numbers, int64_t i)
{
    const flow_table *table = numbers.table;
    if (numbers.column)
        return flow_number_at(numbers, i);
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
    for (int64_t row = 0; row < table->rows; row++)
        for (int64_t k = 0; k < size; k++) {
            double x =
                numbers.column ? flow_number_at(numbers, row) : flow_image_value(table, row, k);
            if (!isnan(x) && (x == value) == equal &&
                flow_holders_join(&holders, table, numbers.column, row))
                return true;
        }
    return false;
}

/* What one pass over all the numbers shows, but for empty cells and the column's notable values. */
typedef struct {
    int64_t count, empty;
    double least, greatest, mean, deviation;
    double divisor; /* of their differences, if all are whole; else NaN */
} survey;

static survey take_survey(const flow_modelled *column, flow_numbers numbers)
{
    survey all = {.least = INFINITY, .greatest = -INFINITY};
    double first = 0;
    long double sum = 0, squares = 0; /* their range holds the squares of tiny numbers */
    for (int64_t i = 0, count = count_of(numbers); i < count; i++) {
        double x = number_at(numbers, i);
        all.empty += isnan(x);
        if (isnan(x) || (column->notable_count && flow_number_state(column, x) != 0))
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

/* Whether a crowd of people has ordinary numbers other than `value`. */
static bool crowd_differs(const flow_modelled *column, flow_numbers data, double value)
{
    flow_holders holders = {0};
    for (int64_t row = 0; row < data.table->rows; row++) {
        double x = flow_number_at(data, row);
        if (!isnan(x) && x != value && flow_number_state(column, x) == 0 &&
            flow_holders_join(&holders, data.table, data.column, row))
            return true;
    }
    return false;
}

static bool is_single(flow_numbers data)
{
    return !data.derived && data.column->element == FLOW_FLOAT32;
}

static void fit_precision(flow_modelled *column, flow_numbers data, const survey *all,
                          flow_number_sample numbers)
{
    enum { FEWEST_FOR_MULTIPLES = 20 };
    flow_grid *grid = &column->grid;
    *grid = flow_blank_column().grid;
    /* Where only a few entities differ from the rest, the common step is made of their cells. */
    bool shows_step = crowd_differs(column, data, numbers.sorted[numbers.count / 2]);
    if (isnan(all->divisor)) {
        flow_grid_fit(grid, numbers.sorted, numbers.count, is_single(data),
                      column->is_detailed ? 50 : 20);
        grid->multiple = shows_step ? grid->multiple : 1;
        grid->phase = shows_step ? grid->phase : 0;
        return;
    }
    grid->multiple = all->divisor;
    if (all->count < FEWEST_FOR_MULTIPLES || !shows_step || !all->divisor) {
        double unit = fmax(column->kind->unit, 1);
        grid->multiple = flow_common_divisor(flow_common_divisor(all->divisor, all->least), unit);
    }
    grid->phase = fmod(all->least, grid->multiple);
    column->is_unrounded = !column->kind->unit && !data.derived;
}

/* The end of the map's domain at a hard bound, beyond which the extreme's cell must have room. */
static double outer_edge(const flow_grid *grid, double bound, const flow_run *extreme, int outwards)
{
    double room = flow_grid_is_coarse(grid) && !grid->digits ? flow_grid_step(grid) : 0;
    if (bound == extreme->value)
        room = fmax(room, flow_blur_size(fabs(extreme[-outwards].value - bound)));
    return bound + outwards * room / 2;
}

/* Fits the map to the sample with equal numbers spread over their cell. One person's many rows must
 * not draw a knot to their number. */
static bool fit_map(flow_modelled *column, flow_number_sample *sample, int64_t population)
{
    const flow_grid *grid = &column->grid;
    int64_t count = 0;
    for (const flow_run *run = sample->runs; run < sample->runs + sample->run_count; run++) {
        int rounding = flow_rounding_of(column, run->value);
        double cell = rounding ? column->steps[rounding - 1] : flow_grid_cell(grid, run->value);
        double half = flow_grid_step(grid) / 2;
        double low = fmax(run->value - cell / 2, grid->lowest - half),
               high = fmin(run->value + cell / 2, grid->highest + half);
        int64_t copies = run->is_shared || run->count < FLOW_CROWD ? run->count : FLOW_CROWD - 1;
        for (int64_t i = 0; i < copies; i++)
            sample->sorted[count++] = low + (high - low) * ((double)i + 0.5) / (double)copies;
    }
    qsort(sample->sorted, (size_t)count, sizeof *sample->sorted, flow_compare_numbers);
    if (!column->is_condition) { /* for which any value may be given */
        column->map.low = outer_edge(grid, grid->lowest, sample->runs, -1);
        column->map.high = outer_edge(grid, grid->highest, sample->runs + sample->run_count - 1, 1);
    }
    return flow_map_fit(&column->map, sample->sorted, count, population);
}

/* Zero mean and unit variance over the data and the source, which weigh the same. */
static void standardise(flow_modelled *column, const survey *data, const survey *source,
                        double step)
{
    double apart = (data->mean - source->mean) / 2;
    double deviation = hypot(hypot(data->deviation, source->deviation) / sqrt(2), apart);
    deviation = hypot(deviation, step / sqrt(12));
    column->mean = data->mean - apart;
    column->deviation = deviation > 1e-300 ? deviation : 1;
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
    if (scale == FLOW_SCALE_AUTO && half_range > 1e-300) {
        pixel->mean = (grid->lowest + grid->highest) / 2;
        pixel->deviation = half_range;
    }
}

/* Only a sign bounds an array's entries. A shift would break a symmetry about the origin, so they
 * get one only if they lie far from it. */
static void fit_entries(flow_modelled *entry, const survey *all)
{
    entry->grid = (flow_grid){entry->kind->unit, .lowest = all->least >= 0 ? 0 : -INFINITY,
                              .highest = INFINITY};
    if (fabs(entry->mean) < entry->deviation / 2) {
        entry->deviation = hypot(entry->deviation, entry->mean);
        entry->mean = 0;
    }
}

/* Fits the precision to the numbers that are ordinary so far, of which it takes a new sample. */
static bool sample_ordinary(flow_modelled *column, flow_numbers data, const survey *ordinary,
                            flow_number_sample *sample)
{
    flow_free_sample(sample);
    if (!flow_take_sample(sample, column, data, ordinary->count,
                          (flow_interval){ordinary->least, ordinary->greatest}))
        return false;
    fit_precision(column, data, ordinary, *sample);
    return flow_guard_sample(sample, column, data);
}

/* Sets notable values aside. The rest is fitted without them, unless that would leave too little.
 */
static bool set_notable_aside(flow_modelled *column, flow_numbers data, survey *all,
                              flow_number_sample *sample)
{
    enum { FEWEST_LEFT = 20 };
    if (!flow_fit_roundings(column, sample) || !flow_fit_notable(column, sample))
        return false;
    if (!column->notable_count)
        return true;
    survey rest = take_survey(column, data);
    for (int i = 0; is_single(data) && i < column->notable_count; i++)
        if (fabs(column->notable[i]) < 0x1p24 || fabs(column->notable[i]) > 0x1p53)
            column->notable[i] = flow_widen((float)column->notable[i]);
    column->is_listed = 100 * rest.count <= all->count;
    column->step_count = 0;
    if (rest.count < FEWEST_LEFT || rest.least == rest.greatest)
        return true;
    rest.divisor = isnan(all->divisor) ? NAN : rest.divisor;
    *all = rest;
    return sample_ordinary(column, data, all, sample) && flow_fit_roundings(column, sample);
}

/* Whether standardising is enough for the continuous flow, which then keeps linear relations so. It
 * is not with a far tail, a narrow peak, or a sign that the numbers come near. */
static bool is_plain(const flow_modelled *column, const survey *all)
{
    const flow_map *map = &column->map;
    double deviation = all->deviation, peak = 0;
    for (int i = 0; i + 1 < map->count; i++) {
        double share = (erf(map->z[i + 1] * M_SQRT1_2) - erf(map->z[i] * M_SQRT1_2)) / 2;
        peak = fmax(peak, share > 0.02 ? share / (map->x[i + 1] - map->x[i]) : 0);
    }
    return all->count >= 50 && peak * deviation < 0.8 &&
           fmax(all->greatest - all->mean, all->mean - all->least) < 6 * deviation &&
           fmin(map->high - all->mean, all->mean - map->low) > 3.5 * deviation;
}

static bool fit_varying(flow_modelled *column, flow_numbers data, survey *all, bool may_bend)
{
    flow_number_sample sample = {0};
    bool ok =
        sample_ordinary(column, data, all, &sample) &&
        (!(may_bend || column->is_condition) || set_notable_aside(column, data, all, &sample));
    if (ok && !data.table->is_builtin)
        flow_fit_bounds(column, &sample);
    ok = ok && fit_map(column, &sample, all->count);
    column->is_mapped = ok && may_bend && !is_plain(column, all);
    flow_free_sample(&sample);
    return ok;
}

bool flow_fit_numbers(flow_modelled *column, flow_numbers data, flow_numbers source,
                      flow_scale scale)
{
    survey all = take_survey(column, data);
    survey other = source.table ? take_survey(column, source) : all;
    other = other.count ? other : all;
    column->empty_share = (double)all.empty / (double)count_of(data);
    if (!all.count) { /* then every cell is empty, and the one state says so */
        column->constant = 0;
        return true;
    }
    bool may_bend = scale == FLOW_SCALE_AUTO && !source.table && !data.table->is_builtin;
    column->period = column->period ? column->period : column->kind->type.period;
    if (!data.column) {
        standardise(column, &all, &other, !isnan(all.divisor));
        all.least = fmin(all.least, other.least);
        all.greatest = fmax(all.greatest, other.greatest);
        if (data.table->images.is_array)
            fit_entries(column, &all);
        else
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
        double value = is_single(data) ? flow_widen((float)all.least) : all.least;
        column->grid.lowest = column->grid.highest = value;
        column->constant = other.least == all.least && other.greatest == all.least ? value : NAN;
    }
    if (data.column && !column->is_mapped && isnan(column->constant)) {
        standardise(column, &all, source.table ? &other : &all, flow_grid_step(&column->grid));
        /* The mean and deviation of a few numbers can be solved for them. */
        bool are_few = !data.table->keeps_rare && !flow_crowd_has(data, NAN, false);
        if (are_few || may_bend)
            column->mean = flow_blur(column->mean, column->deviation);
        if (are_few)
            column->deviation = flow_blur_size(column->deviation);
    }
    if (scale == FLOW_SCALE_NONE) {
        column->mean = 0;
        column->deviation = 1;
    }
    return true;
}
