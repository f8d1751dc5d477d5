#include "store/catalog.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/codec.h"

enum {
    HAS_STATE = 1,
    HAS_CLASSIFIER = 2
};

cistern_status cistern_catalog_create(struct cistern_database *db, cistern_error *err)
{
    return cistern_sql_run(db, err,
                           "CREATE TABLE collections (id INTEGER PRIMARY KEY, name, entry)");
}

static void encode_entry(struct cistern_buffer *out, const struct cistern_entry *entry)
{
    size_t name_size = strlen(entry->name.text);

    cistern_encode_number(out, entry->standing, 1);
    if (entry->standing == CISTERN_LIVE) {
        cistern_encode_number(
            out, entry->has_state * HAS_STATE | entry->has_classifier * HAS_CLASSIFIER, 1);
        cistern_encode_number(out, entry->count, 8);
        cistern_encode_number(out, entry->key_sum, 8);
        cistern_encode_settings(out, &entry->settings);
        cistern_buffer_append(out, entry->name.text, name_size);
    }
    cistern_seal(out, 0, entry->collection);
}

static bool decode_name(cistern_name *out, cistern_text bytes)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";

    snprintf(out->text, sizeof out->text, "%.*s", (int)bytes.size, bytes.data ? bytes.data : "");
    return strspn(out->text, allowed) == bytes.size && *out->text != '_' && *out->text != '-';
}

static bool decode_entry(struct cistern_entry *entry, cistern_text bytes)
{
    struct cistern_decoder in = { .rest = bytes };

    if (!cistern_unseal(&in.rest, entry->collection))
        return false;
    entry->standing = (enum cistern_standing)cistern_decode_number(&in, 1);
    if (entry->standing != CISTERN_LIVE)
        return cistern_is_dropped(entry);

    uint64_t flags = cistern_decode_number(&in, 1);
    entry->has_state = flags & HAS_STATE;
    entry->has_classifier = flags & HAS_CLASSIFIER;
    entry->count = cistern_decode_number(&in, 8);
    entry->key_sum = cistern_decode_number(&in, 8);
    entry->settings = cistern_decode_settings(&in);
    return !in.failed && decode_name(&entry->name, in.rest);
}

/* The name is stored twice, so that damage to either copy leaves one to report it by. */
static cistern_status read_row(void *out, sqlite3_stmt *row, cistern_error *err)
{
    struct cistern_entry *entry = out;
    cistern_text name, bytes;

    *entry = (struct cistern_entry){ .collection = (uint64_t)sqlite3_column_int64(row, 0) };
    CISTERN_TRY(cistern_sql_blob(&name, row, 1, err));
    CISTERN_TRY(cistern_sql_blob(&bytes, row, 2, err));
    if (decode_entry(entry, bytes))
        return CISTERN_OK;
    entry->standing = CISTERN_UNREADABLE;
    if (!name.size || !decode_name(&entry->name, name))
        snprintf(entry->name.text, sizeof entry->name.text, "damaged-%" PRIu64, entry->collection);
    return CISTERN_OK;
}

cistern_status cistern_catalog_read(struct cistern_database *db, struct cistern_entry *out,
                                    uint64_t collection, cistern_error *err)
{
    sqlite3_stmt *select;

    *out = (struct cistern_entry){ .collection = collection };
    CISTERN_TRY(cistern_sql_prepare(
        db, &select, err, "SELECT id, name, entry FROM collections WHERE id = %lld", collection));
    return cistern_sql_each(db, select, read_row, out, err);
}

cistern_status cistern_catalog_write(struct cistern_database *db, const struct cistern_entry *entry,
                                     cistern_error *err)
{
    struct cistern_buffer bytes = {};
    sqlite3_stmt *replace;

    CISTERN_TRY(cistern_sql_prepare(
        db, &replace, err, "REPLACE INTO collections VALUES (%lld, ?, ?)", entry->collection));
    encode_entry(&bytes, entry);
    sqlite3_bind_text(replace, 1, entry->name.text, -1, SQLITE_STATIC);

    cistern_status status = cistern_sql_bind(db, replace, 2, &bytes, err);
    if (status == CISTERN_OK)
        status = cistern_sql_execute(db, replace, err);
    sqlite3_finalize(replace);
    cistern_buffer_free(&bytes);
    return status;
}

static cistern_status append_row(void *entries, sqlite3_stmt *row, cistern_error *err)
{
    struct cistern_entry *entry = cistern_buffer_extend(entries, sizeof *entry);

    return entry ? read_row(entry, row, err) : cistern_no_memory(err);
}

cistern_status cistern_catalog_all(struct cistern_database *db, struct cistern_entry **out,
                                   size_t *n, cistern_error *err)
{
    static const char sql[] =
        "SELECT id, name, entry FROM collections UNION ALL "
        "SELECT CAST(substr(name, 7) AS INTEGER) AS number, NULL, NULL FROM sqlite_schema "
        "WHERE name GLOB 'items_*' AND number NOT IN (SELECT id FROM collections)";
    struct cistern_buffer entries = {};
    sqlite3_stmt *select;

    CISTERN_TRY(cistern_sql_prepare(db, &select, err, sql));
    cistern_status status = cistern_sql_each(db, select, append_row, &entries, err);
    if (status != CISTERN_OK) {
        cistern_buffer_free(&entries);
        return status;
    }
    *out = (void *)entries.data;
    *n = entries.size / sizeof **out;
    return CISTERN_OK;
}
