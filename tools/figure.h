/* Pictures of a model: its samples beside data, its trajectories and its loss curve. */
#ifndef TOOLS_FIGURE_H
#define TOOLS_FIGURE_H

#include "tools/plot.h"
#include <tapeflow/flows.h>

/* Whatever is set is drawn. */
typedef struct {
    const flow_table *table; /* rows to show beside the samples */
    const char *table_label;
    const double *samples; /* decoded rows */
    int64_t sample_count;
    const flow_generate_options *paths; /* how the samples were made, to show their trajectories */
    const flow_history *history;
} figure_parts;

/* The most samples that a picture of this model shows. */
int64_t figure_most_samples(const flow_model *model);

/* Writes the picture, or stops the tool. */
void figure_write(const char *path, const flow_model *model, const figure_parts *parts);

/* The same for two sets of decoded rows alone. */
void figure_write_sets(const char *path, const flow_codec *codec, plot_set first, plot_set second);

#endif
