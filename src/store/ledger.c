/* The ledger's collections and log. Their rows are in ledger_rows.c. */
#include "store/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/util.h"
#include "store/codec.h"

#define NOTHING CISTERN_WITH({ 0 })
#define HEADS "SELECT id, position, stamp, count, taught, name FROM cistern_collections "
#define NEW_STAMP "(1 + random() * 2 ^ 62)::bigint"

/* Advisory locks. A name's is keyed by its hash, with one number; these have two. */
#define SCHEMA_LOCK "1130984308, 1"
#define SWEEP_LOCK "1130984308, 2"

/* ---- The tables ---- */

/* A node that knows nothing of this column leaves it null. Altering locks, so it looks first. */
static cistern_status add_room(struct cistern_session *session, cistern_error *err)
{
    CISTERN_TRY(cistern_session_query(session, NOTHING, err,
                                      "SELECT FROM pg_attribute WHERE attrelid = "
                                      "'cistern_nodes'::regclass AND attname = 'room'"));
    if (cistern_session_rows(session))
        return CISTERN_OK;
    return cistern_session_run(session, err, "ALTER TABLE cistern_nodes ADD room bigint");
}

static cistern_status prepare(struct cistern_session *session, cistern_error *err)
{
    CISTERN_TRY(
        cistern_session_run(session, err, "BEGIN; SELECT pg_advisory_xact_lock(" SCHEMA_LOCK ")"));
    CISTERN_TRY(
        cistern_session_query(session, NOTHING, err, "SELECT to_regclass('cistern_format')"));
    if (!cistern_session_bytes(session, 0, 0).data)
        CISTERN_TRY(cistern_session_run(
            session, err,
            "CREATE TABLE cistern_format AS SELECT %d::bigint AS format;"
            "CREATE TABLE cistern_collections ("
            "  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
            "  name text COLLATE \"C\" NOT NULL UNIQUE,"
            "  position bigint NOT NULL DEFAULT 0, stamp bigint NOT NULL DEFAULT " NEW_STAMP ","
            "  count bigint NOT NULL DEFAULT 0, taught bigint NOT NULL DEFAULT 0,"
            "  settings bytea NOT NULL, state bytea, classifier bytea);"
            "CREATE TABLE cistern_log ("
            "  collection bigint, position bigint, follows bigint NOT NULL, stamp bigint NOT NULL,"
            "  deleted bytea NOT NULL, written timestamptz NOT NULL DEFAULT clock_timestamp(),"
            "  PRIMARY KEY (collection, position));"
            "CREATE INDEX ON cistern_log (written);"
            "CREATE TABLE cistern_nodes ("
            "  id bigint PRIMARY KEY, url text NOT NULL, shard bigint NOT NULL,"
            "  shards bigint NOT NULL, seen timestamptz NOT NULL)",
            CISTERN_FORMAT_VERSION));
    CISTERN_TRY(
        cistern_session_query(session, NOTHING, err, "SELECT max(format) FROM cistern_format"));

    uint64_t format = cistern_session_number(session, 0, 0);
    if (format > CISTERN_FORMAT_VERSION)
        return cistern_fail(err, CISTERN_EDAMAGED,
                            "the database has format %" PRIu64
                            ", which is newer than format %d of this version of Cistern",
                            format, CISTERN_FORMAT_VERSION);
    CISTERN_TRY(add_room(session, err));
    return cistern_session_run(session, err, "COMMIT");
}

cistern_status cistern_ledger_prepare(struct cistern_postgres *postgres, cistern_error *err)
{
    struct cistern_session *session;

    CISTERN_TRY(cistern_session_take(postgres, &session, CISTERN_LOCKING_LANE, err));
    cistern_status status = prepare(session, err);
    cistern_session_give(session);
    return status;
}

/* ---- Heads ---- */

