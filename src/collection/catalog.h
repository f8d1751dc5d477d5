/* Collections by name. */
#ifndef CISTERN_COLLECTION_CATALOG_H
#define CISTERN_COLLECTION_CATALOG_H

#include "collection/collection.h"

cistern_status cistern_check_name(const char *name, cistern_error *err);

/* The error for a name that is bad or unknown. */
static inline cistern_status cistern_no_such_collection(const char *name, cistern_error *err)
{
    CISTERN_TRY(cistern_check_name(name, err));
    return cistern_fail(err, CISTERN_ENOTFOUND, "there is no collection \"%s\"", name);
}

/* If `status` is CISTERN_EDAMAGED, says whose damage the cause in `err` is. Returns `status`. */
static inline cistern_status cistern_word_damage(cistern_status status, const char *name,
                                                 cistern_error *err)
{
    if (status != CISTERN_EDAMAGED || !err)
        return status;

    cistern_error cause = *err;
    return cistern_fail(
        err, status, "collection \"%s\" is damaged: %s; restore a snapshot over it, or delete it",
        name, cause.message);
}

/* What is in memory now, whatever a cluster's database says. */
typeof(cistern_list) cistern_catalog_list;

/* Likewise. For the caller to free; or NULL. It may be set aside. */
struct cistern_collection *cistern_catalog_peek(cistern *db, const char *name);

/* With every acknowledged write, or with the error for a name that is bad, unknown or set aside. */
cistern_status cistern_catalog_find(cistern *db, struct cistern_collection **out, const char *name,
                                    cistern_error *err);

/* With `naming` held, or a node's own lock. Room comes first, so that nothing can fail after a
 * commit. Adding takes a count of its own, and replaces any collection of that name. */
cistern_status cistern_catalog_make_room(cistern *db, cistern_error *err);
void cistern_catalog_add(cistern *db, struct cistern_collection *collection);
void cistern_catalog_remove(cistern *db, const char *name);

void cistern_catalog_clear(cistern *db);

typedef cistern_status cistern_change(struct cistern_collection *collection, void *context,
                                      cistern_error *err);

/* Runs `change` on the named collection, and again if that is dropped or replaced meanwhile. If it
 * is missing and there is a `first` item, the change runs on a new one, which is kept if the change
 * commits. */
cistern_status cistern_catalog_change(cistern *db, const char *name, const cistern_item *first,
                                      cistern_change *change, void *context, cistern_error *err);

/* The same for a read, which sees every acknowledged write. */
cistern_status cistern_catalog_use(cistern *db, const char *name, cistern_change *use,
                                   void *context, cistern_error *err);

#endif
