#include "ad/recycler.h"
#include "ad/walk.h"
#include <string.h>

void ad_recycler_start(ad_tape *tape)
{
    tape->recycler.running = true;
    tape->recycler.sweeps++;
    tape->recycler.first = tape->count;
}

void ad_recycler_stop(ad_tape *tape)
{
    tape->recycler.running = false;
    ad_tape_rewind(tape, (ad_mark){tape->recycler.first, tape->arena.position});
}

static bool is_the_sweeps_own(const ad_node *owner)
{
    return owner->call.output.index >= owner->call.tape->recycler.first && !owner->is_parameter;
}

static void release_if_unused(ad_node *owner)
{
    if (owner->holds > 0 || !owner->data || !is_the_sweeps_own(owner))
        return;
    ad_recycler *pool = &owner->call.tape->recycler;
    if (pool->spare_count == AD_SPARE_BUFFERS)
        memmove(pool->spares, pool->spares + 1, --pool->spare_count * sizeof *pool->spares);
    pool->spares[pool->spare_count].data = owner->data;
    pool->spares[pool->spare_count++].size = owner->size;
    owner->data = NULL;
}

void ad_hold(ad_slot *slot, ad_tensor derivative)
{
    ad_node *fresh = ad_data(derivative) ? ad_node_of(derivative) : NULL;
    ad_node *old = ad_node_of(slot->derivative);
    if (fresh)
        fresh->owner->holds++;
    if (old) {
        old->owner->holds--;
        release_if_unused(old->owner);
    }
    slot->derivative = derivative;
}

static void deposit(ad_tensor part, void *to, bool accumulate)
{
    ad_node *node = ad_node_of(part);
    if (node && part.tape->recycler.deferred == node && (!accumulate || node->op->accumulates)) {
        part.tape->recycler.deferred = NULL;
        ad_run(node, to, accumulate);
    } else if (node && ad_data(part)) {
        ad_deposit(part.tape, to, node->data, node->size, accumulate);
    }
}

void ad_add_in_place(ad_slot *slot, ad_tensor part)
{
    const ad_node *total = ad_node_of(slot->derivative);
    if (total && total->owner->holds == 1 && is_the_sweeps_own(total->owner))
        deposit(part, total->data, true);
    else
        ad_hold(slot, total ? ad_add(slot->derivative, part) : part);
}

void ad_add_to_gradient(ad_node *parameter, ad_tensor part)
{
    deposit(part, parameter->gradient, parameter->gradient_written);
    parameter->gradient_written = true;
}

bool ad_fuse_slope(ad_tensor part, const ad_node *function)
{
    ad_node *node = ad_node_of(part);
    /* Unlike a broadcast, a product scales each part of its sums, and infinite parts give NaN. */
    bool fuses = node && part.tape->recycler.deferred == node && node->op->scales &&
                 function->op->kind == AD_POINTWISE && function->saved &&
                 (function->bounded_slope || node->op->kind == AD_LINEAR);
    if (fuses)
        node->call.factor = function->saved;
    return fuses;
}

void ad_release_temporaries(ad_tape *tape, size_t first)
{
    ad_settle(tape);
    for (size_t i = first; i < tape->count; i++)
        if (tape->nodes[i]->owner == tape->nodes[i])
            release_if_unused(tape->nodes[i]);
}
