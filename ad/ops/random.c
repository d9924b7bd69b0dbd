/* Tensors of random draws. */
#include "ad/walk.h"
#include <math.h>

typedef struct {
    const ad_tape *tape;
    ad_law law;
    ad_stream stream;
    uint64_t first;
    void *data;
} drawing;

static void draw_range(int64_t first, int64_t end, int thread, void *context)
{
    (void)thread;
    const drawing *job = context;
    job->tape->kernels->random->fill(job->law, job->stream, job->first + first, end - first,
                                     ad_advance(job->tape, job->data, first));
}

static ad_tensor draw(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape,
                      ad_law law)
{
    drawing job = {tape, law, stream};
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
    return draw(tape, stream, first_row, shape, (ad_law){AD_DRAW_UNIFORM});
}

ad_tensor ad_normal(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape)
{
    return draw(tape, stream, first_row, shape, (ad_law){AD_DRAW_NORMAL});
}

ad_tensor ad_dropout_mask(ad_tape *tape, ad_stream stream, int64_t first_row, ad_shape shape,
                          double probability)
{
    int dropped = (int)fmin(round(probability * AD_MASK_LEVELS), AD_MASK_LEVELS - 1);
    return draw(tape, stream, first_row, shape, (ad_law){AD_DRAW_MASK, dropped});
}
