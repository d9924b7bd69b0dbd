/* How each two columns depend on one another, apart from what each does alone. */
#include "flows/evaluation/report.h"

enum { MOST_BINS = 10, SIDE = MOST_BINS + 1, WORST_SHOWN = 5 };

typedef struct {
    double shortfall; /* the floor less the distance, so that the worst sorts first */
    double figures[2];
    int first, second;
} pair;

/* Each two bins' share of the rows, less what it would be if the columns were independent. */
static void find_dependence(const uint8_t *a, const uint8_t *b, int64_t rows, double *dependence)
{
    int32_t counts[SIDE * SIDE] = {0};
    double a_shares[SIDE] = {0}, b_shares[SIDE] = {0};
    for (int64_t row = 0; row < rows; row++)
        counts[a[row] * SIDE + b[row]]++;
    for (int k = 0; k < SIDE * SIDE; k++) {
        dependence[k] = counts[k] / (double)rows;
        a_shares[k / SIDE] += dependence[k];
        b_shares[k % SIDE] += dependence[k];
    }
    for (int k = 0; k < SIDE * SIDE; k++)
        dependence[k] -= a_shares[k / SIDE] * b_shares[k % SIDE];
}

static pair compare_pair(const flow_comparison *sets, const uint8_t *bins, int first, int second)
{
    const uint8_t *a = bins + first * flow_compared_rows(sets);
    const uint8_t *b = bins + second * flow_compared_rows(sets);
    pair found = {.first = first, .second = second};
    double half[SIDE * SIDE], other[SIDE * SIDE];
    find_dependence(a, b, sets->half_rows, half);
    for (int i = 0; i < 2; i++) {
        find_dependence(a + sets->starts[i], b + sets->starts[i], sets->half_rows, other);
        for (int k = 0; k < SIDE * SIDE; k++)
            found.figures[i] += fabs(other[k] - half[k]) / 2;
    }
    found.shortfall = found.figures[1] - found.figures[0];
    return found;
}

json_t *flow_report_pairs(const flow_comparison *sets)
{
    int64_t rows = flow_compared_rows(sets), count = 0;
    uint8_t *bins = ad_arena_array(sets->arena, sets->examined, rows);
    pair *pairs = ad_arena_array(sets->arena, sets->examined * sets->examined, sizeof *pairs);
    if (!bins || !pairs)
        return NULL;
    double mean[2] = {0, 0};
    for (int second = 0; second < sets->examined; second++) {
        if (!flow_comparison_bin(sets, &sets->columns[second], MOST_BINS, bins + second * rows, 1))
            return NULL;
        for (int first = 0; first < second; first++, count++) {
            pairs[count] = compare_pair(sets, bins, first, second);
            for (int i = 0; i < 2; i++)
                mean[i] += pairs[count].figures[i];
        }
    }
    for (int i = 0; i < 2; i++)
        mean[i] = count ? mean[i] / (double)count : NAN;
    qsort(pairs, count, sizeof *pairs, flow_by_first_double);
    json_t *worst = json_array();
    for (const pair *p = pairs; p < pairs + count && p < pairs + WORST_SHOWN; p++) {
        json_t *names =
            json_pack("[ss]", sets->columns[p->first].name, sets->columns[p->second].name);
        worst = nn_json_append(worst, nn_json_set(flow_beside_floor(p->figures), "columns", names));
    }
    return json_pack("{so so}", "mean", flow_beside_floor(mean), "worst", worst);
}
