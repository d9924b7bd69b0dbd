/* Writing NumPy's .npy format. table.h declares its reader. */
#ifndef FLOWS_IO_NPY_H
#define FLOWS_IO_NPY_H

#include "flows/table/table.h"

enum { FLOW_NPY_HEADER_SIZE = 192 };

/* The header of a row-major array in this machine's byte order, in FLOW_NPY_HEADER_SIZE bytes. */
void flow_npy_header(flow_element element, ad_shape shape, char *header);

#endif
