/* Dates and times of day to and from text, as seconds since 1970 in UTC. */
#ifndef FLOWS_TABLE_DATE_H
#define FLOWS_TABLE_DATE_H

#include "flows/table/notation.h"

enum { FLOW_DAY = 86400 };

/* The years 1 to 9999. */
#define FLOW_FIRST_DATE (-62135596800.0)
#define FLOW_LAST_DATE 253402214400.0

/* Reads all of `text`: 2024-01-31, 2024/1/31, 31.1.2024, 31 Jan 2024, Jan 31, 2024 or 31/1/2024,
 * and then perhaps a time and a zone. `day_first` settles the last form only. */
bool flow_parse_date(flow_span text, bool day_first, double *seconds);

/* Writes ISO 8601 with a NUL into FLOW_CELL_SIZE bytes, and returns the length. The time of day
 * is there if asked for or not midnight. */
size_t flow_format_date(double seconds, bool with_time, char *text);

#endif
