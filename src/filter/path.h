/* Finds what a field's name reaches in checked metadata. */
#ifndef CISTERN_FILTER_PATH_H
#define CISTERN_FILTER_PATH_H

#include "base/arena.h"
#include "base/buffer.h"
#include "filter/value.h"

/* Start it zeroed. `values.failed` says that memory ran out. */
struct cistern_found {
    struct cistern_buffer values; /* Of struct cistern_value. They borrow from the metadata, */
    struct cistern_arena strings; /* or from here if it spells them with escapes. */
};

/* Appends the field's values, and says whether it exists: an object or an empty list does, with no
 * value. A list stands for its elements at any depth, along the path too. A dot either steps into
 * an object or is part of a key, and every reading counts. */
bool cistern_find_field(struct cistern_found *found, cistern_text metadata, cistern_text path);

void cistern_found_free(struct cistern_found *found);

#endif
