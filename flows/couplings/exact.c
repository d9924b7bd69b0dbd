/* The pairing of least total cost within each group. */
#include "flows/couplings/coupling.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): other couplings change the targets */
static bool match(const flow_group *group, int64_t *sources, int64_t *targets)
{
    (void)targets;
    return flow_assign(group->work, group->sets, sources);
}

const flow_coupling_class flow_exact_coupling = {.match = match};
