/* The gradient checker. The function's output is weighted at random and summed, and that scalar's
 * derivatives from each kind of sweep are compared with central differences. */
#include "ad/node.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CHECKED_ONE_BY_ONE = 12, RANDOM_DIRECTIONS = 3 };

typedef struct {
    ad_function function;
    void *user;
    int count;
    const ad_check_input *inputs;
    ad_check_options options;

    ad_tape *base, *shifted; /* the run that is differentiated, and the displaced ones */
    ad_arena memory;
    ad_tensor *variables, *displaced, *pulled, output, weights;
    double **gradients, total_norm;
    size_t function_end; /* the function's own tensors lie below this */
} checker;

static double dot(const double *a, const double *b, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; a && b && i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double weighted(const checker *c, ad_tensor output)
{
    bool comparable = ad_data(output) && ad_size(output) == ad_size(c->weights);
    return comparable ? dot(ad_data(output), ad_data(c->weights), ad_size(output)) : NAN;
}

static ad_tensor noise(const checker *c, const char *name, int index, ad_shape shape)
{
    return ad_normal(c->base, ad_stream_named(c->options.seed, name, index), 0, shape);
}

/* Makes the inputs first and then calls the function, as each displaced run will. */
static bool differentiate(checker *c)
{
    c->variables = ad_arena_array(&c->memory, c->count, 3 * sizeof(ad_tensor));
    c->gradients = ad_arena_array(&c->memory, c->count, sizeof(double *));
    if (!c->variables || !c->gradients)
        return false;
    c->displaced = c->variables + c->count;
    c->pulled = c->displaced + c->count;
    for (int i = 0; i < c->count; i++) {
        const ad_check_input *input = &c->inputs[i];
        ad_tensor start = input->values ? ad_from_doubles(c->base, input->shape, input->values)
                                        : noise(c, "values", i, input->shape);
        c->gradients[i] = ad_arena_array(&c->memory, ad_size(start), sizeof(double));
        if (!c->gradients[i])
            return false;
        c->variables[i] = ad_parameter(c->base, input->shape, ad_data(start), c->gradients[i]);
    }
    c->output = c->function(c->variables, c->user);
    if (c->output.tape != c->base)
        ad_tape_fail(c->base, "the function returned no tensor from its inputs' tape");
    c->function_end = c->base->count;
    c->weights = noise(c, "weights", 0, ad_shape_of(c->output));
    if (!ad_backward(ad_mul(c->output, c->weights)))
        return false;
    ad_vjp(c->output, c->weights, c->count, c->variables, c->pulled);
    for (int i = 0; i < c->count; i++)
        c->total_norm += dot(c->gradients[i], c->gradients[i], ad_size(c->variables[i]));
    c->total_norm = sqrt(c->total_norm);
    return !c->base->failed;
}

/* The weighted output with one input moved by `step` times the direction. */
static double displaced_value(const checker *c, int input, const double *direction, double step)
{
    ad_tape_reset(c->shifted);
    for (int i = 0; i < c->count; i++) {
        const double *values = ad_data(c->variables[i]);
        double *moved; /* an unused tensor for the other inputs keeps the two tapes in step */
        ad_empty(c->shifted, i == input ? c->inputs[i].shape : (ad_shape){0}, (void **)&moved);
        for (int64_t j = 0; i == input && moved && j < ad_size(c->variables[i]); j++)
            moved[j] = values[j] + step * direction[j];
        c->displaced[i] =
            ad_parameter(c->shifted, c->inputs[i].shape, i == input ? moved : values, NULL);
    }
    return weighted(c, c->function(c->displaced, c->user));
}

/* How far the claimed slope is from central differences. No one step suits every function: a long
 * one can cross a kink, and a short one drowns in rounding. A wrong slope fails them all. */
static double difference_error(const checker *c, int input, const double *direction, double enough)
{
    static const double steps[] = {1e-5, 1e-6, 1e-7, 1e-4, 1e-8};
    double claimed = dot(c->gradients[input], direction, ad_size(c->variables[input]));
    double best = INFINITY;
    for (size_t i = 0; i < sizeof steps / sizeof *steps && best > enough; i++) {
        double rise = displaced_value(c, input, direction, steps[i]) -
                      displaced_value(c, input, direction, -steps[i]);
        best = fmin(best, fabs(rise / (2 * steps[i]) - claimed));
    }
    return best;
}

/* The norm of the gradient's error: exact over the coordinates, or estimated along standard normal
 * directions, where each error has that norm as its standard deviation. */
static double gradient_error(const checker *c, int input, double enough)
{
    int64_t size = ad_size(c->variables[input]);
    bool one_by_one = size <= MOST_CHECKED_ONE_BY_ONE;
    double squares = 0;
    for (int i = 0; i < (one_by_one ? size : RANDOM_DIRECTIONS); i++) {
        double unit[MOST_CHECKED_ONE_BY_ONE] = {0};
        unit[i] = 1;
        const double *direction =
            one_by_one ? unit : ad_data(noise(c, "direction", i, c->inputs[input].shape));
        squares += direction ? pow(difference_error(c, input, direction, enough), 2) : NAN;
    }
    return sqrt(one_by_one ? squares : squares / RANDOM_DIRECTIONS);
}

/* How far forward mode is from the gradient; 0 if it meets an op that has only a reverse rule. */
static double forward_error(const checker *c, int input)
{
    ad_tensor x = c->variables[input], tangent = noise(c, "tangent", input, ad_shape_of(x));
    double expected = dot(c->gradients[input], ad_data(tangent), ad_size(x));
    double recorded = weighted(c, ad_jvp(c->output, 1, &x, &tangent));
    if (c->base->lacks_push) {
        c->base->failed = c->base->lacks_push = false;
        return 0;
    }
    return hypot(recorded - expected,
                 weighted(c, ad_jvp_constant(c->output, 1, &x, &tangent)) - expected);
}

/* How far the other sweeps are from the gradient that differences have tested. */
static double sweep_error(const checker *c, int input)
{
    double forward = forward_error(c, input);
    ad_tensor x = c->variables[input];
    ad_tensor gradient = ad_from_doubles(c->base, ad_shape_of(x), c->gradients[input]);
    double reverse = ad_value(ad_sum_all(ad_square(ad_sub(c->pulled[input], gradient))), 0);
    return sqrt(forward * forward + reverse);
}

static double relative_error(const checker *c, int input)
{
    const double *gradient = c->gradients[input];
    /* An input may rightly have no effect, so its scale never falls far below the others'. */
    double norm = sqrt(dot(gradient, gradient, ad_size(c->variables[input])));
    double scale = fmax(fmax(norm, 1e-3 * c->total_norm), 1e-300);
    ad_mark mark = ad_tape_mark(c->base);
    double error =
        gradient_error(c, input, 0.05 * c->options.tolerance * scale) + sweep_error(c, input);
    ad_tape_rewind(c->base, mark);
    return error / scale;
}

/* The largest error over the inputs, whose index goes to `*worst`. NaN counts as infinite. */
static double run(checker *c, int *worst, ad_error *error)
{
    ad_tape_options options = {.dtype = AD_F64, .tier = c->options.tier, .threads = 1};
    c->base = ad_tape_create(&options, error);
    c->shifted = c->base ? ad_tape_create(&options, error) : NULL;
    if (!c->shifted)
        return NAN;
    c->shifted->held = c->base;
    double largest = 0;
    bool ready = differentiate(c);
    for (int i = 0; ready && i < c->count && !c->base->failed; i++) {
        double found = relative_error(c, i);
        found = isnan(found) ? INFINITY : found;
        if (c->options.report && !c->base->failed)
            c->options.report(c->inputs[i].name, found, found <= c->options.tolerance,
                              c->options.user);
        *worst = found > largest ? i : *worst;
        largest = fmax(largest, found);
    }
    return ad_arena_ok(&c->memory, error) && ad_tape_ok(c->base, error) &&
                   ad_tape_ok(c->shifted, error)
               ? largest
               : NAN;
}

static void release(checker *c)
{
    ad_arena_free(&c->memory);
    ad_tape_free(c->base);
    ad_tape_free(c->shifted);
}

/* ---- Finding the op at fault ---- */

/* One recorded op again, with its differentiable inputs replaced. */
static ad_tensor lone_op(const ad_tensor *variables, void *user)
{
    const ad_node *node = user;
    ad_tensor inputs[AD_MAX_INPUTS];
    for (int i = 0; i < node->call.count; i++) {
        const ad_node *original = ad_input(&node->call, i);
        inputs[i] = ad_is_constant_input(node->op, i)
                        ? ad_from_doubles(variables[i].tape, original->shape, original->data)
                        : variables[i];
    }
    return ad_apply(node->op, node->call.count, inputs, node->call.settings, node->settings_size);
}

static bool fails_alone(const checker *whole, ad_node *node, double nudge)
{
    ad_check_input inputs[AD_MAX_INPUTS];
    for (int i = 0; i < node->call.count; i++) {
        ad_shape shape = ad_input(&node->call, i)->shape;
        ad_tensor offset = ad_scale(ad_abs(noise(whole, "nudge", i, shape)), nudge);
        inputs[i] = (ad_check_input){"", shape, ad_data(ad_add(node->call.inputs[i], offset))};
    }
    checker c = {lone_op, node, node->call.count, inputs, whole->options};
    c.options.report = NULL;
    int worst = 0;
    bool wrong = run(&c, &worst, NULL) > c.options.tolerance;
    release(&c);
    return wrong;
}

/* A sound op fails alone too if its inputs sit exactly on a kink, but not when they are nudged. */
static const ad_node *find_culprit(const checker *whole)
{
    ad_mark mark = ad_tape_mark(whole->base);
    for (size_t index = 0; index < whole->function_end; index++) {
        ad_node *node = whole->base->nodes[index];
        if (node->watched && node->call.count > 0 && node->call.count <= AD_MAX_INPUTS &&
            fails_alone(whole, node, 0) && fails_alone(whole, node, 1e-3))
            return node;
        ad_tape_rewind(whole->base, mark);
    }
    return NULL;
}

bool ad_check(ad_function function, void *user, int count, const ad_check_input *inputs,
              const ad_check_options *options, ad_error *error)
{
    if (count < 1)
        return ad_fail(error, "there is no input to check");
    checker c = {function, user, count, inputs, options ? *options : (ad_check_options){0}};
    if (c.options.tolerance <= 0)
        c.options.tolerance = 1e-6;
    int worst = 0;
    double largest = run(&c, &worst, error);
    bool passed = largest <= c.options.tolerance;
    if (largest > c.options.tolerance) {
        const ad_node *culprit = find_culprit(&c);
        ad_fail_as(error, AD_ERROR_CHECK,
                   "the derivative in \"%s\" is off by %.2g of its norm%s%s%s", inputs[worst].name,
                   largest, culprit ? ": the op \"" : "", culprit ? culprit->op->name : "",
                   culprit ? "\" is at fault" : "");
    } else if (passed && c.total_norm == 0) {
        passed = ad_fail_as(error, AD_ERROR_CHECK,
                            "the gradient is zero throughout, so the check proves nothing");
    }
    release(&c);
    return passed;
}
