/* The loss of some rows: the examples, one call of the network, and each term's objective. */
#include "flows/training/batches.h"

/* The user's examples, as those of the flow's one term. NULL if the tape has failed. */
static flow_example *hooked_examples(const flow_batches *batches, ad_tape *tape, nn_slice rows,
                                     ad_tensor *x, flow_conditioning *given)
{
    const flow_hooks *hooks = &batches->options.hooks;
    flow_examples own = hooks->examples(tape, rows, hooks->user);
    ad_shape shape = ad_shape_batch(rows.count, batches->flow.network.sample);
    if (!ad_present(own.t) || !ad_present(own.x) || !ad_present(own.u) ||
        !ad_shape_equal(ad_shape_of(own.t), AD_SHAPE(rows.count, 1)) ||
        !ad_shape_equal(ad_shape_of(own.x), shape) || !ad_shape_equal(ad_shape_of(own.u), shape))
        ad_tape_fail(tape, "the examples hook must give a t of shape %s, and x and u of shape %s",
                     ad_shape_format(AD_SHAPE(rows.count, 1)).text, ad_shape_format(shape).text);
    flow_example *example = ad_tape_ok(tape, NULL) ? ad_tape_alloc(tape, sizeof *example) : NULL;
    if (!example)
        return NULL;
    *x = ad_flatten(own.x);
    *given = (flow_conditioning){own.condition, own.label};
    *example = (flow_example){
        &batches->flow, batches->flow.terms, {own.t}, .x = *x, .target = ad_flatten(own.u)};
    return example;
}

static ad_tensor hooked_loss(const flow_hooks *hooks, const nn_field_input *in,
                             const flow_example *example, ad_tensor prediction)
{
    ad_shape shape = ad_shape_of(in->x);
    flow_examples seen = {in->t, in->x, ad_reshape(example->target, shape), in->condition,
                          in->label};
    ad_tensor loss = hooks->loss(ad_reshape(prediction, shape), &seen, hooks->user);
    return ad_present(loss) ? ad_flatten(loss)
                            : ad_tape_fail(in->t.tape, "the loss hook returned no tensor");
}

ad_tensor flow_batches_loss(nn_scope *net, nn_slice rows, void *user)
{
    const flow_batches *batches = user;
    const flow_definition *flow = &batches->flow;
    const flow_hooks *hooks = &batches->options.hooks;
    ad_tape *tape = nn_tape(net);
    ad_tensor x;
    flow_conditioning given;
    flow_example *examples;
    if (hooks->examples) {
        examples = hooked_examples(batches, tape, rows, &x, &given);
    } else {
        flow_path_draws draws = flow_batches_draw(batches, tape, rows, &given);
        examples = flow_make_examples(flow, &draws, &x);
    }
    if (!examples)
        return ad_tape_fail(tape, "no examples");

    flow_training_call call = {net, rows, flow_input(flow, examples->at.t, x, given),
                               &batches->options, batches->antithetic};
    const flow_objective *first = flow->terms->objective;
    ad_tensor outputs = first->predict ? first->predict(&call, examples)
                                       : nn_network_apply(&flow->network, net, call.in);
    flow_join losses = flow_join_begin(flow, tape);
    for (const flow_example *e = examples; e < examples + flow->term_count; e++) {
        ad_tensor prediction = flow_prediction_of(e->term, outputs, e->x);
        ad_tensor loss = hooks->loss && e == examples ? hooked_loss(hooks, &call.in, e, prediction)
                                                      : e->term->objective->loss(e, prediction);
        flow_join_add(&losses, flow_unknown_part(e->known, loss));
    }
    return flow_join_end(&losses);
}
