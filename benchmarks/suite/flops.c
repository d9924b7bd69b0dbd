/* The work of a network, as the plain algorithms do it: a multiplication and an addition for each
 * use of a weight, and attention's two products. */
#include "benchmarks/suite/suite.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

static double cells(const workload *work, double side)
{
    return ceil((double)work->sample.dims[0] / side) * ceil((double)work->sample.dims[1] / side);
}

static double unet_positions(const workload *work, const char *name)
{
    if (strstr(name, "context"))
        return 1;
    double longer = fmax((double)work->sample.dims[0], (double)work->sample.dims[1]);
    double halvings = strstr(name, "middle") ? fmax(ceil(log2(longer / 8)), 0) : 0;
    if (strstr(name, "level"))
        halvings = strtod(name + strlen("level"), NULL) - !strstr(name, "shrink");
    return cells(work, exp2(halvings));
}

/* Where in one row the weight of this name is applied. */
static double positions(const workload *work, const char *name)
{
    if (strstr(name, "label") || strstr(name, "position"))
        return 0;
    if (strcmp(work->subject, "unet") == 0)
        return unet_positions(work, name);
    bool once = strstr(name, "context") || strstr(name, "norm") || strstr(name, "gate");
    return strcmp(work->subject, "dit") == 0 && !once ? cells(work, work->patch) : 1;
}

double forward_flops(const workload *work, const nn_params *params)
{
    double products = 0;
    for (int i = 0; i < nn_params_count(params); i++) {
        const nn_entry *entry = nn_params_entry(params, i);
        double uses = entry->shape.rank > 1 ? positions(work, entry->name) : 0;
        products += uses * (double)ad_shape_size(entry->shape);
        if (strstr(entry->name, "in_proj_weight"))
            products += 2 * uses * uses * (double)entry->shape.dims[1];
    }
    return 2 * products * (double)work->batch;
}
