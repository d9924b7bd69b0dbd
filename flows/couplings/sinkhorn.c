/* Each x1 draws its partner from the entropic plan of its group. */
#include "flows/couplings/coupling.h"

static double entropy_weight(const flow_group *group)
{
    const flow_path *path = &group->flow->spec.path;
    if (group->options->sinkhorn_epsilon != 0)
        return group->options->sinkhorn_epsilon;
    return path->gamma == FLOW_GAMMA_BRIDGE ? 2 * path->noise * path->noise
                                            : (double)group->flow->d / 10;
}

static bool draw_from_plan(const flow_group *group, int64_t *partner)
{
    int64_t count = group->sets.count;
    double *plan = flow_take(group->work, count * count, sizeof *plan);
    if (!plan || !flow_sinkhorn(group->work, group->sets, entropy_weight(group), plan))
        return false;
    for (int64_t j = 0; j < count; j++) {
        double left = ad_draw_uniform(group->stream, group->rows[j]);
        for (partner[j] = 0; partner[j] < count - 1 && left > plan[j * count + partner[j]];)
            left -= plan[j * count + partner[j]++];
    }
    return true;
}

const flow_coupling_class flow_sinkhorn_coupling = {.match = draw_from_plan};
