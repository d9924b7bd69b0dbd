/* What the known cells of a row settle for the others, whatever the network says. */
#include "flows/masked/plan.h"

void flow_derive_from(const flow_masked *masked, int column, double *cells)
{
    const flow_variable *variable = &masked->variables[column];
    for (int i = 0; i < variable->part_count + variable->relation_count; i++) {
        bool is_part = i < variable->part_count;
        int index = is_part ? variable->parts[i] : variable->relations[i - variable->part_count];
        double value = flow_derived_value(masked->codec, masked->variables[index].law, cells);
        /* Only the first part can say that the cell is no ordinary one. */
        bool tells_none = is_part && i == 0 && !isinf(cells[column]);
        cells[index] = isnan(value) && !tells_none ? FLOW_HIDDEN : value;
    }
}

void flow_derive_all(const flow_masked *masked, double *cells)
{
    for (int i = masked->codec->column_count; i < masked->codec->variable_count; i++)
        cells[i] = FLOW_HIDDEN;
    for (int i = 0; i < masked->codec->column_count; i++)
        if (flow_is_known(cells[i]))
            flow_derive_from(masked, i, cells);
}

static bool is_anchored(const flow_masked *masked, int column, const double *cells)
{
    const flow_variable *variable = &masked->variables[column];
    for (int i = 1; i < variable->frame_count; i++)
        if (!isnan(flow_sum_of_terms(variable->frames[i].law, cells, column)))
            return true;
    return false;
}

int flow_next_for(const flow_masked *masked, int column, const double *cells)
{
    const flow_variable *variable = &masked->variables[column];
    if (flow_is_known(cells[column]))
        return -1;
    for (int i = 0; i < variable->part_count && !isnan(cells[variable->parts[0]]); i++)
        if (!flow_is_known(cells[variable->parts[i]]))
            return !i && is_anchored(masked, column, cells) ? column : variable->parts[i];
    return column;
}

static flow_interval interval_of(const flow_modelled *law, flow_strictness strictness)
{
    return strictness == FLOW_AS_SEEN ? law->seen : law->possible;
}

/* What a relation leaves for one term, if the hidden others take any value that they can. */
static flow_interval room_in(const flow_masked *masked, const flow_modelled *relation, int column,
                             const double *cells, flow_strictness strictness, bool may_be_empty)
{
    flow_interval room = interval_of(relation, strictness);
    for (int i = 0; i < relation->term_count; i++) {
        int other = flow_term_column(relation->terms[i]);
        const flow_modelled *law = masked->variables[other].law;
        if (other == column)
            continue;
        bool is_open = isinf(cells[other]);
        if (is_open ? may_be_empty && law->empty_share > 0 : isnan(cells[other]))
            return FLOW_ANYWHERE;
        flow_interval term =
            is_open ? interval_of(law, strictness) : (flow_interval){cells[other], cells[other]};
        room.low -= relation->terms[i] > 0 ? term.high : -term.low;
        room.high -= relation->terms[i] > 0 ? term.low : -term.high;
    }
    room = (flow_interval){flow_snap(relation, room.low), flow_snap(relation, room.high)};
    return flow_sign_in(relation, column) > 0 ? room : (flow_interval){-room.high, -room.low};
}

flow_interval flow_room_for(const flow_masked *masked, int variable, const double *cells,
                            flow_strictness strictness, bool may_be_empty)
{
    const flow_variable *own = &masked->variables[variable];
    flow_interval room = own->shows_number ? interval_of(own->law, strictness) : FLOW_ANYWHERE;
    const flow_modelled *bands = own->part_count ? masked->variables[own->parts[0]].law : NULL;
    if (bands && bands->edges && isfinite(cells[own->parts[0]])) {
        int band = (int)flow_clamp(cells[own->parts[0]], 0, bands->period - 1);
        room = flow_overlap(
            room, (flow_interval){band ? bands->edges[band - 1] : -INFINITY,
                                  band + 1 < bands->period ? bands->edges[band] : INFINITY});
    }
    for (int i = 0; strictness != FLOW_UNRELATED && i < own->relation_count; i++)
        room = flow_overlap(room, room_in(masked, masked->variables[own->relations[i]].law,
                                          variable, cells, strictness, may_be_empty));
    return room;
}

static bool is_possible(const flow_modelled *law, double cell)
{
    return !isfinite(cell) || (cell >= law->possible.low && cell <= law->possible.high) ||
           (law->notable_count && flow_state_of(law, cell) > 0);
}

bool flow_keeps_rules(const flow_masked *masked, int variable, const double *cells)
{
    const flow_variable *own = &masked->variables[variable];
    bool keeps = !own->shows_number || is_possible(own->law, cells[variable]);
    for (int i = 0; i < own->relation_count; i++)
        keeps &= is_possible(masked->variables[own->relations[i]].law, cells[own->relations[i]]);
    return keeps;
}

bool flow_keeps_links(const flow_masked *masked, int variable, double cell, const double *cells)
{
    const flow_codec *codec = masked->codec;
    for (const flow_link *link = codec->links;
         masked->variables[variable].is_linked && link < codec->links + codec->link_count; link++)
        if ((link->from == variable && !flow_link_allows(codec, link, cell, cells[link->to])) ||
            (link->to == variable && !flow_link_allows(codec, link, cells[link->from], cell)))
            return false;
    return true;
}

static bool is_seen(const flow_modelled *law, double cell)
{
    int32_t state = flow_state_of(law, cell);
    return !isfinite(cell) ||
           (state >= 0 && flow_share_of(law, state) > 0 &&
            (state || (cell >= law->ordinary.low && cell <= law->ordinary.high)));
}

bool flow_is_as_seen(const flow_masked *masked, int column, const double *cells)
{
    const flow_variable *variable = &masked->variables[column];
    bool seen = !variable->shows_number || is_seen(variable->law, cells[column]);
    for (int i = 0; i < variable->part_count; i++)
        seen &= is_seen(masked->variables[variable->parts[i]].law, cells[variable->parts[i]]);
    return seen && flow_keeps_links(masked, column, cells[column], cells);
}
