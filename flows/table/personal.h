/* Which columns identify something, and which of those name a person or reach one. */
#ifndef FLOWS_TABLE_PERSONAL_H
#define FLOWS_TABLE_PERSONAL_H

#include "flows/table/table.h"

/* Whether the last word of a column's name is id, uuid or guid. */
bool flow_is_identifier_name(const char *name);

/* Whether a column of this name stands for a person whatever it holds, as patient_id does. */
bool flow_is_person_name(const char *name);

/* Why the column's name and cells show that it is about who someone is, or NULL. */
const char *flow_why_personal(const flow_table *table, const flow_column *column);

#endif
