/* Delimited text. The first byte picks the options. */
#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const types[] = {"1=category", "2=date-dmy", "1=integer"};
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
    };
    if (size)
        exercise_file(file_holding("", 0, bytes + 1, size - 1),
                      choices[bytes[0] % (sizeof choices / sizeof *choices)]);
    return 0;
}
