/* How far samples are from a reference, beside how far the reference is from itself. */
#ifndef TAPEFLOW_FLOWS_EVALUATE_H
#define TAPEFLOW_FLOWS_EVALUATE_H

#include <tapeflow/flows/table.h>

TAPEFLOW_BEGIN_API

/* All zeros, or a NULL pointer to them, are the defaults. */
typedef struct {
    /* The most rows for distances between whole rows, whose cost grows with the square: from 2 to
     * FLOW_MAX_TRANSPORT_ROWS. 0 is 2,000, taken in blocks of 500 so that it does not. */
    int64_t rows;
    uint64_t seed; /* of the rows and directions that are drawn */
    /* Says what the columns are. NULL fits one on the reference, with FLOW_SCALE_NONE. */
    const flow_codec *codec;
    /* If not NULL, it is shown the decoded rows that are compared whole, as for a picture. */
    void (*inspect)(const flow_codec *codec, int64_t rows, const double *samples,
                    const double *reference, void *user);
    void *user;
    /* If not NULL, the rows that the model learnt from, to see whether the samples repeat them. */
    const flow_table *train;
} flow_evaluate_options;

/* Splits the reference at random into two halves, and measures the `distance` from the samples to
 * one half and its `floor`, which is from the other half. For a table it also tries to tell the two
 * apart, and finds the rules that only the reference obeys. Returns the JSON that tapeflow-eval
 * prints, which the caller frees with free(). Columns match by name. Read files of samples and
 * training rows `like` a codec of the reference, so that all are understood alike. */
char *flow_evaluate(const flow_table *samples, const flow_table *reference,
                    const flow_evaluate_options *options, ad_error *error);

TAPEFLOW_END_API

#endif
