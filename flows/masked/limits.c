/* Keeping a head to what a cell may be, and picking a cell from what is left. */
#include "flows/masked/head.h"

/* ---- Keeping to limits ---- */

/* The first and last numbers within the limits to which some components can be rounded. */
static flow_interval ends_of(const flow_head *head, const flow_frame *frame,
                             const flow_limits *limits, flow_lattice *on)
{
    const flow_modelled *law = frame->law;
    flow_interval room = flow_room_in_frame(head, frame, limits->room);
    room =
        flow_overlap(room, limits->as_seen ? law->ordinary
                                           : (flow_interval){law->grid.lowest, law->grid.highest});
    if ((limits->is_density && !head->period) || head->variable->law->is_unrounded)
        on->step = 0;
    if (!on->step)
        return room;
    double slack =
        1e-3 * fmin(flow_grid_step(&law->grid) / on->step, 1) + 1e-9; /* for arithmetic */
    return (flow_interval){on->phase + on->step * ceil((room.low - on->phase) / on->step - slack),
                           on->phase +
                               on->step * floor((room.high - on->phase) / on->step + slack)};
}

static flow_stretch image_within(const flow_modelled *law, flow_interval ends, flow_lattice on,
                                 int turns)
{
    double shift = turns * law->kind->turn;
    return ends.low > ends.high ? (flow_stretch){0, 0}
                                : flow_image_of(&law->map, ends.low - on.step / 2 + shift,
                                                ends.high + on.step / 2 + shift);
}

static double mass_within(const flow_head *head, const flow_frame *frame, int rounding,
                          int component, flow_stretch within)
{
    return flow_is_patches(head, frame, rounding, component)
               ? flow_patches_mass(head, within, 1, NULL)
               : flow_component_on(head, frame, component, within).mass;
}

static bool is_allowed(const flow_head *head, const flow_frame *frame, int32_t state,
                       const flow_limits *limits)
{
    const flow_variable *variable = head->variable;
    return !limits->as_seen ||
           (flow_share_of(frame ? frame->law : variable->law, state) > 0 &&
            (!variable->is_linked || (frame && frame->relation >= 0) ||
             flow_keeps_links(head->masked, (int)(variable - head->masked->variables),
                              flow_value_of_state(variable->law, state), head->cells)));
}

/* Keeps the places of the open group to the limits, and returns the share that they had. */
static double limit_group(const flow_head *head, int32_t first, const flow_limits *limits)
{
    double *places = head->weights + head->variable->group_count, total = 0;
    for (int i = 0; i < FLOW_GROUP_STATES; i++)
        total += places[i] =
            places[i] > 0 && is_allowed(head, NULL, first + i, limits) ? places[i] : 0;
    return total;
}

/* Whether a link rules out some of the head's states in this row. */
static bool is_bound(const flow_head *head)
{
    const flow_codec *codec = head->masked->codec;
    int own = (int)(head->variable - head->masked->variables);
    for (const flow_link *link = codec->links; link < codec->links + codec->link_count; link++)
        if ((link->from == own || link->to == own) &&
            flow_is_known(head->cells[link->from + link->to - own]))
            return true;
    return false;
}

static void limit_frame(const flow_head *head, const flow_frame *frame, const flow_limits *limits)
{
    const flow_modelled *law = frame->law;
    flow_interval room = flow_room_in_frame(head, frame, limits->room);
    for (int i = 0; i < frame->state_count; i++) {
        int32_t state = frame->first_state + i;
        double value = flow_value_of_state(law, state);
        bool is_within =
            isnan(value) ? limits->may_be_empty : value >= room.low && value <= room.high;
        if (is_within && is_allowed(head, frame, state, limits))
            head->shares[frame->first + i] = head->weights[frame->first + i];
    }
    if (!frame->component_count || !is_allowed(head, frame, 0, limits))
        return;
    for (int rounding = 0; rounding <= law->step_count; rounding++) {
        flow_lattice on = flow_lattice_of(head, frame, rounding);
        flow_interval ends = ends_of(head, frame, limits, &on);
        for (int turns = -flow_most_turns(frame); turns <= flow_most_turns(frame); turns++) {
            flow_stretch within = image_within(law, ends, on, turns);
            for (int k = frame->step_starts[rounding]; k < frame->step_starts[rounding + 1]; k++)
                head->shares[flow_logit_at(frame, k)] +=
                    head->weights[flow_logit_at(frame, k)] *
                    mass_within(head, frame, rounding, k, within);
        }
    }
}

