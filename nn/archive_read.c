#include "nn/archive.h"
#include "nn/descriptor.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { PIECE = 128 << 10 }; /* of a file, which stays in cache for the checksum */

typedef struct {
    json_int_t begin, end;
    const char *name;
} extent;

static bool extent_of(json_t *tensor, extent *bytes)
{
    return json_unpack(tensor, "{s:[II!]}", "data_offsets", &bytes->begin, &bytes->end) == 0 &&
           bytes->begin >= 0 && bytes->begin <= bytes->end;
}

static int by_position(const void *first, const void *second)
{
    const extent *a = first, *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* Lists the tensors in the order of their bytes, which they must cover exactly. */
static bool list_extents(const nn_archive *archive, extent *extents, ad_error *error)
{
    size_t count = 0;
    bool gapless = true;
    const char *name;
    json_t *tensor;
    json_object_foreach (archive->tensors, name, tensor) {
        extents[count].name = name;
        gapless &= extent_of(tensor, &extents[count++]);
    }
    qsort(extents, count, sizeof *extents, by_position);
    json_int_t end = 0;
    for (size_t i = 0; i < count; i++) {
        gapless &= extents[i].begin == end;
        end = extents[i].end;
    }
    if (!gapless)
        return ad_fail_as(error, AD_ERROR_DATA, "damaged: its tensors overlap or leave gaps");
    if ((size_t)end != archive->data_bytes)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "%s: it has %zu bytes of tensors, and its header describes %zu",
                          (size_t)end > archive->data_bytes ? "truncated" : "damaged",
                          archive->data_bytes, (size_t)end);
    return true;
}

/* An open file, or if `next` is not NULL, a file's bytes in memory. */
typedef struct {
    int file;
    const unsigned char *next;
    size_t size;
    const char *skipped; /* see nn_archive_open() */
} source;

static bool read_bytes(source *from, void *bytes, size_t count, ad_error *error)
{
    if (!bytes)
        return ad_no_memory(error);
    ssize_t done = from->next ? 0 : nn_read(from->file, bytes, count);
    if (from->next && count <= from->size) { /* the first read shows if the later ones fit */
        memcpy(bytes, from->next, count);
        from->next += count;
        return true;
    }
    if (done < 0)
        return ad_fail_as(error, AD_ERROR_FILE, "%s", strerror(errno));
    return done == (ssize_t)count ||
           ad_fail_as(error, AD_ERROR_DATA, "truncated, or not safetensors");
}

static bool parse_header(nn_archive *archive, const char *header, size_t length, ad_error *error)
{
    archive->tensors = nn_json_parse(header, length);
    if (!json_is_object(archive->tensors))
        return errno == ENOMEM
                   ? ad_no_memory(error)
                   : ad_fail_as(error, AD_ERROR_DATA, "damaged: its header is not JSON");
    archive->metadata = json_incref(json_object_get(archive->tensors, "__metadata__"));
    json_object_del(archive->tensors, "__metadata__");
    return true;
}

/* Bytes that are not kept still count in the checksum, but pass through one small buffer. */
static bool read_extent(nn_archive *archive, source *from, extent bytes, uLong *sum,
                        ad_error *error)
{
    bool keeps = !from->skipped || strncmp(bytes.name, from->skipped, strlen(from->skipped)) != 0;
    for (json_int_t at = bytes.begin; at < bytes.end; at += PIECE) {
        size_t count = bytes.end - at < PIECE ? (size_t)(bytes.end - at) : PIECE;
        unsigned char *piece = archive->data + (keeps ? at : (json_int_t)archive->data_bytes);
        if (!read_bytes(from, piece, count, error))
            return false;
        *sum = crc32_z(*sum, piece, count);
    }
    if (!keeps)
        json_object_del(archive->tensors, bytes.name);
    return true;
}

