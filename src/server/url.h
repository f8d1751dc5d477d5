/* The parts of a URL. Split first and decode afterwards, or "%2F" would end a path segment. */
#ifndef CISTERN_SERVER_URL_H
#define CISTERN_SERVER_URL_H

#include "base/arena.h"
#include "base/error.h"

/* Undoes percent escapes in place, and in a query also "+". A NUL follows the result, which may
 * hold others. */
cistern_status url_decode(cistern_text *out, char *text, bool query, cistern_error *err);

/* Reads content as a URL spells it: 1,2,3 or 9:1.5,4:2 or a,b or text. `value` is decoded, is
 * followed by a NUL, and may be changed. */
cistern_status url_content(cistern_item *item, cistern_type type, char *value, size_t size,
                           struct cistern_arena *arena, cistern_error *err);

#endif
