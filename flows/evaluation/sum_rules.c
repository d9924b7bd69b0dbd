/* Rules about a sum of columns, each added or subtracted. A sign is a rule about one term, an order
 * about the difference of two, and a total is a sum that is constant. */
#include "flows/evaluation/rules.h"
#include "flows/table/doubles.h"
#include <float.h>
#include <stdio.h>
#include <string.h>

/* Totals are sought in several sets of rows: a small one may have no bad row, and a large one sees
 * the columns that are nearly always 0. */
enum { ATTEMPTS = 12, SIZES = 4 };

typedef enum { POSITIVE, NOT_NEGATIVE, ZERO } claim;

typedef struct {
    int column, sign;
} term;

/* The terms less the constant, which is known to within `slack`. */
typedef struct {
    int count;
    const term *terms;
    double constant, slack;
} sum;

/* The first term comes from `first_row`. `*slack` is what rounding may have left in the result. */
static double value_of(const flow_comparison *sets, const sum *s, int64_t first_row, int64_t row,
                       double *slack)
{
    double value = -s->constant;
    *slack = s->slack;
    for (int i = 0; i < s->count; i++) {
        int column = s->terms[i].column;
        double cell = flow_compared_row(sets, i ? row : first_row)[column];
        value += s->terms[i].sign * cell;
        *slack += fabs(cell) * (sets->columns[column].is_date ? 4 * DBL_EPSILON : FLT_EPSILON);
    }
    return value;
}

static void judge(const flow_comparison *sets, const sum *s, claim claimed, int64_t first_row,
                  int64_t row, flow_breaches *breaches)
{
    double slack, value = value_of(sets, s, first_row, row, &slack);
    breaches->rows += !isnan(value);
    breaches->broken += claimed == ZERO       ? fabs(value) > slack
                        : claimed == POSITIVE ? value <= 0
                                              : value < 0;
}

static flow_evidence weigh(const flow_comparison *sets, const sum *s, claim claimed)
{
    flow_evidence found = {.joins_columns = s->count > 1};
    int64_t rows = sets->reference_rows;
    for (int64_t row = 0; row < rows && !flow_rule_is_refuted(sets, found.reference); row++)
        judge(sets, s, claimed, row, row, &found.reference);
    if (!flow_rule_is_obeyed(found.reference))
        return found;
    for (int64_t row = rows; row < flow_compared_rows(sets); row++)
        judge(sets, s, claimed, row, row, &found.samples);
    for (int64_t row = 1; found.joins_columns && found.samples.broken && row < rows; row++)
        judge(sets, s, claimed, row - 1, row, &found.shuffled);
    return found;
}

static json_t *names_in(const flow_comparison *sets, const sum *s)
{
    json_t *names = json_array();
    for (int i = 0; i < s->count; i++)
        names = nn_json_append(names, json_string(sets->columns[s->terms[i].column].name));
    return names;
}

/* Names the strict rule if the reference keeps it at least as well, and else the weak one. */
static void try_inequality(flow_rule_search *search, sum s)
{
    static const char *const phrases[][2] = {{"is always positive", "is never negative"},
                                             {"is always negative", "is never positive"},
                                             {"is always more than ", "is never less than "},
                                             {"is always after ", "is never before "}};
    const flow_comparison *sets = search->sets;
    flow_evidence weak = weigh(sets, &s, NOT_NEGATIVE);
    if (!flow_rule_is_obeyed(weak.reference))
        return;
    flow_evidence strict = weigh(sets, &s, POSITIVE);
    bool is_weak = strict.reference.broken > weak.reference.broken;
    if (!flow_rule_is_broken(sets, is_weak ? weak : strict))
        return;
    const flow_compared_column *subject = &sets->columns[s.terms[0].column];
    int phrase = s.count == 1 ? s.terms[0].sign < 0 : 2 + subject->is_date;
    json_t *words = json_sprintf("%s %s%s", subject->name, phrases[phrase][is_weak],
                                 s.count == 1 ? "" : sets->columns[s.terms[1].column].name);
    flow_rule_add(search, s.count == 1 ? "sign" : "order", words, names_in(sets, &s),
                  is_weak ? weak : strict);
}

/* Such as "total = net + tax" or "a + b + c = 100". The side with fewer terms comes first. */
static json_t *equation_of(const flow_comparison *sets, const sum *s)
{
    int added = 0;
    for (int i = 0; i < s->count; i++)
        added += s->terms[i].sign > 0;
    int left = added == s->count || 2 * added <= s->count ? 1 : -1;
    json_t *words = json_string("");
    const char *joint = "";
    for (int side = 0; side < 2; side++) {
        joint = side ? " = " : "";
        for (int i = 0; i < s->count; i++)
            if (s->terms[i].sign == (side ? -left : left)) {
                words = flow_rule_extend(words, joint, sets->columns[s->terms[i].column].name);
                joint = " + ";
            }
    }
    double constant = fabs(s->constant) > s->slack ? left * s->constant : 0;
    bool is_alone = added == s->count;
    char number[32];
    snprintf(number, sizeof number, "%.7g", is_alone ? constant : fabs(constant));
    if (is_alone || constant != 0)
        words = flow_rule_extend(words, is_alone || constant > 0 ? joint : " - ", number);
    return words;
}

