/* What the files of this folder share. */
#ifndef FLOWS_MASKED_PLAN_H
#define FLOWS_MASKED_PLAN_H

#include "flows/masked/masked.h"

/* A category of more states than this is a group of them, and then a place in that group. */
enum { FLOW_MOST_DENSE_STATES = 2048, FLOW_GROUP_STATES = 512 };

/* One way to a cell: as a value of its own column, or of a relation whose other terms are known.
 * Its outputs are a logit for each state and each component, and then the components' means and
 * log-scales. A component is a logistic law on the image of the map, rounded to one of the steps.
 */
typedef struct {
    const flow_modelled *law;
    int relation; /* its variable, or -1 */
    double sign;  /* of the cell in the relation */
    int first;    /* among its head's outputs */
    int first_state, state_count, component_count;
    int step_starts[FLOW_MOST_STEPS + 2]; /* each rounding's first component, the finest first */
} flow_frame;

typedef struct {
    const flow_modelled *law;
    bool shows_number; /* the network sees, and draws, more than its state */
    bool is_linked;
    double centre, spread; /* of its ordinary numbers */
    int input, input_count;
    int output, output_count; /* a relation has none */
    flow_frame frames[1 + FLOW_MOST_RELATIONS];
    int frame_count;
    int relations[FLOW_MOST_RELATIONS], relation_count; /* in which it is a term */
    int parts[FLOW_MOST_PARTS], part_count;
    int owner;       /* of a part; otherwise -1 */
    int group_count; /* 0 unless it has too many states */
    /* Unless this is NULL, its patches are the last component of each rounding in the first frame.
     * The logits of its levels, and then of its regions, follow the frames' outputs. */
    const flow_atlas *atlas;
    int atlas_place, atlas_output;
} flow_variable;

struct flow_masked {
    const flow_codec *codec;
    nn_settings settings;
    flow_variable *variables;
    int count; /* of a row's cells, which are the variables and then letters */
    /* [orders][order_count]: the columns that are drawn, with the conditions first. Each row takes
     * one order at random, and with it one tree of any atlas, so the law is the mean of theirs. */
    int *order;
    int orders;
    int order_count, condition_count, sequence_count; /* the last are the last of every order */
    int input_count, output_count, widest_head, wave_count;
    int64_t most_patches; /* in a tree */
    double *prior;        /* added to the outputs, so that zeros give each column's own law */
};

static inline const int *flow_order(const flow_masked *masked, int which)
{
    return masked->order + which * masked->order_count;
}

static inline bool flow_is_known(double cell)
{
    return cell != FLOW_HIDDEN;
}

static inline int64_t flow_fixed_row(const flow_masked_feed *feed, int64_t draw)
{
    return (int64_t)(((double)draw + 0.5) / (double)feed->fixed_draws * (double)feed->rows);
}

/* The empty state has a group to itself. */
static inline int flow_group_of(const flow_modelled *law, int32_t state)
{
    bool is_empty = law->empty_share > 0 && state == law->states - 1;
    return is_empty ? (state - 1) / FLOW_GROUP_STATES + 1 : state / FLOW_GROUP_STATES;
}

/* A state's logit before the network has a say. It is finite. */
double flow_log_share(const flow_modelled *law, int32_t state);

/* ---- rules.c ---- */

/* Sets the parts of a column that has become known, and the relations that it completes. */
void flow_derive_from(const flow_masked *masked, int column, double *cells);

/* The same for every column. The other variables are hidden first. */
void flow_derive_all(const flow_masked *masked, double *cells);

/* The variable to draw next for a column, or -1 if that is known. Its parts come before it,
 * unless a relation gives it directly. */
int flow_next_for(const flow_masked *masked, int column, const double *cells);

/* How much of what the data shows a draw must keep to. */
typedef enum { FLOW_AS_SEEN, FLOW_POSSIBLE, FLOW_UNRELATED } flow_strictness;

