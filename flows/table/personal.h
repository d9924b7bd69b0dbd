/* Which columns identify something, and which of those name a person or reach one. */
#ifndef FLOWS_TABLE_PERSONAL_H
#define FLOWS_TABLE_PERSONAL_H

#include "flows/table/table.h"

/* Whether the last word of a column's name is id, uuid or guid. */
bool flow_is_identifier_name(const char *name);

/* Whether a column of this name is likely to stand for a person, as patient_id or name does. */
bool flow_is_person_name(const char *name);

/* Whether it does so if its cells are codes or whole numbers, as employee does. */
bool flow_is_subject_name(const char *name);

/* Whether a column of this name is about a product, a place or the like. */
bool flow_is_thing_name(const char *name);

/* What an identifier stands for, from the least to the most likely to be whom a table is about. */
typedef enum {
    FLOW_THING,  /* store_id */
    FLOW_UNSURE, /* visit_id, or staff such as a doctor */
    FLOW_ANYONE, /* id */
    FLOW_PERSON,
} flow_referent;

/* Of an identifier or a personal column, once it has its `why_personal`. */
flow_referent flow_referent_of(const flow_column *column);

/* Why the column's name and cells show that it is about who someone is, or NULL. */
const char *flow_why_personal(const flow_table *table, const flow_column *column);

#endif
