/* Whose rows are whose. Validation holds out the entities of one identifier, which may be things.
 * What a model file may hold depends on how many people share it, under each of their identifiers.
 */
#ifndef FLOWS_TABLE_ENTITIES_H
#define FLOWS_TABLE_ENTITIES_H

#include "flows/table/table.h"

enum {
    FLOW_CROWD = 5,       /* the people who must share a number for it to be stored */
    FLOW_FEW_GROUPS = 10, /* fewer large groups than this cannot be held out whole */
};

/* Counts different people, as far as FLOW_CROWD. All zeros is none. */
typedef struct {
    int32_t members[FLOW_CROWD];
    int count;
} flow_crowd;

/* Returns whether the crowd is now complete. */
static inline bool flow_crowd_join(flow_crowd *crowd, int32_t entity)
{
    bool is_new = crowd->count < FLOW_CROWD;
    for (int i = 0; is_new && i < crowd->count; i++)
        is_new = crowd->members[i] != entity;
    if (is_new)
        crowd->members[crowd->count++] = entity;
    return crowd->count == FLOW_CROWD;
}

/* Those who have some cells of a column: a crowd for each of the table's `people`. */
typedef struct {
    flow_crowd crowds[FLOW_MOST_PEOPLE];
} flow_holders;

/* Returns whether they now are a crowd under each of the column's owners. NULL is the pixels. */
bool flow_holders_join(flow_holders *holders, const flow_table *table, const flow_column *column,
                       int64_t row);

/* A whole number that is equal for the spellings of one identifier, or NaN for an empty cell. */
double flow_entity_key(flow_span text);

/* A stand-in for `x` that is within a thirtieth of `spread` of it. It lies on a grid of irrational
 * step, so it is no cell, and no cell can be worked out from it. */
double flow_blur(double x, double spread);

/* The same for a positive size, to within a tenth of itself. */
double flow_blur_size(double size);

/* Once the rows are selected: marks the personal columns, and finds the entities and people. */
bool flow_table_find_entities(flow_table *table, ad_error *error);

#endif
