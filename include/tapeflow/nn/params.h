/* Named parameters: one flat store that outlasts tapes, and the scopes that hand them to layers. */
#ifndef TAPEFLOW_NN_PARAMS_H
#define TAPEFLOW_NN_PARAMS_H

#include <tapeflow/ad.h>

TAPEFLOW_BEGIN_API

typedef struct nn_params nn_params;

/* Parameters bound to a tape, under a prefix such as "block0.". It lives on that tape. */
typedef struct nn_scope nn_scope;

/* Consecutive rows of the batch of one step. */
typedef struct {
    int64_t step, first, count;
} nn_slice;

/* Computes a tensor [count, ...] for a slice, each row independently of the others. It is called
 * from several threads at once. */
typedef ad_tensor (*nn_rows)(nn_scope *net, nn_slice rows, void *user);

/* ---- The store ---- */

/* Calls `function` on the first few rows to learn which parameters it uses. They are initialised
 * from the seed and their names, and ordered by name; from then on a new name is an error. Fails
 * if the function mixes rows, since slices of a batch would then give wrong results. */
nn_params *nn_params_create(nn_rows function, void *user, ad_dtype dtype, uint64_t seed,
                            ad_error *error);

/* An independent copy, converted to `dtype`. */
nn_params *nn_params_clone(const nn_params *params, ad_dtype dtype, ad_error *error);

/* NULL is allowed. */
void nn_params_free(nn_params *params);

/* Copies the values between two stores with the same entries, of any types. */
void nn_params_copy(nn_params *to, const nn_params *from);

/* Adds noise to every parameter, so that no layer that starts at zero hides the others. */
void nn_params_randomise(nn_params *params, uint64_t seed);

/* Keeps training from changing the parameter or layer called `name`, or lets it again. Call it
 * before creating a trainer. False if nothing has that name. */
bool nn_params_freeze(nn_params *params, const char *name, bool frozen);

typedef struct {
    const char *name; /* such as "block0.up.weight" */
    ad_shape shape;   /* as PyTorch has it */
    int64_t offset;   /* of its first element among the flat values */
    bool frozen;
} nn_entry;

/* The number of named tensors. */
int nn_params_count(const nn_params *params);

/* The named tensor at `index`, from 0 to the count. */
const nn_entry *nn_params_entry(const nn_params *params, int index);

/* The named tensor, or NULL. */
const nn_entry *nn_params_find(const nn_params *params, const char *name);

/* The type of the values. */
ad_dtype nn_params_dtype(const nn_params *params);

/* The number of values. */
int64_t nn_params_size(const nn_params *params);

/* All values, entry after entry with no gaps. Bind again after writing to them. */
void *nn_params_values(const nn_params *params);

/* ---- Scopes ---- */

/* Puts the parameters on a tape of their type. ad_backward() fills `gradient`, which is laid out
 * like the values, unless it is NULL. Returns NULL, and fails the tape, only if `params` is NULL or
 * the tape is out of memory or of another type. */
nn_scope *nn_bind(const nn_params *params, ad_tape *tape, void *gradient);

/* The scope's tape. */
ad_tape *nn_tape(const nn_scope *net);

/* The bound tensors, in the order of the entries: the inputs to give ad_vjp() or ad_jacobian(). */
const ad_tensor *nn_tensors(const nn_scope *net);

/* A scope whose names start with the formatted name and a dot. Names have at most 127 bytes. */
nn_scope *nn_child(nn_scope *net, const char *format, ...) TAPEFLOW_PRINTF(2);

/* A parameter's first values: `mean`, plus noise of the given kind and scale. */
typedef struct {
    double mean;
    double uniform; /* half-width */
    double normal;  /* standard deviation */
    bool frozen;    /* saved with the rest, but never trained */
} nn_init;

/* The parameter of this name. Using a name twice shares the weights. */
ad_tensor nn_parameter(nn_scope *net, const char *name, ad_shape shape, nn_init init);

/* Switches dropout on for this scope and its later children, with draws keyed by the seed and the
 * rows. A trainer does this itself. */
void nn_set_training(nn_scope *net, uint64_t seed, nn_slice rows);

/* ---- Derivatives in the parameters ---- */

/* ad_check() of `function` on a few rows, for each parameter that is not frozen, in a randomised
 * float64 copy of the store. */
bool nn_check(const nn_params *params, nn_rows function, void *user,
              const ad_check_options *options, ad_error *error);

/* The gradient of the sum of each row of `function` by itself: gradients[rows.count][size].
 * Dropout is that of a trainer whose seed is 0; nn_trainer_row_gradients() serves any trainer. */
bool nn_row_gradients(const nn_params *params, nn_rows function, void *user, nn_slice rows,
                      double *gradients, ad_error *error);

TAPEFLOW_END_API

#endif
