/* The ranks that mpirun has started, or else this process alone. */
#ifndef TOOLS_TEAM_H
#define TOOLS_TEAM_H

#include <tapeflow/nn.h>

nn_team team_join(void);

/* Returns when every rank has called it. */
void team_leave(nn_team team);

#endif
