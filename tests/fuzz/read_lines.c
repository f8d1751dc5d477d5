/* The readers of plain lines and LIBSVM, gzip, and the guess of a format. */
#include "fuzz/data_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_data_file("a", data, size);
    fuzz_data_file("a.libsvm", data, size);
    return 0;
}
