/* Choosing a codec's derived variables, and fitting each as if it were a column of numbers. */
#include "flows/columns/kinds/numbers.h"
#include "flows/columns/relations.h"
#include "flows/table/date.h"
#include <float.h>

typedef struct {
    flow_codec *codec;
    const flow_table *data;
    bool is_detailed;
    double *cells, *values; /* of one row's columns, and of one variable's rows */
} fitting;

/* The finest place of the terms, unless their arithmetic is less exact. */
static int last_place(const fitting *fit, const int32_t *terms, int count)
{
    int finest = 0, noise = -300;
    for (int i = 0; i < count; i++) {
        int index = flow_term_column(terms[i]);
        const flow_modelled *column = &fit->codec->columns[index];
        double size = fmax(fabs(column->ordinary.low), fabs(column->ordinary.high));
        int digits =
            fit->data->columns[index].element == FLOW_FLOAT32 && column->grid.exponent < 0 ? 5 : 13;
        /* A few cells may be finer than the grid, and notable ones often are. */
        finest =
            (int)fmin(finest, column->grid.exponent - (column->notable_count && count > 1 ? 2 : 0));
        noise = (int)fmax(noise, ceil(log10(size)) - digits);
    }
    return finest > noise ? finest : noise;
}

/* The variable takes a copy of the terms, and of any edges. */
static bool add(const fitting *fit, const int32_t *terms, int count, double period,
                const double *edges, bool may_be_empty)
{
    flow_codec *codec = fit->codec;
    const flow_table *data = fit->data;
    if (!flow_codec_add_derived(codec, 1))
        return false;
    flow_modelled *derived = &codec->columns[codec->variable_count - 1];
    if (!(derived->terms = flow_zeros(count, sizeof *terms)))
        return false;
    memcpy(derived->terms, terms, (size_t)count * sizeof *terms);
    if (edges && !(derived->edges = flow_zeros(FLOW_MOST_BANDS, sizeof *edges)))
        return false;
    if (edges)
        memcpy(derived->edges, edges, (size_t)(period - 1) * sizeof *edges);
    derived->is_detailed = fit->is_detailed;
    derived->kind = &flow_real_kind;
    derived->term_count = count;
    derived->period = period;
    derived->last_place = edges ? 0 : last_place(fit, terms, count);
    for (int64_t row = 0; row < data->rows; row++) {
        for (int i = 0; i < count; i++) {
            int column = flow_term_column(terms[i]);
            fit->cells[column] =
                flow_wrap(&codec->columns[column], flow_cell(data, &data->columns[column], row));
        }
        fit->values[row] = flow_derived_value(codec, derived, fit->cells);
    }
    flow_column owners = {0}; /* it is private to whom any of its terms is */
    for (int i = 0; i < count; i++)
        owners.owners |= data->columns[flow_term_column(terms[i])].owners;
    if (!flow_fit_numbers(derived, (flow_numbers){data, &owners, fit->values}, (flow_numbers){0},
                          FLOW_SCALE_AUTO))
        return false;
    if (derived->why_ignored || derived->empty_share == 1)
        flow_modelled_clear(&codec->columns[--codec->variable_count]);
    else if (!may_be_empty)
        derived->empty_share = 0;
    return true;
}

/* A date that spans several weeks or days is drawn as its weekday, its time of day, and the rest.
 */
static bool add_parts(const fitting *fit, int index, bool are_first)
{
    const flow_modelled *column = &fit->codec->columns[index];
    if (column->kind->type.notation != &flow_date_notation || !column->map.count ||
        column->is_listed)
        return true;
    const flow_map *map = &column->map;
    double step = flow_grid_step(&column->grid),
           days = (map->x[map->count - 1] - map->x[0]) / FLOW_DAY;
    if (!flow_is_multiple(FLOW_DAY, step) && step > 1)
        return true;
    int32_t term = index + 1;
    int before = fit->codec->variable_count;
    bool has_time = step < FLOW_DAY && days >= 3;
    bool ok =
        (days < 3 * FLOW_WEEKDAYS || add(fit, &term, 1, FLOW_WEEKDAYS, NULL, are_first)) &&
        (!has_time || add(fit, &term, 1, FLOW_DAY, NULL, are_first && days < 3 * FLOW_WEEKDAYS));
    /* Half of the parts would not fix a date. */
    if (ok && fit->codec->variable_count - before == 1 && has_time && days >= 3 * FLOW_WEEKDAYS)
        flow_modelled_clear(&fit->codec->columns[--fit->codec->variable_count]);
    return ok;
}

