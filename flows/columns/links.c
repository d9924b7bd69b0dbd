/* Links: one column's state settles another's, as a product does its price. A network only makes a
 * contradiction rare, and from few rows not very. */
#include "flows/columns/dataset.h"

enum { MOST_LINKED_COLUMNS = 256, MOST_LINKS = 1024, UNSEEN = -2 };

/* An ordinary number and the pool stand for many cells, so they settle nothing. */
static bool settles(const flow_modelled *column, int32_t state)
{
    return state >= 0 && state != column->pool && (state > 0 || !flow_is_numeric(column));
}

static int32_t state_in(const flow_dataset *dataset, int column, int64_t row)
{
    return flow_state_of(&dataset->codec->columns[column],
                         flow_dataset_value(dataset, column, row));
}

/* Fills the link's states, and returns whether it holds where chance would have broken it. */
static bool holds(const flow_dataset *dataset, const flow_link *link, double evidence)
{
    const flow_modelled *from = &dataset->codec->columns[link->from],
                        *to = &dataset->codec->columns[link->to];
    for (int32_t state = 0; state < from->states; state++)
        link->states[state] = UNSEEN;
    double surprise = 0;
    for (int64_t row = 0; row < dataset->table->rows; row++) {
        int32_t state = state_in(dataset, link->from, row),
                other = state_in(dataset, link->to, row);
        if (!settles(from, state))
            continue;
        if (link->states[state] != UNSEEN && link->states[state] != other)
            return false;
        surprise -= link->states[state] == UNSEEN ? 0 : log(flow_share_of(to, other));
        link->states[state] = other;
    }
    for (int32_t state = 0; state < from->states; state++)
        link->states[state] = link->states[state] < 0 ? -1 : link->states[state];
    return surprise > evidence;
}

void flow_codec_clear_links(flow_codec *codec)
{
    while (codec->link_count > 0)
        free(codec->links[--codec->link_count].states);
    free(codec->links);
    codec->links = NULL;
}

static bool try_link(flow_codec *codec, const flow_dataset *dataset, flow_link link,
                     double evidence, int64_t *capacity)
{
    link.states = flow_zeros(codec->columns[link.from].states, sizeof *link.states);
    bool ok = link.states && flow_grow(&codec->links, capacity, codec->link_count + 1, sizeof link);
    if (ok && codec->links && holds(dataset, &link, evidence))
        codec->links[codec->link_count++] = link;
    else
        free(link.states);
    return ok;
}

bool flow_dataset_find_links(const flow_dataset *dataset, flow_codec *codec)
{
    flow_codec_clear_links(codec);
    int columns[MOST_LINKED_COLUMNS], count = 0;
    for (int i = 0; i < codec->column_count && count < MOST_LINKED_COLUMNS; i++)
        if (codec->columns[i].states > 1)
            columns[count++] = i;
    /* A table's rows are seldom independent, so the evidence must be ample. */
    double evidence = 20 + 2 * log(count + 1);
    int64_t capacity = 0;
    for (int pair = 0; pair < count * count && codec->link_count < MOST_LINKS; pair++) {
        flow_link link = {columns[pair / count], columns[pair % count]};
        if (link.from != link.to && !try_link(codec, dataset, link, evidence, &capacity))
            return false;
    }
    return true;
}

bool flow_link_allows(const flow_codec *codec, const flow_link *link, double from, double to)
{
    if (from == FLOW_HIDDEN || to == FLOW_HIDDEN)
        return true;
    int32_t state = flow_state_of(&codec->columns[link->from], from);
    return state < 0 || link->states[state] < 0 ||
           link->states[state] == flow_state_of(&codec->columns[link->to], to);
}
