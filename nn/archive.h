/* The safetensors container: named tensors, and metadata that maps strings to strings. */
#ifndef NN_ARCHIVE_H
#define NN_ARCHIVE_H

#include "nn/json.h"
#include <tapeflow/nn/params.h>

/* A store whose tensors are named `prefix` + their own name. NULL `params` is left out. */
typedef struct {
    const char *prefix;
    const nn_params *params;
} nn_archive_group;

/* A file, or if `path` is NULL, new memory that the caller frees. */
typedef struct {
    const char *path;
    void *bytes;
    size_t size;
} nn_archive_target;

/* Writes the groups and `metadata`, which may be NULL, atomically and with a checksum. */
bool nn_archive_write(nn_archive_target *target, json_t *metadata, int count,
                      const nn_archive_group *groups, ad_error *error);

/* Adds to an error that it kept the target from being written, and returns false. */
bool nn_archive_unwritten(const nn_archive_target *target, ad_error *error);

typedef struct {
    json_t *tensors, *metadata; /* `metadata` may be NULL */
    unsigned char *data;
    size_t data_bytes;
    bool has_checksum; /* which is then right */
} nn_archive;

/* Reads a whole file, after checking that its header describes exactly the bytes that follow.
 * Messages do not name the file. Close the archive even after a failure. Unless `skipped` is
 * NULL, tensors whose names start with it are checked and left out. */
bool nn_archive_open(nn_archive *archive, const char *path, const char *skipped, ad_error *error);

/* The same for a file's bytes, which it copies. */
bool nn_archive_open_bytes(nn_archive *archive, const void *bytes, size_t size, ad_error *error);

void nn_archive_close(nn_archive *archive);

/* Tells one archive from another by its first bytes, which hold the checksum. 0 if there are none.
 */
uint64_t nn_archive_stamp(const char *path);

/* Fills `params` from the tensors that are named `prefix` + a name without a slash. They must be
 * exactly the store's entries; otherwise nothing changes. */
bool nn_archive_get(const nn_archive *archive, const char *prefix, nn_params *params,
                    ad_error *error);

/* The checksum is a CRC-32 in hexadecimal. It follows this opening of the header, and covers every
 * byte after itself. */
#define NN_ARCHIVE_OPENING "{\"__metadata__\":{\"crc32\":\""
enum {
    NN_ARCHIVE_SUM_AT = sizeof NN_ARCHIVE_OPENING - 1,
    NN_ARCHIVE_SUM_DIGITS = 8,
    NN_ARCHIVE_SUMMED_FROM = NN_ARCHIVE_SUM_AT + NN_ARCHIVE_SUM_DIGITS,
    NN_ARCHIVE_MAX_HEADER = 95 << 20, /* the format allows 100 MB */
    NN_ARCHIVE_MAX_NAME = 256,
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");

#endif
