/* Delimited text. The first byte picks the options. */
#include "tests/fuzz/exercise.h"
#include <stdlib.h>

/* Fills the file's empty cells from its own first row. */
static void exercise_filling(const char *path, flow_read_options options)
{
    flow_table *data = flow_table_read(path, &options, NULL);
    flow_codec *codec = data ? flow_codec_fit(data, NULL, FLOW_SCALE_AUTO, NULL) : NULL;
    options.like = codec;
    options.keep_all = true;
    flow_table *table = codec ? flow_table_read(path, &options, NULL) : NULL;
    double *values = calloc((size_t)flow_codec_layout(codec)->value_count + 1, sizeof *values);
    if (table && values && flow_codec_values(codec, data, NULL, 1, values, NULL)) {
        flow_writer_options how = {flow_table_rows(table), codec, .filled = table};
        flow_writer *writer = flow_writer_open("/dev/null", &how, NULL);
        for (int64_t row = 0; writer && row < how.rows; row++)
            require(flow_writer_write(writer, values, 1, NULL), "a filled row is written");
        flow_writer_discard(writer);
    }
    free(values);
    flow_table_free(table);
    flow_codec_free(codec);
    flow_table_free(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const types[] = {"1=category", "2=date-dmy", "1=integer", "1=time",
                                        "2=duration"};
    static const char *const where[] = {"1=a"};
    static const flow_read_options choices[] = {
        {0},
        {.header = FLOW_HEADER_YES, .decimal = ','},
        {.header = FLOW_HEADER_NO, .drop_missing = true},
        {.encoding = "UTF-16"},
        {.condition = "1,2", .keep = "1"},
        {.types = {types, 2}},
        {.types = {types + 2, 1}, .columns = "1:2"},
        {.where = {where, 1}},
        {.types = {types + 3, 2}},
        {.weights = "2"},
    };
    if (!size)
        return 0;
    const char *path = file_holding("", 0, bytes + 1, size - 1);
    flow_read_options options = choices[bytes[0] % (sizeof choices / sizeof *choices)];
    exercise_filling(path, options);
    exercise_file(path, options);
    return 0;
}
