#include "flows/training/batches.h"

enum { CHECKED_BATCH = 16 };

/* Draws of the source serve as data too, since they lie in the right space. Tokens may not. */
static ad_tensor make_up_points(const flow_definition *flow, ad_tape *tape, const char *name)
{
    flow_join x = flow_join_begin(flow, tape);
    FLOW_EACH_BLOCK (term, flow) {
        const flow_space *space = term->block.vocabulary ? &flow_uniform_tokens : term->block.space;
        flow_join_add(&x, space->draw(&term->block, tape, ad_stream_named(0, name, term->first), 0,
                                      AD_SHAPE(CHECKED_BATCH, term->block.size)));
    }
    return flow_join_end(&x);
}

static flow_pairs *make_up_rows(const flow_spec *spec, ad_error *error)
{
    flow_definition flow;
    ad_tape *tape = flow_define(&flow, spec, error) ? ad_tape_create(NULL, error) : NULL;
    flow_pairs *rows = tape ? flow_pairs_create(&flow, CHECKED_BATCH, error) : NULL;
    if (rows) {
        flow_draws draws = {make_up_points(&flow, tape, "x0"), make_up_points(&flow, tape, "x1")};
        if (spec->network.conditions)
            draws.given.condition = ad_normal(tape, ad_stream_named(0, "conditions", 0), 0,
                                              AD_SHAPE(CHECKED_BATCH, spec->network.conditions));
        flow_pairs_store(&flow, rows, 0, draws);
        for (int i = 0; spec->network.classes && i < CHECKED_BATCH; i++)
            ((int *)rows->target.labels)[i] = i % spec->network.classes;
    }
    if (rows && !ad_tape_ok(tape, error)) {
        flow_pairs_free(rows);
        rows = NULL;
    }
    ad_tape_free(tape);
    flow_release(&flow);
    return rows;
}

bool flow_check_gradient(const flow_spec *spec, const nn_params *params,
                         const flow_train_options *options, const ad_check_options *check,
                         ad_error *error)
{
    flow_train_options used = options ? *options : flow_train_defaults();
    used.train.batch = CHECKED_BATCH;
    used.train.compute.threads = 1;
    used.train.team = (nn_team){0};
    flow_pairs *made_up = NULL;
    if (!flow_feed_present(&used.target)) {
        made_up = make_up_rows(spec, error);
        if (!made_up)
            return false;
        used.target = made_up->target;
        if (spec->source == FLOW_SOURCE_DATA || spec->coupling == FLOW_PAIRED)
            used.source = made_up->source;
    }
    flow_batches batches;
    bool ok = flow_batches_init(&batches, spec, &used, 0, error) &&
              flow_batches_prepare(&batches, 0, error) &&
              nn_check(params, flow_batches_loss, &batches, check, error);
    flow_batches_release(&batches);
    flow_pairs_free(made_up);
    return ok;
}
