/* What a user sees of a training run: progress, the log, the picture, and stopping on a signal. */
#ifndef TOOLS_TRAINING_H
#define TOOLS_TRAINING_H

#include <tapeflow/flows.h>

typedef struct {
    flow_fit_options fit;
    const char *log, *plot; /* each may be NULL */
} training_options;

/* A wrong call if no log can have this name. */
void training_check_log(const char *path);

/* Trains and saves, or stops the tool. False if a signal stopped the run, which is then saved. */
bool training_run(flow_model *model, const flow_task *task, const training_options *options);

#endif
