/* Reading a number agrees with strtof(), and any bits print as text that reads back the same. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "format/number.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_parsing(const char *text, size_t size)
{
    float value;
    const char *end = cistern_parse_float(&value, text, text + size);
    char *copy = end ? strndup(text, (size_t)(end - text)) : nullptr;

    if (copy && value != strtof(copy, nullptr))
        abort();
    free(copy);
}

static void check_printing(const uint8_t *bits)
{
    char text[CISTERN_NUMBER_ROOM];
    float single;
    double wide;

    memcpy(&single, bits, sizeof single);
    memcpy(&wide, bits, sizeof wide);
    if (isfinite(single)) {
        *cistern_print_float(text, single) = '\0';
        if (strtof(text, nullptr) != single)
            abort();
    }
    if (isfinite(wide)) {
        *cistern_print_double(text, wide) = '\0';
        if (strtod(text, nullptr) != wide)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_parsing((const char *)data, size);
    if (size >= sizeof(double))
        check_printing(data);
    return 0;
}
