/* The parts of an evaluation's report. Each returns NULL if memory runs out, and leaves its scratch
 * in the comparison's arena. docs/evaluation.md has their methods. */
#ifndef FLOWS_EVALUATION_REPORT_H
#define FLOWS_EVALUATION_REPORT_H

#include "flows/evaluation/comparison.h"
#include "nn/json.h"

/* A figure of the samples, and the same figure of the reference. */
static inline json_t *flow_beside_floor(const double figures[2])
{
    return json_pack("{so so}", "distance", nn_json_number(figures[0]), "floor",
                     nn_json_number(figures[1]));
}

json_t *flow_report_margins(const flow_comparison *sets);
json_t *flow_report_pairs(const flow_comparison *sets);
json_t *flow_report_detection(const flow_comparison *sets);
json_t *flow_report_rules(const flow_comparison *sets);

/* These two can fail for other reasons, and always say why. */
json_t *flow_report_whole_rows(const flow_comparison *sets, bool standardise, ad_error *error);
json_t *flow_report_nearness(const flow_comparison *sets, ad_error *error);

/* How many rows exact transport and MMD take at a time. */
int64_t flow_report_block_rows(const flow_comparison *sets);

#endif