static bool read_tensors(nn_archive *archive, source *from, uLong *sum, ad_error *error)
{
    size_t count = json_object_size(archive->tensors);
    extent *extents = calloc(count + 1, sizeof *extents);
    if (!extents)
        return ad_no_memory(error);
    bool ok = list_extents(archive, extents, error);
    /* The pages of skipped tensors are never touched, and so take no memory. */
    if (ok && !(archive->data = malloc(archive->data_bytes + PIECE)))
        ok = ad_no_memory(error);
    for (size_t i = 0; ok && i < count; i++)
        ok = read_extent(archive, from, extents[i], sum, error);
    free(extents);
    return ok;
}

static bool read_verified(nn_archive *archive, source *from, const char *header, size_t length,
                          ad_error *error)
{
    archive->has_checksum = length > NN_ARCHIVE_SUMMED_FROM &&
                            memcmp(header, NN_ARCHIVE_OPENING, NN_ARCHIVE_SUM_AT) == 0;
    uLong sum = archive->has_checksum ? crc32_z(0, (const Bytef *)header + NN_ARCHIVE_SUMMED_FROM,
                                                length - NN_ARCHIVE_SUMMED_FROM)
                                      : 0;
    if (!read_tensors(archive, from, &sum, error))
        return false;
    char digits[20];
    snprintf(digits, sizeof digits, "%08lx", sum);
    return !archive->has_checksum ||
           memcmp(digits, header + NN_ARCHIVE_SUM_AT, NN_ARCHIVE_SUM_DIGITS) == 0 ||
           ad_fail_as(error, AD_ERROR_DATA, "damaged or altered: its checksum does not match");
}

static bool read_archive(nn_archive *archive, source from, ad_error *error)
{
    uint64_t length = 0;
    if (!read_bytes(&from, &length, sizeof length, error))
        return false;
    if (length == 0 || length > NN_ARCHIVE_MAX_HEADER)
        return ad_fail_as(error, AD_ERROR_DATA,
                          "not a safetensors file, or its header is over the limit of %d MiB",
                          NN_ARCHIVE_MAX_HEADER >> 20);
    if (sizeof length + length > from.size)
        return ad_fail_as(error, AD_ERROR_DATA, "truncated: it ends inside its header");
    archive->data_bytes = from.size - sizeof length - length;

    char *header = malloc(length);
    bool ok = read_bytes(&from, header, length, error) &&
              parse_header(archive, header, length, error) &&
              read_verified(archive, &from, header, length, error);
    free(header);
    return ok;
}

bool nn_archive_open(nn_archive *archive, const char *path, const char *skipped, ad_error *error)
{
    *archive = (nn_archive){0};
    int file = nn_open(path, O_RDONLY);
    if (file < 0)
        return ad_fail_as(error, AD_ERROR_FILE, "%s", strerror(errno));
    off_t size = lseek(file, 0, SEEK_END);
    bool ok = size >= 0 && lseek(file, 0, SEEK_SET) == 0
                  ? read_archive(archive, (source){file, .size = (size_t)size, skipped}, error)
                  : ad_fail_as(error, AD_ERROR_FILE, "%s", strerror(errno));
    close(file);
    return ok;
}

bool nn_archive_open_bytes(nn_archive *archive, const void *bytes, size_t size, ad_error *error)
{
    *archive = (nn_archive){0};
    return read_archive(archive, (source){-1, bytes, size}, error);
}

void nn_archive_close(nn_archive *archive)
{
    json_decref(archive->tensors);
    json_decref(archive->metadata);
    free(archive->data);
    *archive = (nn_archive){0};
}

uint64_t nn_archive_stamp(const char *path)
{
    Bytef start[sizeof(uint64_t) + NN_ARCHIVE_SUMMED_FROM];
    int file = nn_open(path, O_RDONLY | O_NONBLOCK);
    if (file < 0)
        return 0;
    ssize_t count = nn_read(file, start, sizeof start);
    close(file);
    return count > 0 ? 1 + crc32_z(0, start, (size_t)count) : 0;
}

/* ---- Tensors ---- */

