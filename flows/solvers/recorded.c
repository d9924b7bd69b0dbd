/* A solve whose every step stays on the caller's tape, so that it has derivatives like any op. */
#include "flows/solvers/sampler.h"
#include <math.h>

/* Its coefficients are worked out in float64, and are constants of the caller's tape. */
static ad_tensor drift_at(const flow_field *field, double t, ad_tensor x, flow_conditioning given)
{
    flow_workspace_reset(field->work);
    flow_drift c = flow_drift_at(field, (flow_states){{1}, &t});
    ad_shape column = AD_SHAPE(ad_dim(x, 0), 1);
    for (int i = 0; i < FLOW_COEFFICIENTS; i++)
        if (ad_present(c.of[i]))
            c.of[i] = ad_full(x.tape, column, ad_value(c.of[i], 0));
        else if (i == FLOW_TIME)
            c.of[i] = ad_full(x.tape, column, t);
    ad_error error;
    if (!ad_tape_ok(field->work->tape, &error))
        return ad_tape_fail_as(x.tape, error.kind, "%s", error.message);
    return flow_field_drift(field, c, x, given, &(ad_tensor){0});
}

static ad_tensor take_step(const flow_field *field, double t, double h, ad_tensor x,
                           flow_conditioning given)
{
    const flow_tableau *tableau = flow_solver_of(field->options)->tableau;
    ad_tensor rates[FLOW_MOST_STAGES], trial = x;
    for (int stage = 0; stage < tableau->stages; stage++) {
        double time = fmin(fmax(t + tableau->nodes[stage] * h, 0), 1);
        rates[stage] = drift_at(field, time, trial, given);
        trial = x;
        for (int s = 0; s <= stage; s++)
            if (tableau->weights[stage][s] != 0)
                trial =
                    ad_mul_add(ad_scalar(x.tape, h * tableau->weights[stage][s]), rates[s], trial);
    }
    return flow_unless_known(given.known, flow_project(field->flow, trial), x);
}

static bool has_shape(ad_tensor x, ad_shape shape, bool is_taken)
{
    return is_taken ? ad_present(x) && ad_shape_equal(ad_shape_of(x), shape) : !ad_present(x);
}

static const char *why_not(const flow_sampler *sampler, flow_tensors rows)
{
    const flow_definition *flow = &sampler->flow;
    const nn_network *network = &flow->spec.network;
    int64_t count = ad_dim(rows.x, 0);
    if (flow_solver_of(&sampler->options)->is_adaptive || sampler->options.diffusion != 0 ||
        flow->tokens)
        return "equal steps of an ODE, without tokens: set `steps`";
    if (!ad_present(rows.x) || ad_size(rows.x) != count * flow->d)
        return "an x that has one point in each row";
    if (!has_shape(rows.condition, AD_SHAPE(count, network->conditions), network->conditions) ||
        !has_shape(rows.label, AD_SHAPE(count), network->classes))
        return "just the conditions [rows, conditions] and labels [rows] that the flow takes";
    if (ad_present(rows.known) && (!flow->network.known || ad_size(rows.known) != count * flow->d))
        return "a flow that takes known entries, and a flag for each entry, to be given any";
    return NULL;
}

static flow_conditioning conditioning_of(const flow_definition *flow, flow_tensors rows)
{
    flow_conditioning given = flow_gather_conditioning(
        flow, rows.x.tape, (flow_picks){ad_dim(rows.x, 0)}, NULL, NULL, NULL);
    given.condition = rows.condition;
    given.label = ad_present(rows.label) ? rows.label : given.label;
    given.known = ad_present(rows.known) ? ad_flatten(rows.known) : given.known;
    return flow_drop_conditions(flow, given, AD_NONE);
}

ad_tensor flow_move_on_tape(const flow_sampler *sampler, nn_scope *net, flow_tensors rows)
{
    const char *lack = sampler && net ? why_not(sampler, rows) : "a sampler and a scope";
    if (lack)
        return ad_tape_fail(rows.x.tape, "a solve on a tape needs %s", lack);
    flow_workspace work;
    ad_error error;
    if (!flow_workspace_open(&work, 1, &error))
        return ad_tape_fail_as(rows.x.tape, error.kind, "%s", error.message);
    const flow_sample_options *options = &sampler->options;
    double h = (options->to - options->from) / options->steps;
    flow_field field = {&sampler->flow,
                        options,
                        net,
                        &work,
                        .retiming = sampler->retiming,
                        .leap = options->solver == FLOW_JUMP ? h : 0};
    flow_conditioning given = conditioning_of(field.flow, rows);
    ad_tensor x = ad_flatten(rows.x);
    for (int step = 0; step < options->steps && ad_tape_ok(x.tape, NULL); step++)
        x = take_step(&field, options->from + step * h, h, x, given);
    flow_workspace_close(&work, NULL);
    return ad_reshape(x, ad_shape_of(rows.x));
}

static ad_tensor solve_made_up_rows(nn_scope *net, nn_slice rows, void *user)
{
    const flow_sampler *sampler = user;
    const nn_network *network = &sampler->flow.spec.network;
    ad_tape *tape = nn_tape(net);
    flow_tensors start = {
        flow_draw_source(&sampler->flow, tape, ad_stream_named(0, "start", 0), rows)};
    if (network->conditions)
        start.condition = ad_normal(tape, ad_stream_named(0, "conditions", 0), rows.first,
                                    AD_SHAPE(rows.count, network->conditions));
    if (network->classes)
        start.label = ad_full(tape, AD_SHAPE(rows.count), 0);
    return flow_move_on_tape(sampler, net, start);
}

bool flow_check_solve_gradient(const flow_spec *spec, const nn_params *params,
                               const ad_check_options *check, ad_error *error)
{
    flow_sample_options options = flow_sample_defaults();
    options.solver = FLOW_EULER;
    options.steps = 2;
    flow_sampler *sampler = flow_sampler_create(spec, params, &options, error);
    bool ok = sampler && nn_check(params, solve_made_up_rows, sampler, check, error);
    flow_sampler_free(sampler);
    return ok;
}
