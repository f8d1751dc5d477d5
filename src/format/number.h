/* Numbers to and from JSON's decimal text. Both directions are exact; the C library, which is
 * several times slower, is left the rare cases. */
#ifndef CISTERN_FORMAT_NUMBER_H
#define CISTERN_FORMAT_NUMBER_H

#include <cistern.h>

/* Reads the JSON number that starts at `at` as the nearest float32, which may be infinite. Gives
 * the end of the number, or NULL if there is none. */
const char *cistern_parse_float(float *out, const char *at, const char *end);

/* Reads finite numbers for as long as a comma follows each, and gives how many. *next moves past
 * the last comma and its spaces. `out` must have room for one more. */
size_t cistern_parse_floats(float *out, const char **next, const char *end);

/* False unless the whole text is decimal digits, and below 2^64. */
bool cistern_parse_integer(uint64_t *out, cistern_text text);

enum {
    CISTERN_NUMBER_ROOM = 64 /* What a printer may overwrite; its text is shorter. */
};

/* These write the shortest text that reads back as `value`, which is finite, and give its end. */
char *cistern_print_float(char *out, float value);
char *cistern_print_double(char *out, double value);
char *cistern_print_integer(char *out, uint64_t value);

#endif
