/* An op of your own: snake(x, a) = x + sin(a x)^2 / a. Its value and its slopes are all that it
 * declares. Both modes, higher derivatives and the checker follow from those. */
#include <math.h>
#include <tapeflow/ad.h>

/* `a` has one entry for each feature of x. */
static ad_shape snake_shape(const ad_call *call)
{
    if (!ad_shape_equal(ad_shape_of(call->inputs[1]), AD_SHAPE(ad_dim(call->inputs[0], -1))))
        return ad_reject(call, "it needs one frequency per feature");
    return ad_shape_of(call->inputs[0]);
}

static void snake_forward(const ad_call *call, void *output)
{
    const void *xs = ad_data(call->inputs[0]), *frequencies = ad_data(call->inputs[1]);
    int64_t size = ad_size(call->output), features = ad_size(call->inputs[1]);
    for (int64_t i = 0; i < size; i++) {
        double x = ad_load(call->dtype, xs, i), a = ad_load(call->dtype, frequencies, i % features);
        ad_store(call->dtype, output, i, x + pow(sin(a * x), 2) / a);
    }
}

/* Written with ops, so that it can be differentiated in its turn. */
static ad_tensor snake_slope(const ad_call *call, int input)
{
    ad_tensor x = call->inputs[0], a = call->inputs[1];
    ad_tensor slope_in_x = ad_shift(ad_sin(ad_scale(ad_mul(a, x), 2)), 1);
    return input == 0 ? slope_in_x : ad_div(ad_sub(ad_mul(x, slope_in_x), call->output), a);
}

static ad_tensor snake(const ad_tensor *inputs, void *user)
{
    (void)user;
    static const ad_op op = {"snake", AD_POINTWISE, .shape = snake_shape, .forward = snake_forward,
                             .slope = snake_slope};
    return ad_apply(&op, 2, inputs, NULL, 0);
}

static ad_tensor snake_gradient(const ad_tensor *inputs, void *user)
{
    return ad_grad(snake(inputs, user), inputs[0]);
}

static void report(const char *name, double error, bool passed, void *what)
{
    printf("%s in %s: error %.1e, %s\n", (char *)what, name, error, passed ? "right" : "wrong");
}

int main(void)
{
    ad_error error;
    ad_check_input inputs[] = {{"x", AD_SHAPE(5, 3)}, {"a", AD_SHAPE(3), (double[]){0.5, 1, 2}}};
    ad_check_options first = {.report = report, .user = "first derivative"};
    ad_check_options second = {.report = report, .user = "second derivative"};
    if (ad_check(snake, NULL, 2, inputs, &first, &error) &&
        ad_check(snake_gradient, NULL, 2, inputs, &second, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
