#include "ad/replay.h"
#include "ad/node.h"

typedef struct entry {
    ad_node *node;
    bool varies, watched;
    /* For sharing memory: */
    struct entry *source; /* whose values these are: itself, unless it is a view */
    size_t last_use;
    struct entry *next_spare;
} entry;

struct ad_replay {
    ad_tape *tape;
    size_t first_input, inputs, count;
    entry *entries; /* one for each tensor from the first input on */
};

ad_replay *ad_replay_begin(ad_tape *tape, int count)
{
    ad_replay *replay = tape->failed ? NULL : ad_tape_alloc(tape, sizeof *replay);
    if (replay)
        *replay = (ad_replay){tape, tape->count - count, count};
    tape->values_read = false;
    return replay;
}

/* NULL if the tensor is the same in every run. */
static entry *varying(const ad_replay *replay, ad_tensor x)
{
    entry *found =
        x.index >= replay->first_input ? &replay->entries[x.index - replay->first_input] : NULL;
    return found && found->varies ? found : NULL;
}

bool ad_replay_end(ad_replay *replay)
{
    if (!replay || replay->tape->failed || replay->tape->values_read)
        return false;
    ad_tape *tape = replay->tape;
    replay->count = tape->count - replay->first_input;
    replay->entries = ad_tape_alloc(tape, replay->count * sizeof(entry));
    for (size_t i = 0; replay->entries && i < replay->count; i++) {
        ad_node *node = tape->nodes[replay->first_input + i];
        entry *e = &replay->entries[i];
        *e = (entry){node, i < replay->inputs, node->watched, e, i};
        for (int input = 0; input < node->call.count; input++) {
            const entry *from = varying(replay, node->inputs[input]);
            if (!from)
                continue;
            e->varies = true;
            from->source->last_use = i;
            if (input == 0 && !node->op->forward)
                e->source = from->source;
        }
    }
    return replay->entries != NULL;
}

/* The buffer of this size that was released last, and so is still in cache; else the node's own. */
static void *take_spare(entry **spares, const ad_node *node)
{
    for (; *spares; spares = &(*spares)->next_spare) {
        const ad_node *spare = (*spares)->node;
        if (spare->size == node->size) {
            *spares = (*spares)->next_spare;
            return spare->data;
        }
    }
    return node->data;
}

void ad_replay_keep_only(ad_replay *replay, int count, const ad_tensor *results)
{
    const size_t for_ever = replay->count;
    for (size_t i = 0; i < replay->inputs; i++)
        replay->entries[i].last_use = for_ever;
    for (int i = 0; i < count; i++)
        if (ad_present(results[i]) && varying(replay, results[i]))
            varying(replay, results[i])->source->last_use = for_ever;

    entry *spares = NULL;
    for (size_t i = replay->inputs; i < replay->count; i++) {
        const entry *e = &replay->entries[i];
        if (e->source != e)
            e->node->data = e->source->node->data;
        else if (e->varies && e->node->op->forward && e->last_use != for_ever)
            e->node->data = take_spare(&spares, e->node);
        for (int input = 0; input < e->node->call.count; input++) {
            const entry *from = varying(replay, e->node->inputs[input]);
            if (from && from->source->last_use == i && from->source->node->op->forward) {
                from->source->last_use = 0; /* in case it is an input twice */
                from->source->next_spare = spares;
                spares = from->source;
            }
        }
    }
}

void ad_replay_run(const ad_replay *replay, bool differentiated)
{
    for (size_t i = replay->inputs; i < replay->count && !replay->tape->failed; i++) {
        const entry *e = &replay->entries[i];
        if (!e->varies || !e->node->op->forward)
            continue;
        e->node->watched = differentiated && e->watched;
        e->node->saved = NULL;
        ad_run(e->node, e->node->data, false);
    }
}
