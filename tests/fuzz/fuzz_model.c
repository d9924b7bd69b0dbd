/* Model files. An input is tried as it is, and as a header, a newline and data, with the length and
 * checksum made right so that a mutation reaches the reader's later stages. */
#include "nn/archive.h"
#include "tests/fuzz/exercise.h"
#include <string.h>
#include <zlib.h>

static void exercise_model(const char *path)
{
    ad_error error = {""};
    free(flow_model_describe(path, &error));
    flow_model *model = flow_model_load(path, NULL, &error);
    require(model || *error.message, "a refusal has a reason");
    if (!model)
        return;
    const flow_codec *codec = flow_model_codec(model);
    exercise_codec(codec);
    flow_generate_options options = flow_generate_defaults();
    options.solve.steps = 1;
    options.solve.warm_rows = 1;
    options.solve.compute.threads = 1;
    flow_generator *generator = flow_generator_create(model, &options, &error);
    double *row = calloc((size_t)flow_codec_layout(codec)->value_count, sizeof *row);
    if (generator && row)
        flow_generate(generator, 0, 1, row, NULL, &error);
    free(row);
    flow_generator_free(generator);
    flow_model_free(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    exercise_model(file_holding("", 0, bytes, size));
    const uint8_t *newline = memchr(bytes, '\n', size);
    if (!newline || size < NN_ARCHIVE_SUMMED_FROM)
        return 0;
    uint64_t length = (uint64_t)(newline - bytes) + 1;
    char start[sizeof length + NN_ARCHIVE_SUMMED_FROM + 16];
    memcpy(start, &length, sizeof length);
    bytes += NN_ARCHIVE_SUMMED_FROM;
    size -= NN_ARCHIVE_SUMMED_FROM;
    snprintf(start + sizeof length, sizeof start - sizeof length, NN_ARCHIVE_OPENING "%08lx",
             crc32_z(0, bytes, size));
    exercise_model(file_holding(start, sizeof length + NN_ARCHIVE_SUMMED_FROM, bytes, size));
    return 0;
}
