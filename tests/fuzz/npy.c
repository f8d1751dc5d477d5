/* An NPY header is refused, or describes rows that convert within their bounds. */
#include <stdlib.h>

#include "base/util.h"
#include "format/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    struct cistern_npy npy;
    cistern_error err;
    size_t header;

    if (size < CISTERN_NPY_PREFIX || cistern_npy_header_size(&header, bytes, &err) != CISTERN_OK ||
        header > size ||
        cistern_npy_parse(&npy, (cistern_text){ bytes, header }, &err) != CISTERN_OK)
        return 0;
    if (npy.dim == 0 || npy.dim > CISTERN_MAX_DIM)
        abort();

    size_t rows = CISTERN_MIN(npy.rows, (size - header) / npy.row_bytes);
    float *values = rows ? malloc(rows * npy.dim * sizeof *values) : nullptr;
    if (values)
        cistern_npy_convert(&npy, values, bytes + header, rows);
    free(values);
    return 0;
}
