/* The bytes of a file or of standard input, gzipped or not. */
#ifndef FLOWS_IO_BYTES_H
#define FLOWS_IO_BYTES_H

#include <tapeflow/ad/error.h>
#include <zlib.h>

enum { FLOW_MAGIC_SIZE = 8 };

typedef struct {
    int descriptor;
    bool ended;
    unsigned char *packed; /* bytes on their way to `gzip`, or NULL if the input is plain */
    z_stream gzip;
    unsigned char magic[FLOW_MAGIC_SIZE]; /* the first bytes, which reading gives too */
    int64_t magic_length, magic_read;
} flow_bytes;

/* "-" is standard input. Close it even on failure. */
bool flow_bytes_open(flow_bytes *input, const char *path, ad_error *error);

void flow_bytes_close(flow_bytes *input);

/* Returns how many bytes were read, which is less than `size` only at the end, or -1. */
int64_t flow_bytes_read(flow_bytes *input, void *bytes, int64_t size, ad_error *error);

/* Reads exactly `size` bytes of `what`. */
bool flow_bytes_need(flow_bytes *input, void *bytes, int64_t size, const char *what,
                     ad_error *error);

#endif
