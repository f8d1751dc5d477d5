/* A collection's rows. Each has a table of its own, so that writes are appends and no page holds
 * two collections' items. */
#ifndef CISTERN_STORE_RECORDS_H
#define CISTERN_STORE_RECORDS_H

#include "store/catalog.h"
#include "store/store.h"

cistern_status cistern_records_create(struct cistern_database *db, uint64_t collection,
                                      cistern_error *err);

/* Writes the commit's state, classifier, puts and deletes, and counts them in `entry`. */
cistern_status cistern_records_write(struct cistern_database *db, struct cistern_entry *entry,
                                     const struct cistern_commit *commit, cistern_error *err);

/* Checks every row, and that they add up to `entry`. */
cistern_status cistern_records_load(struct cistern_database *db, const struct cistern_entry *entry,
                                    const struct cistern_loader *loader, cistern_error *err);

#endif
