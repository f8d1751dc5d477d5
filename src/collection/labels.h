/* Labels: what a metadata field says an item is. A label is one string, number or boolean, spelt as
 * JSON. As with ids, 7 and "7" are the same. */
#ifndef CISTERN_COLLECTION_LABELS_H
#define CISTERN_COLLECTION_LABELS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "filter/value.h"

cistern_status cistern_check_label_field(const char *field, cistern_error *err);

/* An order of labels, in which the same ones are equal. */
int cistern_label_compare(cistern_text a, cistern_text b);

/* *out lives in the arena. The value is not null. */
cistern_status cistern_label_spell(cistern_text *out, struct cistern_arena *arena,
                                   const struct cistern_value *value, cistern_error *err);

/* *out lives in the arena, or is absent if the item has no label. */
cistern_status cistern_label_of(cistern_text *out, struct cistern_arena *arena,
                                cistern_text metadata, const char *field, cistern_error *err);

/* Narrows a filter, which may be absent, to the items that have the field. */
cistern_status cistern_labelled_filter(struct cistern_buffer *out, cistern_text filter,
                                       const char *field, cistern_error *err);

#endif
