/* Checking every built-in op. */
#include "ad/op_cases.h"
#include <math.h>

typedef struct {
    const ad_op_case *op;
    int count;
    double worst;
} trial;

static ad_tensor first_order(const ad_tensor *inputs, void *user)
{
    return ad_op_case_apply(((const trial *)user)->op, inputs);
}

/* Made of derivatives in both modes, so that checking it checks the second ones. The sine gives
 * linear ops a second derivative to get right. */
static ad_tensor second_order(const ad_tensor *inputs, void *user)
{
    const trial *t = user;
    ad_tensor y = ad_sin(first_order(inputs, user)), gradients[AD_CASE_INPUTS];
    ad_vjp(y, ad_shift(y, 2), t->count, inputs, gradients);
    return ad_jvp(y, t->count, inputs, gradients);
}

static void note_error(const char *name, double error, bool passed, void *user)
{
    (void)name, (void)passed;
    trial *t = user;
    t->worst = fmax(t->worst, error);
}

static bool check_case(trial *t, ad_check_options options, ad_error *error)
{
    static const char *const names[AD_CASE_INPUTS] = {"input 1", "input 2", "input 3"};
    static const int64_t largest_sizes[] = {2, 5, 19};
    options.report = note_error;
    options.user = t;
    for (int round = 0; round < 3; round++) {
        ad_shape shapes[AD_CASE_INPUTS];
        ad_stream stream = ad_stream_named(options.seed, t->op->name, round);
        t->count = ad_op_case_shapes(t->op, stream, largest_sizes[round], shapes);
        ad_check_input inputs[AD_CASE_INPUTS];
        for (int i = 0; i < t->count; i++)
            inputs[i] = (ad_check_input){names[i], shapes[i]};
        if (!ad_check(first_order, t, t->count, inputs, &options, error) ||
            (round < 2 && !ad_check(second_order, t, t->count, inputs, &options, error)))
            return false;
    }
    return true;
}

bool ad_check_ops(const ad_check_options *options, ad_error *error)
{
    ad_check_options chosen = options ? *options : (ad_check_options){0};
    bool all_passed = true;
    for (int index = 0; ad_op_case_at(index); index++) {
        trial t = {ad_op_case_at(index)};
        ad_error why;
        bool passed = check_case(&t, chosen, &why);
        if (chosen.report)
            chosen.report(t.op->name, t.worst, passed, chosen.user);
        if (!passed && all_passed)
            all_passed = ad_fail_as(error, why.kind, "%s: %s", t.op->name, why.message);
    }
    return all_passed;
}
