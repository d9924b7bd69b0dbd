/* jansson's calls, made to report every failed allocation. Its own drop characters silently. */
#ifndef NN_JSON_H
#define NN_JSON_H

#include "ad/error.h"
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

/* json_dumps(). The text has `spare` more bytes after its end. */
static inline char *nn_json_text(const json_t *json, size_t flags, size_t spare)
{
    size_t length = json_dumpb(json, NULL, 0, flags);
    char *text = length ? calloc(length + 1 + spare, 1) : NULL;
    if (text && json_dumpb(json, text, length, flags) == length)
        return text;
    free(text);
    return NULL;
}

/* Takes `json`, which is NULL if memory ran out, and gives its text for a person to read. */
static inline char *nn_json_print(json_t *json, ad_error *error)
{
    char *text = nn_json_text(json, JSON_INDENT(2) | JSON_REAL_PRECISION(12), 0);
    json_decref(json);
    if (!text)
        ad_no_memory(error);
    return text;
}

/* JSON has no number that is not finite, so that is null. */
static inline json_t *nn_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* json_loadb(). After a failure, errno is ENOMEM if that was why. */
static inline json_t *nn_json_parse(const char *text, size_t length)
{
    errno = 0;
    json_t *json = json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
    if (errno != ENOMEM)
        return json;
    json_decref(json);
    return NULL;
}

/* Takes both arguments, and returns NULL if either is NULL or memory runs out. */
static inline json_t *nn_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

/* Likewise. */
static inline json_t *nn_json_set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

#endif
