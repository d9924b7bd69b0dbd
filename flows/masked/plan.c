/* Laying out the network's inputs and outputs for a codec. */
#include "flows/columns/kinds/numbers.h"
#include "flows/masked/speller.h"
#include <float.h>

/* The share that stands in for one of 0, so that new rows with such a state can be scored. */
static const double unseen_share = 1e-6;

/* Of the ordinary numbers, before the network has a say. */
static const double patches_share = 0.9;

double flow_log_share(const flow_modelled *law, int32_t state)
{
    return log(fmax(flow_share_of(law, state), unseen_share));
}

/* ---- Which variables there are ---- */

static void link_derived(flow_masked *masked, int index)
{
    const flow_modelled *law = masked->variables[index].law;
    flow_variable *first = &masked->variables[flow_term_column(law->terms[0])];
    if (law->period && first->part_count < FLOW_MOST_PARTS) {
        first->parts[first->part_count++] = index;
        masked->variables[index].owner = flow_term_column(law->terms[0]);
    }
    for (int i = 0; !law->period && i < law->term_count; i++) {
        flow_variable *term = &masked->variables[flow_term_column(law->terms[i])];
        if (term->relation_count < FLOW_MOST_RELATIONS)
            term->relations[term->relation_count++] = index;
    }
}

static void link_atlas(flow_masked *masked, const flow_atlas *atlas)
{
    for (int i = 0; i < atlas->column_count; i++) {
        masked->variables[atlas->columns[i]].atlas = atlas;
        masked->variables[atlas->columns[i]].atlas_place = i;
    }
    for (int tree = 0; tree < FLOW_ATLAS_TREES; tree++)
        if (atlas->starts[tree + 1] - atlas->starts[tree] > masked->most_patches)
            masked->most_patches = atlas->starts[tree + 1] - atlas->starts[tree];
}

/* Conditions come first. Then come categories in groups, which are slow to keep to a link, and the
 * listed terms of an exact sum, which the last term has no freedom to be. The rest keep their
 * order, but sequences come last: they can follow other cells more closely than those can them. */
static int turn_of(const flow_masked *masked, int column)
{
    const flow_variable *variable = &masked->variables[column];
    const flow_modelled *law = &masked->codec->columns[column];
    bool is_early = law->states > FLOW_MOST_DENSE_STATES;
    for (int i = 0; law->is_listed && i < variable->relation_count; i++)
        is_early |= !isnan(masked->variables[variable->relations[i]].law->constant);
    return law->is_condition ? 0 : law->capacity ? 3 : is_early ? 1 : 2;
}

static bool varies(const flow_variable *variable, const flow_modelled *law)
{
    return variable->shows_number || law->states > 1 || law->alphabet_size;
}

static void choose_order(flow_masked *masked)
{
    for (int turn = 0; turn < 4; turn++) {
        int before = masked->order_count;
        for (int i = 0; i < masked->codec->column_count; i++) {
            if (turn_of(masked, i) == turn &&
                varies(&masked->variables[i], &masked->codec->columns[i]))
                masked->order[masked->order_count++] = i;
        }
        masked->condition_count = turn ? masked->condition_count : masked->order_count;
        masked->sequence_count = masked->order_count - before;
    }
}

/* Each later order is a shuffle of turn 2, or the reverse of the one before it. They repeat
 * if an atlas has more trees. */
static void add_orders(flow_masked *masked)
{
    int count = masked->order_count, first = 0, end = count - masked->sequence_count;
    while (first < count && turn_of(masked, masked->order[first]) < 2)
        first++;
    int fewest_columns = masked->orders > 2 ? 3 : 2; /* that have so many orders */
    masked->orders = end - first < fewest_columns ? 1 : masked->orders;
    for (int k = 1; k < masked->orders; k++) {
        int *order = masked->order + k * count;
        memcpy(order, order - count, (size_t)count * sizeof *order);
        for (int i = first; i < end; i++) {
            int other = k % 2 ? first + end - 1 - i
                              : first + (int)ad_draw_below((ad_stream){0, k}, i, i - first + 1);
            if (other > i)
                continue;
            int column = order[i];
            order[i] = order[other];
            order[other] = column;
        }
    }
    for (int distinct = masked->orders; masked->most_patches && masked->orders < FLOW_ATLAS_TREES;
         masked->orders++)
        memcpy(masked->order + masked->orders * count,
               flow_order(masked, masked->orders % distinct),
               (size_t)count * sizeof *masked->order);
}

/* ---- Their outputs ---- */

