/* Learning a flow from one distribution to another, and using it. */
#ifndef TAPEFLOW_FLOWS_H
#define TAPEFLOW_FLOWS_H

#include <tapeflow/nn.h>

#endif
