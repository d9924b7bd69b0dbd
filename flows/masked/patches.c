/* The component of a head that an atlas gives: a logistic law for each patch of one tree, given the
 * atlas's known cells. The network weighs the patches by their region and their level. */
#include "flows/masked/head.h"

static flow_atlas_point find_known(const flow_head *head)
{
    const flow_atlas *atlas = head->variable->atlas;
    flow_atlas_point known = {.density = 1};
    for (int i = 0; i < atlas->column_count; i++)
        if (i != head->variable->atlas_place && isfinite(head->cells[atlas->columns[i]]))
            flow_atlas_point_add(&known, i, head->masked->variables[atlas->columns[i]].law,
                                 head->cells[atlas->columns[i]]);
    return known;
}

double flow_patches_open(flow_head *head)
{
    const flow_variable *variable = head->variable;
    const flow_atlas *atlas = variable->atlas;
    int tree =
        head->truth ? flow_atlas_tree_without(atlas, head->truth) : head->order % FLOW_ATLAS_TREES;
    int own = variable->atlas_place;
    double factors[FLOW_ATLAS_LEVELS + FLOW_ATLAS_REGIONS], total = 0;
    for (int i = 0; i < FLOW_ATLAS_LEVELS + atlas->region_count; i++)
        factors[i] = exp(flow_clamp(head->outputs[variable->atlas_output + i], -100, 100));
    flow_atlas_point known = find_known(head);
    flow_bump *bump = head->bumps;
    flow_interval extent = {INFINITY, -INFINITY};
    for (const flow_patch *patch = atlas->patches + atlas->starts[tree],
                          *end = atlas->patches + atlas->starts[tree + 1];
         patch < end; patch++) {
        if (!flow_patch_is_near(patch, &known))
            continue;
        *bump = (flow_bump){1, patch->mean[own], 1 / patch->scale[own]};
        if (known.count) {
            flow_patch given = *patch;
            bump->weight = flow_patch_condition(&given, &known);
            bump->mean = given.mean[own];
            bump->inverse_scale = 1 / flow_patch_scale(&given, own);
        }
        bump->level = patch->level;
        bump->region = FLOW_ATLAS_LEVELS + patch->region;
        total += bump->weight *= patch->share * factors[bump->level] * factors[bump->region];
        double margin = FLOW_PATCH_REACH / bump->inverse_scale;
        extent.low = bump->mean - margin < extent.low ? bump->mean - margin : extent.low;
        extent.high = bump->mean + margin > extent.high ? bump->mean + margin : extent.high;
        bump++;
    }
    head->bump_count = total > 1e-290 ? (int)(bump - head->bumps) : 0;
    head->bump_total = total;
    head->bump_extent = extent;
    return head->bump_count ? log(total / known.density) : -INFINITY;
}

static inline double mass_on(const flow_bump *bump, flow_stretch on)
{
    double start = (on.start - bump->mean) * bump->inverse_scale,
           width = on.width * bump->inverse_scale;
    if (fabs(start + width / 2) > FLOW_PATCH_REACH + width / 2)
        return 0;
    if (width < 0.05)
        return bump->weight * width * flow_logistic_density(start + width / 2);
    return start < -FLOW_PATCH_REACH && start + width > FLOW_PATCH_REACH
               ? bump->weight
               : bump->weight * flow_logistic_scaled(on, bump->mean, bump->inverse_scale).mass;
}

double flow_patches_mass(const flow_head *head, flow_stretch on, double factor, double *gradient)
{
    flow_interval extent = head->bump_extent;
    if (!head->bump_count || on.start > extent.high || on.start + on.width < extent.low)
        return 0;
    if (!gradient && on.start < extent.low && on.start + on.width > extent.high)
        return factor;
    double sum = 0;
    factor /= head->bump_total;
    gradient = gradient ? gradient + head->variable->atlas_output : NULL;
    for (const flow_bump *bump = head->bumps; bump < head->bumps + head->bump_count; bump++) {
        double mass = mass_on(bump, on);
        if (mass == 0)
            continue;
        sum += mass;
        if (gradient) {
            gradient[bump->level] += factor * mass;
            gradient[bump->region] += factor * mass;
        }
    }
    return factor * sum;
}

const flow_bump *flow_patches_pick(const flow_head *head, flow_stretch on, double *uniform)
{
    const flow_bump *picked = head->bumps;
    double left = *uniform * flow_patches_mass(head, on, head->bump_total, NULL), last = 1;
    for (const flow_bump *bump = picked; bump < head->bumps + head->bump_count && left >= 0;
         bump++) {
        double own = mass_on(bump, on);
        if (own > 0) {
            picked = bump;
            left -= last = own;
        }
    }
    *uniform = flow_uniform_within(left, last);
    return picked;
}
