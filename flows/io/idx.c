/* The IDX format of MNIST: two zeros, a type, a rank, and big-endian sizes and elements. */
#include "flows/io/formats.h"

bool flow_read_idx(flow_table *table, flow_bytes *input, ad_error *error)
{
    enum { FIRST_TYPE = 0x08, UNUSED_TYPE = 0x0a };
    static const flow_element elements[] = {FLOW_UINT8, FLOW_INT8,    FLOW_UINT8,  FLOW_INT16,
                                            FLOW_INT32, FLOW_FLOAT32, FLOW_FLOAT64};
    unsigned char word[4];
    if (!flow_bytes_need(input, word, sizeof word, "the IDX header", error))
        return false;
    size_t type = (size_t)word[2] - FIRST_TYPE;
    if (type >= sizeof elements / sizeof *elements || word[2] == UNUSED_TYPE)
        return ad_fail_as(error, AD_ERROR_DATA, "IDX has no type 0x%02x", word[2]);
    flow_array array = {elements[type], {word[3]}, .big_endian = true};
    for (int axis = 0; axis < array.shape.rank && axis < AD_MAX_RANK; axis++) {
        if (!flow_bytes_need(input, word, sizeof word, "the IDX header", error))
            return false;
        array.shape.dims[axis] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    return flow_read_elements(table, input, array, error);
}
