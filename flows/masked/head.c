/* The law of one hidden cell: a mixture of states, and of rounded logistic components. Several of
 * them may lead to the same cell, and its probability is their sum. */
#include "flows/masked/head.h"
#include "flows/table/date.h"
#include <float.h>

/* ---- Opening ---- */

flow_head flow_head_on(ad_tape *tape, const flow_masked *masked)
{
    size_t size = (size_t)masked->widest_head + 1;
    double *room = ad_tape_alloc(tape, 3 * size * sizeof *room);
    flow_bump *bumps = ad_tape_alloc(tape, (size_t)(masked->most_patches + 1) * sizeof *bumps);
    return room && bumps
               ? (flow_head){masked, .outputs = room, room + size, room + 2 * size, .bumps = bumps}
               : (flow_head){0};
}

/* Parts that are known fix a date up to whole periods. Returns whether it can be an ordinary
 * number of its own frame, and sets whether it can be anything else. */
static bool follow_parts(flow_head *head, const double *cells, bool *only_ordinary)
{
    const flow_variable *variable = head->variable;
    head->period = 0;
    *only_ordinary = false;
    if (!variable->part_count)
        return true;
    double first = cells[variable->parts[0]];
    if (!flow_is_known(first)) {
        bool is_anchored = false;
        for (int i = 1; i < variable->frame_count; i++)
            is_anchored |= !isnan(head->offsets[i]);
        return !is_anchored;
    }
    for (int i = 1; i < variable->frame_count; i++)
        head->offsets[i] = NAN;
    if (isnan(first))
        return false;
    head->phase = flow_period_start(variable->law);
    for (int i = 0; i < variable->part_count; i++) {
        const flow_modelled *part = head->masked->variables[variable->parts[i]].law;
        double unit = part->edges ? 0 : flow_part_unit(part);
        head->phase += unit * cells[variable->parts[i]];
        head->period = fmax(head->period, unit * part->period);
    }
    /* Dates that lie whole days apart have no part for their one time of day. */
    const flow_grid *grid = &variable->law->grid;
    if (head->period && flow_grid_step(grid) == FLOW_DAY)
        head->phase +=
            fmod(fmod(grid->phase / grid->multiple * FLOW_DAY - flow_period_start(variable->law),
                      FLOW_DAY) +
                     FLOW_DAY,
                 FLOW_DAY);
    return *only_ordinary = true;
}

/* Turns logits, of which the closed are -infinity, into probabilities. */
static void normalise(double *weights, int count)
{
    double top = -INFINITY, sum = 0;
    for (int i = 0; i < count; i++)
        top = weights[i] > top ? weights[i] : top;
    for (int i = 0; i < count; i++)
        sum += weights[i] = weights[i] > top - 700 ? exp(weights[i] - top) : 0;
    for (int i = 0; i < count; i++)
        weights[i] *= 1 / sum;
}

void flow_head_open(flow_head *head, int variable, const double *cells, ad_dtype dtype,
                    const void *outputs, int64_t at)
{
    const flow_variable *own = head->variable = &head->masked->variables[variable];
    for (int i = 0; i < own->output_count; i++) {
        head->outputs[i] =
            head->masked->prior[own->output + i] + (outputs ? ad_load(dtype, outputs, at + i) : 0);
        head->weights[i] = i < own->group_count ? head->outputs[i] : -INFINITY;
    }
    head->cells = cells;
    head->offsets[0] = 0;
    for (int i = 1; i < own->frame_count; i++)
        head->offsets[i] = flow_sum_of_terms(own->frames[i].law, cells, variable);
    bool only_ordinary, has_ordinary = follow_parts(head, cells, &only_ordinary);
    FLOW_EACH_OPEN_FRAME (frame, head) {
        int first = only_ordinary ? flow_logit_at(frame, 0) : frame->first;
        int end =
            flow_logit_at(frame, frame->relation < 0 && !has_ordinary ? 0 : frame->component_count);
        memcpy(head->weights + first, head->outputs + first,
               (size_t)(end - first) * sizeof(double));
    }
    double evidence = own->atlas ? flow_patches_open(head) : 0;
    for (int rounding = 0; own->atlas && rounding <= own->law->step_count; rounding++)
        head->weights[flow_logit_at(own->frames, own->frames->step_starts[rounding + 1] - 1)] +=
            evidence;
    normalise(head->weights, own->output_count);
}

