/* NumPy's .npy format: a magic, a version, a length, a Python dict, and the elements. */
#include "flows/io/formats.h"
#include "flows/table/text.h"
#include <inttypes.h>

static const bool host_is_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

/* What follows 'key': in the dict, or "". */
static const char *value_of(const char *dict, const char *key)
{
    const char *at = strstr(dict, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_type(const char *text, flow_array *array, ad_error *error)
{
    if (*text == '[')
        return ad_fail_as(error, AD_ERROR_DATA,
                          "the array has named fields; save it as plain numbers or as CSV");
    if (*text != '\'' && *text != '"')
        return ad_fail_as(error, AD_ERROR_DATA, "the .npy header has no type");
    flow_span type = {text + 1, strcspn(text + 1, "'\"")}, code = type;
    array->big_endian = *type.at == '>' || (*type.at != '<' && host_is_big_endian);
    if (type.length && strchr("<>|=", *type.at))
        code = (flow_span){type.at + 1, type.length - 1};
    if (flow_span_equal(code, flow_span_of("b1")))
        code = flow_span_of(flow_element_codes[FLOW_UINT8]);
    for (array->element = 0; array->element <= FLOW_INT64; array->element++)
        if (flow_span_equal(code, flow_span_of(flow_element_codes[array->element])))
            return true;
    return ad_fail_as(error, AD_ERROR_DATA,
                      "the array's type is %.*s, and not booleans, integers or floats of up to 64 "
                      "bits; convert it with astype(float), or save it as CSV",
                      FLOW_SHOWN(type));
}

static bool parse_shape(const char *text, ad_shape *shape, ad_error *error)
{
    bool opened = *text == '(';
    for (text += opened; opened; shape->rank++) {
        text += strspn(text, " ,L"); /* Python 2 writes 2L */
        if (!flow_is_digit(*text))
            break;
        char *end;
        int64_t size = strtoll(text, &end, 10);
        if (shape->rank < AD_MAX_RANK)
            shape->dims[shape->rank] = size;
        text = end;
    }
    return (opened && *text == ')') ||
           ad_fail_as(error, AD_ERROR_DATA, "the .npy header has no valid shape");
}

static bool parse_dict(const char *dict, flow_array *array, ad_error *error)
{
    flow_span order = flow_span_of(value_of(dict, "fortran_order"));
    array->column_major = flow_text_skip(&order, "True");
    if (!array->column_major && !flow_text_skip(&order, "False"))
        return ad_fail_as(error, AD_ERROR_DATA, "the .npy header has no fortran_order");
    return parse_type(value_of(dict, "descr"), array, error) &&
           parse_shape(value_of(dict, "shape"), &array->shape, error);
}

bool flow_read_npy(flow_table *table, flow_bytes *input, ad_error *error)
{
    static const char what[] = "the .npy header";
    unsigned char start[8], size[4] = {0};
    if (!flow_bytes_need(input, start, sizeof start, what, error))
        return false;
    if (start[6] < 1 || start[6] > 3)
        return ad_fail_as(error, AD_ERROR_DATA, "it is .npy version %d, and only 1 to 3 are known",
                          start[6]);
    if (!flow_bytes_need(input, size, start[6] == 1 ? 2 : 4, what, error))
        return false;
    int64_t length = (int64_t)size[3] << 24 | size[2] << 16 | size[1] << 8 | size[0];
    if (length > FLOW_MAX_NPY_HEADER)
        return ad_fail_as(error, AD_ERROR_DATA, "%s is longer than the limit of %d bytes", what,
                          FLOW_MAX_NPY_HEADER);
    char *dict = flow_zeros(length + 1, 1);
    if (!dict)
        return ad_no_memory(error);
    flow_array array = {0};
    bool ok = flow_bytes_need(input, dict, length, what, error) && parse_dict(dict, &array, error);
    free(dict);
    return ok && flow_read_elements(table, input, array, error);
}

void flow_npy_header(flow_element element, ad_shape shape, char *header)
{
    enum { PREFIX = 10, DICT = FLOW_NPY_HEADER_SIZE - PREFIX };
    memcpy(header, (const char[PREFIX]){'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)DICT, 0},
           PREFIX);
    char *dict = header + PREFIX;
    int length = sprintf(dict, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                         host_is_big_endian ? '>' : '<', flow_element_codes[element]);
    for (int axis = 0; axis < shape.rank; axis++)
        length += sprintf(dict + length, "%" PRId64 ",", shape.dims[axis]);
    length += sprintf(dict + length, ")}");
    memset(dict + length, ' ', (size_t)(DICT - length));
    dict[DICT - 1] = '\n';
}
