/* Forward mode, from the same declarations as reverse mode. ad_jvp() records its work, and
 * ad_jvp_constant() recycles it. */
#include "ad/recycler.h"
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
    if (op->kind == AD_MULTILINEAR) {
        ad_tensor inputs[AD_MAX_INPUTS];
        memcpy(inputs, call->inputs, sizeof inputs);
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
    call->tape->lacks_push = op->pull && !call->tape->failed;
    return ad_missing_rule(node, "push");
}

/* Whether the op itself, applied to all the inputs' tangents at once, gives the output's. */
static bool pushes_all_at_once(const ad_node *node)
{
    return node->op->kind == AD_LINEAR && !node->op->push;
}

static ad_tensor push_all(const ad_sweep *sweep, const ad_node *node)
{
    ad_tensor *tangents = ad_tape_alloc(sweep->tape, node->call.count * sizeof *tangents);
    if (!tangents)
        return AD_NONE;
    for (int input = 0; input < node->call.count; input++) {
        const ad_slot *from = ad_sweep_input(sweep, node, input);
        if (ad_is_constant_input(node->op, input))
            tangents[input] = node->inputs[input];
        else
            tangents[input] =
                from ? from->derivative : ad_full(sweep->tape, ad_shape_of(node->inputs[input]), 0);
    }
    return reapply(node, tangents);
}

static ad_tensor checked_push(const ad_sweep *sweep, const ad_node *node, int input,
                              ad_tensor tangent)
{
    ad_tensor part = pushes_all_at_once(node) ? push_all(sweep, node) : push(node, input, tangent);
    return ad_present(part) ? part : ad_missing_rule(node, "push");
}

static void visit_recorded(const ad_sweep *sweep, const ad_node *node, ad_slot *slot)
{
    for (int input = 0; input < node->call.count && !sweep->tape->failed; input++) {
        const ad_slot *from = ad_sweep_input(sweep, node, input);
        if (from)
            ad_add_recorded(slot, checked_push(sweep, node, input, from->derivative));
        if (from && pushes_all_at_once(node))
            break;
    }
    slot->derivative = ad_broadcast(slot->derivative, node->shape);
}

/* Adds a part to the node's tangent. Where an activation follows, and is the node's only use, the
 * part may go straight on to the activation's tangent. */
static void contribute(const ad_sweep *sweep, const ad_node *node, ad_slot *slot, ad_tensor part)
{
    int64_t next = node->call.output.index + 1;
    const ad_node *after = next <= sweep->last ? sweep->tape->nodes[next] : NULL;
    bool only_use = after && slot->uses == 1 && slot[1].active && !slot[1].source &&
                    after->call.count == 1 && ad_input(&after->call, 0) == node;
    ad_add_in_place(only_use && ad_fuse_slope(part, after) ? slot + 1 : slot, part);
}

static void visit_recycling(const ad_sweep *sweep, const ad_node *node, ad_slot *slot)
{
    bool complete = false;
    for (int input = 0; input < node->call.count && !sweep->tape->failed; input++) {
        ad_slot *from = ad_sweep_input(sweep, node, input);
        if (!from || !ad_present(from->derivative))
            continue;
        size_t first_temporary = sweep->tape->count;
        if (!complete)
            contribute(
                sweep, node, slot,
                ad_broadcast(checked_push(sweep, node, input, from->derivative), node->shape));
        complete = pushes_all_at_once(node);
        ad_release_temporaries(sweep->tape, first_temporary);
        if (--from->uses == 0)
            ad_hold(from, AD_NONE);
    }
}

/* Counts uses, and drops what y does not depend on, such as the results of earlier sweeps. */
static void count_uses(const ad_sweep *sweep)
{
    sweep->slots[sweep->last - sweep->first].uses = 1;
    for (int64_t index = sweep->last; index >= sweep->first; index--) {
        const ad_node *node = sweep->tape->nodes[index];
        ad_slot *slot = &sweep->slots[index - sweep->first];
        slot->active &= slot->uses > 0;
        for (int input = 0; slot->active && !slot->source && input < node->call.count; input++) {
            ad_slot *from = ad_sweep_input(sweep, node, input);
            if (from)
                from->uses++;
        }
    }
}

/* Plans the sweep, and gives the inputs their tangents. False if y's is zero, or on failure. */
static bool begin(ad_sweep *sweep, ad_tensor y, int count, const ad_tensor *inputs,
                  const ad_tensor *tangents)
{
    if (count < 1 || !ad_tape_given(y.tape, inputs, "inputs") ||
        !ad_tape_given(y.tape, tangents, "tangents") || !ad_sweep_plan(sweep, y, count, inputs))
        return false;
    count_uses(sweep);
    for (int i = 0; i < count; i++) {
        ad_tensor tangent = ad_expect_shape(tangents[i], inputs[i], "jvp", "tangent");
        ad_slot *slot = ad_sweep_slot(sweep, inputs[i]);
        if (slot)
            ad_add_recorded(slot, tangent);
    }
    return !y.tape->failed && ad_sweep_slot(sweep, y);
}

static ad_tensor run(const ad_sweep *sweep, bool recorded)
{
    for (int64_t index = sweep->first; index <= sweep->last && !sweep->tape->failed; index++) {
        ad_slot *slot = &sweep->slots[index - sweep->first];
        if (slot->active && !slot->source)
            (recorded ? visit_recorded : visit_recycling)(sweep, sweep->tape->nodes[index], slot);
    }
    return sweep->slots[sweep->last - sweep->first].derivative;
}

ad_tensor ad_jvp(ad_tensor y, int count, const ad_tensor *inputs, const ad_tensor *tangents)
{
    ad_sweep sweep;
    ad_tensor result = begin(&sweep, y, count, inputs, tangents) ? run(&sweep, true) : AD_NONE;
    return ad_node_of(result) ? result : ad_full(y.tape, ad_shape_of(y), 0);
}

ad_tensor ad_jvp_constant(ad_tensor y, int count, const ad_tensor *inputs,
                          const ad_tensor *tangents)
{
    ad_sweep sweep;
    if (!begin(&sweep, y, count, inputs, tangents))
        return ad_full(y.tape, ad_shape_of(y), 0);
    if (y.tape->recycler.running) /* within another sweep's rule */
        return ad_stop_gradient(run(&sweep, true));
    ad_recycler_start(y.tape);
    const void *values = ad_data(run(&sweep, false));
    ad_recycler_stop(y.tape);
    return ad_stop_gradient(ad_constant_at(y.tape, ad_shape_of(y), values)); /* for ad_check() */
}
