#include "flows/state/workspace.h"
#include "ad/support.h"
#include <string.h>

bool flow_workspace_open(flow_workspace *work, int threads, ad_error *error)
{
    ad_tape_options options = {.dtype = AD_F64, .threads = threads};
    *work = (flow_workspace){ad_tape_create(&options, error)};
    return work->tape != NULL;
}

bool flow_workspace_close(flow_workspace *work, ad_error *error)
{
    bool ok = work->tape && ad_tape_ok(work->tape, error);
    ad_tape_free(work->tape);
    ad_arena_free(&work->arrays);
    return ok;
}

void flow_workspace_reset(flow_workspace *work)
{
    ad_tape_reset(work->tape);
    ad_arena_rewind(&work->arrays, 0);
}

void *flow_take(flow_workspace *work, int64_t count, size_t size)
{
    void *memory = ad_tape_ok(work->tape, NULL) ? ad_arena_take(&work->arrays, count * size) : NULL;
    if (!memory)
        ad_tape_fail_as(work->tape, AD_ERROR_MEMORY, "out of memory");
    return memory;
}

void *flow_take_zeros(flow_workspace *work, int64_t count, size_t size)
{
    void *memory = flow_take(work, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

/* It is inlined so that the common types get loops of their own. */
static inline __attribute__((always_inline)) void copy_rows(ad_dtype dtype, void *restrict to,
                                                            flow_picks rows, flow_array_type type,
                                                            const void *restrict array,
                                                            int64_t width, int64_t stride)
{
    for (int64_t i = 0; i < rows.count; i++) {
        int64_t first = (rows.picked ? rows.picked[i] : i) * stride;
        for (int64_t k = 0; k < width; k++)
            ad_store(dtype, to, i * width + k,
                     type == FLOW_DOUBLES ? ((const double *)array)[first + k]
                     : type == FLOW_INTS  ? ((const int *)array)[first + k]
                                          : ((const int8_t *)array)[first + k]);
    }
}

ad_tensor flow_gather(ad_tape *tape, flow_picks rows, flow_array_type type, const void *array,
                      int64_t width, int64_t stride)
{
    void *values;
    ad_tensor x = ad_empty(tape, AD_SHAPE(rows.count, width), &values);
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    if (values && dtype == AD_F32 && type == FLOW_DOUBLES)
        copy_rows(AD_F32, values, rows, FLOW_DOUBLES, array, width, stride);
    else if (values)
        copy_rows(dtype, values, rows, type, array, width, stride);
    return x;
}

void flow_convert_rows(ad_dtype to_type, void *to, int64_t to_stride, ad_dtype from_type,
                       const void *from, int64_t from_stride, int64_t count, int64_t width)
{
    if (to_stride == width && from_stride == width)
        ad_convert(to_type, to, from_type, from, count * width);
    else
        for (int64_t k = 0; k < width; k++)
            for (int64_t i = 0; i < count; i++)
                ad_store(to_type, to, i * to_stride + k,
                         ad_load(from_type, from, i * from_stride + k));
}

bool flow_scatter(ad_tensor x, double *array, int64_t stride)
{
    const void *values = ad_data(x);
    int64_t width = ad_dim(x, 1);
    if (values)
        flow_convert_rows(AD_F64, array, stride, ad_tape_settings(x.tape).dtype, values, width,
                          ad_dim(x, 0), width);
    return values != NULL;
}
