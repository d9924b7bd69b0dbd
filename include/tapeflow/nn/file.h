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

/* Starts a file that replaces `path` only when committed. NULL or "-" is standard output; that, a
 * device or a pipe is written directly. */
nn_file *nn_file_open(const char *path, ad_error *error);

/* Where to write. Do not close it. A failed write is reported by nn_file_commit. */
FILE *nn_file_stream(nn_file *file);

/* Puts the bytes on the disk, gives them the name, and frees `file` even on failure. */
bool nn_file_commit(nn_file *file, ad_error *error);

/* Frees `file` and leaves `path` as it was. NULL is allowed. */
void nn_file_discard(nn_file *file);

TAPEFLOW_END_API

#endif
