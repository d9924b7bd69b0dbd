/* Forward mode, from the same declarations as reverse mode. */
#include "ad/sweep.h"
#include <string.h>

static ad_tensor reapply(const ad_node *node, const ad_tensor *inputs)
{
    return ad_apply(node->op, node->call.count, inputs, node->call.settings, node->settings_size);
}

/* The part of the output's tangent that is due to one input. */
static ad_tensor push(const ad_node *node, int input, ad_tensor tangent)
{
    const ad_op *op = node->op;
    const ad_call *call = &node->call;
    if (op->push)
        return op->push(call, input, tangent);
    if (op->kind == AD_MULTILINEAR || op->kind == AD_LINEAR) {
        ad_tensor inputs[AD_MAX_INPUTS];
        memcpy(inputs, call->inputs, sizeof inputs);
        for (int other = 0; op->kind == AD_LINEAR && other < call->count; other++)
            if (other != input && !(op->constant_inputs >> other & 1))
                inputs[other] = ad_full(call->tape, ad_input(call, other)->shape, 0);
        inputs[input] = tangent;
        return reapply(node, inputs);
    }
    if (op->definition) {
        ad_tensor variable, expanded = ad_expand(node, input, &variable);
        return ad_jvp(expanded, 1, &variable, &tangent);
    }
    if (op->kind == AD_POINTWISE)
        return op->slope ? ad_mul(tangent, op->slope(call, input)) : ad_missing_rule(node, "slope");
    if (op->kind == AD_SYMMETRIC)
        return op->pull ? op->pull(call, input, tangent) : ad_missing_rule(node, "pull");
    return ad_missing_rule(node, "push");
}

static void add_tangent(ad_slot *slot, ad_tensor part)
{
    slot->derivative = ad_present(slot->derivative) ? ad_add(slot->derivative, part) : part;
}

static void visit(const ad_sweep *sweep, const ad_node *node, ad_slot *slot)
{
    for (int input = 0; input < node->call.count && !sweep->tape->failed; input++) {
        const ad_slot *from = ad_sweep_input(sweep, node, input);
        if (!from)
            continue;
        ad_tensor part = push(node, input, from->derivative);
        add_tangent(slot, ad_present(part) ? part : ad_missing_rule(node, "push"));
    }
    slot->derivative = ad_broadcast(slot->derivative, node->shape);
}

/* Drops what y does not depend on, such as the results of earlier sweeps. */
static void prune(const ad_sweep *sweep)
{
    int64_t count = sweep->last - sweep->first + 1;
    bool *needed = ad_tape_alloc(sweep->tape, count);
    if (!needed)
        return;
    memset(needed, 0, count);
    needed[count - 1] = true;
    for (int64_t i = count - 1; i >= 0; i--) {
        const ad_node *node = sweep->tape->nodes[sweep->first + i];
        ad_slot *slot = &sweep->slots[i];
        slot->active &= needed[i];
        for (int input = 0; slot->active && !slot->source && input < node->call.count; input++)
            if (ad_sweep_input(sweep, node, input))
                needed[node->call.inputs[input].index - sweep->first] = true;
    }
}

ad_tensor ad_jvp(ad_tensor y, int count, const ad_tensor *inputs, const ad_tensor *tangents)
{
    ad_sweep sweep;
    if (count < 1 || !ad_sweep_plan(&sweep, y, count, inputs))
        return ad_full(y.tape, ad_shape_of(y), 0);
    prune(&sweep);
    for (int i = 0; i < count; i++) {
        ad_tensor tangent = ad_expect_shape(tangents[i], inputs[i], "jvp", "tangent");
        ad_slot *slot = ad_sweep_slot(&sweep, inputs[i]);
        if (slot)
            add_tangent(slot, tangent);
    }
    for (int64_t index = sweep.first; index <= sweep.last && !y.tape->failed; index++) {
        ad_slot *slot = &sweep.slots[index - sweep.first];
        if (slot->active && !slot->source)
            visit(&sweep, y.tape->nodes[index], slot);
    }
    const ad_slot *result = y.tape->failed ? NULL : ad_sweep_slot(&sweep, y);
    return result ? result->derivative : ad_full(y.tape, ad_shape_of(y), 0);
}
