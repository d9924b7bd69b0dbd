/* Checks on a function of parameters and rows, and its gradient row by row. */
#include "ad/support.h"
#include "nn/store.h"
#include <math.h>
#include <stdlib.h>

nn_params *nn_randomised_copy(const nn_params *params, ad_dtype dtype, uint64_t seed,
                              ad_error *error)
{
    nn_params *copy = nn_params_clone(params, dtype, error);
    if (copy)
        nn_params_randomise(copy, seed);
    return copy;
}

typedef struct {
    nn_scope *net;
    nn_rows function;
    void *user;
    ad_tape *results; /* apart, so that only one evaluation takes memory at a time */
    int64_t elements; /* that the last one put on the tape */
} probe;

static ad_tensor evaluate(probe *p, nn_slice rows)
{
    ad_tape *tape = p->net->tape;
    ad_mark mark = ad_tape_mark(tape);
    nn_set_training(p->net, 0, rows);
    ad_tensor result = nn_call_rows(p->function, p->net, rows, p->user);
    p->elements = ad_elements_since(tape, mark);
    double *values;
    ad_tensor copy = ad_empty(p->results, AD_SHAPE(ad_size(result)), (void **)&values);
    if (values)
        ad_to_doubles(result, values);
    ad_tape_rewind(tape, mark);
    return copy;
}

static double largest_magnitude(ad_tensor x)
{
    return ad_value(ad_max(ad_abs(x), 0), 0);
}

static bool rows_are_independent(probe *p, nn_slice rows, int64_t *row_elements, ad_error *error)
{
    if (rows.count > 2)
        rows.first |= 1; /* an even row and the next may be twins, as antithetic ones are */
    ad_tensor together = evaluate(p, (nn_slice){rows.step, rows.first, 2});
    int64_t pair_elements = p->elements;
    ad_tensor first = evaluate(p, (nn_slice){rows.step, rows.first, 1});
    ad_tensor apart = ad_concat(first, evaluate(p, (nn_slice){rows.step, rows.first + 1, 1}), 0);
    if (!ad_tape_ok(p->net->tape, error))
        return false;
    if (row_elements)
        *row_elements = pair_elements - p->elements;
    bool differ = ad_size(apart) != ad_size(together) ||
                  largest_magnitude(ad_sub(together, apart)) > 2e-4 * largest_magnitude(together);
    return ad_tape_ok(p->results, error) &&
           (!differ ||
            ad_fail(error, "the function mixes rows of the batch (or is not repeatable): a row's "
                           "result changed with its neighbours, so slices of a batch would give "
                           "wrong results"));
}

bool nn_probe_rows(const nn_params *params, nn_rows function, void *user, nn_slice rows,
                   int64_t *row_elements, ad_error *error)
{
    nn_params *copy = nn_randomised_copy(params, params->dtype, 0, error);
    ad_tape *tape =
        copy ? ad_tape_create(&(ad_tape_options){params->dtype, .threads = 1}, error) : NULL;
    ad_tape *results =
        tape ? ad_tape_create(&(ad_tape_options){AD_F64, .threads = 1}, error) : NULL;
    probe p = {results ? nn_bind(copy, tape, NULL) : NULL, function, user, results};
    bool independent = p.net ? rows_are_independent(&p, rows, row_elements, error)
                             : results && ad_tape_ok(tape, error);
    ad_tape_free(results);
    ad_tape_free(tape);
    nn_params_free(copy);
    return independent;
}

typedef struct {
    const nn_params *params;
    nn_rows function;
    void *user;
} checked_function;

/* The checker supplies the trainable parameters. */
static ad_tensor with_parameters(const ad_tensor *inputs, void *user)
{
    const checked_function *checked = user;
    nn_scope *net = nn_bind(checked->params, inputs[0].tape, NULL);
    if (!net)
        return inputs[0];
    for (int i = 0; i < checked->params->count; i++)
        if (!checked->params->entries[i].frozen)
            ((ad_tensor *)net->tensors)[i] = *inputs++;
    nn_slice rows = {0, 0, NN_CHECKED_ROWS};
    nn_set_training(net, 0, rows);
    return nn_call_rows(checked->function, net, rows, checked->user);
}

bool nn_check(const nn_params *params, nn_rows function, void *user,
              const ad_check_options *options, ad_error *error)
{
    nn_params *copy = nn_randomised_copy(params, AD_F64, options ? options->seed : 0, error);
    if (!copy)
        return false;
    ad_check_input *inputs = calloc(copy->count + 1, sizeof *inputs);
    int count = 0;
    for (const nn_entry *entry = copy->entries; inputs && entry < copy->entries + copy->count;
         entry++)
        if (!entry->frozen)
            inputs[count++] =
                (ad_check_input){entry->name, entry->shape, (double *)copy->values + entry->offset};
    checked_function checked = {copy, function, user};
    bool passed = inputs ? ad_check(with_parameters, &checked, count, inputs, options, error)
                         : ad_fail_as(error, AD_ERROR_MEMORY, "out of memory for a gradient check");
    free(inputs);
    nn_params_free(copy);
    return passed;
}

bool nn_seeded_row_gradients(const nn_params *params, nn_rows function, void *user, uint64_t seed,
                             nn_slice rows, double *gradients, ad_error *error)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.dtype = params->dtype}, error);
    if (!tape)
        return false;
    ad_arena memory = {0};
    void *gradient = ad_arena_array(&memory, params->size, ad_dtype_size(params->dtype));
    for (int64_t row = 0; gradient && row < rows.count; row++) {
        ad_tape_reset(tape);
        nn_scope *net = nn_bind(params, tape, gradient);
        nn_slice one = {rows.step, rows.first + row, 1};
        nn_set_training(net, seed, one);
        if (!net || !ad_backward(nn_call_rows(function, net, one, user)))
            break;
        ad_convert(AD_F64, gradients + row * params->size, params->dtype, gradient, params->size);
    }
    bool done = ad_arena_ok(&memory, error) && ad_tape_ok(tape, error);
    ad_arena_free(&memory);
    ad_tape_free(tape);
    return done;
}

bool nn_row_gradients(const nn_params *params, nn_rows function, void *user, nn_slice rows,
                      double *gradients, ad_error *error)
{
    return ad_given(params, "params", error) &&
           nn_seeded_row_gradients(params, function, user, 0, rows, gradients, error);
}
