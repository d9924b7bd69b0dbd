/* Group normalisation. Its Jacobian is symmetric, so one fused product serves both modes, and its
 * definition serves the higher orders. */
#include "ad/kernels/vision.h"
#include "ad/node.h"

typedef struct {
    int64_t groups;
    double epsilon;
} grouping;

typedef struct {
    const ad_tape *tape;
    void (*kernel)(const ad_groups *groups);
    ad_groups first;
} batch;

static void run_images(int64_t first, int64_t end, int thread, void *context)
{
    const batch *job = context;
    ad_groups image = job->first;
    image.scratch =
        ad_advance(job->tape, image.scratch, thread * AD_GROUP_SCRATCH * image.channels);
    for (int64_t row = first; row < end; row++) {
        int64_t offset = row * image.pixels * image.channels;
        image.x = ad_advance(job->tape, job->first.x, offset);
        image.vector = ad_advance(job->tape, job->first.vector, offset);
        image.out = ad_advance(job->tape, job->first.out, offset);
        job->kernel(&image);
    }
}

/* A second input is the vector for the Jacobian. */
static void forward(const ad_call *call, void *output)
{
    const grouping *how = call->settings;
    const ad_node *x = ad_input(call, 0);
    const ad_group_kernels *kernels = call->tape->kernels->group;
    int64_t rows = x->shape.dims[0], channels = x->shape.dims[x->shape.rank - 1];
    int threads = ad_threads_for(call->tape, 4 * x->size);
    void *scratch =
        ad_tape_alloc(call->tape, threads * channels * AD_GROUP_SCRATCH * call->tape->element_size);
    batch job = {call->tape,
                 call->count > 1 ? kernels->normalize_product : kernels->normalize,
                 {x->size / rows / channels, channels, how->groups, how->epsilon, x->data,
                  ad_input(call, call->count - 1)->data, output, scratch}};
    if (scratch)
        ad_parallel(threads, rows, run_images, &job);
}

static ad_shape grouped_shape(const ad_call *call)
{
    int64_t groups = ((const grouping *)call->settings)->groups;
    ad_shape shape = ad_input(call, 0)->shape;
    if (shape.rank < 2)
        return ad_reject(call, "x needs an axis for rows and one for channels");
    if (groups < 1 || shape.dims[shape.rank - 1] % groups)
        return ad_reject(call, "the channels do not split into %d groups", (int)groups);
    return shape;
}

static ad_tensor product_definition(const ad_call *call)
{
    const grouping *how = call->settings;
    ad_tensor x = call->inputs[0];
    ad_shape split = AD_SHAPE(ad_dim(x, 0), -1, how->groups, ad_dim(x, -1) / how->groups);
    ad_shape each = AD_SHAPE(ad_dim(x, 0), 1, how->groups, 1);
    ad_tensor vector = ad_reshape(call->inputs[1], split);
    x = ad_reshape(x, split);
    x = ad_sub(x, ad_mean_to(x, each));
    vector = ad_sub(vector, ad_mean_to(vector, each));
    ad_tensor variance = ad_shift(ad_mean_to(ad_square(x), each), how->epsilon);
    ad_tensor along = ad_mul(x, ad_div(ad_mean_to(ad_mul(x, vector), each), variance));
    return ad_reshape(ad_div(ad_sub(vector, along), ad_sqrt(variance)), ad_input(call, 0)->shape);
}

static ad_tensor pull(const ad_call *call, int input, ad_tensor vector)
{
    static const ad_op op = {"group_norm_product", .forward = forward,
                             .definition = product_definition};
    return ad_apply(&op, 2, (ad_tensor[]){call->inputs[input], vector}, call->settings,
                    sizeof(grouping));
}

ad_tensor ad_group_norm(ad_tensor x, int groups, double epsilon)
{
    static const ad_op op = {"group_norm", AD_SYMMETRIC, .shape = grouped_shape, .forward = forward,
                             .pull = pull};
    return ad_apply(&op, 1, &x, &(grouping){groups, epsilon}, sizeof(grouping));
}
