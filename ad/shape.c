#include "ad/node.h"
#include <inttypes.h>
#include <string.h>

int64_t ad_shape_size(ad_shape shape)
{
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        size *= shape.dims[axis];
    return size;
}

bool ad_shape_equal(ad_shape a, ad_shape b)
{
    return ad_same_shape(&a, &b);
}

ad_shape ad_shape_batch(int64_t rows, ad_shape item)
{
    if (item.rank >= AD_MAX_RANK)
        return AD_SHAPE(0); /* no tensor takes this shape, so the mistake is reported there */
    ad_shape batch = {item.rank + 1, {rows}};
    memcpy(batch.dims + 1, item.dims, (AD_MAX_RANK - 1) * sizeof *item.dims);
    return batch;
}

ad_shape_text ad_shape_format(ad_shape shape)
{
    ad_shape_text out = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape.rank && axis < AD_MAX_RANK; axis++)
        length += snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64,
                           axis ? ", " : "", shape.dims[axis]);
    out.text[length] = ']';
    return out;
}
