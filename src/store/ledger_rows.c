/* The ledger's rows: a table for each collection, and a row for each item. A row has the hash of
 * its id and no shard, so sets of nodes of any size can follow one table. */
#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/util.h"
#include "store/codec.h"
#include "store/ledger.h"

#define ITEMS "cistern_items_%" PRIu64

enum {
    BYTEA_OID = 17,
    BIGINT_OID = 20,
    INTEGER_OID = 23,
    SHARD_SEED = 7411,
    COPY_BYTES = 64 << 10,
    DELETED_AT_ONCE = 1 << 14,
    PAGE_BYTES = 3 << 20
};

/* ---- PostgreSQL's binary forms ---- */

static void put_big_endian(struct cistern_buffer *out, uint64_t number, size_t size)
{
    cistern_encode_number(out, htobe64(number << (64 - 8 * size)), size);
}

static void put_number(struct cistern_buffer *out, uint64_t number, size_t size)
{
    put_big_endian(out, size, 4);
    put_big_endian(out, number, size);
}

static void put_bytes(struct cistern_buffer *out, cistern_text bytes)
{
    put_big_endian(out, bytes.size, 4);
    cistern_buffer_append(out, bytes.data, bytes.size);
}

/* The elements follow, in the same form as the fields of a COPY. */
static struct cistern_buffer begin_array(Oid type, size_t n)
{
    /* Dimensions, flags, the type, the length and the first index. */
    const uint64_t header[] = { 1, 0, type, n, 1 };
    struct cistern_buffer out = {};

    for (size_t i = 0; i < CISTERN_COUNT(header); i++)
        put_big_endian(&out, header[i], 4);
    return out;
}

static struct cistern_buffer array_of(struct cistern_selection selection)
{
    struct cistern_buffer out = begin_array(selection.ids ? BYTEA_OID : BIGINT_OID, selection.n);

    assert(selection.ids || selection.keys || selection.n == 0);
    for (size_t i = 0; i < selection.n; i++)
        if (selection.ids)
            put_bytes(&out, selection.ids[i]);
        else
            put_number(&out, selection.keys[i], 8);
    return out;
}

/* Streams a statement on the listed rows. The subquery keeps the planner from weighing each. */
static cistern_status stream_listed(struct cistern_visit *visit, const char *before,
                                    const char *after, struct cistern_selection selection,
                                    cistern_error *err)
{
    struct cistern_buffer array = array_of(selection);
    cistern_status status =
        array.failed
            ? cistern_no_memory(err)
            : cistern_session_stream(visit->session, CISTERN_WITH({ array.data, array.size }), err,
                                     "%s FROM " ITEMS " WHERE %s %s", before,
                                     visit->head.version.collection,
                                     selection.ids ? "id = ANY ((SELECT $1::bytea[])::bytea[])"
                                                   : "key = ANY ((SELECT $1::bigint[])::bigint[])",
                                     after);

    cistern_buffer_free(&array);
    return status;
}

/* ---- Reading ---- */

/* A table can go between the head and the first row. Only if its entry stays is that damage. */
static cistern_status explain_loss(struct cistern_visit *visit, cistern_error *err)
{
    CISTERN_TRY(cistern_session_run(visit->session, err, "ROLLBACK"));
    CISTERN_TRY(cistern_session_query(visit->session, CISTERN_WITH({ 0 }), err,
                                      "SELECT FROM cistern_collections WHERE id = %" PRIu64,
                                      visit->head.version.collection));
    if (cistern_session_rows(visit->session))
        return CISTERN_EDAMAGED;
    return cistern_fail(err, CISTERN_ENOTFOUND, "the collection was deleted");
}

cistern_status cistern_visit_select(struct cistern_visit *visit, struct cistern_selection selection,
                                    cistern_error *err)
{
    /* Adding 0 keeps it from reading every row by key to spare itself a sort. */
    cistern_status status =
        selection.ids || selection.keys
            ? stream_listed(visit, "SELECT key, record", "ORDER BY key + 0", selection, err)
            : cistern_session_stream(
                  visit->session, CISTERN_WITH(CISTERN_BIGINT(selection.first_key)), err,
                  "SELECT key, record FROM " ITEMS
                  " WHERE key >= $1 AND hash %% %u = %u ORDER BY key",
                  visit->head.version.collection, CISTERN_MAX(selection.share.n_shards, 1),
                  selection.share.shard);

    visit->reading = status == CISTERN_OK;
    return status == CISTERN_EDAMAGED ? explain_loss(visit, err) : status;
}

static cistern_status read_page(struct cistern_visit *visit, struct cistern_intake *intake,
                                cistern_error *err)
{
    for (size_t size = 0; size < PAGE_BYTES;) {
        cistern_status status = cistern_session_next(visit->session, &visit->reading, err);

        CISTERN_TRY(status == CISTERN_EDAMAGED ? explain_loss(visit, err) : status);
        if (!visit->reading)
            break;

        uint64_t key = cistern_session_number(visit->session, 0, 0);
        cistern_text bytes = cistern_session_bytes(visit->session, 0, 1);
        bool malformed = !cistern_unseal(&bytes, key);

        if (!malformed)
            CISTERN_TRY(cistern_intake_add(intake, &malformed, key, bytes, err));
        if (malformed)
            return cistern_fail(err, CISTERN_EDAMAGED, "row %" PRIu64 " fails its checksum", key);
        size += bytes.size + sizeof(struct cistern_record);
    }
    return cistern_intake_flush(intake, err);
}

