/* Finding relations: sums of columns, each with a sign, that say more than the columns do apart.
 * Such a sum is constant, of one sign, often zero, or far narrower than its terms. */
#include "flows/columns/relations.h"
#include "flows/columns/kinds/numbers.h"
#include "flows/table/doubles.h"

enum { MOST_ROWS = 1500, FEWEST_ROWS = 20, MOST_APART = 48 };

typedef struct {
    const flow_codec *codec;
    int columns[FLOW_MOST_RELATED], count;
    int rows;
    double *cells;                    /* [count][rows] */
    bool *is_ordinary;                /* likewise */
    double widths[FLOW_MOST_RELATED]; /* of each column's law */
    double *scratch;                  /* [rows] */
    flow_relation *found;
    int64_t found_count, capacity;
} search;

static const double *cells_of(const search *s, int column)
{
    return s->cells + (int64_t)column * s->rows;
}

/* The mean distance from the centre, with the centre and the distances found robustly: what lies
 * far out is passed over in a few rounds. */
static double width_of(const double *values, int count)
{
    double centre = values[0], reach = INFINITY, width = 0;
    for (int round = 0; round < 4; round++) {
        double sum = 0, distance = 0, near = 0;
        for (int i = 0; i < count; i++) {
            bool is_near = fabs(values[i] - centre) <= reach;
            sum += is_near ? values[i] - centre : 0;
            near += is_near;
        }
        centre += sum / fmax(near, 1);
        for (int i = 0; i < count; i++)
            distance += fmin(fabs(values[i] - centre), reach);
        width = distance / count;
        reach = 3 * width;
    }
    return width;
}

static bool add(search *s, flow_relation relation)
{
    if (!flow_grow(&s->found, &s->capacity, s->found_count + 1, sizeof relation))
        return false;
    for (int i = 0; i < relation.count; i++) {
        int term = s->columns[flow_term_column(relation.terms[i])] + 1;
        relation.terms[i] = relation.terms[i] > 0 ? term : -term;
    }
    s->found[s->found_count++] = relation;
    return true;
}

/* ---- Differences of two columns ---- */

typedef struct {
    int rows, below, above, equal;
} comparison;

/* Of each row of `a` with the row of `b` that lies `shift` further on. */
static comparison compare(search *s, int a, int b, int shift)
{
    const double *x = cells_of(s, a), *y = cells_of(s, b);
    const bool *is_ordinary = s->is_ordinary + (int64_t)a * s->rows;
    comparison seen = {0};
    for (int i = 0; i < s->rows; i++) {
        double difference = x[i] - y[i + shift < s->rows ? i + shift : i + shift - s->rows];
        if (isnan(difference))
            continue;
        s->scratch[seen.rows++] = difference;
        seen.below += difference < 0;
        seen.above += difference > 0;
        seen.equal += difference == 0 && is_ordinary[i];
    }
    return seen;
}

static bool try_pair(search *s, int a, int b)
{
    const flow_modelled *first = &s->codec->columns[s->columns[a]];
    const flow_modelled *second = &s->codec->columns[s->columns[b]];
    comparison chance = compare(s, a, b, s->rows * 3 / 8), seen = compare(s, a, b, 0);
    if (seen.rows < FEWEST_ROWS)
        return true;
    /* The more pairs are tried, the more surely one holds by chance. */
    double evidence = 7 + 2 * log(s->count);
    bool is_order =
        (!seen.below && chance.below >= evidence) || (!seen.above && chance.above >= evidence);
    bool is_copy = seen.equal >= evidence + 4 * chance.equal && 50 * seen.equal >= seen.rows;
    double narrowing = width_of(s->scratch, seen.rows) / fmin(s->widths[a], s->widths[b]);
    bool is_narrow = narrowing < 0.3 && !first->is_listed && !second->is_listed;
    if (first->kind->type.notation != second->kind->type.notation ||
        !(is_order || is_copy || is_narrow))
        return true;
    narrowing = isfinite(narrowing) ? narrowing : 1;
    double merit = is_order  ? 1 + 1 / (1 + narrowing)
                   : is_copy ? fmax((double)seen.equal / seen.rows, 0.3 - narrowing)
                             : 0.3 - narrowing;
    int sign = seen.above >= seen.below ? 1 : -1;
    return add(s, (flow_relation){{sign * (a + 1), -sign * (b + 1)}, 2, merit});
}

/* ---- Longer sums, by regressing each column on those before it ---- */

/* Chooses the columns that leave enough rows with no empty cell, and returns those rows' count. */
static int choose_complete(const search *s, bool *is_used, bool *is_gapped)
{
    int complete = s->rows;
    for (int j = 0; j < s->count; j++) {
        int left = 0;
        for (int i = 0; i < s->rows; i++)
            left += !is_gapped[i] && !isnan(cells_of(s, j)[i]);
        is_used[j] = left == complete || left >= FEWEST_ROWS + s->count;
        for (int i = 0; is_used[j] && i < s->rows; i++)
            is_gapped[i] |= isnan(cells_of(s, j)[i]) != 0;
        complete = is_used[j] ? left : complete;
    }
    return complete;
}

