/* Values and items as people write them in a line, a cell, an option or a URL. */
#ifndef CISTERN_FORMAT_PLAIN_H
#define CISTERN_FORMAT_PLAIN_H

#include <cistern.h>

#include "base/arena.h"

/* Removes the next run of characters that are not `separators` from *rest, and gives it. It is
 * empty at the end. No separator may come after the comma in ASCII. */
cistern_text cistern_plain_word(cistern_text *rest, const char *separators);

/* A finite number in any of C's spellings, such as +1 or .5. */
bool cistern_plain_number(double *out, cistern_text word);

/* A whole number from 1 to `most`. */
bool cistern_plain_count(uint32_t *out, cistern_text word, uint32_t most);

/* True or false in any letter case, or 1 or 0. */
bool cistern_plain_flag(bool *out, const char *word);

/* Sets the item's type and content. Text stands as it is. The other types take their JSON form, or
 * else numbers, index:value pairs or members, with commas or spaces between them. */
cistern_status cistern_plain_content(cistern_item *item, cistern_type type, cistern_text text,
                                     struct cistern_arena *arena, cistern_error *err);

#endif
