/* A JSON object that is being written or read. One list of calls does both, so the two agree, and
 * whatever a reading has not asked for is from a later version. Writing changes no argument. */
#ifndef FLOWS_STORE_STORE_H
#define FLOWS_STORE_STORE_H

#include "nn/json.h"
#include <tapeflow/api.h>

enum { FLOW_MOST_MEMBERS = 64 };

typedef struct {
    json_t *object;
    bool reads;
    bool failed;         /* for malformed text or lack of memory; later calls do no harm */
    const char *unknown; /* the first member or choice that this version does not know */
    const char *asked[FLOW_MOST_MEMBERS];
    int asked_count;
} flow_store;

/* Writing, it takes `value` and adds it; reading, that is NULL. Returns the member, or NULL. */
json_t *flow_store_member(flow_store *store, const char *key, json_t *value);

/* A member that is an array, or an object. Writing makes an empty one. */
json_t *flow_store_array(flow_store *store, const char *key);
flow_store flow_store_object(flow_store *store, const char *key);

/* The object at `index` of an array. Writing appends it. */
flow_store flow_store_item(const flow_store *store, json_t *array, size_t index);

/* Ends an object, and passes what went wrong on to the one that holds it, which may be itself. */
void flow_store_close(flow_store *inner, flow_store *outer);

/* A `neutral` value, false and NULL are not written, and stand for a member that is missing. */
void flow_store_real(flow_store *store, const char *key, double *value, double neutral);
void flow_store_integer(flow_store *store, const char *key, int *value, int neutral);
void flow_store_switch(flow_store *store, const char *key, bool *value);
void flow_store_text(flow_store *store, const char *key, char **text);

/* Each of these writes its last argument, and returns it or what was read. A member that is missing
 * is false, the `choice` given among `names`, which end with NULL, or no numbers, which are not
 * written. */
bool flow_store_boolean(flow_store *store, const char *key, bool value);
int flow_store_choice(flow_store *store, const char *key, const char *const *names, int choice);
int64_t flow_store_reals(flow_store *store, const char *key, double **values, int64_t count);
int64_t flow_store_integers(flow_store *store, const char *key, int32_t **values, int64_t count);

#endif
