/* One connection to one SQLite file, with failures as Cistern's. For one thread at a time. */
#ifndef CISTERN_STORE_DATABASE_H
#define CISTERN_STORE_DATABASE_H

#include <sqlite3.h>

#include "base/buffer.h"
#include "store/folder.h"

enum {
    CISTERN_PAGE_BYTES = 16384
};

/* Zeroed means closed. */
struct cistern_database {
    sqlite3 *sqlite;
    int file;    /* The same file, to claim disk for it. Open while `sqlite` is. */
    bool broken; /* SQLite has met damage in the file's own structure. */
    char path[PATH_MAX + 32];
};

/* Makes an empty store of this format, in place of any file of that name. It has no journal, so it
 * is sound only once it is closed. Close the database whether or not this succeeds. */
cistern_status cistern_database_create(struct cistern_database *db,
                                       const struct cistern_folder *folder, const char *name,
                                       cistern_error *err);

/* Refuses, without changing it, a file that is not a store of this format. One that is cut short
 * opens `broken`, to be read only. On failure the database is closed. */
cistern_status cistern_database_open(struct cistern_database *db,
                                     const struct cistern_folder *folder, const char *name,
                                     cistern_error *err);
void cistern_database_close(struct cistern_database *db);

/* SQL is formatted as by sqlite3_mprintf(), where a uint64_t is "%llu". */
cistern_status cistern_sql_run(struct cistern_database *db, cistern_error *err, const char *format,
                               ...);
cistern_status cistern_sql_prepare(struct cistern_database *db, sqlite3_stmt **out,
                                   cistern_error *err, const char *format, ...);
cistern_status cistern_sql_number(struct cistern_database *db, int64_t *out, const char *sql,
                                  cistern_error *err);

/* Borrows the bytes. After a failure the parameter is NULL, so the statement must not be run. */
cistern_status cistern_sql_bind(struct cistern_database *db, sqlite3_stmt *statement, int place,
                                const struct cistern_buffer *bytes, cistern_error *err);

/* Runs a statement that gives no rows, and resets it. */
cistern_status cistern_sql_execute(struct cistern_database *db, sqlite3_stmt *statement,
                                   cistern_error *err);

/* Calls `visit` on each row of the statement, and finalizes it. */
typedef cistern_status cistern_row_visitor(void *context, sqlite3_stmt *row, cistern_error *err);
cistern_status cistern_sql_each(struct cistern_database *db, sqlite3_stmt *statement,
                                cistern_row_visitor *visit, void *context, cistern_error *err);

/* Lives until the statement moves on. */
cistern_status cistern_sql_blob(cistern_text *out, sqlite3_stmt *row, int column,
                                cistern_error *err);

/* Runs `work` in a transaction, which is on disk if this succeeds and undone if not. */
typedef cistern_status cistern_transaction(struct cistern_database *db, void *context,
                                           cistern_error *err);
cistern_status cistern_database_transact(struct cistern_database *db, cistern_transaction *work,
                                         void *context, cistern_error *err);

/* Returns the file's free pages to the file system, unless they are few or under `share` of it. */
cistern_status cistern_database_shrink(struct cistern_database *db, double share,
                                       cistern_error *err);

#endif
