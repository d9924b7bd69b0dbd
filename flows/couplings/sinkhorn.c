/* Pairs that are drawn from the entropic plan of their group, balanced or not. */
#include "flows/couplings/coupling.h"
#include <math.h>
#include <stdlib.h>

static double entropy_weight(const flow_group *group)
{
    const flow_path *path = &group->flow->spec.path;
    if (group->options->sinkhorn_epsilon != 0)
        return group->options->sinkhorn_epsilon;
    return path->gamma == FLOW_GAMMA_BRIDGE ? 2 * path->noise * path->noise
                                            : (double)group->flow->d / 10;
}

static double total_of(const double *masses, int64_t count)
{
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < count; i++)
        total += masses[i];
    return total;
}

/* Where the running sum of the masses reaches `wanted`. */
static int64_t place_of(double wanted, const double *masses, int64_t count)
{
    int64_t place = 0;
    while (place < count - 1 && wanted > masses[place])
        wanted -= masses[place++];
    return place;
}

static bool draw_from_plan(const flow_group *group, double penalty, int64_t *sources,
                           int64_t *targets)
{
    int64_t count = group->sets.count;
    double *plan = flow_take(group->work, count * (count + 1), sizeof *plan);
    flow_relaxation relaxation = {entropy_weight(group), penalty, FLOW_PLAN_TOLERANCE};
    if (!plan || !flow_sinkhorn(group->work, group->sets, relaxation, plan))
        return false;
    double *masses = plan + count * count;
    for (int64_t j = 0; j < count; j++)
        masses[j] = total_of(plan + j * count, count);
    /* The targets are spread evenly over their masses, so each of mass 1 is drawn just once. */
    double shift =
        ad_draw_uniform((ad_stream){~group->stream.key, group->stream.step}, *group->rows);
    for (int64_t j = 0; j < count; j++) {
        targets[j] = isinf(penalty) ? j : place_of((double)j + shift, masses, count);
        sources[j] = place_of(masses[targets[j]] * ad_draw_uniform(group->stream, group->rows[j]),
                              plan + targets[j] * count, count);
    }
    return true;
}

static bool draw_balanced(const flow_group *group, int64_t *sources, int64_t *targets)
{
    return draw_from_plan(group, INFINITY, sources, targets);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The default penalty is the cost of a usual move, so only a far longer one is not worth making. */
static bool draw_unbalanced(const flow_group *group, int64_t *sources, int64_t *targets)
{
    flow_group costed = *group;
    int64_t count = group->sets.count;
    costed.sets.costs = flow_true_costs(group->work, group->sets);
    double *usual = flow_take(group->work, count, sizeof *usual);
    if (!usual || !costed.sets.costs)
        return false;
    for (int64_t j = 0; j < count; j++)
        usual[j] = costed.sets.costs[j * count + j];
    qsort(usual, count, sizeof *usual, ascending);
    double penalty = group->options->mass_penalty != 0
                         ? group->options->mass_penalty
                         : fmax(usual[count / 2], entropy_weight(group));
    return draw_from_plan(&costed, penalty, sources, targets);
}

const flow_coupling_class flow_sinkhorn_coupling = {.match = draw_balanced},
                          flow_unbalanced_coupling = {.match = draw_unbalanced};
