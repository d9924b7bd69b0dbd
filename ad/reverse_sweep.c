/* Reverse mode. ad_vjp() records its work, and ad_backward() recycles it. */
#include "ad/recycler.h"
#include "ad/walk.h"
#include <stdlib.h>

static ad_tensor pull(const ad_node *node, int input, ad_tensor cotangent, bool recorded)
{
    const ad_op *op = node->op;
    if (op->definition && (recorded || !op->pull)) {
        ad_tensor variable, result = AD_NONE;
        ad_tensor expanded = ad_expand(node, input, &variable);
        ad_vjp(expanded, cotangent, 1, &variable, &result);
        return result;
    }
    if (op->kind != AD_POINTWISE)
        return op->pull ? op->pull(&node->call, input, cotangent) : ad_missing_rule(node, "pull");
    if (!op->slope)
        return ad_missing_rule(node, "slope");
    ad_tensor product = ad_mul(cotangent, op->slope(&node->call, input));
    return ad_sum_to(product, ad_input(&node->call, input)->shape);
}

/* Adds a part to the cotangent of `target`. Where that is an activation, the part may go straight
 * on to the activation's input. */
static void contribute(const ad_sweep *sweep, ad_tensor target, ad_tensor part)
{
    const ad_node *viewed = sweep->tape->nodes[target.index];
    while (ad_only_relabels(viewed))
        viewed = ad_input(&viewed->call, 0);
    if (ad_fuse_slope(part, viewed)) {
        target = viewed->call.inputs[0];
        part = ad_reshape(part, viewed->shape);
    }
    ad_slot *slot = ad_sweep_slot(sweep, target);
    if (slot->source)
        ad_add_to_gradient(sweep->tape->nodes[target.index], part);
    else
        ad_add_in_place(slot, part);
}

static void visit(const ad_sweep *sweep, const ad_node *node, ad_tensor cotangent, bool recorded)
{
    ad_tape *tape = sweep->tape;
    for (int input = 0; input < node->call.count && !tape->failed; input++) {
        ad_slot *slot = ad_sweep_input(sweep, node, input);
        if (!slot)
            continue;
        size_t first_temporary = tape->count;
        ad_tensor target = node->inputs[input];
        ad_tensor part = ad_expect_shape(pull(node, input, cotangent, recorded), target,
                                         node->op->name, "result of `pull`");
        if (recorded) {
            ad_add_recorded(slot, part);
        } else {
            contribute(sweep, target, part);
            ad_release_temporaries(tape, first_temporary);
        }
    }
}

static void run(const ad_sweep *sweep, bool recorded)
{
    for (int64_t index = sweep->last; index >= sweep->first && !sweep->tape->failed; index--) {
        ad_slot *slot = &sweep->slots[index - sweep->first];
        if (slot->source || !ad_present(slot->derivative))
            continue;
        visit(sweep, sweep->tape->nodes[index], slot->derivative, recorded);
        if (!recorded)
            ad_hold(slot, AD_NONE);
    }
}

typedef struct {
    uintptr_t start, end;
    ad_node *parameter;
} gradient_buffer;

static int compare_starts(const void *a, const void *b)
{
    uintptr_t left = ((const gradient_buffer *)a)->start,
              right = ((const gradient_buffer *)b)->start;
    return (left > right) - (left < right);
}

static void clear_if_unwritten(ad_node *node)
{
    if (node->gradient && !node->gradient_written)
        ad_fill(node->call.tape, node->gradient, node->size, 0);
    node->gradient_written = true;
}

/* A parameter's first part overwrites its buffer, which would lose another's parts if the two
 * overlap. Such buffers are cleared beforehand, so that every part is added. */
static void clear_shared_gradients(ad_tape *tape)
{
    gradient_buffer *buffers = ad_tape_alloc(tape, tape->count * sizeof *buffers);
    size_t count = 0;
    bool apart = true;
    for (size_t i = 0; buffers && i < tape->count; i++) {
        ad_node *node = tape->nodes[i];
        uintptr_t start = (uintptr_t)node->gradient;
        if (!start)
            continue;
        apart &= count == 0 || buffers[count - 1].end <= start;
        buffers[count++] = (gradient_buffer){start, start + node->size * tape->element_size, node};
    }
    if (apart)
        return;
    qsort(buffers, count, sizeof *buffers, compare_starts);
    uintptr_t reached = 0;
    for (size_t i = 0; i < count; i++) {
        if (buffers[i].start < reached || (i + 1 < count && buffers[i + 1].start < buffers[i].end))
            clear_if_unwritten(buffers[i].parameter);
        reached = buffers[i].end > reached ? buffers[i].end : reached;
    }
}

bool ad_backward(ad_tensor loss)
{
    if (!ad_node_of(loss))
        return false;
    ad_tape *tape = loss.tape;
    if (tape->recycler.running) {
        ad_tape_fail(tape, "backward: an op's rule must use ad_vjp() instead");
        return false;
    }
    ad_mark start = ad_tape_mark(tape);
    ad_sweep sweep;
    clear_shared_gradients(tape);
    if (ad_sweep_plan(&sweep, loss, 0, NULL) && ad_sweep_slot(&sweep, loss)) {
        ad_recycler_start(tape);
        contribute(&sweep, loss, ad_full(tape, ad_shape_of(loss), 1));
        run(&sweep, false);
        ad_recycler_stop(tape);
    }
    ad_tape_rewind(tape, start);
    for (size_t i = 0; i < tape->count; i++)
        clear_if_unwritten(tape->nodes[i]);
    return !tape->failed;
}

void ad_vjp(ad_tensor y, ad_tensor cotangent, int count, const ad_tensor *inputs,
            ad_tensor *results)
{
    ad_sweep sweep;
    ad_expect_shape(cotangent, y, "vjp", "cotangent");
    bool planned = count > 0 && ad_tape_given(y.tape, inputs, "inputs") &&
                   ad_sweep_plan(&sweep, y, count, inputs);
    ad_slot *seed = planned ? ad_sweep_slot(&sweep, y) : NULL;
    if (seed) {
        seed->derivative = cotangent;
        run(&sweep, true);
    }
    for (int i = 0; i < count && ad_tape_given(y.tape, results, "results"); i++) {
        const ad_slot *slot = planned ? ad_sweep_slot(&sweep, inputs[i]) : NULL;
        results[i] = slot && ad_present(slot->derivative)
                         ? slot->derivative
                         : ad_full(y.tape, ad_shape_of(inputs ? inputs[i] : AD_NONE), 0);
    }
}

ad_tensor ad_grad(ad_tensor y, ad_tensor x)
{
    ad_tensor gradient;
    ad_vjp(y, ad_full(y.tape, ad_shape_of(y), 1), 1, &x, &gradient);
    return gradient;
}
