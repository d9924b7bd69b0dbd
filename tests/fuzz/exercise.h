/* What the fuzzers share. Beside the sanitizers' findings, a broken contract aborts. */
#ifndef TESTS_FUZZ_EXERCISE_H
#define TESTS_FUZZ_EXERCISE_H

#include "flows/columns/given.h"
#include <tapeflow/flows.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void require(bool holds, const char *what);

/* The path of a file in memory that holds `prefix` and then `bytes`, until the next call. */
const char *file_holding(const char *prefix, size_t prefix_size, const void *bytes, size_t size);

/* Draws, decodes and writes a few rows. */
void exercise_codec(const flow_codec *codec);

/* Reads a file, and if it is accepted, takes it through fitting, saving, scoring and sampling. */
void exercise_file(const char *path, flow_read_options options);

#endif
