/* A column that is left out. It has no cells in a decoded row, so it needs no functions. */
#include "flows/columns/kinds/kind.h"

const flow_kind flow_ignored_kind = {{"ignore"}};
