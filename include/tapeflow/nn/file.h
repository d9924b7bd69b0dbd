/* Writing a file so that a kill or a full disk at any moment leaves the last good one. */
#ifndef TAPEFLOW_NN_FILE_H
#define TAPEFLOW_NN_FILE_H

#include <stdio.h>
#include <tapeflow/ad/error.h>

TAPEFLOW_BEGIN_API

typedef struct nn_file nn_file;

/* Fails if `path` cannot be written, or is the same file as one of `inputs`, under any name. Inputs
 * that are NULL or no files are passed over, and "-" is standard input. It changes nothing. */
bool nn_file_check(const char *path, const char *const *inputs, int input_count, ad_error *error);

/* Whether `path` is written directly, so that a second writing would follow the first instead of
 * replacing it: NULL or "-" for standard output, a device, a pipe, or an open descriptor such as
 * /dev/stdout or /dev/fd/3. */
bool nn_file_is_direct(const char *path);

/* Whether two outputs lead to one file, which need not exist yet. False if either is NULL. */
bool nn_file_same(const char *first, const char *second);

/* Reserves `path` until this process ends, in whatever way. Fails if it is reserved already on this
 * machine. Nothing is put on the disk, and only other claims are kept out. */
bool nn_file_claim(const char *path, ad_error *error);

/* Starts a file that replaces `path` only when committed, unless that is written directly. Links
 * are followed. A replaced file keeps its permissions, and its owner and group where the system
 * allows. */
nn_file *nn_file_open(const char *path, ad_error *error);

/* Where to write. Do not close it. It has no descriptor, and goes on after a signal. A failed
 * write is reported by nn_file_commit. */
FILE *nn_file_stream(nn_file *file);

/* Puts the bytes on the disk, gives them the name, and frees `file` even on failure. */
bool nn_file_commit(nn_file *file, ad_error *error);

/* Frees `file` and leaves `path` as it was. NULL is allowed. */
void nn_file_discard(nn_file *file);

TAPEFLOW_END_API

#endif
