/* The one way that items change. Concurrent writers queue up; one of them applies all their edits
 * to a draft in order, commits the lot with one flush, and only then publishes it. Everything that
 * can fail comes before the commit, and a failure drops the draft. If a shared commit fails, each
 * write is tried alone. */
#ifndef CISTERN_COLLECTION_WRITE_H
#define CISTERN_COLLECTION_WRITE_H

#include "collection/collection.h"

struct cistern_edit {
    struct cistern_collection *collection;
    struct cistern_view *before;
    struct cistern_view
        *draft; /* `before`, then a last part for the new segment if there is one. */

    struct cistern_buffer *deleted_keys;
    size_t n_stored_parts;
};

/* May run on another writer's thread, and again from the start if a shared commit fails. */
typedef cistern_status cistern_editor(struct cistern_edit *edit, void *context, cistern_error *err);

cistern_status cistern_edit_kill(struct cistern_edit *edit, struct cistern_place place,
                                 cistern_error *err);

/* Adds `segment` and runs `editor`; either may be NULL. Takes over the count on the segment.
 * CISTERN_ENOTFOUND if the collection has been dropped. */
cistern_status cistern_write(struct cistern_collection *collection, struct cistern_segment *segment,
                             cistern_editor *editor, void *context, cistern_error *err);

/* Deletes the rows whose ids come again in the draft's last part. */
cistern_editor cistern_replace_rows;

/* Stores the segment's rows in place of those with their ids, on one machine or many. */
cistern_status cistern_write_rows(struct cistern_collection *collection,
                                  struct cistern_segment *segment, cistern_error *err);

/* What a restore will free when it takes its name. */
size_t cistern_replaced_bytes(const struct cistern_collection *collection);

#endif
