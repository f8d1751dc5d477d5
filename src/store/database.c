/* A full disk must not stop deletes, so disk for the main file is claimed before each commit. Then
 * a checkpoint always has room, and after it the log has room in its own old blocks. */
#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "store/codec.h"
#include "store/wal.h"

enum {
    APPLICATION_ID = 0x43697374, /* "Cist". */
    FEW_PAGES = 64,
    SHRINK_STEP_PAGES = 512
};

/* Exclusive locking keeps the log's index on the heap, where a full disk cannot cause a SIGBUS. */
static const char before_reading[] = "PRAGMA locking_mode = EXCLUSIVE";
static const char before_writing[] = "PRAGMA journal_mode = WAL;"
                                     "PRAGMA synchronous = FULL;"
                                     "PRAGMA journal_size_limit = 33554432;"
                                     "PRAGMA cache_size = -8192;"
                                     "PRAGMA secure_delete = FAST;"
                                     "PRAGMA cell_size_check = ON;"
                                     "PRAGMA temp_store = MEMORY;"
                                     "PRAGMA mmap_size = 0";

/* ---- Statements ---- */

/* SQLite calls a quota or a file size limit an I/O error; errno, cleared before the call, tells. */
static cistern_status check(struct cistern_database *db, int code, cistern_error *err)
{
    int number = errno;
    const char *why = sqlite3_errmsg(db->sqlite);

    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return CISTERN_OK;
    if (code == SQLITE_NOMEM || sqlite3_extended_errcode(db->sqlite) == SQLITE_IOERR_NOMEM)
        return cistern_no_memory(err);
    if (code == SQLITE_FULL || cistern_means_full(number))
        return cistern_fail(err, CISTERN_EFULL, "the disk that holds %s is full", db->path);
    if (code == SQLITE_BUSY)
        return cistern_fail(err, CISTERN_ECONFLICT, "%s is in use by another program", db->path);
    if (code == SQLITE_TOOBIG)
        return cistern_fail(err, CISTERN_EINVAL, "this SQLite takes at most %d bytes in a row",
                            sqlite3_limit(db->sqlite, SQLITE_LIMIT_LENGTH, -1));
    db->broken |= code == SQLITE_CORRUPT;
    /* The SQL is fixed, so a plain error means that a table is not as it was made. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return cistern_fail(err, CISTERN_EDAMAGED, "%s is damaged: %s", db->path, why);
    return cistern_fail(err, CISTERN_EIO, "cannot use %s: %s", db->path, why);
}

static cistern_status step(struct cistern_database *db, bool *has_row, sqlite3_stmt *statement,
                           cistern_error *err)
{
    errno = 0;
    int code = sqlite3_step(statement);

    *has_row = code == SQLITE_ROW;
    return *has_row || code == SQLITE_DONE ? CISTERN_OK : check(db, code, err);
}

/* Runs the SQL, or with `out` prepares it. */
static cistern_status submit(struct cistern_database *db, sqlite3_stmt **out, const char *format,
                             va_list arguments, cistern_error *err)
{
    char sql[512];

    sqlite3_vsnprintf(sizeof sql, sql, format, arguments);
    errno = 0;
    return check(db,
                 out ? sqlite3_prepare_v2(db->sqlite, sql, -1, out, nullptr)
                     : sqlite3_exec(db->sqlite, sql, nullptr, nullptr, nullptr),
                 err);
}

cistern_status cistern_sql_run(struct cistern_database *db, cistern_error *err, const char *format,
                               ...)
{
    va_list arguments;

    va_start(arguments, format);
    cistern_status status = submit(db, nullptr, format, arguments, err);
    va_end(arguments);
    return status;
}

cistern_status cistern_sql_prepare(struct cistern_database *db, sqlite3_stmt **out,
                                   cistern_error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cistern_status status = submit(db, out, format, arguments, err);
    va_end(arguments);
    return status;
}

cistern_status cistern_sql_bind(struct cistern_database *db, sqlite3_stmt *statement, int place,
                                const struct cistern_buffer *bytes, cistern_error *err)
{
    if (bytes->failed)
        return cistern_no_memory(err);
    errno = 0;
    return check(db, sqlite3_bind_blob64(statement, place, bytes->data, bytes->size, SQLITE_STATIC),
                 err);
}

cistern_status cistern_sql_execute(struct cistern_database *db, sqlite3_stmt *statement,
                                   cistern_error *err)
{
    bool has_row;
    cistern_status status = step(db, &has_row, statement, err);

    sqlite3_reset(statement);
    return status;
}

cistern_status cistern_sql_each(struct cistern_database *db, sqlite3_stmt *statement,
                                cistern_row_visitor *visit, void *context, cistern_error *err)
{
    cistern_status status = CISTERN_OK;

    for (bool has_row = true; has_row && status == CISTERN_OK;) {
        status = step(db, &has_row, statement, err);
        if (has_row)
            status = visit(context, statement, err);
    }
    sqlite3_finalize(statement);
    return status;
}

cistern_status cistern_sql_blob(cistern_text *out, sqlite3_stmt *row, int column,
                                cistern_error *err)
{
    out->data = sqlite3_column_blob(row, column);
    if (!out->data && sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM)
        return cistern_no_memory(err);
    out->size = out->data ? (size_t)sqlite3_column_bytes(row, column) : 0;
    return CISTERN_OK;
}

static cistern_status take_number(void *out, sqlite3_stmt *row, cistern_error *)
{
    *(int64_t *)out = sqlite3_column_int64(row, 0);
    return CISTERN_OK;
}

cistern_status cistern_sql_number(struct cistern_database *db, int64_t *out, const char *sql,
                                  cistern_error *err)
{
    sqlite3_stmt *statement;

    *out = 0;
    CISTERN_TRY(cistern_sql_prepare(db, &statement, err, "%s", sql));
    return cistern_sql_each(db, statement, take_number, out, err);
}

/* ---- Opening ---- */

static cistern_status attach(struct cistern_database *db, const struct cistern_folder *folder,
                             const char *name, int flags, cistern_error *err)
{
    *db = (struct cistern_database){};
    snprintf(db->path, sizeof db->path, "%s/%s", folder->path, name);
    db->file = open(db->path, O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    if (db->file < 0)
        return cistern_system_failure(errno, "open", db->path, err);

    errno = 0;
    int code = sqlite3_open_v2(db->path, &db->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                               nullptr);
    if (!db->sqlite) {
        close(db->file);
        return cistern_no_memory(err);
    }
    CISTERN_TRY(check(db, code, err));
    return cistern_sql_run(db, err, before_reading);
}

cistern_status cistern_database_create(struct cistern_database *db,
                                       const struct cistern_folder *folder, const char *name,
                                       cistern_error *err)
{
    unlinkat(folder->descriptor, name, 0);
    CISTERN_TRY(attach(db, folder, name, O_CREAT | O_EXCL, err));
    return cistern_sql_run(db, err,
                           "PRAGMA page_size = %d; PRAGMA journal_mode = OFF;"
                           "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL;"
                           "PRAGMA application_id = %d; PRAGMA user_version = %d",
                           CISTERN_PAGE_BYTES, APPLICATION_ID, CISTERN_FORMAT_VERSION);
}

static cistern_status check_format(struct cistern_database *db, cistern_error *err)
{
    int64_t application, version, tables;

    CISTERN_TRY(cistern_sql_number(db, &application, "PRAGMA application_id", err));
    CISTERN_TRY(cistern_sql_number(db, &version, "PRAGMA user_version", err));
    if (application != APPLICATION_ID || version < 1)
        return cistern_fail(err, CISTERN_EDAMAGED, "%s is damaged, or is not a Cistern store",
                            db->path);
    if (version > CISTERN_FORMAT_VERSION)
        return cistern_fail(err, CISTERN_EDAMAGED,
                            "%s has format %lld, which is newer than format %d of this version "
                            "of Cistern",
                            db->path, (long long)version, CISTERN_FORMAT_VERSION);
    return cistern_sql_number(db, &tables, "SELECT count(*) FROM sqlite_schema", err);
}

static cistern_status open_checked(struct cistern_database *db, const struct cistern_folder *folder,
                                   const char *name, cistern_error *err)
{
    CISTERN_TRY(attach(db, folder, name, 0, err));
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);

    cistern_status status = check_format(db, err);
    if (db->broken) {
        /* This makes SQLite read what it can of a short file or a damaged schema. */
        sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
        return check_format(db, err);
    }
    CISTERN_TRY(status);
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
    cistern_wal_tend(db->sqlite);
    return cistern_sql_run(db, err, before_writing);
}

cistern_status cistern_database_open(struct cistern_database *db,
                                     const struct cistern_folder *folder, const char *name,
                                     cistern_error *err)
{
    cistern_status status = open_checked(db, folder, name, err);

    if (status != CISTERN_OK)
        cistern_database_close(db);
    return status;
}

void cistern_database_close(struct cistern_database *db)
{
    if (!db->sqlite)
        return;
    sqlite3_close(db->sqlite);
    close(db->file);
    db->sqlite = nullptr;
}

/* ---- Transactions and disk ---- */

static cistern_status claim_disk(struct cistern_database *db, cistern_error *err)
{
    int64_t pages;

    CISTERN_TRY(cistern_sql_number(db, &pages, "PRAGMA page_count", err));
    off_t size = lseek(db->file, 0, SEEK_END), needed = pages * CISTERN_PAGE_BYTES;
    int failure = size >= 0 && size < needed ? posix_fallocate(db->file, size, needed - size) : 0;

    /* A refused claim may have taken all that was left. */
    if (failure && ftruncate(db->file, size) != 0)
        failure = errno;
    if (cistern_means_full(failure))
        return check(db, SQLITE_FULL, err);
    return failure ? cistern_system_failure(failure, "grow", db->path, err) : CISTERN_OK;
}

static cistern_status run_and_commit(struct cistern_database *db, cistern_transaction *work,
                                     void *context, cistern_error *err)
{
    CISTERN_TRY(cistern_sql_run(db, err, "BEGIN IMMEDIATE"));
    CISTERN_TRY(work(db, context, err));
    CISTERN_TRY(claim_disk(db, err));
    return cistern_sql_run(db, err, "COMMIT");
}

static void roll_back(struct cistern_database *db)
{
    if (!sqlite3_get_autocommit(db->sqlite))
        cistern_sql_run(db, nullptr, "ROLLBACK");
}

/* Whether the log had anything in it, and can now be written from its start. */
static bool empty_log(struct cistern_database *db)
{
    int frames = 0;

    return sqlite3_wal_checkpoint_v2(db->sqlite, nullptr, SQLITE_CHECKPOINT_RESTART, &frames,
                                     nullptr) == SQLITE_OK &&
           frames > 0;
}

cistern_status cistern_database_transact(struct cistern_database *db, cistern_transaction *work,
                                         void *context, cistern_error *err)
{
    roll_back(db); /* An earlier rollback may itself have run out of memory. */
    cistern_status status = run_and_commit(db, work, context, err);

    roll_back(db);
    if (status == CISTERN_EFULL && empty_log(db)) {
        status = run_and_commit(db, work, context, err);
        roll_back(db);
    }
    return status;
}

static cistern_status vacuum(struct cistern_database *db, void *pages, cistern_error *err)
{
    return cistern_sql_run(db, err, "PRAGMA incremental_vacuum(%d)", *(int *)pages);
}

/* Moved pages pass through the log, so the steps get smaller until they fit on the disk. */
cistern_status cistern_database_shrink(struct cistern_database *db, double share,
                                       cistern_error *err)
{
    int64_t spare, all;

    CISTERN_TRY(cistern_sql_number(db, &spare, "PRAGMA freelist_count", err));
    CISTERN_TRY(cistern_sql_number(db, &all, "PRAGMA page_count", err));
    if (spare < FEW_PAGES || (double)spare < share * (double)all)
        return CISTERN_OK;
    for (int pages = SHRINK_STEP_PAGES; spare > 0;) {
        cistern_status status = cistern_database_transact(db, vacuum, &pages, err);

        if (status == CISTERN_OK)
            spare -= pages;
        else if (status == CISTERN_EFULL && pages > 1)
            pages /= 2;
        else
            return status;
    }
    return cistern_sql_run(db, err, "PRAGMA wal_checkpoint(TRUNCATE)");
}
