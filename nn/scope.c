/* Handing parameters to layers by name. */
#include "ad/support.h"
#include "nn/store.h"
#include <stdarg.h>
#include <string.h>

nn_scope *nn_bind(const nn_params *params, ad_tape *tape, void *gradient)
{
    if (!ad_tape_given(tape, params, "params"))
        return NULL;
    if (ad_tape_settings(tape).dtype != params->dtype) {
        ad_tape_fail(tape, "the parameters and the tape are of different types");
        return NULL;
    }
    nn_scope *net = ad_tape_alloc(tape, sizeof *net + params->count * sizeof(ad_tensor));
    if (!net)
        return NULL;
    ad_tensor *tensors = (ad_tensor *)(net + 1);
    *net = (nn_scope){tape, params, tensors, .prefix = ""};
    for (int i = 0; i < params->count; i++) {
        const nn_entry *entry = &params->entries[i];
        size_t offset = entry->offset * ad_dtype_size(params->dtype);
        tensors[i] = ad_parameter(tape, entry->shape, (char *)params->values + offset,
                                  gradient && !entry->frozen ? (char *)gradient + offset : NULL);
    }
    return net;
}

ad_tape *nn_tape(const nn_scope *net)
{
    return net ? net->tape : NULL;
}

const ad_tensor *nn_tensors(const nn_scope *net)
{
    return net ? net->tensors : NULL;
}

void nn_set_training(nn_scope *net, uint64_t seed, nn_slice rows)
{
    if (!net)
        return;
    net->training = true;
    net->seed = seed;
    net->rows = rows;
}

bool nn_full_name(const nn_scope *net, const char *layer, const char *member, nn_name name)
{
    if (net->prefix_length + strlen(layer) + (member ? 1 + strlen(member) : 0) >= NN_NAME_SIZE) {
        ad_tape_fail(net->tape, "the name \"%s%s\" is too long", net->prefix, layer);
        return false;
    }
    char *end = stpcpy(stpcpy(name, net->prefix), layer);
    if (member)
        stpcpy(stpcpy(end, "."), member);
    return true;
}

nn_scope *nn_child(nn_scope *net, const char *format, ...)
{
    char layer[NN_NAME_SIZE + 1]; /* one more, so that a name that is cut short is still too long */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(layer, sizeof layer, format, arguments);
    va_end(arguments);
    nn_scope *child = ad_tape_alloc(nn_tape(net), sizeof *child + sizeof(nn_name));
    if (!child || !nn_full_name(net, layer, "", (char *)(child + 1)))
        return net; /* the tape has failed, so any scope will do */
    *child = *net;
    child->prefix = (const char *)(child + 1);
    child->prefix_length = strlen(child->prefix);
    return child;
}

static ad_tensor first_values(ad_tape *tape, ad_stream stream, ad_shape shape, nn_init init)
{
    ad_tensor values = ad_full(tape, shape, init.mean - init.uniform);
    if (init.uniform != 0)
        values = ad_mul_add(ad_uniform(tape, stream, 0, shape), ad_scalar(tape, 2 * init.uniform),
                            values);
    stream.step = UINT64_MAX;
    if (init.normal != 0)
        values =
            ad_mul_add(ad_normal(tape, stream, 0, shape), ad_scalar(tape, init.normal), values);
    return values;
}

/* Finds the draft, or adds it where its name belongs in the order. */
static ad_tensor draft_parameter(nn_scope *net, const nn_name name, ad_shape shape, nn_init init)
{
    nn_draft **place = &net->drafts->first;
    while (*place && strcmp((*place)->name, name) < 0)
        place = &(*place)->next;
    if (*place && strcmp((*place)->name, name) == 0)
        return (*place)->values;
    ad_stream stream = ad_stream_named(net->drafts->seed, name, 0);
    ad_tensor values = first_values(net->tape, stream, shape, init);
    nn_draft *draft = ad_arena_take(&net->drafts->memory, sizeof *draft);
    if (draft) {
        *draft = (nn_draft){*place, .values = values, .frozen = init.frozen};
        stpcpy(draft->name, name);
        *place = draft;
        net->drafts->count++;
    }
    return values;
}

static ad_tensor bound_parameter(const nn_scope *net, const char *name)
{
    const nn_entry *entry = nn_params_find(net->params, name);
    if (!entry)
        return ad_tape_fail(net->tape, "the parameter \"%s\" was not there when the store was made",
                            name);
    return net->tensors[entry - net->params->entries];
}

ad_tensor nn_member(nn_scope *net, const char *layer, const char *member, ad_shape shape,
                    nn_init init)
{
    nn_name name;
    if (!net || !ad_tape_ok(net->tape, NULL) || !nn_full_name(net, layer, member, name))
        return ad_tape_fail(nn_tape(net), "failed already");
    ad_tensor found =
        net->drafts ? draft_parameter(net, name, shape, init) : bound_parameter(net, name);
    if (!ad_shape_equal(ad_shape_of(found), shape))
        return ad_tape_fail(net->tape, "the parameter \"%s\" has shape %s, but is used as %s", name,
                            ad_shape_format(ad_shape_of(found)).text, ad_shape_format(shape).text);
    return found;
}

ad_tensor nn_parameter(nn_scope *net, const char *name, ad_shape shape, nn_init init)
{
    return nn_member(net, name, NULL, shape, init);
}

ad_tensor nn_call_rows(nn_rows function, nn_scope *net, nn_slice rows, void *user)
{
    ad_tensor result = function(net, rows, user);
    ad_shape shape = ad_shape_of(result);
    if (result.tape != net->tape || shape.rank == 0 || shape.dims[0] != rows.count)
        return ad_tape_fail(net->tape, "a function of %lld rows must return as many, not %s",
                            (long long)rows.count,
                            result.tape == net->tape ? ad_shape_format(shape).text : "nothing");
    return result;
}