/* ---- Categories in groups. The weights are first those of the groups. ---- */

int32_t flow_open_group(const flow_head *head, int group)
{
    const flow_modelled *law = head->variable->law;
    int groups = head->variable->group_count;
    int32_t first = group * FLOW_GROUP_STATES;
    first = first < law->states ? first : (law->states - 1) / FLOW_GROUP_STATES * FLOW_GROUP_STATES;
    for (int32_t place = 0, state = first; place < FLOW_GROUP_STATES; place++, state++)
        head->weights[groups + place] =
            state < law->states && flow_group_of(law, state) == group
                ? head->outputs[groups + place] + flow_log_share(law, state)
                : -INFINITY;
    normalise(head->weights + groups, FLOW_GROUP_STATES);
    return first;
}

static double grouped_probability(const flow_head *head, double cell, double *gradient)
{
    const flow_variable *variable = head->variable;
    int32_t state = flow_state_of(variable->law, cell);
    if (state < 0)
        return 0;
    int group = flow_group_of(variable->law, state);
    int place = variable->group_count + state - flow_open_group(head, group);
    for (int i = 0; gradient && i < variable->output_count; i++)
        gradient[i] = (i == group || i == place) - head->weights[i];
    return head->weights[group] * head->weights[place];
}

/* ---- The probability of a cell ---- */

/* A component's weighted mass on a stretch, times `unit`. Unless NULL, `gradient` is added that,
 * and its derivatives in the mean and log-scale. */
static double component_at(const flow_head *head, const flow_frame *frame, int rounding, int k,
                           flow_stretch on, double unit, double *gradient)
{
    int at = flow_logit_at(frame, k), count = frame->component_count;
    if (head->weights[at] < 1e-12 && gradient)
        return 0;
    if (flow_is_patches(head, frame, rounding, k)) {
        double mass = flow_patches_mass(head, on, head->weights[at] * unit, gradient);
        if (gradient)
            gradient[at] += mass;
        return mass;
    }
    flow_logistic part = flow_component_on(head, frame, k, on);
    double mass = head->weights[at] * part.mass * unit, log_scale = head->outputs[at + 2 * count];
    if (!gradient)
        return mass;
    double widening = part.a * part.below - part.b * part.above - part.thinning;
    gradient[at] += mass;
    gradient[at + count] += mass * part.inverse_scale * (part.below - part.above);
    /* At a limit of the scale, only the way back counts. */
    bool is_held =
        widening < 0 ? log_scale < flow_least_log_scale : log_scale > flow_most_log_scale;
    gradient[at + 2 * count] += is_held ? 0 : mass * widening;
    return mass;
}

/* The same of all a frame's components at a value. With `is_density` the masses are densities. */
static double components_at(const flow_head *head, const flow_frame *frame, double cell,
                            double value, bool is_density, double *gradient)
{
    const flow_modelled *law = frame->law;
    const flow_grid *own = &head->variable->law->grid;
    double sum = 0;
    if (!frame->component_count || !(value > law->map.low && value < law->map.high))
        return 0;
    /* No number is drawn out there, so a notable value must not learn to rely on one. */
    if (gradient && (value < law->ordinary.low || value > law->ordinary.high) &&
        flow_state_of(law, value) > 0)
        return 0;
    for (int rounding = 0; rounding <= law->step_count; rounding++) {
        double width = flow_lattice_of(head, frame, rounding).step, unit = 1;
        if (is_density && !head->period) {
            flow_map_apply(&law->map, flow_unwrap(law, value), &unit);
            width = 1e-9 / unit;
            unit = 1 / width;
        } else if (rounding && !head->period && !flow_is_multiple(value, width)) {
            continue;
        } else if (!head->period && !rounding && (!width || own->digits)) {
            width = fmax(flow_grid_cell(own, cell), 1e-15 * fabs(cell));
        }
        for (int turns = -flow_most_turns(frame); turns <= flow_most_turns(frame); turns++) {
            flow_stretch on = flow_image_around(&law->map, value + turns * law->kind->turn, width);
            for (int k = frame->step_starts[rounding]; k < frame->step_starts[rounding + 1]; k++)
                sum += component_at(head, frame, rounding, k, on, unit, gradient);
        }
    }
    return sum;
}

