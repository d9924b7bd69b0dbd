/* The masked flow over a table's cells. Its network predicts any hidden cell from any cells that
 * are known, so rows are drawn one cell at a time, around whatever is given.
 *
 * A row here has a cell for each of the codec's variables: a decoded value, NaN if it is empty,
 * FLOW_HIDDEN, or FLOW_PENDING for "some number" that the continuous flow is to move. The letters
 * of its sequences follow. */
#ifndef FLOWS_MASKED_MASKED_H
#define FLOWS_MASKED_MASKED_H

#include "flows/columns/codec.h"
#include <tapeflow/nn.h>

/* Where each variable lies in the network's input and output. It never changes. */
typedef struct flow_masked flow_masked;

typedef struct {
    bool draws_numbers; /* and so whole rows; otherwise all but the continuous flow's coordinates */
    int orders;         /* in which rows are drawn; at least 1 */
    int octaves;        /* of the waves that show the network each number */
    int components;     /* the most in a number's mixture */
    nn_settings network;
} flow_masked_settings;

/* The codec must outlive the result. */
flow_masked *flow_masked_create(const flow_codec *codec, flow_masked_settings settings,
                                ad_error *error);

/* NULL is allowed. */
void flow_masked_free(flow_masked *masked);

/* False if the codec's shares say all that there is to know. It then takes NULL weights. */
bool flow_masked_needs_weights(const flow_masked *masked);

/* The number of the network's inputs and outputs together. */
int64_t flow_masked_breadth(const flow_masked *masked);

/* The breadth by which to shorten a run. Sequences add to it. So does an atlas: it takes time, and
 * the more of the row it covers, the less is left to learn. */
int64_t flow_masked_burden(const flow_masked *masked);

/* Whether the codec has a sequence. */
bool flow_masked_has_spellers(const flow_masked *masked);

/* About how many terms' worth of evidence an example adds to the loss: 1, or more with sequences.
 */
double flow_masked_terms(const flow_masked *masked);

/* First weights, under which the columns are independent and have their shares. */
nn_params *flow_masked_init(const flow_masked *masked, ad_dtype dtype, uint64_t seed,
                            ad_error *error);

/* ---- Training ---- */

typedef struct {
    const flow_masked *masked;
    int64_t rows;
    /* Writes the cells of a row's columns. It is called from several threads at once. */
    void (*read)(int64_t row, double *cells, const void *user);
    const void *user;
    uint64_t seed;
    int64_t fixed_draws; /* unless 0, so many examples are spread evenly over the rows */
    enum { FLOW_WHOLE_LOSS, FLOW_ALL_BUT_LETTERS, FLOW_LETTERS_ALONE } part;
} flow_masked_feed;

/* The names of the weights that only sequences' letters depend on begin with this. */
#define FLOW_SPELLER "speller"

/* An nn_rows, whose `user` is a feed. It hides some cells of each row, and gives their mean
 * negative log-probability. */
ad_tensor flow_masked_loss(nn_scope *net, nn_slice rows, void *user);

/* Training leaves each state's share off by the chance in its last batches. This moves the biases
 * until the feeds' `fixed_draws` have the shares that the network expects. */
bool flow_masked_calibrate(nn_params *weights, const flow_masked_feed *feeds, int feed_count,
                           const nn_compute *compute, ad_error *error);

/* ---- Drawing and scoring ---- */

/* One thread uses it at a time. The plan and the weights must outlive it. */
typedef struct flow_revealer flow_revealer;

flow_revealer *flow_revealer_create(const flow_masked *masked, const nn_params *weights,
                                    const nn_compute *compute, ad_error *error);

/* NULL is allowed. */
void flow_revealer_free(flow_revealer *revealer);

typedef struct {
    int64_t first, count; /* draws are keyed by the row's number */
    double *cells;        /* [count][variables], in which the caller sets the columns */
    uint64_t seed;
    const flow_interval *ranges; /* NULL, or for each column: where its hidden cells must lie */
    bool fills;                  /* no hidden cell becomes empty */
    bool best;                   /* medians and likeliest categories, instead of draws */
} flow_reveal_request;

/* Draws every hidden cell. A call like an earlier one allocates nothing. */
bool flow_reveal_cells(flow_revealer *revealer, const flow_reveal_request *request,
                       ad_error *error);

/* log(e^a + e^b) */
static inline double flow_log_add(double a, double b)
{
    double larger = fmax(a, b);
    return isinf(larger) ? larger : larger + log(exp(a - larger) + exp(b - larger));
}

/* Adds to `log_density` that of each row's cells, given its conditions. It changes `cells`. */
bool flow_reveal_score(flow_revealer *revealer, int64_t count, double *cells, double *log_density,
                       ad_error *error);

#endif
