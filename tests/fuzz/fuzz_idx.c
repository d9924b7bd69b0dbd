/* IDX files, after their two zeros. */
#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    exercise_file(file_holding("\0\0", 2, bytes, size), (flow_read_options){0});
    return 0;
}
