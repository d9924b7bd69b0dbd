/* Cells that exact sums determine. Two sums may do so together, as a total and a subtotal do a tax.
 */
#include "flows/masked/plan.h"

enum { MOST_SUMS = 16, MOST_HIDDEN = 64 };

/* Each sum as an equation in its hidden terms. The first unknown is the cell that is wanted. */
typedef struct {
    int sums[MOST_SUMS], sum_count;
    int hidden[MOST_HIDDEN], hidden_count;
    double weights[MOST_SUMS][MOST_HIDDEN], totals[MOST_SUMS];
} equations;

static int place_of(const int *items, int count, int item)
{
    int place = 0;
    while (place < count && items[place] != item)
        place++;
    return place;
}

/* Passes over a sum that has, or may come to have, an empty term. */
static void add_sum(equations *system, const flow_masked *masked, int index, const double *cells,
                    bool may_be_empty)
{
    const flow_modelled *sum = masked->variables[index].law;
    int row = system->sum_count, hidden_count = system->hidden_count;
    if (isnan(sum->constant) || row == MOST_SUMS || place_of(system->sums, row, index) < row)
        return;
    memset(system->weights[row], 0, sizeof system->weights[row]);
    system->totals[row] = sum->constant;
    for (int i = 0; i < sum->term_count; i++) {
        int column = flow_term_column(sum->terms[i]), sign = sum->terms[i] > 0 ? 1 : -1;
        int place = place_of(system->hidden, hidden_count, column);
        if (isfinite(cells[column])) {
            system->totals[row] -= sign * cells[column];
            continue;
        }
        if (isnan(cells[column]) || place == MOST_HIDDEN ||
            (may_be_empty && masked->variables[column].law->empty_share > 0))
            return;
        system->hidden[place] = column;
        system->weights[row][place] = sign;
        hidden_count += place == hidden_count;
    }
    system->hidden_count = hidden_count;
    system->sums[system->sum_count++] = index;
}

/* Uses up one equation to take an unknown out of the others. */
static void eliminate(equations *system, int unknown)
{
    int pivot = -1;
    for (int row = 0; row < system->sum_count; row++) {
        if (system->weights[row][unknown] == 0)
            continue;
        if (pivot < 0) {
            pivot = row;
            continue;
        }
        double factor = system->weights[row][unknown] / system->weights[pivot][unknown];
        for (int k = 0; k < system->hidden_count; k++)
            system->weights[row][k] -= factor * system->weights[pivot][k];
        system->totals[row] -= factor * system->totals[pivot];
    }
    if (pivot >= 0)
        memset(system->weights[pivot], 0, sizeof system->weights[pivot]);
}

double flow_determined(const flow_masked *masked, int column, const double *cells,
                       bool may_be_empty)
{
    equations system;
    system.sum_count = 0;
    system.hidden_count = 1;
    system.hidden[0] = column;
    for (int i = 0; i < system.hidden_count; i++) {
        const flow_variable *term = &masked->variables[system.hidden[i]];
        for (int k = 0; k < term->relation_count; k++)
            add_sum(&system, masked, term->relations[k], cells, may_be_empty);
    }
    for (int unknown = 1; unknown < system.hidden_count; unknown++)
        eliminate(&system, unknown);
    for (int row = 0; row < system.sum_count; row++) {
        if (fabs(system.weights[row][0]) < 1e-9)
            continue;
        double value = system.totals[row] / system.weights[row][0] + 0.0;
        /* Snapping would only take digits from a number that has all of them. */
        return masked->variables[column].law->grid.digits
                   ? value
                   : flow_snap(masked->variables[system.sums[row]].law, value);
    }
    return NAN;
}
