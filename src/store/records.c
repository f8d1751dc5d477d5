#include "store/records.h"

#include <inttypes.h>

#include "store/codec.h"

enum {
    CLASSIFIER_KEY = -2,
    STATE_KEY = -1, /* Sorts before every item. */
    KEY_BITS = 40
};

/* Ties a row to its place, so that one which turns up elsewhere fails its checksum. */
static uint64_t row_seed(const struct cistern_entry *entry, int64_t key)
{
    return entry->collection << KEY_BITS ^ (uint64_t)key;
}

cistern_status cistern_records_create(struct cistern_database *db, uint64_t collection,
                                      cistern_error *err)
{
    return cistern_sql_run(db, err, "CREATE TABLE items_%llu (key INTEGER PRIMARY KEY, record)",
                           collection);
}

/* ---- Writing ---- */

struct writer {
    struct cistern_database *db;
    struct cistern_entry *entry;
    const struct cistern_commit *commit;
    sqlite3_stmt *statement;
    struct cistern_buffer row;
};

static cistern_status prepare(struct writer *writer, const char *format, cistern_error *err)
{
    sqlite3_finalize(writer->statement);
    writer->statement = nullptr;
    return cistern_sql_prepare(writer->db, &writer->statement, err, format,
                               writer->entry->collection);
}

static cistern_status write_row(struct writer *writer, int64_t key, cistern_error *err)
{
    struct cistern_buffer *row = &writer->row;

    cistern_seal(row, 0, row_seed(writer->entry, key));
    sqlite3_bind_int64(writer->statement, 1, key);
    CISTERN_TRY(cistern_sql_bind(writer->db, writer->statement, 2, row, err));
    CISTERN_TRY(cistern_sql_execute(writer->db, writer->statement, err));
    cistern_buffer_clear(row);
    return CISTERN_OK;
}

static cistern_status write_blob(struct writer *writer, bool *has, int64_t key, cistern_text bytes,
                                 cistern_error *err)
{
    if (!bytes.data)
        return CISTERN_OK;
    CISTERN_TRY(prepare(writer, "REPLACE INTO items_%llu VALUES (?, ?)", err));
    cistern_buffer_append(&writer->row, bytes.data, bytes.size);
    *has = true;
    return write_row(writer, key, err);
}

/* OR FAIL spares SQLite a journal for each statement; a failure undoes the whole transaction. */
static cistern_status write_puts(struct writer *writer, cistern_error *err)
{
    const struct cistern_commit *commit = writer->commit;

    CISTERN_TRY(prepare(writer, "INSERT OR FAIL INTO items_%llu VALUES (?, ?)", err));
    for (size_t i = 0; i < commit->n_puts; i++) {
        struct cistern_record record = commit->put(commit->context, i);

        cistern_encode_item(&writer->row, &record.item);
        CISTERN_TRY(write_row(writer, (int64_t)record.key, err));
        writer->entry->count++;
        writer->entry->key_sum += record.key;
    }
    return CISTERN_OK;
}

static cistern_status write_deletes(struct writer *writer, cistern_error *err)
{
    CISTERN_TRY(prepare(writer, "DELETE FROM items_%llu WHERE key = ?", err));
    for (size_t i = 0; i < writer->commit->n_deletes; i++) {
        uint64_t key = writer->commit->deletes[i];

        sqlite3_bind_int64(writer->statement, 1, (int64_t)key);
        CISTERN_TRY(cistern_sql_execute(writer->db, writer->statement, err));
        if (sqlite3_changes(writer->db->sqlite) != 1)
            return cistern_fail(err, CISTERN_EDAMAGED,
                                "collection \"%s\" is damaged: row %" PRIu64 " is missing",
                                writer->entry->name.text, key);
        writer->entry->count--;
        writer->entry->key_sum -= key;
    }
    return CISTERN_OK;
}

