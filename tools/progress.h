/* Progress on standard error: a bar on a terminal, an occasional plain line elsewhere. */
#ifndef TOOLS_PROGRESS_H
#define TOOLS_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *unit; /* "steps" */
    int64_t first, total;
    double started, next_report;
    bool on_terminal, bar_shown;
} progress;

/* Work that stands at `first` of `total` units. */
progress progress_start(const char *unit, int64_t first, int64_t total);

/* Whether it is time to show something. It is cheap enough to ask at every step. */
bool progress_due(const progress *bar);

/* Shows how far the work is, then `detail`, the rate and the time left. */
void progress_show(progress *bar, int64_t done, const char *detail);

/* Takes the bar off the terminal, and returns the seconds since the start. */
double progress_end(progress *bar);

#endif
