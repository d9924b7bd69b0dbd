/* Inside the parameter store and its scopes. */
#ifndef NN_STORE_H
#define NN_STORE_H

#include "ad/arena.h"
#include <tapeflow/nn/params.h>

enum { NN_NAME_SIZE = 128 };

typedef char nn_name[NN_NAME_SIZE];

struct nn_params {
    ad_dtype dtype;
    int count;
    nn_entry *entries; /* sorted by name */
    nn_name *names;
    int64_t size;
    void *values;
    int64_t row_elements; /* what one row puts on the tape in a forward pass */
};

/* A parameter met while the store is being created. */
typedef struct nn_draft {
    struct nn_draft *next;
    nn_name name;
    ad_tensor values;
    bool frozen;
} nn_draft;

typedef struct {
    uint64_t seed;
    nn_draft *first;
    int count;
    ad_arena memory;
} nn_drafts;

struct nn_scope {
    ad_tape *tape;
    const nn_params *params; /* with `tensors`; or, during creation, `drafts` */
    const ad_tensor *tensors;
    nn_drafts *drafts;
    bool training;
    uint64_t seed;
    nn_slice rows;
    const char *prefix;
    size_t prefix_length;
};

/* Joins the scope's prefix, `layer` and, unless it is NULL, a dot and `member`. A name that is too
 * long fails the tape. */
bool nn_full_name(const nn_scope *net, const char *layer, const char *member, nn_name name);

/* nn_parameter() for the name "layer.member". */
ad_tensor nn_member(nn_scope *net, const char *layer, const char *member, ad_shape shape,
                    nn_init init);

/* Calls the function, and fails the tape unless the result has a row for each of the slice's. */
ad_tensor nn_call_rows(nn_rows function, nn_scope *net, nn_slice rows, void *user);

/* Checks work on such a copy, since a layer that starts at zero hides all before it. */
nn_params *nn_randomised_copy(const nn_params *params, ad_dtype dtype, uint64_t seed,
                              ad_error *error);

/* Fails if the function gives other results for two of the rows together than apart. Otherwise
 * reports the elements that one row puts on the tape, if `row_elements` is not NULL. */
bool nn_probe_rows(const nn_params *params, nn_rows function, void *user, nn_slice rows,
                   int64_t *row_elements, ad_error *error);

/* nn_row_gradients() with dropout keyed by this seed. */
bool nn_seeded_row_gradients(const nn_params *params, nn_rows function, void *user, uint64_t seed,
                             nn_slice rows, double *gradients, ad_error *error);

/* The rows of a gradient check. */
enum { NN_CHECKED_ROWS = 3 };

#endif