static double ordinary_share(const flow_modelled *law, int rounding)
{
    return flow_share_of(law, 0) * (law->step_count ? law->step_shares[rounding] : 1);
}

/* `most` components go to a rounding that has all the cells. */
static void add_frame(flow_variable *variable, flow_frame frame, bool has_numbers, int most)
{
    const flow_modelled *law = frame.law;
    frame.first = variable->output_count;
    frame.first_state = has_numbers;
    frame.state_count = law->states - has_numbers;
    for (int rounding = 0; has_numbers && rounding <= law->step_count; rounding++) {
        frame.component_count += law->is_listed ? 1 : rounding ? (most + 2) / 3 : most;
        frame.component_count += variable->atlas && frame.relation < 0;
        frame.step_starts[rounding + 1] = frame.component_count;
    }
    variable->output_count += frame.state_count + 3 * frame.component_count;
    variable->frames[variable->frame_count++] = frame;
}

static void add_frames(flow_masked *masked, int index, int components)
{
    flow_variable *variable = &masked->variables[index];
    const flow_modelled *own = variable->law;
    if (own->states > FLOW_MOST_DENSE_STATES) {
        variable->group_count = flow_group_of(own, own->states - 1) + 1;
        variable->output_count = variable->group_count + FLOW_GROUP_STATES;
        return;
    }
    add_frame(variable, (flow_frame){own, -1, 1}, variable->shows_number, components);
    for (int i = 0; i < variable->relation_count; i++) {
        const flow_modelled *law = masked->variables[variable->relations[i]].law;
        /* A finer relation would lead between the column's own numbers. */
        if (law->map.count && !own->grid.digits &&
            flow_grid_step(&law->grid) < 0.99 * flow_grid_step(&own->grid))
            continue;
        add_frame(variable, (flow_frame){law, variable->relations[i], flow_sign_in(law, index)},
                  law->map.count > 0, (components + 1) / 2);
    }
    variable->atlas_output = variable->output_count;
    if (variable->atlas)
        variable->output_count += FLOW_ATLAS_LEVELS + variable->atlas->region_count;
}

/* The components start as a standard normal, cut into equal shares. */
static void set_prior(const flow_frame *frame, bool has_patches, double *prior)
{
    for (int i = 0; i < frame->state_count; i++)
        prior[i] = flow_log_share(frame->law, frame->first_state + i);
    prior += frame->state_count;
    for (int rounding = 0; frame->component_count && rounding <= frame->law->step_count;
         rounding++) {
        int first = frame->step_starts[rounding];
        int count = frame->step_starts[rounding + 1] - first - has_patches;
        double squares = 0, share = fmax(ordinary_share(frame->law, rounding), unseen_share);
        if (has_patches) {
            prior[first + count] = log(share * patches_share);
            share *= 1 - patches_share;
        }
        for (int k = 0; k < count; k++)
            squares += pow(flow_normal_quantile((k + 0.5) / count), 2) / count;
        double between = fmax(0.8, 1 - 2.0 / count); /* the means' share of the variance */
        double shrink = count > 1 ? sqrt(fmin(1, between / squares)) : 0;
        for (int k = 0; k < count; k++) {
            double *component = prior + first + k;
            component[0] = log(share / count);
            component[frame->component_count] = shrink * flow_normal_quantile((k + 0.5) / count);
            component[2 * frame->component_count] =
                log(sqrt(3 * (1 - shrink * shrink * squares)) / M_PI);
        }
    }
}

static void set_priors(flow_masked *masked, const flow_variable *variable)
{
    double *prior = masked->prior + variable->output;
    for (int i = 0; i < variable->frame_count; i++)
        set_prior(&variable->frames[i], !i && variable->atlas, prior + variable->frames[i].first);
    for (int level = 0; variable->atlas && level < FLOW_ATLAS_LEVELS; level++)
        prior[variable->atlas_output + level] = -0.5 - level;
    for (int32_t state = 0; variable->group_count && state < variable->law->states; state++)
        prior[flow_group_of(variable->law, state)] += flow_share_of(variable->law, state);
    for (int group = 0; group < variable->group_count; group++)
        prior[group] = log(fmax(prior[group], unseen_share));
}

