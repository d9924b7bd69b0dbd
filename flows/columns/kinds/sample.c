/* A sample of a column's numbers, and which of them a model may store. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/text.h"
#include <strings.h>

typedef struct {
    double value;
    int64_t row;
} cell;

static int compare_cells(const void *left, const void *right)
{
    const cell *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

static void find_runs(flow_number_sample *sample, const cell *cells, flow_numbers data)
{
    for (int64_t start = 0, end = 0; start < sample->count; start = end) {
        flow_holders holders = {0};
        bool is_shared = false;
        for (; end < sample->count && cells[end].value == cells[start].value; end++) {
            sample->sorted[end] = cells[end].value;
            is_shared =
                is_shared || (cells[end].row >= 0 &&
                              flow_holders_join(&holders, data.table, data.column, cells[end].row));
        }
        sample->runs[sample->run_count++] = (flow_run){cells[start].value, end - start, is_shared};
    }
}

bool flow_take_sample(flow_number_sample *sample, const flow_modelled *column, flow_numbers data,
                      int64_t ordinary, flow_interval range)
{
    enum { MOST_CELLS = 30000, FEWEST_CELLS = 1000, CELLS_OF_A_TABLE = 1000000 };
    double wanted =
        flow_clamp((double)CELLS_OF_A_TABLE / data.table->column_count, FEWEST_CELLS, MOST_CELLS);
    /* A column that is mostly empty needs a longer look. */
    int64_t rows = data.table->rows, room = (int64_t)fmin(2 * wanted, (double)ordinary) + 2;
    int64_t looks = (int64_t)fmin((double)rows, wanted * (double)rows / (double)ordinary);
    cell *cells = flow_zeros(room, sizeof *cells);
    *sample = (flow_number_sample){flow_zeros(room, sizeof(flow_run)),
                                   .sorted = flow_zeros(room, sizeof(double))};
    bool ok = cells && sample->runs && sample->sorted, has_low = false, has_high = false;
    for (int64_t i = 0; ok && i < looks && sample->count < room - 2; i++) {
        int64_t row = flow_sampled_row(i, looks, rows);
        double x = flow_number_at(data, row);
        if (isnan(x) || flow_number_state(column, x) != 0)
            continue;
        cells[sample->count++] = (cell){x, row};
        has_low |= x == range.low;
        has_high |= x == range.high;
    }
    if (ok && !has_low)
        cells[sample->count++] = (cell){range.low, -1};
    if (ok && !has_high)
        cells[sample->count++] = (cell){range.high, -1};
    if (ok) {
        qsort(cells, (size_t)sample->count, sizeof *cells, compare_cells);
        find_runs(sample, cells, data);
    }
    free(cells);
    return ok;
}

void flow_free_sample(flow_number_sample *sample)
{
    free(sample->runs);
    free(sample->sorted);
    *sample = (flow_number_sample){0};
}

static bool is_private_name(const char *name)
{
    static const char *const words[] = {"salar",  "wage",   "income", "earning", "balance",
                                        "saving", "wealth", "birth",  "born",    "dob"};
    for (size_t i = 0; name && i < sizeof words / sizeof *words; i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

/* Sets whether some category that is no one's name tells each number, as a product does its price.
 */
static bool find_if_of_things(flow_numbers data, bool *is_of_things)
{
    const flow_table *table = data.table;
    for (const flow_column *other = table->columns;
         !*is_of_things && other < table->columns + table->column_count; other++) {
        if (!other->holds_words || other->why_ignored || other->why_personal ||
            other->is_identifier)
            continue;
        int64_t *rows = flow_zeros(other->words.count, sizeof *rows); /* 1 + each word's first */
        if (!rows)
            return false;
        *is_of_things = true;
        for (int64_t row = 0; *is_of_things && row < table->rows; row++) {
            double word = flow_cell(table, other, row), x = flow_number_at(data, row);
            if (isnan(x) || isnan(word)) {
                *is_of_things = isnan(x);
                continue;
            }
            int64_t *first = &rows[(int32_t)word];
            *first = *first ? *first : row + 1;
            *is_of_things = flow_number_at(data, *first - 1) == x;
        }
        free(rows);
    }
    return true;
}

/* Amounts that lie far apart on their grid do not repeat by chance. Whether or not an identifier
 * shows it, each may be one person's, unless it has the rows of a crowd of them. Whole numbers that
 * lie so are taken for codes. */
bool flow_guard_sample(flow_number_sample *sample, const flow_modelled *column, flow_numbers data)
{
    enum { FEWEST_VALUES = 12, FAR_APART = 10 };
    int64_t far = 0;
    for (const flow_run *run = sample->runs + 1; run < sample->runs + sample->run_count; run++)
        far += run->value - run[-1].value > FAR_APART * flow_grid_cell(&column->grid, run->value);
    bool is_safe = data.table->keeps_rare || sample->run_count < FEWEST_VALUES ||
                   2 * far <= sample->run_count ||
                   (column->grid.exponent >= 0 && !is_private_name(column->name));
    if (!find_if_of_things(data, &is_safe))
        return false;
    for (flow_run *run = sample->runs; !is_safe && run < sample->runs + sample->run_count; run++)
        run->is_shared &=
            2 * run->count * sample->run_count >= (2 * FLOW_CROWD - 1) * sample->count;
    return true;
}
