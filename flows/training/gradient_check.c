#include "flows/training/batches.h"

enum { CHECKED_BATCH = 16 };

/* Normal numbers for everything. The offset keeps the two ends of paired rows apart. */
typedef struct {
    const nn_network *network;
    uint64_t offset;
} made_up_rows;

static void make_up(const flow_request *request, void *user)
{
    const made_up_rows *rows = user;
    int64_t d = ad_shape_size(rows->network->sample), conditions = rows->network->conditions;
    ad_stream stream = {request->stream.key + rows->offset, request->stream.step};
    for (int64_t i = 0; i < request->count; i++) {
        uint64_t index = (request->first + i) * (d + conditions);
        for (int64_t k = 0; k < d; k++)
            request->x[i * d + k] = ad_draw_normal(stream, index + k);
        for (int64_t k = 0; request->conditions && k < conditions; k++)
            request->conditions[i * conditions + k] = ad_draw_normal(stream, index + d + k);
        if (request->labels)
            request->labels[i] = (int)((request->first + i) / 2 % rows->network->classes);
    }
}

bool flow_check_gradient(const flow_spec *spec, const nn_params *params,
                         const flow_train_options *options, const ad_check_options *check,
                         ad_error *error)
{
    flow_train_options used = options ? *options : flow_train_defaults();
    made_up_rows target = {&spec->network, 0}, source = {&spec->network, 1};
    used.train.batch = CHECKED_BATCH;
    used.train.compute.threads = 1;
    if (!flow_feed_present(&used.target)) {
        used.target = (flow_feed){.fill = make_up, .user = &target};
        if (spec->source == FLOW_SOURCE_DATA || spec->coupling == FLOW_PAIRED)
            used.source = (flow_feed){.fill = make_up, .user = &source};
    }
    flow_batches batches;
    bool ok = flow_batches_init(&batches, spec, &used, 0, error) &&
              flow_batches_prepare(&batches, 0, error) &&
              nn_check(params, flow_batches_loss, &batches, check, error);
    flow_batches_release(&batches);
    return ok;
}
