/* Labels: what a metadata field says an item is. A label is one string, number or boolean, spelt as
 * JSON. As with ids, 7 and "7" are the same. */
#ifndef CISTERN_COLLECTION_LABELS_H
#define CISTERN_COLLECTION_LABELS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "filter/field.h"

cistern_status cistern_check_label_field(const char *field, cistern_error *err);

/* An order of labels, in which the same ones are equal. */
int cistern_label_compare(cistern_text a, cistern_text b);

/* *out lives in the arena, or is absent if the item has no label. */
cistern_status cistern_label_of(cistern_text *out, struct cistern_arena *arena,
                                cistern_text metadata, const char *field, cistern_error *err);

/* Narrows a filter, which may be absent, to the items that have the field. */
cistern_status cistern_labelled_filter(struct cistern_buffer *out, cistern_text filter,
                                       const char *field, cistern_error *err);

enum {
    CISTERN_NO_CLASS = UINT16_MAX
};

/* The distinct labels of some rows, numbered in order. Start it zeroed, and free it either way. */
struct cistern_classes {
    uint32_t n;
    size_t n_labelled;
    uint16_t *of_rows;
    struct cistern_buffer names; /* The field, then each label. A NUL follows each. */
};

cistern_status cistern_classes_find(struct cistern_classes *classes,
                                    const struct cistern_metadata_rows *rows, const char *field,
                                    struct cistern_team *team, cistern_error *err);
void cistern_classes_free(struct cistern_classes *classes);

#endif
