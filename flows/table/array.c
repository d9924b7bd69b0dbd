/* Arrays of numbers, from any format, as columns or images. */

#include "flows/table/table.h"
#include <float.h>
#include <inttypes.h>

const char *const flow_element_codes[] = {"f8", "f4", "f2", "u1", "u2", "u4",
                                          "u8", "i1", "i2", "i4", "i8", NULL};

size_t flow_element_size(flow_element element)
{
    return (size_t)(flow_element_codes[element][1] - '0');
}

static double load_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

double flow_load_rare_element(flow_element element, const char *at)
{
    switch (element) {
    case FLOW_FLOAT16:
        return load_half(*(const uint16_t *)at);
    case FLOW_UINT16:
        return *(const uint16_t *)at;
    case FLOW_UINT32:
        return *(const uint32_t *)at;
    case FLOW_UINT64:
        return (double)*(const uint64_t *)at;
    case FLOW_INT8:
        return *(const int8_t *)at;
    case FLOW_INT16:
        return *(const int16_t *)at;
    case FLOW_INT32:
        return *(const int32_t *)at;
    default:
        return (double)*(const int64_t *)at;
    }
}

bool flow_element_is_rounded(flow_element element, const char *at)
{
    if (element != FLOW_INT64 && element != FLOW_UINT64)
        return false;
    uint64_t size = *(const uint64_t *)at;
    size = element == FLOW_INT64 && size >> 63 ? -size : size;
    return size && size >> __builtin_ctzll(size) >> DBL_MANT_DIG;
}

bool flow_array_check(flow_array array, ad_error *error)
{
    ad_shape shape = array.shape;
    if (shape.rank < 1 || shape.rank > AD_MAX_RANK)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "the array has %d axes, but a table has 1 or 2, and others have up to %d",
                          shape.rank, AD_MAX_RANK);
    if (shape.rank > 4 && array.column_major)
        return ad_fail_as(error, AD_ERROR_DATA, "an array of over 4 axes must be saved in C order");
    double size = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 1)
            return ad_fail_as(error, AD_ERROR_DATA, "the array of shape %s is empty",
                              ad_shape_format(shape).text);
        size *= (double)shape.dims[axis];
    }
    int widest = shape.rank > 2 ? FLOW_MAX_IMAGE_VALUES : FLOW_MAX_COLUMNS;
    if (shape.dims[0] > FLOW_MAX_ROWS || size > (double)shape.dims[0] * widest ||
        size > (double)FLOW_MAX_CELLS)
        return ad_fail_as(
            error, AD_ERROR_DATA,
            "the shape %s is past the limit of %d rows, %d values in each and %" PRId64 " in all",
            ad_shape_format(shape).text, FLOW_MAX_ROWS, widest, FLOW_MAX_CELLS);
    return true;
}

static bool check_values(const flow_table *table, flow_array array, ad_error *error)
{
    bool is_long = array.element == FLOW_INT64 || array.element == FLOW_UINT64;
    if (array.element > FLOW_FLOAT16 && !(is_long && array.shape.rank > 2))
        return true;
    int64_t count = ad_shape_size(array.shape), rows = array.shape.dims[0], width = count / rows;
    int64_t size = (int64_t)flow_element_size(array.element);
    for (int64_t i = 0; i < count; i++) {
        double value = flow_load_element(array.element, table->storage + i * size);
        if (is_long ? !flow_element_is_rounded(array.element, table->storage + i * size)
                    : fabs(value) <= FLOW_MAX_MAGNITUDE ||
                          (isnan(value) && (array.shape.rank <= 2 || table->keeps_all)))
            continue;
        int64_t row = array.column_major ? i % rows : i / width;
        if (array.shape.rank > 2)
            return ad_fail_as(error, AD_ERROR_DATA, "%s %" PRId64 " has %s that is %g%s",
                              table->images.is_array ? "item" : "image", row + 1,
                              table->images.is_array ? "an entry" : "a pixel", value,
                              is_long ? ", which is past 2^53; save the array as floats" : "");
        return ad_fail_as(error, AD_ERROR_DATA,
                          "row %" PRId64 ", column %" PRId64
                          ": %g is past the limit of 1e100; write "
                          "NaN for an empty cell",
                          row + 1, (array.column_major ? i / rows : i % width) + 1, value);
    }
    return true;
}

flow_images flow_images_of(ad_shape shape, flow_items items, bool channels_first,
                           const int64_t *strides)
{
    flow_images images = {{shape.rank - 1}, .is_array = items == FLOW_ARRAYS || shape.rank > 4};
    memcpy(images.item.dims, shape.dims + 1, images.item.rank * sizeof *shape.dims);
    images.channels_first = shape.rank == 4 && channels_first && !images.is_array;
    int y = shape.rank == 3 ? 1 : shape.rank - 3 + images.channels_first;
    int c = images.channels_first ? 1 : y + 2;
    int64_t width = shape.dims[y + 1], channels = shape.rank > 3 ? shape.dims[c] : 1;
    images.point = AD_SHAPE(ad_shape_size(images.item) / width / channels, width, channels);
    const int64_t own[] = {strides[0], strides[y], strides[y + 1], strides[c]};
    memcpy(images.strides, own, sizeof own);
    return images;
}

/* A picture is neither very thin nor, if it is small, very long. */
static flow_items guess_items(flow_array array)
{
    double shorter = fmin((double)array.shape.dims[1], (double)array.shape.dims[2]),
           longer = fmax((double)array.shape.dims[1], (double)array.shape.dims[2]);
    return array.shape.rank > 3 || array.element == FLOW_UINT8 || shorter >= 16 ||
                   (shorter > 4 && longer <= 2 * shorter)
               ? FLOW_IMAGES
               : FLOW_ARRAYS;
}

bool flow_array_adopt(flow_table *table, flow_array array, ad_error *error)
{
    ad_shape shape = array.shape;
    int64_t strides[AD_MAX_RANK] = {0}, stride = (int64_t)flow_element_size(array.element);
    for (int i = 0; i < shape.rank; i++) {
        int axis = array.column_major ? i : shape.rank - 1 - i;
        strides[axis] = stride;
        stride *= shape.dims[axis];
    }
    table->element = array.element;
    table->rows = table->stored_rows = shape.dims[0];
    /* Nobody's images are 4 pixels wide and have more channels than that. */
    bool channels_last = shape.dims[3] <= 4 && shape.dims[1] > 4 && shape.dims[2] > 4;
    if (shape.rank > 2)
        table->images =
            flow_images_of(shape, table->options.items ? table->options.items : guess_items(array),
                           !channels_last, strides);
    int64_t width = shape.rank == 2 ? shape.dims[1] : shape.rank == 1;
    if (!check_values(table, array, error) || !flow_table_add_columns(table, width, error))
        return false;
    for (int i = 0; i < table->column_count; i++) {
        table->columns[i].notation = &flow_number_notation;
        table->columns[i].element = array.element;
        table->columns[i].cells = table->storage + i * strides[1];
        table->columns[i].stride = strides[0];
    }
    return true;
}
