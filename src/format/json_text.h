/* The inside of JSON strings, for the scanner and the writers. */
#ifndef CISTERN_FORMAT_JSON_TEXT_H
#define CISTERN_FORMAT_JSON_TEXT_H

#include <cistern.h>

/* The first quote, backslash or control character; or, if `ascii`, byte above 127; or `end`. */
const char *cistern_json_plain_end(const char *at, const char *end, bool ascii);

/* Reads the escape whose backslash is at `at`, and gives its size, or 0 if it is invalid. */
size_t cistern_json_escape(int32_t *code, const char *at, const char *end);

/* Undoes the escapes of a checked text, which never lengthens it, and gives the new size. */
size_t cistern_json_unescape(char *out, cistern_text written);

#endif
