#include "flows/store/store.h"
#include "flows/table/grow.h"
#include <math.h>

json_t *flow_store_member(flow_store *store, const char *key, json_t *value)
{
    if (!store->reads)
        store->failed |= json_object_set_new(store->object, key, value) != 0;
    else if (store->asked_count < FLOW_MOST_MEMBERS)
        store->asked[store->asked_count++] = key;
    return json_object_get(store->object, key);
}

json_t *flow_store_array(flow_store *store, const char *key)
{
    json_t *array = flow_store_member(store, key, store->reads ? NULL : json_array());
    store->failed |= array && !json_is_array(array);
    return array;
}

flow_store flow_store_object(flow_store *store, const char *key)
{
    json_t *object = flow_store_member(store, key, store->reads ? NULL : json_object());
    return (flow_store){object, store->reads, object && !json_is_object(object)};
}

flow_store flow_store_item(const flow_store *store, json_t *array, size_t index)
{
    if (!store->reads)
        json_array_append_new(array, json_object());
    json_t *object = json_array_get(array, index);
    return (flow_store){object, store->reads, !json_is_object(object)};
}

void flow_store_close(flow_store *inner, flow_store *outer)
{
    const char *key;
    json_t *value;
    json_object_foreach (inner->reads ? inner->object : NULL, key, value) {
        bool is_known = false;
        for (int i = 0; i < inner->asked_count; i++)
            is_known |= strcmp(key, inner->asked[i]) == 0;
        inner->unknown = inner->unknown || is_known ? inner->unknown : key;
    }
    outer->failed |= inner->failed;
    outer->unknown = outer->unknown ? outer->unknown : inner->unknown;
}

/* Reads a member, if it is there, as json_unpack() does. */
static void unpack(flow_store *store, const char *key, const char *format, void *value)
{
    json_t *member = flow_store_member(store, key, NULL);
    store->failed |= member && json_unpack(member, format, value) != 0;
}

void flow_store_real(flow_store *store, const char *key, double *value, double neutral)
{
    if (store->reads) {
        *value = neutral;
        unpack(store, key, "F", value);
    } else if (isfinite(*value) && *value != neutral) {
        flow_store_member(store, key, json_real(*value));
    }
}

void flow_store_integer(flow_store *store, const char *key, int *value, int neutral)
{
    if (store->reads) {
        *value = neutral;
        unpack(store, key, "i", value);
    } else if (*value != neutral) {
        flow_store_member(store, key, json_integer(*value));
    }
}

void flow_store_switch(flow_store *store, const char *key, bool *value)
{
    int on = *value;
    flow_store_integer(store, key, &on, 0);
    if (store->reads)
        *value = on;
}

void flow_store_text(flow_store *store, const char *key, char **text)
{
    const char *found = NULL;
    if (store->reads)
        unpack(store, key, "s", &found);
    else if (*text)
        flow_store_member(store, key, json_string(*text));
    store->failed |= found && !(*text = strdup(found));
}

bool flow_store_boolean(flow_store *store, const char *key, bool value)
{
    json_t *member = flow_store_member(store, key, store->reads ? NULL : json_boolean(value));
    store->failed |= member && !json_is_boolean(member);
    return store->reads ? json_is_true(member) : value;
}

int flow_store_choice(flow_store *store, const char *key, const char *const *names, int choice)
{
    const char *name = names[choice];
    if (store->reads)
        unpack(store, key, "s", &name);
    else
        flow_store_member(store, key, json_string(name));
    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    store->unknown = name;
    return 0;
}

/* `values` is the address of a pointer to doubles, or with `whole`, to int32_t. */
static int64_t store_numbers(flow_store *store, const char *key, bool whole, void *values,
                             int64_t count)
{
    json_t *array = store->reads || count ? flow_store_array(store, key) : NULL;
    size_t size = whole ? sizeof(int32_t) : sizeof(double);
    int64_t capacity = 0;
    if (store->reads) {
        count = (int64_t)json_array_size(array);
        store->failed |= !flow_grow(values, &capacity, count, size);
    }
    char *at;
    memcpy(&at, values, sizeof at);
    for (int64_t i = 0; !store->failed && i < count; i++, at += size)
        store->failed = store->reads
                            ? json_unpack(json_array_get(array, (size_t)i), whole ? "i" : "F", at)
                            : json_array_append_new(array, whole ? json_integer(*(int32_t *)at)
                                                                 : json_real(*(double *)at));
    return store->failed ? 0 : count;
}

int64_t flow_store_reals(flow_store *store, const char *key, double **values, int64_t count)
{
    return store_numbers(store, key, false, values, count);
}

int64_t flow_store_integers(flow_store *store, const char *key, int32_t **values, int64_t count)
{
    return store_numbers(store, key, true, values, count);
}
