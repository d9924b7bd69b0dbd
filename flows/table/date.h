/* Dates, with or without a time, to and from text, as seconds since 1970 in UTC. */
#ifndef FLOWS_TABLE_DATE_H
#define FLOWS_TABLE_DATE_H

#include "flows/table/notation.h"

/* The years 1 to 9999. */
#define FLOW_FIRST_DATE (-62135596800.0)
#define FLOW_LAST_DATE 253402214400.0

/* Reads all of `text`: 2024-01-31, 20240131, 2024/1/31, 31.1.2024, 31 Jan 2024, Jan 31, 2024 or
 * 31/1/2024, and then perhaps a time and a zone. `day_first` settles the last form only. */
bool flow_parse_date(flow_span text, bool day_first, double *seconds);

/* Sets `seconds` if `number` is a date such as 20240131. */
bool flow_date_of_digits(double number, double *seconds);

#endif
