/* The distinct labels of some rows, numbered in order for a forest to learn. */
#ifndef CISTERN_COLLECTION_CLASSES_H
#define CISTERN_COLLECTION_CLASSES_H

#include "base/buffer.h"
#include "filter/field.h"

enum {
    CISTERN_NO_CLASS = UINT16_MAX
};

/* Start it zeroed, and free it either way. */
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
