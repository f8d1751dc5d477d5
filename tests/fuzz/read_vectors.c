/* The readers of NPY, fvecs and bvecs files. */
#include "fuzz/data_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_data_file("a.npy", data, size);
    fuzz_data_file("a.fvecs", data, size);
    fuzz_data_file("a.bvecs", data, size);
    return 0;
}