static double states_at(const flow_head *head, double cell, bool is_density, double *gradient)
{
    double sum = 0;
    FLOW_EACH_OPEN_FRAME (frame, head) {
        if (frame->relation >= 0 && !isfinite(cell))
            continue;
        int32_t place =
            flow_state_of(frame->law, flow_into_frame(head, frame, cell)) - frame->first_state;
        if (place < 0 ||
            (is_density && !flow_is_point_mass(frame->law, place + frame->first_state)))
            continue;
        sum += head->weights[frame->first + place];
        if (gradient)
            gradient[frame->first + place] = head->weights[frame->first + place];
    }
    return sum;
}

static double numbers_at(const flow_head *head, double cell, bool is_density, double *gradient)
{
    double sum = 0;
    FLOW_EACH_OPEN_FRAME (frame, head)
        if (isfinite(cell))
            sum += components_at(head, frame, cell, flow_into_frame(head, frame, cell), is_density,
                                 gradient);
    return sum;
}

double flow_head_learn(flow_head *head, double cell, double *gradient)
{
    static const double least = 1e-250;
    int count = head->variable->output_count;
    memset(gradient, 0, (size_t)count * sizeof *gradient);
    if (head->variable->group_count)
        return log(fmax(grouped_probability(head, cell, gradient), least));
    double sum = states_at(head, cell, false, gradient) + numbers_at(head, cell, false, gradient);
    double inverse = sum > least ? 1 / sum : 0, pull = sum > least;
    for (int i = 0; i < count; i++)
        gradient[i] = gradient[i] * inverse - pull * head->weights[i];
    const flow_frame *own = head->variable->frames;
    double patches = 0;
    for (int rounding = 0; head->variable->atlas && rounding <= own->law->step_count; rounding++)
        patches += head->weights[flow_logit_at(own, own->step_starts[rounding + 1] - 1)];
    if (patches > 0)
        flow_patches_mass(head, (flow_stretch){-1e4, 2e4}, -pull * patches, gradient);
    return log(fmax(sum, least));
}

/* The density of the notable values that are no point masses. Each is spread over its rounding. */
static double spread_at(const flow_head *head, double cell, flow_interval room)
{
    double sum = 0;
    FLOW_EACH_OPEN_FRAME (frame, head) {
        const flow_modelled *law = frame->law;
        double value = frame->relation < 0
                           ? cell
                           : head->offsets[flow_frame_index(head, frame)] + frame->sign * cell;
        for (int i = 0; frame->component_count && i < law->notable_count; i++) {
            int rounding = flow_rounding_of(law, law->notable[i]);
            double half = (rounding ? law->steps[rounding - 1]
                                    : flow_grid_cell(&law->grid, law->notable[i])) /
                          2;
            if (fabs(value - law->notable[i]) > half || flow_is_point_mass(law, i + 1))
                continue;
            flow_interval around =
                flow_overlap((flow_interval){law->notable[i] - half, law->notable[i] + half},
                             flow_room_in_frame(head, frame, room));
            sum += head->weights[frame->first + i] /
                   (around.high > around.low ? around.high - around.low : 2 * half);
        }
    }
    return sum;
}

double flow_head_score(flow_head *head, const flow_limits *limits, double cell)
{
    if (head->variable->group_count)
        return log(grouped_probability(head, cell, NULL));
    /* Beside a point's own mass, a density there counts for nothing. */
    double sum = states_at(head, cell, limits->is_density, NULL);
    if (!limits->is_density || sum == 0)
        sum += numbers_at(head, cell, limits->is_density, NULL) +
               (limits->is_density ? spread_at(head, cell, limits->room) : 0);
    /* A number may be too remote for its density to be held, and yet it is possible. */
    if (!(sum > 0))
        return isfinite(cell) && head->variable->shows_number ? log(DBL_MIN) : -INFINITY;
    return log(sum / fmax(flow_head_limit(head, limits), DBL_MIN));
}