static double from_f64(const unsigned char *bytes)
{
    double value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static double from_f32(const unsigned char *bytes)
{
    float value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static double from_bf16(const unsigned char *bytes)
{
    return from_f32((const unsigned char[]){0, 0, bytes[0], bytes[1]});
}

static double from_f16(const unsigned char *bytes)
{
    int exponent = (bytes[1] >> 2) & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? ldexp(fraction, -24)
                                  : ldexp(1024 + fraction, exponent - 25);
    return bytes[1] & 128 ? -size : size;
}

typedef struct {
    const char *name;
    int size;
    double (*decode)(const unsigned char *bytes);
} element_type;

static const element_type element_types[] = {
    {"F32", 4, from_f32}, {"F64", 8, from_f64}, {"F16", 2, from_f16}, {"BF16", 2, from_bf16}, {0}};

static bool has_shape(const json_t *dims, ad_shape shape)
{
    bool same = json_is_array(dims) && json_array_size(dims) == (size_t)shape.rank;
    for (int axis = 0; same && axis < shape.rank; axis++)
        same = json_integer_value(json_array_get(dims, axis)) == shape.dims[axis];
    return same;
}

/* Checks one entry's tensor, and copies it too unless `params` is NULL. */
static bool get_entry(const nn_archive *archive, const char *prefix, const nn_entry *entry,
                      nn_params *params, ad_error *error)
{
    char name[NN_ARCHIVE_MAX_NAME];
    snprintf(name, sizeof name, "%s%s", prefix, entry->name);
    json_t *tensor = json_object_get(archive->tensors, name);
    if (!tensor)
        return ad_fail_as(error, AD_ERROR_DATA, "it has no tensor \"%s\"", name);
    if (!has_shape(json_object_get(tensor, "shape"), entry->shape))
        return ad_fail_as(error, AD_ERROR_DATA, "its tensor \"%s\" does not have the shape %s",
                          name, ad_shape_format(entry->shape).text);
    const char *dtype = json_string_value(json_object_get(tensor, "dtype"));
    const element_type *type = element_types;
    while (type->name && (!dtype || strcmp(type->name, dtype) != 0))
        type++;
    if (!type->name)
        return ad_fail_as(error, AD_ERROR_DATA, "its tensor \"%s\" is not F64, F32, F16 or BF16",
                          name);
    extent bytes;
    int64_t count = ad_shape_size(entry->shape);
    if (!extent_of(tensor, &bytes) || bytes.end - bytes.begin != count * type->size)
        return ad_fail_as(error, AD_ERROR_DATA, "damaged: the bytes of \"%s\" do not fit its shape",
                          name);
    if (!params)
        return true;
    ad_dtype stored = nn_params_dtype(params);
    void *values = nn_params_values(params);
    const unsigned char *from = archive->data + bytes.begin;
    if ((size_t)type->size == ad_dtype_size(stored))
        memcpy((char *)values + entry->offset * type->size, from, count * type->size);
    else
        for (int64_t i = 0; i < count; i++)
            ad_store(stored, values, entry->offset + i, type->decode(from + i * type->size));
    return true;
}

bool nn_archive_get(const nn_archive *archive, const char *prefix, nn_params *params,
                    ad_error *error)
{
    for (int i = 0; i < nn_params_count(params); i++)
        if (!get_entry(archive, prefix, nn_params_entry(params, i), NULL, error))
            return false;
    size_t skip = strlen(prefix);
    const char *name;
    json_t *tensor;
    json_object_foreach (archive->tensors, name, tensor)
        if (strncmp(name, prefix, skip) == 0 && !strchr(name + skip, '/') &&
            !nn_params_find(params, name + skip))
            return ad_fail_as(error, AD_ERROR_DATA,
                              "the network has no parameter for its tensor \"%s\"", name);
    for (int i = 0; i < nn_params_count(params); i++)
        get_entry(archive, prefix, nn_params_entry(params, i), params, NULL);
    return true;
}
