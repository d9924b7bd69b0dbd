/* Finding the relations among a table's numbers. */
#ifndef FLOWS_COLUMNS_RELATIONS_H
#define FLOWS_COLUMNS_RELATIONS_H

#include "flows/columns/codec.h"

/* Relations and bands are looked for among so many columns. */
enum { FLOW_MOST_RELATED = 256 };

typedef struct {
    int32_t terms[FLOW_MOST_TERMS]; /* as in flow_modelled */
    int count;
    double merit; /* rules before likenesses, and the narrower first */
} flow_relation;

/* The relations among the columns of `data`, which the codec has just fitted. Returns their count,
 * or -1 for lack of memory. The caller frees `*found` in any case. */
int64_t flow_find_relations(const flow_codec *codec, const flow_table *data, flow_relation **found);

#endif
