/* Reverse mode. ad_vjp() records its work; ad_backward() runs the same rules, but adds results in
 * place and reuses their memory. */
#include "ad/sweep.h"
#include "ad/walk.h"
#include <string.h>

static ad_tensor pull(const ad_node *node, int input, ad_tensor cotangent, bool recorded)
{
    const ad_op *op = node->op;
    if (op->definition && (recorded || !op->pull)) {
        ad_tensor variable, result;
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

/* ---- Memory in ad_backward(): the nodes from `start` on are the sweep's own ---- */

static void release_if_unused(ad_node *owner, size_t start)
{
    if (owner->holds > 0 || owner->call.output.index < start || !owner->data || owner->is_parameter)
        return;
    ad_recycler *pool = &owner->call.tape->recycler;
    if (pool->spare_count == AD_SPARE_BUFFERS)
        memmove(pool->spares, pool->spares + 1, --pool->spare_count * sizeof *pool->spares);
    pool->spares[pool->spare_count].data = owner->data;
    pool->spares[pool->spare_count++].size = owner->size;
    owner->data = NULL;
}

static void set_cotangent(ad_slot *slot, ad_tensor value, size_t start)
{
    ad_node *fresh = ad_data(value) ? ad_node_of(value) : NULL, *old = ad_node_of(slot->derivative);
    if (fresh)
        fresh->owner->holds++;
    if (old) {
        old->owner->holds--;
        release_if_unused(old->owner, start);
    }
    slot->derivative = value;
}

static void deposit(ad_node *part, void *to, bool accumulate)
{
    ad_tape *tape = part->call.tape;
    if (tape->recycler.deferred == part && (!accumulate || part->op->accumulates)) {
        tape->recycler.deferred = NULL;
        ad_run(part, to, accumulate);
    } else if (ad_data(part->call.output)) {
        ad_deposit(tape, to, part->data, part->size, accumulate);
    }
}

static void add_in_place(ad_slot *slot, ad_node *target, ad_tensor contribution, size_t start)
{
    ad_node *part = ad_node_of(contribution), *total = ad_node_of(slot->derivative);
    if (!part)
        return;
    if (slot->source) {
        deposit(part, target->gradient, target->gradient_written);
        target->gradient_written = true;
    } else if (total && total->owner->holds == 1 && total->owner->call.output.index >= start &&
               !total->owner->is_parameter) {
        deposit(part, total->data, true);
    } else {
        set_cotangent(slot, total ? ad_add(slot->derivative, contribution) : contribution, start);
    }
}

static void release_temporaries(ad_tape *tape, size_t first, size_t start)
{
    ad_settle(tape);
    for (size_t i = first; i < tape->count; i++)
        if (tape->nodes[i]->owner == tape->nodes[i])
            release_if_unused(tape->nodes[i], start);
}

/* ---- The sweep ---- */

static void visit(const ad_sweep *sweep, const ad_node *node, ad_tensor cotangent, bool recorded,
                  size_t start)
{
    ad_tape *tape = sweep->tape;
    for (int input = 0; input < node->call.count && !tape->failed; input++) {
        ad_slot *slot = ad_sweep_input(sweep, node, input);
        if (!slot)
            continue;
        size_t first_temporary = tape->count;
        ad_tensor target = node->call.inputs[input];
        ad_tensor part = ad_expect_shape(pull(node, input, cotangent, recorded), target,
                                         node->op->name, "result of `pull`");
        if (recorded) {
            slot->derivative = ad_present(slot->derivative) ? ad_add(slot->derivative, part) : part;
        } else {
            add_in_place(slot, tape->nodes[target.index], part, start);
            release_temporaries(tape, first_temporary, start);
        }
    }
}

static void run(const ad_sweep *sweep, bool recorded, size_t start)
{
    for (int64_t index = sweep->last; index >= sweep->first && !sweep->tape->failed; index--) {
        ad_slot *slot = &sweep->slots[index - sweep->first];
        if (slot->source || !ad_present(slot->derivative))
            continue;
        visit(sweep, sweep->tape->nodes[index], slot->derivative, recorded, start);
        if (!recorded)
            set_cotangent(slot, AD_NONE, start);
    }
}

bool ad_backward(ad_tensor loss)
{
    if (!ad_node_of(loss))
        return false;
    ad_tape *tape = loss.tape;
    ad_mark start = ad_tape_mark(tape);
    ad_sweep sweep;
    ad_slot *seed = ad_sweep_plan(&sweep, loss, 0, NULL) ? ad_sweep_slot(&sweep, loss) : NULL;
    if (seed) {
        tape->recycler.running = true;
        add_in_place(seed, tape->nodes[loss.index], ad_full(tape, ad_shape_of(loss), 1),
                     start.tensors);
        run(&sweep, false, start.tensors);
        tape->recycler.running = false;
    }
    ad_tape_rewind(tape, start);
    for (size_t i = 0; i < tape->count; i++) {
        ad_node *node = tape->nodes[i];
        if (node->gradient && !node->gradient_written)
            ad_fill(tape, node->gradient, node->size, 0);
        node->gradient_written = true;
    }
    return !tape->failed;
}

void ad_vjp(ad_tensor y, ad_tensor cotangent, int count, const ad_tensor *inputs,
            ad_tensor *results)
{
    ad_sweep sweep;
    ad_expect_shape(cotangent, y, "vjp", "cotangent");
    bool planned = count > 0 && ad_sweep_plan(&sweep, y, count, inputs);
    ad_slot *seed = planned ? ad_sweep_slot(&sweep, y) : NULL;
    if (seed) {
        seed->derivative = cotangent;
        run(&sweep, true, 0);
    }
    for (int i = 0; i < count; i++) {
        const ad_slot *slot = planned ? ad_sweep_slot(&sweep, inputs[i]) : NULL;
        results[i] = slot && ad_present(slot->derivative)
                         ? slot->derivative
                         : ad_full(y.tape, ad_shape_of(inputs[i]), 0);
    }
}

ad_tensor ad_grad(ad_tensor y, ad_tensor x)
{
    ad_tensor gradient;
    ad_vjp(y, ad_full(y.tape, ad_shape_of(y), 1), 1, &x, &gradient);
    return gradient;
}
