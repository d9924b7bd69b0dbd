/* The pairing of least total cost within each group. */
#include "flows/couplings/coupling.h"

static bool match(const flow_group *group, int64_t *partner)
{
    return flow_assign(group->work, group->sets, partner);
}

const flow_coupling_class flow_exact_coupling = {.match = match};