static cistern_name name_of(const char *text)
{
    cistern_name name;

    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

cistern_name cistern_hidden_name(uint64_t node, uint64_t number)
{
    cistern_name name;

    snprintf(name.text, sizeof name.text, ".%" PRIu64 ".%" PRIu64, node, number);
    return name;
}

static struct cistern_head head_at(const struct cistern_session *session, int row)
{
    return (struct cistern_head){
        { cistern_session_number(session, row, 0), cistern_session_number(session, row, 1),
          cistern_session_number(session, row, 2) },
        cistern_session_number(session, row, 3),
        cistern_session_number(session, row, 4),
        name_of(cistern_session_bytes(session, row, 5).data),
    };
}

static struct cistern_statement head_query(const char *name)
{
    return (struct cistern_statement){ HEADS "WHERE name = $1", { { cistern_text_of(name) } } };
}

/* The last of the statements is the name's head_query(). */
static cistern_status read_head_last(struct cistern_session *session, struct cistern_head *out,
                                     const char *name, const struct cistern_statement *statements,
                                     size_t n, cistern_error *err)
{
    CISTERN_TRY(cistern_session_query_usual(session, statements, n, err));
    *out = cistern_session_rows(session) ? head_at(session, 0)
                                         : (struct cistern_head){ .name = name_of(name) };
    return CISTERN_OK;
}

static cistern_status read_head(struct cistern_session *session, struct cistern_head *out,
                                const char *name, cistern_error *err)
{
    struct cistern_statement query = head_query(name);

    return read_head_last(session, out, name, &query, 1, err);
}

cistern_status cistern_ledger_head(struct cistern_postgres *postgres, struct cistern_head *out,
                                   const char *name, cistern_error *err)
{
    struct cistern_session *session;

    CISTERN_TRY(cistern_session_take(postgres, &session, CISTERN_QUICK_LANE, err));
    cistern_status status = read_head(session, out, name, err);
    cistern_session_give(session);
    return status;
}

static cistern_status list(struct cistern_session *session, struct cistern_head **out, size_t *n,
                           cistern_error *err)
{
    CISTERN_TRY(
        cistern_session_query(session, NOTHING, err, HEADS "WHERE name >= '0' ORDER BY name"));
    int n_rows = cistern_session_rows(session);
    struct cistern_head *heads = calloc((size_t)n_rows + 1, sizeof *heads);

    if (!heads)
        return cistern_no_memory(err);
    for (int row = 0; row < n_rows; row++)
        heads[row] = head_at(session, row);
    *out = heads;
    *n = (size_t)n_rows;
    return CISTERN_OK;
}

cistern_status cistern_ledger_list(struct cistern_postgres *postgres, struct cistern_head **out,
                                   size_t *n, cistern_error *err)
{
    struct cistern_session *session;

    CISTERN_TRY(cistern_session_take(postgres, &session, CISTERN_QUICK_LANE, err));
    cistern_status status = list(session, out, n, err);
    cistern_session_give(session);
    return status;
}

/* The state is only a shortcut, so it gives way to a writer, and is not waited for on disk. */
cistern_status cistern_ledger_save_state(struct cistern_postgres *postgres, uint64_t collection,
                                         cistern_text state, cistern_error *err)
{
    struct cistern_session *session;

    CISTERN_TRY(cistern_session_take(postgres, &session, CISTERN_CHORE_LANE, err));
    cistern_status status = cistern_session_query(
        session, CISTERN_WITH(state), err,
        "UPDATE cistern_collections SET state = $1 WHERE id = (SELECT id FROM cistern_collections "
        "WHERE id = %" PRIu64 " FOR UPDATE SKIP LOCKED) "
        "RETURNING set_config('synchronous_commit', 'off', true)",
        collection);
    cistern_session_give(session);
    return status;
}

/* ---- Sweeping ---- */

/* Tables that are still being read are left for another time. */
static cistern_status sweep(struct cistern_session *session, cistern_error *err)
{
    return cistern_session_run(
        session, err,
        "DO $$ DECLARE dead bigint; BEGIN "
        "IF NOT pg_try_advisory_xact_lock(" SWEEP_LOCK ") THEN RETURN; END IF;"
        "SET LOCAL lock_timeout = '20ms'; SET LOCAL synchronous_commit = local;"
        "DELETE FROM cistern_log WHERE written < now() - interval '15 minutes';"
        "FOR dead IN SELECT id FROM cistern_collections WHERE name < '0' AND"
        "  split_part(name, '.', 2)::bigint NOT IN (SELECT id FROM cistern_nodes)"
        "  LIMIT 32 FOR UPDATE SKIP LOCKED LOOP"
        "  BEGIN"
        "    EXECUTE 'DROP TABLE IF EXISTS cistern_items_' || dead;"
        "    DELETE FROM cistern_collections WHERE id = dead;"
        "  EXCEPTION WHEN lock_not_available THEN NULL; END;"
        "END LOOP; END $$");
}

cistern_status cistern_ledger_sweep(struct cistern_postgres *postgres, cistern_error *err)
{
    struct cistern_session *session;

    CISTERN_TRY(cistern_session_take(postgres, &session, CISTERN_CHORE_LANE, err));
    cistern_status status = sweep(session, err);
    cistern_session_give(session);
    return status;
}

/* The lock goes with the connection, which this lane closes after each use. */
cistern_status cistern_ledger_keep_log(struct cistern_postgres *postgres,
                                       struct cistern_session **out, cistern_error *err)
{
    CISTERN_TRY(cistern_session_take(postgres, out, CISTERN_STREAM_LANE, err));
    return cistern_session_run(*out, err, "SELECT pg_advisory_lock_shared(" SWEEP_LOCK ")");
}

/* ---- Visits ---- */

cistern_status cistern_visit_begin(struct cistern_visit *visit, struct cistern_postgres *postgres,
                                   const char *name, enum cistern_purpose purpose,
                                   cistern_error *err)
{
    enum cistern_lane lane = purpose == CISTERN_TO_READ     ? CISTERN_READING_LANE
                             : purpose == CISTERN_TO_STREAM ? CISTERN_STREAM_LANE
                                                            : CISTERN_LOCKING_LANE;
    struct cistern_statement locking[] = {
        { "BEGIN" },
        { purpose == CISTERN_TO_HOLD ? "SELECT pg_advisory_xact_lock_shared($1::bigint)"
                                     : "SELECT pg_advisory_xact_lock($1::bigint)",
          { { CISTERN_BIGINT(XXH3_64bits(name, strlen(name)) >> 1) } } },
        head_query(name),
    };
    struct cistern_statement reading[] = {
        { "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY" },
        head_query(name),
    };

    *visit = (struct cistern_visit){};
    CISTERN_TRY(cistern_session_take(postgres, &visit->session, lane, err));
    if (lane == CISTERN_LOCKING_LANE)
        return read_head_last(visit->session, &visit->head, name, locking, CISTERN_COUNT(locking),
                              err);
    return read_head_last(visit->session, &visit->head, name, reading, CISTERN_COUNT(reading), err);
}

void cistern_visit_end(struct cistern_visit *visit)
{
    cistern_session_give(visit->session);
    cistern_buffer_free(&visit->deleted);
    for (size_t c = 0; c < CISTERN_ROW_COLUMNS; c++)
        cistern_buffer_free(&visit->held[c]);
    visit->session = nullptr;
    visit->reading = false;
}

/* Settings and classifiers end in a checksum, like rows. */
static cistern_status unseal(cistern_text *out, const struct cistern_visit *visit, const char *what,
                             cistern_error *err)
{
    *out = cistern_session_bytes(visit->session, 0, 0);
    if (cistern_unseal(out, 0))
        return CISTERN_OK;
    return cistern_fail(err, CISTERN_EDAMAGED, "the checksum of its %s fails", what);
}

cistern_status cistern_visit_settings(struct cistern_visit *visit,
                                      const struct cistern_loader *loader, bool with_state,
                                      cistern_error *err)
{
    struct cistern_decoder in = {};

    CISTERN_TRY(
        cistern_session_query(visit->session, NOTHING, err,
                              "SELECT settings, %s FROM cistern_collections WHERE id = %" PRIu64,
                              with_state ? "state" : "NULL", visit->head.version.collection));
    CISTERN_TRY(unseal(&in.rest, visit, "settings", err));

    cistern_settings settings = cistern_decode_settings(&in);
    return loader->begin(loader->context, &settings, cistern_session_bytes(visit->session, 0, 1),
                         err);
}

cistern_status cistern_visit_classifier(struct cistern_visit *visit,
                                        const struct cistern_loader *loader, cistern_error *err)
{
    cistern_text bytes;

    CISTERN_TRY(
        cistern_session_query(visit->session, NOTHING, err,
                              "SELECT classifier FROM cistern_collections WHERE id = %" PRIu64,
                              visit->head.version.collection));
    CISTERN_TRY(unseal(&bytes, visit, "classifier", err));
    return loader->learn(loader->context, bytes, err);
}

cistern_status cistern_visit_log(struct cistern_visit *visit, struct cistern_buffer *keys,
                                 bool *connected, struct cistern_version since, cistern_error *err)
{
    struct cistern_session *session = visit->session;
    uint64_t stamp = since.stamp;
    struct cistern_statement query = {
        "SELECT follows, stamp, deleted FROM cistern_log WHERE collection = $1 AND position > $2 "
        "ORDER BY position",
        { { CISTERN_BIGINT(since.collection), CISTERN_BIGINT(since.position) } },
    };

    CISTERN_TRY(cistern_session_query_usual(session, &query, 1, err));
    for (int row = 0;
         row < cistern_session_rows(session) && cistern_session_number(session, row, 0) == stamp;
         row++) {
        cistern_text deleted = cistern_session_bytes(session, row, 2);

        cistern_buffer_append(keys, deleted.data, deleted.size);
        stamp = cistern_session_number(session, row, 1);
    }
    *connected = stamp == visit->head.version.stamp;
    return keys->failed ? cistern_no_memory(err) : CISTERN_OK;
}

/* ---- Changes ---- */

/* Seals and frees `bytes`, which are the statement's first parameter. The name is its second. */
static cistern_status store_sealed(struct cistern_visit *visit, struct cistern_buffer *bytes,
                                   const char *sql, cistern_error *err)
{
    cistern_seal(bytes, 0, 0);
    cistern_status status =
        bytes->failed ? cistern_no_memory(err)
                      : cistern_session_query(visit->session,
                                              CISTERN_WITH({ bytes->data, bytes->size },
                                                           cistern_text_of(visit->head.name.text)),
                                              err, "%s", sql);
    cistern_buffer_free(bytes);
    return status;
}

/* Records are neither compressed, which vectors resist, nor moved out of rows that fit a page. */
cistern_status cistern_visit_create(struct cistern_visit *visit, const cistern_settings *settings,
                                    cistern_error *err)
{
    struct cistern_buffer bytes = {};
    cistern_name name = visit->head.name;

    cistern_encode_settings(&bytes, settings);
    CISTERN_TRY(store_sealed(
        visit, &bytes, "INSERT INTO cistern_collections (settings, name) VALUES ($1, $2)", err));
    CISTERN_TRY(read_head(visit->session, &visit->head, name.text, err));

    uint64_t number = visit->head.version.collection;
    return cistern_session_run(
        visit->session, err,
        "CREATE TABLE cistern_items_%" PRIu64 " (key bigint PRIMARY KEY, hash integer NOT NULL,"
        "  id bytea NOT NULL UNIQUE, record bytea NOT NULL)"
        "  WITH (toast_tuple_target = 8160);"
        "ALTER TABLE cistern_items_%" PRIu64 " ALTER record SET STORAGE EXTERNAL",
        number, number);
}

static cistern_status rename_collection(struct cistern_visit *visit, uint64_t collection,
                                        const char *name, cistern_error *err)
{
    CISTERN_TRY(cistern_session_query(visit->session, CISTERN_WITH(cistern_text_of(name)), err,
                                      "UPDATE cistern_collections SET name = $1 WHERE id = %" PRIu64
                                      " RETURNING id",
                                      collection));
    if (cistern_session_rows(visit->session) == 0)
        return cistern_fail(err, CISTERN_EUNAVAILABLE,
                            "this node was cut off from the database for too long; try again");
    return CISTERN_OK;
}

/* Only the name goes now, so that a drop waits for no reader. No node has the number 0. */
cistern_status cistern_visit_drop(struct cistern_visit *visit, cistern_error *err)
{
    uint64_t collection = visit->head.version.collection;

    visit->head = (struct cistern_head){ .name = visit->head.name };
    return rename_collection(visit, collection, cistern_hidden_name(0, collection).text, err);
}

cistern_status cistern_visit_adopt(struct cistern_visit *visit, uint64_t collection,
                                   cistern_error *err)
{
    return rename_collection(visit, collection, visit->head.name.text, err);
}

cistern_status cistern_visit_teach(struct cistern_visit *visit, cistern_text classifier,
                                   cistern_error *err)
{
    struct cistern_buffer bytes = {};

    visit->head.taught = ++visit->head.version.position;
    visit->changed = true;
    cistern_buffer_append(&bytes, classifier.data, classifier.size);
    return store_sealed(visit, &bytes,
                        "UPDATE cistern_collections SET classifier = $1 WHERE name = $2", err);
}

static cistern_status log_and_commit(struct cistern_visit *visit, cistern_error *err)
{
    const struct cistern_head *head = &visit->head;
    cistern_text deleted = { visit->deleted.size ? visit->deleted.data : "", visit->deleted.size };
    char insert[160];
    struct cistern_statement statements[] = {
        { insert },
        { "WITH head AS (UPDATE cistern_collections SET position = $1, count = $2, taught = $3,"
          "  stamp = " NEW_STAMP " WHERE id = $4 RETURNING id, position, stamp) "
          "INSERT INTO cistern_log SELECT id, position, $5::bigint, stamp, $6::bytea FROM head",
          { { CISTERN_BIGINT(head->version.position + 1), CISTERN_BIGINT(head->count),
              CISTERN_BIGINT(head->taught), CISTERN_BIGINT(head->version.collection),
              CISTERN_BIGINT(head->version.stamp), deleted } } },
        { "COMMIT" },
    };
    size_t first = visit->held->size ? 0 : 1;

    snprintf(insert, sizeof insert,
             "INSERT INTO cistern_items_%" PRIu64 " VALUES (unnest($1::bigint[]),"
             "  unnest($2::integer[]), unnest($3::bytea[]), unnest($4::bytea[]))",
             head->version.collection);
    for (size_t c = 0; c < CISTERN_ROW_COLUMNS; c++)
        statements->parameters.values[c] =
            (cistern_text){ visit->held[c].data, visit->held[c].size };
    return cistern_session_query_usual(visit->session, statements + first,
                                       CISTERN_COUNT(statements) - first, err);
}

cistern_status cistern_visit_commit(struct cistern_visit *visit, cistern_error *err)
{
    cistern_error cause;

    if (visit->deleted.failed)
        return cistern_no_memory(err);

    cistern_status status = visit->changed ? log_and_commit(visit, &cause)
                                           : cistern_session_run(visit->session, &cause, "COMMIT");
    if (status == CISTERN_OK)
        return CISTERN_OK;
    return cistern_fail(err, status, "%s%s",
                        status == CISTERN_EUNAVAILABLE ? "the write may or may not have been made: "
                                                       : "",
                        cause.message);
}