double flow_head_limit(flow_head *head, const flow_limits *limits)
{
    const flow_variable *variable = head->variable;
    memset(head->shares, 0, (size_t)variable->output_count * sizeof *head->shares);
    int groups = variable->group_count - (!limits->may_be_empty && variable->law->empty_share > 0);
    bool looks_within = groups > 0 && limits->as_seen && variable->is_linked && is_bound(head);
    for (int i = 0; i < groups; i++)
        head->shares[i] = head->weights[i] *
                          (looks_within ? limit_group(head, flow_open_group(head, i), limits) : 1);
    FLOW_EACH_OPEN_FRAME (frame, head)
        limit_frame(head, frame, limits);
    head->total = 0;
    for (int i = 0; i < variable->output_count; i++)
        head->total += head->shares[i];
    return head->total;
}

/* ---- Drawing ---- */

int flow_pick(const double *shares, int count, double total, double *uniform)
{
    double left = *uniform * total;
    int picked = 0;
    for (int i = 0; i < count && !(left < 0); i++)
        if (shares[i] > (isnan(left) ? shares[picked] : 0)) {
            picked = i;
            left -= shares[i];
        }
    *uniform = isnan(left) ? left : flow_uniform_within(left, shares[picked]);
    return picked;
}

static double draw_number(const flow_head *head, const flow_frame *frame, int component,
                          const flow_limits *limits, double uniform)
{
    const flow_modelled *law = frame->law;
    int rounding = 0;
    while (component >= frame->step_starts[rounding + 1])
        rounding++;
    flow_lattice on = flow_lattice_of(head, frame, rounding);
    flow_interval ends = ends_of(head, frame, limits, &on);
    int turns = 0;
    if (flow_most_turns(frame)) {
        double masses[3], total = 0;
        for (int i = 0; i < 3; i++)
            total += masses[i] =
                mass_within(head, frame, rounding, component, image_within(law, ends, on, i - 1));
        turns = flow_pick(masses, 3, total, &uniform) - 1;
    }
    flow_stretch within = image_within(law, ends, on, turns);
    const flow_bump *bump = flow_is_patches(head, frame, rounding, component)
                                ? flow_patches_pick(head, within, &uniform)
                                : NULL;
    flow_logistic part = bump ? flow_logistic_scaled(within, bump->mean, bump->inverse_scale)
                              : flow_component_on(head, frame, component, within);
    double odds = (part.below + uniform * part.mass) / (part.above + (1 - uniform) * part.mass);
    double mean =
        bump ? bump->mean : head->outputs[flow_logit_at(frame, component) + frame->component_count];
    double x =
        flow_map_invert(&law->map, mean + log(odds) / part.inverse_scale) - turns * law->kind->turn;
    if (on.step)
        x = on.phase + on.step * rint((x - on.phase) / on.step);
    x = flow_clamp(flow_clamp(x, ends.low, ends.high), -FLOW_MAX_MAGNITUDE, FLOW_MAX_MAGNITUDE);
    return law->is_unrounded ? x : flow_grid_round(&law->grid, x);
}

double flow_head_draw(const flow_head *head, const flow_limits *limits, double uniform)
{
    const flow_variable *variable = head->variable;
    int at = flow_pick(head->shares, variable->output_count, head->total, &uniform);
    if (variable->group_count) {
        int32_t first = flow_open_group(head, at);
        double total = limit_group(head, first, limits);
        return flow_value_of_state(variable->law,
                                   first + flow_pick(head->weights + variable->group_count,
                                                     FLOW_GROUP_STATES, total, &uniform));
    }
    const flow_frame *frame = variable->frames + variable->frame_count - 1;
    while (at < frame->first)
        frame--;
    return flow_out_of_frame(
        head, frame,
        at < flow_logit_at(frame, 0)
            ? flow_value_of_state(frame->law, frame->first_state + at - frame->first)
            : draw_number(head, frame, at - flow_logit_at(frame, 0), limits, uniform));
}

double flow_head_best(const flow_head *head, const flow_limits *limits)
{
    enum { DRAWS = 127 };
    if (!head->variable->shows_number)
        return flow_head_draw(head, limits, NAN);
    double numbers[DRAWS];
    int count = 0;
    for (int i = 0; i < DRAWS; i++) {
        numbers[count] = flow_head_draw(head, limits, (i + 0.5) / DRAWS);
        count += !isnan(numbers[count]);
    }
    qsort(numbers, (size_t)count, sizeof *numbers, flow_compare_numbers);
    return 2 * count > DRAWS ? numbers[count / 2] : NAN;
}