cistern_status cistern_visit_page(struct cistern_visit *visit, const struct cistern_loader *loader,
                                  cistern_error *err)
{
    struct cistern_intake intake = { *loader };
    cistern_status status = read_page(visit, &intake, err);

    cistern_intake_free(&intake);
    return status;
}

/* ---- Writing ---- */

static cistern_status delete_listed(struct cistern_visit *visit, struct cistern_selection selection,
                                    cistern_error *err)
{
    CISTERN_TRY(stream_listed(visit, "DELETE", "RETURNING key", selection, err));
    for (;;) {
        bool has_row;

        CISTERN_TRY(cistern_session_next(visit->session, &has_row, err));
        if (!has_row)
            return CISTERN_OK;
        cistern_encode_number(&visit->deleted, cistern_session_number(visit->session, 0, 0), 8);
        visit->head.count--;
        visit->changed = true;
    }
}

/* In slices, since a statement's list is copied twice on its way. */
cistern_status cistern_visit_delete(struct cistern_visit *visit, struct cistern_selection selection,
                                    cistern_error *err)
{
    for (size_t at = 0; at < selection.n; at += DELETED_AT_ONCE) {
        struct cistern_selection slice = { selection.ids ? selection.ids + at : nullptr,
                                           selection.keys ? selection.keys + at : nullptr,
                                           CISTERN_MIN(selection.n - at, DELETED_AT_ONCE) };

        CISTERN_TRY(delete_listed(visit, slice, err));
    }
    return CISTERN_OK;
}

/* Column c goes to columns[c * step], so with a step of 0 they follow each other. */
static void put_row(struct cistern_buffer *columns, size_t step, uint64_t key,
                    const cistern_item *item)
{
    struct cistern_buffer *out = &columns[3 * step];

    put_number(columns, key, 8);
    put_number(&columns[step], XXH3_64bits_withSeed(item->id.data, item->id.size, SHARD_SEED) >> 33,
               4);
    put_bytes(&columns[2 * step], item->id);
    put_big_endian(out, 0, 4);

    size_t start = out->size;
    cistern_encode_item(out, item);
    cistern_seal(out, start, key);

    uint32_t size = htobe32((uint32_t)(out->size - start));
    if (!out->failed)
        memcpy(out->data + start - sizeof size, &size, sizeof size);
}

static cistern_status copy_rows(struct cistern_visit *visit, struct cistern_buffer *out, size_t n,
                                cistern_item_reader *read, const void *context, cistern_error *err)
{
    static const char header[19] = "PGCOPY\n\377\r\n";

    CISTERN_TRY(cistern_session_run(visit->session, err,
                                    "COPY " ITEMS " FROM STDIN (FORMAT binary)",
                                    visit->head.version.collection));
    cistern_buffer_append(out, header, sizeof header);
    for (size_t i = 0; i < n; i++) {
        cistern_item item = read(context, i);

        put_big_endian(out, CISTERN_ROW_COLUMNS, 2);
        put_row(out, 0, visit->head.version.position + 1 + i, &item);
        if (i + 1 == n)
            put_big_endian(out, UINT16_MAX, 2);
        if (out->failed)
            return cistern_no_memory(err);
        if (out->size >= COPY_BYTES || i + 1 == n) {
            CISTERN_TRY(
                cistern_session_copy(visit->session, (cistern_text){ out->data, out->size }, err));
            cistern_buffer_clear(out);
        }
    }
    return cistern_session_copy(visit->session, (cistern_text){}, err);
}

/* A COPY takes two round trips, so a few rows wait for the commit's. False if these are not few. */
static bool hold_rows(struct cistern_visit *visit, size_t n, cistern_item_reader *read,
                      const void *context)
{
    static const Oid types[CISTERN_ROW_COLUMNS] = { BIGINT_OID, INTEGER_OID, BYTEA_OID, BYTEA_OID };
    struct cistern_buffer *held = visit->held, *records = &held[CISTERN_ROW_COLUMNS - 1];
    bool few = true;

    for (size_t c = 0; c < CISTERN_ROW_COLUMNS; c++)
        held[c] = begin_array(types[c], n);
    for (size_t i = 0; i < n && (few = records->size < COPY_BYTES); i++) {
        cistern_item item = read(context, i);

        put_row(held, 1, visit->head.version.position + 1 + i, &item);
    }
    for (size_t c = 0; c < CISTERN_ROW_COLUMNS; c++)
        few &= !held[c].failed;
    for (size_t c = 0; c < CISTERN_ROW_COLUMNS && !few; c++)
        cistern_buffer_free(&held[c]);
    return few;
}

cistern_status cistern_visit_put(struct cistern_visit *visit, size_t n, cistern_item_reader *read,
                                 const void *context, cistern_error *err)
{
    struct cistern_buffer out = {};
    cistern_status status = hold_rows(visit, n, read, context)
                                ? CISTERN_OK
                                : copy_rows(visit, &out, n, read, context, err);

    visit->head.version.position += n;
    visit->head.count += n;
    visit->changed = true;
    cistern_buffer_free(&out);
    return status;
}