/* Where a cell can lie in its band, if each of its relations is still to be met. */
flow_interval flow_room_for(const flow_masked *masked, int variable, const double *cells,
                            flow_strictness strictness, bool may_be_empty);

/* Whether a whole row keeps the variable to its sign, and to the rules that it is in. */
bool flow_keeps_rules(const flow_masked *masked, int variable, const double *cells);

/* Whether a cell of the variable would keep to its links with the known cells. */
bool flow_keeps_links(const flow_masked *masked, int variable, double cell, const double *cells);

/* Whether a column's cell, and its parts, are such as the data has. A relation can lead elsewhere.
 */
bool flow_is_as_seen(const flow_masked *masked, int column, const double *cells);

/* ---- sums.c ---- */

/* The one value that exact sums leave for a hidden cell, or NaN. */
double flow_determined(const flow_masked *masked, int column, const double *cells,
                       bool may_be_empty);

/* ---- network.c ---- */

/* A tensor of zeros, for the caller to write to. */
ad_tensor flow_zeros_on(ad_tape *tape, int64_t rows, int64_t width, void **values);

/* Writes a variable's inputs, from element `at` of an array of zeros. */
void flow_write_inputs(const flow_masked *masked, int variable, const double *cells, ad_dtype dtype,
                       void *inputs, int64_t at);

/* The first layer's weights, [inputs, width]. Its result is a sum over the known cells. */
ad_tensor flow_input_weights(nn_scope *net, const flow_masked *masked);

/* From that sum to `count` of the outputs. */
ad_tensor flow_outputs(nn_scope *net, const flow_masked *masked, ad_tensor sum, int first,
                       int count);

/* ---- head.c and limits.c: the law of one hidden cell in one row ---- */

/* A patch of an atlas, as a law of the head's cell. Its level and region are places of logits. */
typedef struct {
    double weight, mean, inverse_scale;
    int level, region;
} flow_bump;

typedef struct {
    const flow_masked *masked;
    const flow_variable *variable;
    const double *cells;                     /* of its row */
    double *outputs, *weights, *shares;      /* room for the widest head */
    double offsets[1 + FLOW_MOST_RELATIONS]; /* of the frames; NaN for one that is closed */
    double total;         /* of the shares, which are the weights within limits */
    double period, phase; /* that the parts fix, if the period is not 0 */
    /* The caller sets these before it opens the head. They choose an atlas's tree: the one that has
     * not seen the whole row `truth`, or if that is NULL, the order's. */
    const double *truth;
    int order;
    flow_bump *bumps;
    int bump_count;
    double bump_total;
    flow_interval bump_extent;
} flow_head;

/* A head with room on the tape. Its `outputs` are NULL if the tape has failed. */
flow_head flow_head_on(ad_tape *tape, const flow_masked *masked);

/* Takes a variable's outputs from element `at` of an array, or zeros if that is NULL. */
void flow_head_open(flow_head *head, int variable, const double *cells, ad_dtype dtype,
                    const void *outputs, int64_t at);

/* The log-probability of the cell. `gradient` gets its derivative in each output. */
double flow_head_learn(flow_head *head, double cell, double *gradient);

/* What a cell may be. */
typedef struct {
    flow_interval room;
    bool may_be_empty;
    bool as_seen;    /* no state or pair of linked ones that the data lacks, and no number past its
                        reach */
    bool is_density; /* numbers are not rounded */
} flow_limits;

/* Keeps the head to the limits, and returns the probability that they had. */
double flow_head_limit(flow_head *head, const flow_limits *limits);

/* The entry that `*uniform` picks, which is then uniform again. With NaN it is the largest. */
int flow_pick(const double *shares, int count, double total, double *uniform);

/* After flow_head_limit(): the cell that a uniform number picks, the best guess, and a cell's
 * log-density. */
double flow_head_draw(const flow_head *head, const flow_limits *limits, double uniform);
double flow_head_best(const flow_head *head, const flow_limits *limits);
double flow_head_score(flow_head *head, const flow_limits *limits, double cell);

#endif
