/* The elements of an array, in any format. */
#include "flows/io/formats.h"

static void reverse_bytes(char *bytes, int64_t total, int64_t size)
{
    for (char *element = bytes; element < bytes + total; element += size)
        for (int64_t i = 0; i < size / 2; i++) {
            char byte = element[i];
            element[i] = element[size - 1 - i];
            element[size - 1 - i] = byte;
        }
}

bool flow_read_elements(flow_table *table, flow_bytes *input, flow_array array, ad_error *error)
{
    if (!flow_array_check(array, error))
        return false;
    int64_t size = (int64_t)flow_element_size(array.element);
    int64_t total = ad_shape_size(array.shape) * size;
    /* Memory follows the bytes that arrive, not those that the header promises. */
    for (int64_t done = 0, next; done < total; done = next) {
        next = done + done / 2 + (1 << 20) < total ? done + done / 2 + (1 << 20) : total;
        char *storage = realloc(table->storage, (size_t)next);
        if (!storage)
            return ad_no_memory(error);
        table->storage = storage;
        if (!flow_bytes_need(input, storage + done, next - done, "the array", error))
            return false;
    }
    char extra;
    int64_t extra_count = flow_bytes_read(input, &extra, 1, error);
    if (extra_count > 0)
        ad_fail_as(error, AD_ERROR_DATA, "more bytes follow the array of shape %s",
                   ad_shape_format(array.shape).text);
    if (array.big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        reverse_bytes(table->storage, total, size);
    return extra_count == 0 && flow_array_adopt(table, array, error) &&
           flow_table_plan(table, error);
}
