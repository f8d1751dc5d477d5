/* SQLite takes any bad frame for the torn end of its write-ahead log, and drops all that follows.
 * This tells damage from a torn end, before SQLite sees the file. */
#ifndef CISTERN_STORE_WAL_H
#define CISTERN_STORE_WAL_H

#include <sqlite3.h>

#include "store/folder.h"

/* CISTERN_EDAMAGED if opening the store would lose acknowledged commits. The log may be absent. */
cistern_status cistern_wal_check(const struct cistern_folder *folder, const char *name,
                                 cistern_error *err);

/* Leaves a receipt after each commit. This takes over SQLite's hook, and so its checkpoints too. */
void cistern_wal_tend(sqlite3 *sqlite);

#endif