/* Writes the middles of the gaps of over `least` between clusters of `sorted`, and returns how many
 * there are. FLOW_MOST_BANDS of them are too many. */
static int find_edges(const double *sorted, int64_t count, double least, double *edges)
{
    int64_t near = count / 100 > 10 ? count / 100 : 10;
    int found = 0;
    for (int64_t i = near; i + near + 1 < count && found < FLOW_MOST_BANDS; i++) {
        double gap = sorted[i + 1] - sorted[i];
        if (gap > 2 * fmax(sorted[i] - sorted[i - near], sorted[i + 1 + near] - sorted[i + 1]) &&
            gap > least)
            edges[found++] = flow_blur(sorted[i] + gap / 2, gap);
    }
    return found;
}

/* A map closes the gaps between clusters, so a number of one would often stray into the next. Its
 * band is therefore drawn first. */
static bool add_bands(const fitting *fit, int index)
{
    enum { MOST_ROWS = 2000 };
    const flow_modelled *column = &fit->codec->columns[index];
    for (int i = fit->codec->column_count; i < fit->codec->variable_count; i++)
        for (int k = 0; k < fit->codec->columns[i].term_count; k++)
            if (flow_term_column(fit->codec->columns[i].terms[k]) == index)
                return true;
    int64_t rows = fit->data->rows, looks = rows < MOST_ROWS ? rows : MOST_ROWS, count = 0;
    if (column->map.count < 4 || column->is_listed || column->capacity)
        return true;
    for (int64_t i = 0; i < looks; i++) {
        fit->values[count] =
            flow_cell(fit->data, &fit->data->columns[index], flow_sampled_row(i, looks, rows));
        count += isfinite(fit->values[count]) && flow_state_of(column, fit->values[count]) == 0;
    }
    qsort(fit->values, (size_t)count, sizeof *fit->values, flow_compare_numbers);
    double edges[FLOW_MOST_BANDS], step = column->step_count ? column->steps[column->step_count - 1]
                                                             : flow_grid_step(&column->grid);
    if (column->kind->type.notation == &flow_date_notation) /* its parts know of weekends */
        step = fmax(step, FLOW_DAY);
    int found = find_edges(fit->values, count, 10 * step, edges);
    for (int round = 1; found == FLOW_MOST_BANDS; round++)
        found = find_edges(fit->values, count, ldexp(10 * step + DBL_MIN, round), edges);
    return !found || add(fit, &(int32_t){index + 1}, 1, found + 1, edges, true);
}

bool flow_codec_derive(flow_codec *codec, const flow_table *data, bool is_detailed, ad_error *error)
{
    for (int i = 0; i < codec->column_count; i++)
        if (flow_is_numeric(&codec->columns[i]))
            flow_prepare_numbers(&codec->columns[i]);
    fitting fit = {codec, data, is_detailed, flow_zeros(codec->column_count, sizeof(double)),
                   flow_zeros(data->rows, sizeof(double))};
    flow_relation *relations;
    int64_t count = flow_find_relations(codec, data, &relations);
    bool ok = count >= 0 && fit.cells && fit.values;
    for (int64_t i = 0; ok && i < count; i++)
        ok = add(&fit, relations[i].terms, relations[i].count, 0, NULL, false);
    for (int i = 0; ok && i < codec->column_count; i++) {
        int before = codec->variable_count;
        if (is_detailed || codec->columns[i].is_condition)
            ok = (i >= FLOW_MOST_RELATED || add_bands(&fit, i)) &&
                 add_parts(&fit, i, codec->variable_count == before);
    }
    free(relations);
    free(fit.cells);
    free(fit.values);
    return ok || ad_no_memory(error);
}