static void place(flow_masked *masked, int index, int components)
{
    flow_variable *variable = &masked->variables[index];
    const flow_modelled *law = variable->law;
    bool is_relation = law->term_count > 1;
    if (!varies(variable, law))
        return;
    if (!is_relation)
        add_frames(masked, index, components);
    variable->input = masked->input_count;
    variable->input_count = variable->group_count ? variable->output_count : law->states;
    if (variable->shows_number) {
        double low = flow_map_invert(&law->map, -1), high = flow_map_invert(&law->map, 1);
        variable->centre = (low + high) / 2;
        variable->spread = fmax((high - low) / 2, DBL_MIN);
        variable->input_count += law->step_count + 2 + (law->is_listed ? 0 : masked->wave_count);
    }
    variable->input_count += law->capacity ? flow_word_input_count(law) : 0;
    variable->output = masked->output_count;
    masked->input_count += variable->input_count;
    masked->output_count += variable->output_count;
    if (variable->output_count > masked->widest_head)
        masked->widest_head = variable->output_count;
}

static bool lay_out(flow_masked *masked, bool draws_numbers, int most_components)
{
    static const flow_modelled unused;
    const flow_codec *codec = masked->codec;
    int numbers = 0;
    for (int i = 0; i < codec->variable_count; i++) {
        const flow_modelled *law = &codec->columns[i];
        masked->variables[i] =
            (flow_variable){law, law->map.count && (draws_numbers || !law->is_moved), .owner = -1};
        numbers += i < codec->column_count && masked->variables[i].shows_number && !law->is_listed;
    }
    for (int i = codec->column_count; i < codec->variable_count; i++) {
        const flow_modelled *law = &codec->columns[i];
        bool is_used = law->period ? masked->variables[flow_term_column(law->terms[0])].shows_number
                                   : draws_numbers;
        masked->variables[i].shows_number = is_used && law->map.count;
        if (is_used)
            link_derived(masked, i);
        else
            masked->variables[i].law = &unused;
    }
    for (int i = 0; i < codec->link_count; i++) {
        masked->variables[codec->links[i].from].is_linked = true;
        masked->variables[codec->links[i].to].is_linked = true;
    }
    for (int i = 0; draws_numbers && i < codec->atlas_count; i++)
        link_atlas(masked, &codec->atlases[i]);
    choose_order(masked);
    add_orders(masked);
    /* A wide table's network spends less on each number. */
    int components = (int)flow_clamp(400.0 / fmax(numbers, 1), 2, most_components);
    for (int i = 0; i < codec->variable_count; i++)
        place(masked, i, components);
    masked->prior = flow_zeros(masked->output_count, sizeof *masked->prior);
    for (int i = 0; masked->prior && i < codec->variable_count; i++)
        set_priors(masked, &masked->variables[i]);
    return masked->prior != NULL;
}

flow_masked *flow_masked_create(const flow_codec *codec, flow_masked_settings settings,
                                ad_error *error)
{
    flow_masked *masked = calloc(1, sizeof *masked);
    if (masked)
        *masked = (flow_masked){
            codec,
            settings.network,
            flow_zeros(codec->variable_count, sizeof(flow_variable)),
            codec->cell_count,
            flow_zeros(((int64_t)settings.orders + FLOW_ATLAS_TREES) * codec->column_count,
                       sizeof(int)),
            settings.orders,
            .wave_count = 2 * settings.octaves};
    if (masked && masked->variables && masked->order &&
        lay_out(masked, settings.draws_numbers, settings.components))
        return masked;
    flow_masked_free(masked);
    ad_no_memory(error);
    return NULL;
}

void flow_masked_free(flow_masked *masked)
{
    if (!masked)
        return;
    free(masked->variables);
    free(masked->order);
    free(masked->prior);
    free(masked);
}

bool flow_masked_needs_weights(const flow_masked *masked)
{
    const flow_variable *first = masked->variables + masked->order[0];
    return masked->order_count > 1 ||
           (masked->order_count &&
            (first->law->capacity || (first->shows_number && !first->law->is_listed)));
}

int64_t flow_masked_breadth(const flow_masked *masked)
{
    return masked->input_count + masked->output_count;
}

int64_t flow_masked_burden(const flow_masked *masked)
{
    double charted = 0;
    for (int i = 0; i < masked->order_count; i++)
        charted +=
            (masked->variables[masked->order[i]].atlas != NULL) / (double)masked->order_count;
    double letters = fmin(flow_usual_letters(masked->codec), 16); /* the batch shrinks past that */
    return flow_masked_breadth(masked) + (int64_t)(512 * letters) +
           (int64_t)(8 * charted * charted * (double)masked->most_patches);
}

double flow_masked_terms(const flow_masked *masked)
{
    return fmax(1, flow_usual_letters(masked->codec) / 16);
}

bool flow_masked_has_spellers(const flow_masked *masked)
{
    return masked->codec->layout.letter_count > 0;
}
