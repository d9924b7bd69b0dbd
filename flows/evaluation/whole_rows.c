/* Distances between the rows as points. */
#include "flows/evaluation/report.h"
#include <tapeflow/flows/transport.h>

enum { DIRECTIONS = 128, BANDWIDTH_PAIRS = 1001, MOST_CATEGORY_COORDINATES = 64 };

/* Transport and MMD cost the square of their rows, so blocks keep the time in proportion. */
enum { MOST_BLOCK_ROWS = 500 };

int64_t flow_report_block_rows(const flow_comparison *sets)
{
    int64_t blocks = ad_round_up(sets->joint_rows, MOST_BLOCK_ROWS) / MOST_BLOCK_ROWS;
    return sets->options.rows ? sets->joint_rows : sets->joint_rows / blocks;
}

/* A category takes a coordinate for each level. A number takes one, and one more if ever empty. */
static int width_of(const flow_compared_column *column)
{
    int width = (column->is_category ? column->level_count : 1) + column->has_empty;
    return width < MOST_CATEGORY_COORDINATES ? width : MOST_CATEGORY_COORDINATES;
}

/* Different levels are 1 apart, and so are an empty cell and the mean. */
static double *points_from(const flow_comparison *sets, int64_t start, int64_t d, bool standardise)
{
    double *points = ad_arena_array(sets->arena, sets->joint_rows, d * sizeof *points);
    double *out = points;
    for (int64_t row = start; points && row < start + sets->joint_rows; row++)
        for (int i = 0; i < sets->column_count; i++) {
            const flow_compared_column *column = &sets->columns[i];
            double cell = flow_compared_row(sets, row)[i];
            if (column->is_category)
                out[column->level_of[row] % width_of(column)] = M_SQRT1_2;
            else if (isnan(cell))
                out[1] = 1;
            else
                out[0] = (cell - column->mean) / (standardise ? column->deviation : 1);
            out += width_of(column);
        }
    return points;
}

/* The median distance between rows, unless most are equal. */
static double bandwidth_of(const double *points, int64_t rows, int64_t d)
{
    double squares[BANDWIDTH_PAIRS] = {0};
    int64_t pairs = rows - 1 < BANDWIDTH_PAIRS ? rows - 1 : BANDWIDTH_PAIRS;
    for (int64_t k = 0; k < pairs * d; k++)
        squares[k / d] += pow(points[k + d] - points[k], 2);
    qsort(squares, pairs, sizeof *squares, flow_by_first_double);
    return squares[pairs / 2] > 0 ? sqrt(squares[pairs / 2]) : 1;
}

json_t *flow_report_whole_rows(const flow_comparison *sets, bool standardise, ad_error *error)
{
    int64_t d = 0, rows = sets->joint_rows;
    int64_t block = flow_report_block_rows(sets), blocks = rows / block;
    for (int i = 0; i < sets->column_count; i++)
        d += width_of(&sets->columns[i]);
    const double *half = points_from(sets, 0, d, standardise);
    const double *others[] = {points_from(sets, sets->starts[0], d, standardise),
                              points_from(sets, sets->starts[1], d, standardise)};
    if (!ad_arena_ok(sets->arena, error))
        return NULL;
    double bandwidth = bandwidth_of(half, rows, d), exact[2] = {0, 0}, mmd[2] = {0, 0}, sliced[2];
    for (int i = 0; i < 2; i++) {
        for (int64_t at = 0; at < blocks * block * d; at += block * d) {
            double moved, discrepancy;
            if (!flow_wasserstein(block, d, others[i] + at, half + at, &moved, error) ||
                !flow_mmd(block, d, others[i] + at, half + at, bandwidth, &discrepancy, error))
                return NULL;
            exact[i] += moved / (double)blocks;
            mmd[i] += discrepancy / (double)blocks;
        }
        if (!flow_sliced_wasserstein(rows, d, others[i], half, DIRECTIONS, sets->options.seed,
                                     sliced + i, error))
            return NULL;
    }
    json_t *figures =
        json_pack("{so so so}", "wasserstein_2", flow_beside_floor(exact), "sliced_wasserstein",
                  flow_beside_floor(sliced), "mmd", flow_beside_floor(mmd));
    if (!figures)
        ad_no_memory(error);
    return figures;
}
