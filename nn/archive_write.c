#include "nn/archive.h"
#include <stdlib.h>
#include <string.h>
#include <tapeflow/nn/file.h>
#include <zlib.h>

static size_t bytes_of(const nn_params *params)
{
    return params ? (size_t)nn_params_size(params) * ad_dtype_size(nn_params_dtype(params)) : 0;
}

static json_t *add_group(json_t *header, const nn_archive_group *group, json_int_t start)
{
    ad_dtype dtype = nn_params_dtype(group->params);
    json_int_t size = (json_int_t)ad_dtype_size(dtype);
    for (int i = 0; i < nn_params_count(group->params); i++) {
        const nn_entry *entry = nn_params_entry(group->params, i);
        json_t *dims = json_array();
        for (int axis = 0; axis < entry->shape.rank; axis++)
            dims = nn_json_append(dims, json_integer(entry->shape.dims[axis]));
        json_int_t begin = start + entry->offset * size;
        json_t *tensor =
            json_pack("{s:s, s:o, s:[II]}", "dtype", dtype == AD_F64 ? "F64" : "F32", "shape", dims,
                      "data_offsets", begin, begin + ad_shape_size(entry->shape) * size);
        char name[NN_ARCHIVE_MAX_NAME];
        snprintf(name, sizeof name, "%s%s", group->prefix, entry->name);
        header = nn_json_set(header, name, tensor);
    }
    return header;
}

/* The header's text, padded with spaces to a multiple of 8 bytes. */
static char *make_header(json_t *metadata, int count, const nn_archive_group *groups,
                         uint64_t *length)
{
    json_t *strings = json_pack("{s:s}", "crc32", "00000000"), *value;
    const char *key;
    json_object_foreach (metadata, key, value)
        strings = nn_json_set(strings, key, json_incref(value));
    json_t *header = nn_json_set(json_object(), "__metadata__", strings);
    size_t start = 0;
    for (int i = 0; i < count; start += bytes_of(groups[i++].params))
        if (groups[i].params)
            header = add_group(header, &groups[i], (json_int_t)start);
    char *text = nn_json_text(header, JSON_COMPACT, 8);
    json_decref(header);
    for (*length = text ? strlen(text) : 0; *length % 8; ++*length)
        text[*length] = ' ';
    return text;
}

static void set_checksum(char *header, size_t length, int count, const nn_archive_group *groups)
{
    uLong sum =
        crc32_z(0, (Bytef *)header + NN_ARCHIVE_SUMMED_FROM, length - NN_ARCHIVE_SUMMED_FROM);
    for (int i = 0; i < count; i++)
        if (groups[i].params)
            sum = crc32_z(sum, nn_params_values(groups[i].params), bytes_of(groups[i].params));
    char digits[20];
    snprintf(digits, sizeof digits, "%08lx", sum);
    memcpy(header + NN_ARCHIVE_SUM_AT, digits, NN_ARCHIVE_SUM_DIGITS);
}

bool nn_archive_unwritten(const nn_archive_target *target, ad_error *error)
{
    return ad_fail_within(error, "cannot write %s", target->path ? target->path : "to memory");
}

static void append(nn_archive_target *target, nn_file *file, const void *bytes, size_t size)
{
    if (file)
        fwrite(bytes, 1, size, nn_file_stream(file));
    else
        memcpy((char *)target->bytes + target->size, bytes, size);
    target->size += size;
}

static bool write_parts(nn_archive_target *target, const char *header, uint64_t length, int count,
                        const nn_archive_group *groups, ad_error *error)
{
    size_t total = sizeof length + length;
    for (int i = 0; i < count; i++)
        total += bytes_of(groups[i].params);
    nn_file *file = target->path ? nn_file_open(target->path, error) : NULL;
    target->bytes = target->path ? NULL : malloc(total);
    if (!file && !target->bytes)
        return target->path ? false : ad_no_memory(error);
    append(target, file, &length, sizeof length);
    append(target, file, header, length);
    for (int i = 0; i < count; i++)
        if (groups[i].params)
            append(target, file, nn_params_values(groups[i].params), bytes_of(groups[i].params));
    return !file || nn_file_commit(file, error);
}

bool nn_archive_write(nn_archive_target *target, json_t *metadata, int count,
                      const nn_archive_group *groups, ad_error *error)
{
    uint64_t length;
    char *header = make_header(metadata, count, groups, &length);
    if (!header)
        return ad_no_memory(error) || nn_archive_unwritten(target, error);
    set_checksum(header, length, count, groups);
    bool ok = length <= NN_ARCHIVE_MAX_HEADER
                  ? write_parts(target, header, length, count, groups, error)
                  : ad_fail_as(error, AD_ERROR_DATA, "its header is over the limit of %d MiB",
                               NN_ARCHIVE_MAX_HEADER >> 20) ||
                        nn_archive_unwritten(target, error);
    free(header);
    return ok;
}
