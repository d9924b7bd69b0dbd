/* Where training gets its points: arrays, or a callback. */
#ifndef TAPEFLOW_FLOWS_FEED_H
#define TAPEFLOW_FLOWS_FEED_H

#include <tapeflow/ad.h>

TAPEFLOW_BEGIN_API

/* Rows `first` onwards of one batch, for a callback to fill in. */
typedef struct {
    int64_t first, count;
    const int64_t
        *indices; /* [count]: which of the feed's rows are wanted; NULL if it is endless */
    /* For the callback's own draws, indexed from `first`. Each batch has its own `stream.step`.
     * Source and target get the same stream only under FLOW_PAIRED. */
    ad_stream stream;
    double *x;          /* [count][d] */
    double *conditions; /* [count][conditions], or NULL if none are wanted */
    int *labels;        /* [count], each below `classes`, or NULL if none are wanted */
    bool *known; /* [count][d], all false, in which to mark entries; NULL unless `takes_known` */
} flow_request;

/* Either `x` or `fill` is set. Rows are drawn uniformly, with replacement. Conditions and labels
 * come from the target's feed alone. What a feed points to must outlive its users. */
typedef struct {
    int64_t rows; /* 0 for a callback that makes up fresh rows without end */
    const double *x, *conditions;
    const int *labels;
    /* It is called from several threads at once, and ahead of time if rows are paired by transport.
     * For a run to be repeatable, each row must depend only on the request. */
    void (*fill)(const flow_request *request, void *user);
    void *user;
    const bool *known; /* beside `x`: NULL, or which entries each row gives to the network */
} flow_feed;

TAPEFLOW_END_API

#endif
