/* The flat store of named parameters. */
#include "ad/support.h"
#include "nn/store.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

static nn_params *allocate(ad_dtype dtype, int count, int64_t size, ad_error *error)
{
    nn_params *params = calloc(1, sizeof *params);
    if (params) {
        *params = (nn_params){dtype, count, .size = size};
        params->entries = calloc(count + 1, sizeof *params->entries);
        params->names = calloc(count + 1, sizeof *params->names);
        params->values = ad_allocate(size * ad_dtype_size(dtype));
    }
    if (params && params->entries && params->names && params->values)
        return params;
    nn_params_free(params);
    ad_fail_as(error, AD_ERROR_MEMORY, "out of memory for %lld parameters", (long long)size);
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

const nn_entry *nn_params_find(const nn_params *params, const char *name)
{
    if (!params)
        return NULL;
    nn_name *found = bsearch(name, params->names, params->count, sizeof(nn_name), compare_names);
    return found ? &params->entries[found - params->names] : NULL;
}

static nn_params *from_drafts(const nn_drafts *drafts, ad_dtype dtype, ad_error *error)
{
    int64_t size = 0;
    for (const nn_draft *draft = drafts->first; draft; draft = draft->next)
        size += ad_size(draft->values);
    nn_params *params = allocate(dtype, drafts->count, size, error);
    if (!params)
        return NULL;
    int index = 0;
    int64_t offset = 0;
    for (const nn_draft *draft = drafts->first; draft; draft = draft->next, index++) {
        memcpy(params->names[index], draft->name, sizeof(nn_name));
        params->entries[index] =
            (nn_entry){params->names[index], ad_shape_of(draft->values), offset, draft->frozen};
        memcpy((char *)params->values + offset * ad_dtype_size(dtype), ad_data(draft->values),
               ad_size(draft->values) * ad_dtype_size(dtype));
        offset += ad_size(draft->values);
    }
    return params;
}

nn_params *nn_params_create(nn_rows function, void *user, ad_dtype dtype, uint64_t seed,
                            ad_error *error)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.dtype = dtype, .threads = 1}, error);
    if (!tape)
        return NULL;
    nn_drafts drafts = {seed};
    nn_call_rows(function, &(nn_scope){tape, .drafts = &drafts, .prefix = ""}, (nn_slice){0, 0, 1},
                 user);
    nn_params *params = ad_tape_ok(tape, error) && ad_arena_ok(&drafts.memory, error)
                            ? from_drafts(&drafts, dtype, error)
                            : NULL;
    ad_arena_free(&drafts.memory);
    ad_tape_free(tape);
    nn_slice probed = {0, 0, 2};
    if (params && !nn_probe_rows(params, function, user, probed, &params->row_elements, error)) {
        nn_params_free(params);
        return NULL;
    }
    return params;
}

nn_params *nn_params_clone(const nn_params *params, ad_dtype dtype, ad_error *error)
{
    if (!ad_given(params, "params", error))
        return NULL;
    nn_params *clone = allocate(dtype, params->count, params->size, error);
    if (!clone)
        return NULL;
    memcpy(clone->names, params->names, params->count * sizeof(nn_name));
    for (int i = 0; i < params->count; i++) {
        clone->entries[i] = params->entries[i];
        clone->entries[i].name = clone->names[i];
    }
    clone->row_elements = params->row_elements;
    nn_params_copy(clone, params);
    return clone;
}

void nn_params_free(nn_params *params)
{
    if (!params)
        return;
    free(params->entries);
    free(params->names);
    free(params->values);
    free(params);
}

void nn_params_copy(nn_params *to, const nn_params *from)
{
    if (to && from)
        ad_convert(to->dtype, to->values, from->dtype, from->values,
                   to->size < from->size ? to->size : from->size);
}

void nn_params_randomise(nn_params *params, uint64_t seed)
{
    enum { RUN = 256 };
    if (!params)
        return;
    for (const nn_entry *entry = params->entries; entry < params->entries + params->count;
         entry++) {
        int64_t size = ad_shape_size(entry->shape);
        double width =
            entry->shape.rank > 1 ? sqrt((double)entry->shape.dims[0] / (double)size) : 0.2;
        ad_stream stream = ad_stream_named(seed, entry->name, 1);
        for (int64_t first = entry->offset, end = first + size; first < end; first += RUN) {
            double draws[RUN];
            int64_t count = end - first < RUN ? end - first : RUN;
            ad_draw_uniforms(stream, first, count, draws);
            for (int64_t i = 0; i < count; i++)
                ad_store(params->dtype, params->values, first + i,
                         ad_load(params->dtype, params->values, first + i) +
                             width * (2 * draws[i] - 1));
        }
    }
}

bool nn_params_freeze(nn_params *params, const char *name, bool frozen)
{
    if (!params)
        return false;
    size_t length = strlen(name);
    bool found = false;
    for (nn_entry *entry = params->entries; entry < params->entries + params->count; entry++)
        if (strncmp(entry->name, name, length) == 0 &&
            (entry->name[length] == '\0' || entry->name[length] == '.')) {
            entry->frozen = frozen;
            found = true;
        }
    return found;
}

int nn_params_count(const nn_params *params)
{
    return params ? params->count : 0;
}

const nn_entry *nn_params_entry(const nn_params *params, int index)
{
    return index >= 0 && index < nn_params_count(params) ? &params->entries[index] : NULL;
}

ad_dtype nn_params_dtype(const nn_params *params)
{
    return params ? params->dtype : AD_F32;
}

int64_t nn_params_size(const nn_params *params)
{
    return params ? params->size : 0;
}

void *nn_params_values(const nn_params *params)
{
    return params ? params->values : NULL;
}
