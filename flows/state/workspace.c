#include "flows/state/workspace.h"
#include "ad/support.h"
#include <string.h>

enum { NARROW = 8 }; /* rows too short to be worth a call each */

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

static inline double element(flow_array_type type, const void *array, int64_t at)
{
    return type == FLOW_DOUBLES ? ((const double *)array)[at]
           : type == FLOW_INTS  ? ((const int *)array)[at]
                                : ((const int8_t *)array)[at];
}

ad_tensor flow_gather(ad_tape *tape, flow_picks rows, flow_array_type type, const void *array,
                      int64_t width, int64_t stride)
{
    void *values;
    ad_tensor x = ad_empty(tape, AD_SHAPE(rows.count, width), &values);
    ad_dtype dtype = ad_tape_settings(tape).dtype;
    for (int64_t i = 0; values && i < rows.count; i++) {
        int64_t first = (rows.picked ? rows.picked[i] : i) * stride;
        if (type == FLOW_DOUBLES && width > NARROW)
            ad_convert(dtype, (char *)values + i * width * ad_dtype_size(dtype), AD_F64,
                       (const double *)array + first, width);
        else
            for (int64_t k = 0; k < width; k++)
                ad_store(dtype, values, i * width + k, element(type, array, first + k));
    }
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
