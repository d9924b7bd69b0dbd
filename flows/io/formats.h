/* The formats that tables are read from. */
#ifndef FLOWS_IO_FORMATS_H
#define FLOWS_IO_FORMATS_H

#include "flows/io/bytes.h"
#include "flows/table/table.h"

/* Each of these adds the columns of a new table, plans and fills them. `name` is a path, "-" or a
 * built-in set, and the content of a file tells its format. */
bool flow_read_named(flow_table *table, const char *name, ad_error *error);
bool flow_read_delimited(flow_table *table, flow_bytes *input, ad_error *error);
bool flow_read_npy(flow_table *table, flow_bytes *input, ad_error *error);
bool flow_read_idx(flow_table *table, flow_bytes *input, ad_error *error);

/* The same for the elements that follow the header of an array. */
bool flow_read_elements(flow_table *table, flow_bytes *input, flow_array array, ad_error *error);

/* Parses the columns of a table from memory whose texts are no categories. */
bool flow_read_texts(flow_table *table, ad_error *error);

/* Adds the column `label` to a filled table, if its options have labels. */
bool flow_read_labels(flow_table *table, ad_error *error);

/* What messages call the file of this name. */
static inline const char *flow_file_name(const char *name)
{
    return strcmp(name, "-") == 0 ? "standard input" : name;
}

enum { FLOW_NPY_HEADER_SIZE = 192 };

/* The header of a row-major array in this machine's byte order, in FLOW_NPY_HEADER_SIZE bytes. */
void flow_npy_header(flow_element element, ad_shape shape, char *header);

#endif
