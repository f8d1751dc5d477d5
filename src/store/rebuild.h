/* Puts a new database file in place: the first, or a sound copy of a broken one. The file is
 * written under another name and then renamed, so a crash leaves either the old or the new. */
#ifndef CISTERN_STORE_REBUILD_H
#define CISTERN_STORE_REBUILD_H

#include "store/database.h"

/* Opens the folder's database, which is made if there is none and rebuilt if it is cut short. */
cistern_status cistern_database_ensure(struct cistern_database *db,
                                       const struct cistern_folder *folder,
                                       const struct cistern_log *log, cistern_error *err);

/* Damage to one table's pages can stop SQLite from dropping it, from making another or from
 * shrinking the file. This leaves such tables behind. If one belongs to a collection that has not
 * been dropped, that stays listed as damaged and the old file is kept beside the new.
 * On failure `db` may be closed. */
cistern_status cistern_database_rebuild(struct cistern_database *db,
                                        const struct cistern_folder *folder,
                                        const struct cistern_log *log, cistern_error *err);

#endif