cistern_status cistern_records_write(struct cistern_database *db, struct cistern_entry *entry,
                                     const struct cistern_commit *commit, cistern_error *err)
{
    struct writer writer = { .db = db, .entry = entry, .commit = commit };
    cistern_status status = write_blob(&writer, &entry->has_state, STATE_KEY, commit->state, err);

    if (status == CISTERN_OK)
        status =
            write_blob(&writer, &entry->has_classifier, CLASSIFIER_KEY, commit->classifier, err);
    if (status == CISTERN_OK && commit->n_puts)
        status = write_puts(&writer, err);
    if (status == CISTERN_OK && commit->n_deletes)
        status = write_deletes(&writer, err);
    sqlite3_finalize(writer.statement);
    cistern_buffer_free(&writer.row);
    return status;
}

/* ---- Loading ---- */

struct reader {
    const struct cistern_entry *entry;
    struct cistern_intake intake;
    struct cistern_buffer classifier; /* It lies before the state, but is handed over after. */
    bool begun;
    int64_t last_key;
    uint64_t count, key_sum;
};

static cistern_status begin(struct reader *reader, cistern_text state, cistern_error *err)
{
    const struct cistern_loader *loader = &reader->intake.loader;

    reader->begun = true;
    return loader->begin(loader->context, &reader->entry->settings,
                         state.size ? state : (cistern_text){}, err);
}

static cistern_status bad_row(int64_t key, const char *fault, cistern_error *err)
{
    return cistern_fail(err, CISTERN_EDAMAGED, "row %" PRId64 " %s", key, fault);
}

static cistern_status read_row(void *context, sqlite3_stmt *row, cistern_error *err)
{
    struct reader *reader = context;
    int64_t key = sqlite3_column_int64(row, 0);
    cistern_text bytes;
    bool malformed;

    CISTERN_TRY(cistern_sql_blob(&bytes, row, 1, err));
    if (!cistern_unseal(&bytes, row_seed(reader->entry, key)))
        return bad_row(key, "fails its checksum", err);
    if (key == CLASSIFIER_KEY)
        return cistern_buffer_append(&reader->classifier, bytes.data, bytes.size)
                   ? CISTERN_OK
                   : cistern_no_memory(err);
    if (!reader->begun && key == STATE_KEY)
        return begin(reader, bytes, err);
    if (!reader->begun || key <= reader->last_key)
        return bad_row(key, "is out of place", err);
    reader->last_key = key;
    reader->count++;
    reader->key_sum += (uint64_t)key;
    CISTERN_TRY(cistern_intake_add(&reader->intake, &malformed, (uint64_t)key, bytes, err));
    return malformed ? bad_row(key, "is not an item", err) : CISTERN_OK;
}

static cistern_status read_rows(struct cistern_database *db, struct reader *reader,
                                cistern_error *err)
{
    const struct cistern_entry *entry = reader->entry;
    const struct cistern_loader *loader = &reader->intake.loader;
    sqlite3_stmt *select;

    if (!entry->has_state)
        CISTERN_TRY(begin(reader, (cistern_text){}, err));
    CISTERN_TRY(cistern_sql_prepare(
        db, &select, err, "SELECT key, record FROM items_%llu ORDER BY key", entry->collection));
    CISTERN_TRY(cistern_sql_each(db, select, read_row, reader, err));
    if (!reader->begun || reader->count != entry->count || reader->key_sum != entry->key_sum)
        return cistern_fail(err, CISTERN_EDAMAGED,
                            "the %" PRIu64 " rows found are not the %" PRIu64 " that were written",
                            reader->count, entry->count);
    if (entry->has_classifier != (reader->classifier.size > 0))
        return bad_row(CLASSIFIER_KEY, "is missing or out of place", err);
    if (entry->has_classifier)
        CISTERN_TRY(
            loader->learn(loader->context,
                          (cistern_text){ reader->classifier.data, reader->classifier.size }, err));
    return cistern_intake_flush(&reader->intake, err);
}

cistern_status cistern_records_load(struct cistern_database *db, const struct cistern_entry *entry,
                                    const struct cistern_loader *loader, cistern_error *err)
{
    struct reader reader = { .entry = entry, .intake.loader = *loader, .last_key = STATE_KEY };
    cistern_status status = read_rows(db, &reader, err);

    cistern_intake_free(&reader.intake);
    cistern_buffer_free(&reader.classifier);
    return status;
}