/* Takes the sum of columns whose weights round to 1 or -1, if it is far narrower than they. */
static bool try_weights(search *s, const double *weights, int last)
{
    flow_relation sum = {{0}};
    double narrowest = INFINITY;
    memset(s->scratch, 0, (size_t)s->rows * sizeof *s->scratch);
    for (int j = last; j >= 0; j--) {
        if (fabs(fabs(weights[j]) - 1) > 0.25)
            continue;
        if (sum.count == FLOW_MOST_TERMS)
            return true;
        sum.terms[sum.count++] = weights[j] > 0 ? j + 1 : -j - 1;
        narrowest = fmin(narrowest, s->widths[j]);
        for (int i = 0; i < s->rows; i++)
            s->scratch[i] += copysign(1, weights[j]) * cells_of(s, j)[i];
    }
    int rows = 0;
    for (int i = 0; i < s->rows; i++)
        if (!isnan(s->scratch[i]))
            s->scratch[rows++] = s->scratch[i];
    bool is_new = sum.count > 2 ||
                  (sum.count == 2 && (sum.terms[1] > 0 || last + sum.terms[1] >= MOST_APART));
    if (!is_new || rows < FEWEST_ROWS)
        return true;
    double narrowing = width_of(s->scratch, rows) / narrowest;
    sum.merit = 3 - narrowing;
    return !(narrowing < 0.2) || add(s, sum);
}

static bool try_sums(search *s)
{
    bool is_used[FLOW_MOST_RELATED], is_gapped[MOST_ROWS] = {0};
    int rows = choose_complete(s, is_used, is_gapped), count = s->count;
    /* Each column's residual, and the weights of the columns that make it. */
    int length = rows + count;
    double *residuals = flow_zeros((int64_t)count * length, sizeof *residuals),
           norms[FLOW_MOST_RELATED];
    bool ok = residuals != NULL;
    for (int j = 0, basis = 0; ok && j < count && basis + FEWEST_ROWS / 2 < rows; j++) {
        double *own = residuals + (int64_t)j * length, mean = 0;
        for (int i = 0, k = 0; is_used[j] && i < s->rows; i++)
            if (!is_gapped[i])
                mean += (own[k++] = cells_of(s, j)[i]) / rows;
        for (int i = 0; i < rows; i++)
            own[i] -= mean;
        own[rows + j] = 1;
        double whole = flow_dot(own, own, rows);
        for (int k = 0; k < j; k++) {
            const double *other = residuals + (int64_t)k * length;
            double share = norms[k] > 0 ? flow_dot(own, other, rows) / norms[k] : 0;
            for (int i = 0; i < length; i++)
                own[i] -= share * other[i];
        }
        norms[j] = flow_dot(own, own, rows);
        ok = !is_used[j] || try_weights(s, own + rows, j);
        /* A column that the others give would make later weights ambiguous. */
        norms[j] = norms[j] > 1e-13 * whole ? norms[j] : 0;
        basis += norms[j] > 0;
    }
    free(residuals);
    return ok;
}

/* ---- Choosing ---- */

static int compare_merits(const void *left, const void *right)
{
    const flow_relation *a = left, *b = right;
    return a->merit != b->merit ? (a->merit < b->merit) - (a->merit > b->merit)
                                : memcmp(a->terms, b->terms, sizeof a->terms);
}

/* Keeps the best, so that no column is in too many. */
static int64_t keep_best(search *s, int *uses)
{
    if (!s->found_count)
        return 0;
    qsort(s->found, (size_t)s->found_count, sizeof *s->found, compare_merits);
    int64_t kept = 0;
    for (const flow_relation *relation = s->found; relation < s->found + s->found_count;
         relation++) {
        bool has_room = true;
        for (int i = 0; i < relation->count; i++)
            has_room &= uses[flow_term_column(relation->terms[i])] < FLOW_MOST_RELATIONS;
        for (int i = 0; has_room && i < relation->count; i++)
            uses[flow_term_column(relation->terms[i])]++;
        if (has_room)
            s->found[kept++] = *relation;
    }
    return kept;
}

static void read_cells(search *s, const flow_table *data)
{
    for (int j = 0; j < s->count; j++) {
        const flow_modelled *column = &s->codec->columns[s->columns[j]];
        int filled = 0;
        for (int64_t i = 0, at = (int64_t)j * s->rows; i < s->rows; i++, at++) {
            double x = s->cells[at] =
                flow_wrap(column, flow_cell(data, &data->columns[s->columns[j]],
                                            flow_sampled_row(i, s->rows, data->rows)));
            s->is_ordinary[at] = flow_state_of(column, x) == 0;
            if (!isnan(x))
                s->scratch[filled++] = x;
        }
        s->widths[j] = filled ? width_of(s->scratch, filled) : 0;
    }
}

int64_t flow_find_relations(const flow_codec *codec, const flow_table *data, flow_relation **found)
{
    search s = {codec, .rows = data->rows < MOST_ROWS ? (int)data->rows : MOST_ROWS};
    for (int i = 0; i < codec->column_count && s.count < FLOW_MOST_RELATED; i++)
        if (codec->columns[i].map.count && !codec->columns[i].capacity)
            s.columns[s.count++] = i;
    s.cells = flow_zeros((int64_t)(s.count + 1) * s.rows, sizeof *s.cells);
    s.is_ordinary = flow_zeros((int64_t)s.count * s.rows, sizeof *s.is_ordinary);
    int *uses = flow_zeros(codec->column_count, sizeof *uses);
    bool ok = s.cells && s.is_ordinary && uses;
    if (ok) {
        s.scratch = s.cells + (int64_t)s.count * s.rows;
        read_cells(&s, data);
    }
    for (int a = 1; ok && a < s.count; a++)
        for (int b = a > MOST_APART ? a - MOST_APART : 0; ok && b < a; b++)
            ok = try_pair(&s, a, b);
    int64_t count = ok && try_sums(&s) ? keep_best(&s, uses) : -1;
    free(s.cells);
    free(s.is_ordinary);
    free(uses);
    *found = s.found;
    return count;
}
