#include "ad/replay.h"
#include "ad/node.h"

typedef struct {
    ad_node *node;
    bool varies, watched;
} step;

struct ad_replay {
    ad_tape *tape;
    size_t first_input, first_op, count;
    step *steps;
};

ad_replay *ad_replay_begin(ad_tape *tape, int count)
{
    ad_replay *replay = tape->failed ? NULL : ad_tape_alloc(tape, sizeof *replay);
    if (replay)
        *replay = (ad_replay){tape, tape->count - count, tape->count};
    tape->values_read = false;
    return replay;
}

bool ad_replay_end(ad_replay *replay)
{
    if (!replay || replay->tape->failed || replay->tape->values_read)
        return false;
    ad_tape *tape = replay->tape;
    size_t first = replay->first_input, total = tape->count - first;
    step *steps = replay->steps = ad_tape_alloc(tape, total * sizeof *steps);
    if (!steps)
        return false;
    for (size_t i = 0; i < total; i++) {
        ad_node *node = tape->nodes[first + i];
        steps[i] = (step){node, first + i < replay->first_op, node->watched};
        for (int input = 0; input < node->call.count; input++) {
            size_t source = node->call.inputs[input].index;
            steps[i].varies |= source >= first && steps[source - first].varies;
        }
    }
    for (size_t i = 0; i < total; i++)
        if (steps[i].varies && steps[i].node->op->forward)
            steps[replay->count++] = steps[i];
    return true;
}

void ad_replay_run(const ad_replay *replay, bool differentiated)
{
    for (size_t i = 0; i < replay->count && !replay->tape->failed; i++) {
        ad_node *node = replay->steps[i].node;
        node->watched = differentiated && replay->steps[i].watched;
        node->saved = NULL;
        ad_run(node, node->data, false);
    }
}
