/* The reader of JSON Lines. */
#include "fuzz/data_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_data_file("a.jsonl", data, size);
    return 0;
}