typedef struct {
    flow_rule_search *search;
    bool *is_total; /* of each column: it is a sum of earlier ones */
    term *terms;
    int64_t *rows, row_count;
    double *basis; /* each vector: its cells in `rows`, and then its weight on each column */
} total_search;

/* Whether the weights, rounded, give a sum that is constant in the reference. */
static bool try_total(const total_search *job, const double *weights)
{
    const flow_comparison *sets = job->search->sets;
    sum s = {0, job->terms};
    for (int k = 0; k < sets->examined; k++) {
        if (!(fabs(weights[k]) < 1.5))
            return false;
        if (fabs(weights[k]) > 0.5)
            job->terms[s.count++] = (term){k, weights[k] > 0 ? 1 : -1};
    }
    if (s.count < 2)
        return false;
    double slack;
    s.constant = value_of(sets, &s, job->rows[0], job->rows[0], &slack);
    s.slack = slack;
    flow_evidence evidence = weigh(sets, &s, ZERO);
    if (flow_rule_is_broken(sets, evidence))
        flow_rule_add(job->search, "sum", equation_of(sets, &s), names_in(sets, &s), evidence);
    return flow_rule_is_obeyed(evidence.reference);
}

static bool is_number_in(const flow_comparison *sets, int64_t row, int column)
{
    return !sets->columns[column].is_category && !isnan(flow_compared_row(sets, row)[column]);
}

/* Gram-Schmidt takes from each column its regression on the earlier ones. A total leaves nothing.
 */
static void regress_columns(const total_search *job)
{
    const flow_comparison *sets = job->search->sets;
    int64_t rows = job->row_count, length = rows + sets->examined;
    double *next = job->basis;
    for (int column = 0; column < sets->examined; column++) {
        if (job->is_total[column] || !is_number_in(sets, job->rows[0], column))
            continue;
        memset(next, 0, length * sizeof *next);
        next[rows + column] = 1;
        for (int64_t i = 0; i < rows; i++) /* less the first row, which removes any constant */
            next[i] = flow_compared_row(sets, job->rows[i])[column] -
                      flow_compared_row(sets, job->rows[0])[column];
        double whole = sqrt(flow_dot(next, next, rows));
        for (const double *unit = job->basis; unit < next; unit += length) {
            double along = flow_dot(unit, next, rows);
            for (int64_t i = 0; i < length; i++)
                next[i] -= along * unit[i];
        }
        double rest = sqrt(flow_dot(next, next, rows));
        job->is_total[column] = try_total(job, next + rows);
        if (job->is_total[column] || !(rest > 1e-10 * whole))
            continue;
        for (int64_t i = 0; i < length; i++)
            next[i] /= rest;
        next += length;
    }
}

/* Lists up to `most` rows of the reference, from `first` on, that have all the numbers it has. */
static void choose_rows(total_search *job, int64_t first, int64_t most)
{
    const flow_comparison *sets = job->search->sets;
    job->row_count = 0;
    for (int64_t i = 0; i < sets->reference_rows && job->row_count < most; i++) {
        int64_t row = (first + i) % sets->reference_rows;
        int k = 0;
        while (k < sets->examined && (is_number_in(sets, row, k) || !is_number_in(sets, first, k)))
            k++;
        if (k == sets->examined)
            job->rows[job->row_count++] = row;
    }
}

static void find_totals(flow_rule_search *search)
{
    const flow_comparison *sets = search->sets;
    int64_t d = sets->examined, least = 2 * d + 32, most = least << (SIZES - 1);
    total_search job = {search, ad_arena_array(sets->arena, d, sizeof(bool)),
                        ad_arena_array(sets->arena, d, sizeof(term)),
                        ad_arena_array(sets->arena, most, sizeof(int64_t)),
                        .basis = ad_arena_array(sets->arena, d * (most + d), sizeof(double))};
    for (int attempt = 0; !sets->arena->failed && attempt < ATTEMPTS; attempt++) {
        choose_rows(&job, attempt * sets->reference_rows / ATTEMPTS, most >> (attempt % SIZES));
        regress_columns(&job);
    }
}

void flow_find_sum_rules(flow_rule_search *search)
{
    const flow_compared_column *columns = search->sets->columns;
    for (int a = 0; a < search->sets->examined; a++) {
        if (columns[a].is_category)
            continue;
        for (int sign = -1; sign <= 1 && !columns[a].is_date; sign += 2)
            try_inequality(search, (sum){1, (term[]){{a, sign}}});
        for (int b = 0; b < search->sets->examined; b++)
            if (b != a && !columns[b].is_category && columns[b].is_date == columns[a].is_date)
                try_inequality(search, (sum){2, (term[]){{a, 1}, {b, -1}}});
    }
    find_totals(search);
}
