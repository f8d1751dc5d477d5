#include "store/rebuild.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/records.h"
#include "store/wal.h"

#define MAIN_FILE "cistern.db"
#define LOG_FILE MAIN_FILE "-wal"
#define NEW_FILE MAIN_FILE ".new"

struct copy {
    struct cistern_database *from; /* NULL for the first file. */
    struct cistern_database to;
    sqlite3_stmt *insert;
    bool left_behind; /* A collection that its owner has not dropped. */
};

/* ---- Copying ---- */

static cistern_status copy_row(void *context, sqlite3_stmt *row, cistern_error *err)
{
    struct copy *copy = context;

    for (int column = 0; column < sqlite3_column_count(row); column++)
        if (sqlite3_bind_value(copy->insert, column + 1, sqlite3_column_value(row, column)))
            return cistern_no_memory(err);
    return cistern_sql_execute(&copy->to, copy->insert, err);
}

static cistern_status copy_rows(struct copy *copy, const char *table, const char *values,
                                cistern_error *err)
{
    sqlite3_stmt *select;

    CISTERN_TRY(cistern_sql_prepare(&copy->to, &copy->insert, err,
                                    "INSERT OR IGNORE INTO %s VALUES (%s)", table, values));
    cistern_status status =
        cistern_sql_prepare(copy->from, &select, err, "SELECT * FROM %s", table);
    if (status == CISTERN_OK)
        status = cistern_sql_each(copy->from, select, copy_row, copy, err);
    sqlite3_finalize(copy->insert);
    return status;
}

/* The rows before any damage come along. They fall short of the entry's count, so the collection
 * still reads as damaged. */
static cistern_status copy_collection(struct copy *copy, const struct cistern_entry *entry,
                                      cistern_error *err)
{
    char table[32];

    if (cistern_is_dropped(entry))
        return CISTERN_OK;
    sqlite3_snprintf(sizeof table, table, "items_%llu", entry->collection);

    cistern_status status = cistern_records_create(&copy->to, entry->collection, err);
    if (status == CISTERN_OK)
        status = copy_rows(copy, table, "?, ?", err);
    copy->left_behind |= status == CISTERN_EDAMAGED;
    return status == CISTERN_EDAMAGED ? CISTERN_OK : status;
}

static cistern_status copy_collections(struct copy *copy, cistern_error *err)
{
    struct cistern_entry *entries;
    size_t n;

    CISTERN_TRY(cistern_catalog_all(copy->from, &entries, &n, err));
    cistern_status status = copy_rows(copy, "collections", "?, ?, ?", err);
    for (size_t i = 0; i < n && status == CISTERN_OK; i++)
        status = copy_collection(copy, &entries[i], err);
    free(entries);
    return status;
}

static cistern_status write_new_file(struct copy *copy, const struct cistern_folder *folder,
                                     cistern_error *err)
{
    CISTERN_TRY(cistern_database_create(&copy->to, folder, NEW_FILE, err));
    CISTERN_TRY(cistern_sql_run(&copy->to, err, "BEGIN"));
    CISTERN_TRY(cistern_catalog_create(&copy->to, err));
    if (copy->from)
        CISTERN_TRY(copy_collections(copy, err));
    CISTERN_TRY(cistern_sql_run(&copy->to, err, "COMMIT; PRAGMA journal_mode = WAL"));
    if (fsync(copy->to.file) != 0)
        return cistern_system_failure(errno, "flush", copy->to.path, err);
    return CISTERN_OK;
}

/* ---- Swapping ---- */

static bool has_log(const struct cistern_folder *folder)
{
    struct stat status;

    return fstatat(folder->descriptor, LOG_FILE, &status, 0) == 0 && status.st_size > 0;
}

static cistern_status keep_old_file(const struct cistern_folder *folder,
                                    const struct cistern_log *log, cistern_error *err)
{
    char name[64];

    for (unsigned n = 1;; n++) {
        snprintf(name, sizeof name, "damaged-%u.db", n);
        if (linkat(folder->descriptor, MAIN_FILE, folder->descriptor, name, 0) == 0)
            break;
        if (errno != EEXIST)
            return cistern_system_failure(errno, "keep the damaged file in", folder->path, err);
    }
    cistern_log(log, "the damaged store is kept as %s/%s", folder->path, name);
    return CISTERN_OK;
}

/* The old file's log must be gone for good first, or it would be replayed over the new file. */
static cistern_status retire_old_file(struct copy *copy, const struct cistern_folder *folder,
                                      const struct cistern_log *log, cistern_error *err)
{
    CISTERN_TRY(cistern_sql_run(copy->from, err, "PRAGMA wal_checkpoint(TRUNCATE)"));
    cistern_database_close(copy->from);
    if (has_log(folder))
        return cistern_fail(err, CISTERN_EIO, "cannot empty %s/" LOG_FILE, folder->path);
    unlinkat(folder->descriptor, LOG_FILE, 0);
    if (fsync(folder->descriptor) != 0)
        return cistern_system_failure(errno, "flush", folder->path, err);
    return copy->left_behind ? keep_old_file(folder, log, err) : CISTERN_OK;
}

static cistern_status install(struct cistern_database *from, const struct cistern_folder *folder,
                              const struct cistern_log *log, cistern_error *err)
{
    struct copy copy = { .from = from };
    int directory = folder->descriptor;
    cistern_status status = write_new_file(&copy, folder, err);

    cistern_database_close(&copy.to);
    if (status == CISTERN_OK && from)
        status = retire_old_file(&copy, folder, log, err);
    if (status == CISTERN_OK &&
        (renameat(directory, NEW_FILE, directory, MAIN_FILE) != 0 || fsync(directory) != 0))
        status = cistern_system_failure(errno, "put a new store in", folder->path, err);
    unlinkat(directory, NEW_FILE, 0);
    return status;
}

cistern_status cistern_database_rebuild(struct cistern_database *db,
                                        const struct cistern_folder *folder,
                                        const struct cistern_log *log, cistern_error *err)
{
    cistern_log(log, "rebuilding %s, which has damaged pages", db->path);
    CISTERN_TRY(install(db, folder, log, err));
    return cistern_database_open(db, folder, MAIN_FILE, err);
}

/* Given an empty main file, SQLite would delete the log and start afresh. */
static cistern_status ensure_file(const struct cistern_folder *folder, cistern_error *err)
{
    struct stat status;
    bool exists = fstatat(folder->descriptor, MAIN_FILE, &status, 0) == 0;

    if (!exists && errno != ENOENT)
        return cistern_system_failure(errno, "read", folder->path, err);
    if (exists ? status.st_size == 0 : has_log(folder))
        return cistern_fail(err, CISTERN_EDAMAGED, "%s/" MAIN_FILE " is damaged: it is %s",
                            folder->path, exists ? "empty" : "missing, though its log is there");
    unlinkat(folder->descriptor, NEW_FILE, 0);
    return exists ? CISTERN_OK : install(nullptr, folder, nullptr, err);
}

cistern_status cistern_database_ensure(struct cistern_database *db,
                                       const struct cistern_folder *folder,
                                       const struct cistern_log *log, cistern_error *err)
{
    if (db->sqlite)
        return CISTERN_OK;
    CISTERN_TRY(ensure_file(folder, err));
    CISTERN_TRY(cistern_wal_check(folder, LOG_FILE, err));
    CISTERN_TRY(cistern_database_open(db, folder, MAIN_FILE, err));

    cistern_status status =
        db->broken ? cistern_database_rebuild(db, folder, log, err) : CISTERN_OK;
    if (status != CISTERN_OK)
        cistern_database_close(db);
    return status;
}
