/* Tensors of random draws. */
#include "ad/walk.h"

typedef struct {
    const ad_tape *tape;
    bool normal;
    ad_stream stream;
    uint64_t first;
    void *data;
} drawing;

static void draw_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const drawing *job = context;
    const ad_random_kernels *kernels = job->tape->kernels->random;
    (job->normal ? kernels->normal : kernels->uniform)(job->stream, job->first + first, end - first,
                                                       ad_advance(job->tape, job->data, first));
}

static ad_tensor draw(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape,
                      bool normal)
{
    drawing job = {tape, normal, stream};
    ad_tensor x = ad_empty(tape, shape, &job.data);
    if (job.data) {
        int64_t size = ad_shape_size(shape);
        job.first = (uint64_t)first_row * (shape.rank ? size / shape.dims[0] : 1);
        ad_parallel(ad_threads_for(tape, 16 * size), size, draw_range, &job);
    }
    return x;
}

ad_tensor ad_uniform(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape)
{
    return draw(tape, stream, first_row, shape, false);
}

ad_tensor ad_normal(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape)
{
    return draw(tape, stream, first_row, shape, true);
}
