/* The reader of CSV and TSV, with its search for the header. */
#include "fuzz/data_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_data_file("a.csv", data, size);
    fuzz_data_file("a.tsv", data, size);
    return 0;
}
