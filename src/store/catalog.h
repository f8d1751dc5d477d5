/* The table that lists the collections, with what is needed to tell that each is whole. */
#ifndef CISTERN_STORE_CATALOG_H
#define CISTERN_STORE_CATALOG_H

#include "store/database.h"

enum cistern_standing {
    CISTERN_ABSENT,
    CISTERN_LIVE,
    CISTERN_DROPPED,   /* Its table is yet to be removed. */
    CISTERN_CONDEMNED, /* Likewise, but it failed to load, so only a rebuild may remove it. */
    CISTERN_UNREADABLE
};

struct cistern_entry {
    uint64_t collection;
    enum cistern_standing standing;
    cistern_name name; /* Empty until it is named. An unreadable entry always has one. */
    cistern_settings settings;
    uint64_t count, key_sum; /* Of its items. */
    bool has_state, has_classifier;
};

static inline bool cistern_is_dropped(const struct cistern_entry *entry)
{
    return entry->standing == CISTERN_DROPPED || entry->standing == CISTERN_CONDEMNED;
}

cistern_status cistern_catalog_create(struct cistern_database *db, cistern_error *err);
cistern_status cistern_catalog_read(struct cistern_database *db, struct cistern_entry *out,
                                    uint64_t collection, cistern_error *err);
cistern_status cistern_catalog_write(struct cistern_database *db, const struct cistern_entry *entry,
                                     cistern_error *err);

/* Every collection that has an entry or a table. The caller frees *out with free(). */
cistern_status cistern_catalog_all(struct cistern_database *db, struct cistern_entry **out,
                                   size_t *n, cistern_error *err);

#endif
