#include "ad/sweep.h"
#include <string.h>

static bool find_first(ad_sweep *sweep, int count, const ad_tensor *sources)
{
    for (int i = 0; i < count; i++) {
        if (sources[i].tape != sweep->tape)
            ad_tape_fail(sweep->tape, "derivative: input %d is absent or on another tape", i + 1);
        else if (ad_node_of(sources[i]) && sources[i].index < sweep->first)
            sweep->first = sources[i].index;
    }
    return !sweep->tape->failed;
}

bool ad_sweep_plan(ad_sweep *sweep, ad_tensor y, int count, const ad_tensor *sources)
{
    *sweep = (ad_sweep){y.tape, sources ? y.index : 0, y.index};
    if (!ad_data(y) || (sources && !find_first(sweep, count, sources)))
        return false;
    size_t bytes = (sweep->last - sweep->first + 1) * sizeof(ad_slot);
    sweep->slots = ad_tape_alloc(y.tape, bytes);
    if (!sweep->slots)
        return false;
    memset(sweep->slots, 0, bytes);
    for (int i = 0; sources && i < count; i++)
        if (sources[i].index <= sweep->last)
            sweep->slots[sources[i].index - sweep->first].source = true;

    for (int64_t index = sweep->first; index <= sweep->last; index++) {
        const ad_node *node = y.tape->nodes[index];
        ad_slot *slot = &sweep->slots[index - sweep->first];
        slot->source |= !sources && node->gradient;
        slot->active = slot->source;
        for (int input = 0; !slot->active && input < node->call.count; input++)
            slot->active = ad_sweep_input(sweep, node, input) != NULL;
    }
    return true;
}

ad_slot *ad_sweep_slot(const ad_sweep *sweep, ad_tensor x)
{
    if (x.index < sweep->first || x.index > sweep->last)
        return NULL;
    ad_slot *slot = &sweep->slots[x.index - sweep->first];
    return slot->active ? slot : NULL;
}

ad_slot *ad_sweep_input(const ad_sweep *sweep, const ad_node *node, int input)
{
    return ad_is_constant_input(node->op, input) ? NULL : ad_sweep_slot(sweep, node->inputs[input]);
}

void ad_add_recorded(ad_slot *slot, ad_tensor part)
{
    slot->derivative = ad_present(slot->derivative) ? ad_add(slot->derivative, part) : part;
}

ad_tensor ad_expand(const ad_node *node, int input, ad_tensor *variable)
{
    ad_call call = node->call;
    *variable = call.inputs[input] = ad_watch(node->call.inputs[input]);
    if (node->call.tape->failed)
        return *variable;
    return ad_expect_shape(node->op->definition(&call), node->call.output, node->op->name,
                           "definition");
}

ad_tensor ad_missing_rule(const ad_node *node, const char *rule)
{
    ad_reject(&node->call, "this derivative needs a `%s` rule, and the op has none", rule);
    return ad_handle(node->call.tape, NULL);
}

ad_tensor ad_expect_shape(ad_tensor x, ad_tensor like, const char *whose, const char *what)
{
    if (x.tape != like.tape)
        return ad_tape_fail(like.tape, "%s: the %s is absent or on another tape", whose, what);
    const ad_node *actual = ad_node_of(x), *expected = ad_node_of(like);
    if (actual && expected && !ad_same_shape(&actual->shape, &expected->shape))
        return ad_tape_fail(like.tape, "%s: the %s has shape %s, not %s", whose, what,
                            ad_shape_format(actual->shape).text,
                            ad_shape_format(expected->shape).text);
    return x;
}
