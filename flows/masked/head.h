/* The pieces of a head: its logistic components, and the frames in which they lie. */
#ifndef FLOWS_MASKED_HEAD_H
#define FLOWS_MASKED_HEAD_H

#include "flows/columns/kinds/numbers.h"
#include "flows/masked/plan.h"

/* ---- The components ---- */

static const double flow_least_log_scale = -8, flow_most_log_scale = 2;

/* An interval of a map's image. Its width is held apart, as it may be far below the ends' error. */
typedef struct {
    double start, width;
} flow_stretch;

/* A logistic law's mass on a stretch, from `a` to `b` in its own scale, and beyond either end. */
typedef struct {
    double a, b, inverse_scale, mass, below, above;
    double thinning; /* d / (e^d - 1) of d = b - a */
} flow_logistic;

static inline flow_logistic flow_logistic_scaled(flow_stretch on, double mean, double inverse_scale)
{
    flow_logistic law = {.inverse_scale = inverse_scale};
    double start = (on.start - mean) * law.inverse_scale, width = on.width * law.inverse_scale;
    law.a = flow_clamp(start, -340, 340);
    law.b = flow_clamp(start + width, -340, 340);
    bool is_thin = width < 1e-2;
    double odds_a = exp(-law.a), kept = width * (1 - width / 2 * (1 - width / 3));
    double odds_b = is_thin ? odds_a * (1 - kept) : exp(-law.b);
    kept = is_thin ? kept : 1 - odds_b / odds_a;
    law.below = 1 / (1 + odds_a);
    double to_b = 1 / (1 + odds_b);
    law.above = odds_b * to_b;
    law.mass = to_b * odds_a * law.below * kept;
    law.thinning = is_thin ? 1 - width / 2 : kept > 0 ? (law.b - law.a) * (1 - kept) / kept : 1;
    return law;
}

/* Where a frame's outputs lie in its head's. */
static inline int flow_logit_at(const flow_frame *frame, int component)
{
    return frame->first + frame->state_count + component;
}

static inline flow_logistic flow_component_on(const flow_head *head, const flow_frame *frame,
                                              int component, flow_stretch on)
{
    const double *logit = head->outputs + flow_logit_at(frame, component);
    double log_scale =
        flow_clamp(logit[2 * frame->component_count], flow_least_log_scale, flow_most_log_scale);
    return flow_logistic_scaled(on, logit[frame->component_count], exp(-log_scale));
}

/* An angle is also reached from one turn below and above, so its components wrap round. */
static inline int flow_most_turns(const flow_frame *frame)
{
    return frame->law->kind->turn != 0;
}

/* A uniform number that has picked an entry of this `share`, and gone `left` past its end, is still
 * uniform within it. */
static inline double flow_uniform_within(double left, double share)
{
    return flow_clamp(1 + left / share, 0x1p-40, 1 - 0x1p-40);
}

/* ---- patches.c ---- */

static inline bool flow_is_patches(const flow_head *head, const flow_frame *frame, int rounding,
                                   int component)
{
    return head->variable->atlas && frame->relation < 0 &&
           component + 1 == frame->step_starts[rounding + 1];
}

/* Sets the head's bumps, and returns what they add to the logit of the patches. */
double flow_patches_open(flow_head *head);

/* Their mass on a stretch, times `factor`. Unless NULL, `gradient` is added each level's and each
 * region's part in that. */
double flow_patches_mass(const flow_head *head, flow_stretch on, double factor, double *gradient);

/* The bump that `*uniform` picks, which is then uniform again. */
const flow_bump *flow_patches_pick(const flow_head *head, flow_stretch on, double *uniform);

/* The numbers phase + k step, to which some components are rounded. A step of 0 is none. */
typedef struct {
    double phase, step;
} flow_lattice;

static inline flow_lattice flow_lattice_of(const flow_head *head, const flow_frame *frame,
                                           int rounding)
{
    const flow_grid *grid = &frame->law->grid;
    if (head->period)
        return (flow_lattice){head->phase, head->period};
    if (rounding)
        return (flow_lattice){0, frame->law->steps[rounding - 1]};
    double step = grid->digits ? 0 : flow_grid_step(grid);
    return (flow_lattice){step ? grid->phase / grid->multiple * step : 0, step};
}

static inline flow_stretch flow_image_of(const flow_map *map, double low, double high)
{
    double start = fmax(flow_map_apply(map, fmax(low, -1e150), NULL), -1e3);
    return (flow_stretch){start,
                          fmax(fmin(flow_map_apply(map, fmin(high, 1e150), NULL), 1e3) - start, 0)};
}

static inline flow_stretch flow_image_around(const flow_map *map, double x, double width)
{
    double slope, z = flow_map_apply(map, x, &slope);
    return slope * width < 1e-3 ? (flow_stretch){z - slope * width / 2, slope * width}
                                : flow_image_of(map, x - width / 2, x + width / 2);
}

/* ---- Frames ---- */

static inline int flow_frame_index(const flow_head *head, const flow_frame *frame)
{
    return (int)(frame - head->variable->frames);
}

static inline double flow_into_frame(const flow_head *head, const flow_frame *frame, double cell)
{
    return frame->relation < 0
               ? cell
               : flow_snap(frame->law,
                           head->offsets[flow_frame_index(head, frame)] + frame->sign * cell);
}

static inline double flow_out_of_frame(const flow_head *head, const flow_frame *frame, double value)
{
    if (frame->relation < 0)
        return value;
    double cell = frame->sign * (value - head->offsets[flow_frame_index(head, frame)]) + 0.0;
    const flow_grid *grid = &head->variable->law->grid;
    if (value == 0 && frame->law->term_count == 2) /* a copy */
        return cell;
    return grid->digits && frame->law->map.count ? flow_grid_round(grid, cell)
                                                 : flow_snap(frame->law, cell);
}

static inline flow_interval flow_room_in_frame(const flow_head *head, const flow_frame *frame,
                                               flow_interval room)
{
    double low = flow_into_frame(head, frame, room.low),
           high = flow_into_frame(head, frame, room.high);
    return frame->sign > 0 ? (flow_interval){low, high} : (flow_interval){high, low};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `frame` is a name to declare */
#define FLOW_EACH_OPEN_FRAME(frame, head)                                                          \
    for (const flow_frame *frame = (head)->variable->frames;                                       \
         (frame) < (head)->variable->frames + (head)->variable->frame_count; (frame)++)            \
        if (!isnan((head)->offsets[flow_frame_index(head, frame)]))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Sets the weights of the places in a group of a category, and returns its first state. */
int32_t flow_open_group(const flow_head *head, int group);

#endif
