/* .npy files, after their magic. */
#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    exercise_file(file_holding("\x93NUMPY", 6, bytes, size), (flow_read_options){0});
    return 0;
}
