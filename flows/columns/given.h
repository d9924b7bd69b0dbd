/* What is given of the rows that are to be drawn. */
#ifndef FLOWS_COLUMNS_GIVEN_H
#define FLOWS_COLUMNS_GIVEN_H

#include "flows/columns/dataset.h"

/* The caller sets the first four members. One thread uses it at a time. */
typedef struct {
    const flow_codec *codec;
    /* Why the continuous flow's coordinates cannot be given, or NULL if they can. */
    const char *why_moved;
    bool fills;               /* an empty cell is to be drawn, and settings only fill such cells */
    bool requires_conditions; /* flow_given_values() refuses one that is NaN and has no setting */
    double *settings;         /* the cells of a row: decoded values or FLOW_HIDDEN, and letters */
    flow_interval *ranges;    /* for each column */
    char notes[256];          /* a line about the first number that lay far outside the data */
} flow_given;

/* Each setting is COLUMN=VALUE, or for numbers COLUMN=LOW..HIGH, where an end may be left out.
 * Close it even after a failure. */
bool flow_given_open(flow_given *given, flow_strings settings, ad_error *error);

void flow_given_close(flow_given *given);

/* Writes the letters, and a cell for each column: the setting, what a row of `from` has unless that
 * is NULL, or FLOW_HIDDEN. Points to move are FLOW_PENDING. Fails if the model cannot produce what
 * is given. It allocates nothing. */
bool flow_given_row(flow_given *given, const flow_dataset *from, int64_t row, double *cells,
                    ad_error *error);

/* The same from a decoded row, in which NaN is not given. Unless it fills, only the categories and
 * conditions are read. */
bool flow_given_values(flow_given *given, const double *values, double *cells, ad_error *error);

#endif
