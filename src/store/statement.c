#include "store/statement.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/util.h"

enum {
    LONGEST_SQL = 2048,
    NAME_BYTES = 17
};

enum manner {
    SCRIPT,
    QUERY,
    USUAL,
    STREAM
};

static const int binary[] = { 1, 1, 1, 1, 1, 1 };

struct bound {
    const char *values[CISTERN_COUNT(binary)];
    int sizes[CISTERN_COUNT(binary)], n;
};

static cistern_status bind_all(struct bound *out, const struct cistern_parameters *parameters,
                               cistern_error *err)
{
    for (out->n = 0; out->n < (int)CISTERN_COUNT(binary) && parameters->values[out->n].data;
         out->n++) {
        cistern_text value = parameters->values[out->n];

        if (value.size >= 1 << 30)
            return cistern_fail(err, CISTERN_EINVAL,
                                "PostgreSQL takes under 1 GiB in a value; change less at a time");
        out->values[out->n] = value.data;
        out->sizes[out->n] = (int)value.size;
    }
    return CISTERN_OK;
}

/* A prepared statement is named by the hash of its text. */
static uint64_t name_of(char name[NAME_BYTES], const char *sql)
{
    uint64_t hash = XXH3_64bits(sql, strlen(sql));

    snprintf(name, NAME_BYTES, "%" PRIx64, hash);
    return hash;
}

static cistern_status prepare(struct cistern_session *session, const char *sql, cistern_error *err)
{
    char name[NAME_BYTES];
    uint64_t hash = name_of(name, sql);

    for (size_t i = 0; i < session->n_prepared; i++)
        if (session->prepared[i] == hash)
            return CISTERN_OK;
    CISTERN_TRY(
        cistern_session_keep(session, PQprepare(session->connection, name, sql, 0, nullptr), err));
    session->prepared[session->n_prepared++] = hash;
    return CISTERN_OK;
}

static cistern_status prepare_all(struct cistern_session *session,
                                  const struct cistern_statement *statements, size_t n,
                                  cistern_error *err)
{
    if (session->n_prepared + n > CISTERN_COUNT(session->prepared)) {
        CISTERN_TRY(
            cistern_session_keep(session, PQexec(session->connection, "DEALLOCATE ALL"), err));
        session->n_prepared = 0;
    }
    for (size_t i = 0; i < n; i++)
        CISTERN_TRY(prepare(session, statements[i].sql, err));
    return CISTERN_OK;
}

static cistern_status send_prepared(struct cistern_session *session,
                                    const struct cistern_statement *statement, cistern_error *err)
{
    char name[NAME_BYTES];
    struct bound bound;

    name_of(name, statement->sql);
    CISTERN_TRY(bind_all(&bound, &statement->parameters, err));
    return PQsendQueryPrepared(session->connection, name, bound.n, bound.values, bound.sizes,
                               binary, 1)
               ? CISTERN_OK
               : cistern_session_keep(session, nullptr, err);
}

/* Each statement's results end in a NULL. The connection takes no other until that has come. */
static void drain(struct cistern_session *session)
{
    for (PGresult *result; (result = PQgetResult(session->connection));)
        PQclear(result);
}

static cistern_status run_pipeline(struct cistern_session *session,
                                   const struct cistern_statement *statements, size_t n,
                                   cistern_error *err)
{
    PGconn *connection = session->connection;
    cistern_status status = CISTERN_OK;

    if (!PQenterPipelineMode(connection))
        return cistern_session_keep(session, nullptr, err);
    for (size_t i = 0; i < n; i++)
        CISTERN_TRY(send_prepared(session, &statements[i], err));
    if (!PQpipelineSync(connection))
        return cistern_session_keep(session, nullptr, err);
    for (size_t i = 0; i < n; i++) {
        if (status == CISTERN_OK)
            status = cistern_session_keep(session, PQgetResult(connection), err);
        drain(session);
    }
    PQclear(PQgetResult(connection)); /* The sync's. */
    return PQexitPipelineMode(connection) || status != CISTERN_OK
               ? status
               : cistern_session_keep(session, nullptr, err);
}

static cistern_status execute(struct cistern_session *session, enum manner manner,
                              const struct cistern_statement *statements, size_t n,
                              cistern_error *err)
{
    PGconn *connection = session->connection;
    struct bound bound;

    switch (manner) {
    case SCRIPT:
        return cistern_session_keep(session, PQexec(connection, statements->sql), err);
    case QUERY:
        CISTERN_TRY(bind_all(&bound, &statements->parameters, err));
        return cistern_session_keep(session,
                                    PQexecParams(connection, statements->sql, bound.n, nullptr,
                                                 bound.values, bound.sizes, binary, 1),
                                    err);
    case USUAL:
        CISTERN_TRY(prepare_all(session, statements, n, err));
        return run_pipeline(session, statements, n, err);
    default:
        CISTERN_TRY(prepare_all(session, statements, 1, err));
        CISTERN_TRY(send_prepared(session, statements, err));
        return PQsetSingleRowMode(connection) ? CISTERN_OK
                                              : cistern_session_keep(session, nullptr, err);
    }
}

static cistern_status submit(struct cistern_session *session, enum manner manner,
                             const struct cistern_statement *statements, size_t n,
                             cistern_error *err)
{
    bool first = !session->used;

    session->used = true;
    if (first)
        drain(session);
    if (!first || PQtransactionStatus(session->connection) == PQTRANS_IDLE) {
        cistern_status status = execute(session, manner, statements, n, err);

        if (!first || PQstatus(session->connection) == CONNECTION_OK)
            return status;
    }
    CISTERN_TRY(cistern_session_reconnect(session, err));
    return execute(session, manner, statements, n, err);
}

#define FORMAT_SQL(sql, format)                                                                    \
    do {                                                                                           \
        va_list arguments;                                                                         \
                                                                                                   \
        va_start(arguments, format);                                                               \
        vsnprintf(sql, sizeof(sql), format, arguments);                                            \
        va_end(arguments);                                                                         \
    } while (0)

cistern_status cistern_session_run(struct cistern_session *session, cistern_error *err,
                                   const char *format, ...)
{
    char sql[LONGEST_SQL];

    FORMAT_SQL(sql, format);
    return submit(session, SCRIPT, &(struct cistern_statement){ sql }, 1, err);
}

cistern_status cistern_session_query(struct cistern_session *session,
                                     struct cistern_parameters parameters, cistern_error *err,
                                     const char *format, ...)
{
    char sql[LONGEST_SQL];

    FORMAT_SQL(sql, format);
    return submit(session, QUERY, &(struct cistern_statement){ sql, parameters }, 1, err);
}

cistern_status cistern_session_query_usual(struct cistern_session *session,
                                           const struct cistern_statement *statements, size_t n,
                                           cistern_error *err)
{
    return submit(session, USUAL, statements, n, err);
}

cistern_status cistern_session_stream(struct cistern_session *session,
                                      struct cistern_parameters parameters, cistern_error *err,
                                      const char *format, ...)
{
    char sql[LONGEST_SQL];

    FORMAT_SQL(sql, format);
    return submit(session, STREAM, &(struct cistern_statement){ sql, parameters }, 1, err);
}

cistern_status cistern_session_next(struct cistern_session *session, bool *has_row,
                                    cistern_error *err)
{
    cistern_status status = cistern_session_keep(session, PQgetResult(session->connection), err);

    *has_row = PQresultStatus(session->result) == PGRES_SINGLE_TUPLE;
    if (!*has_row)
        drain(session);
    return status;
}

cistern_status cistern_session_copy(struct cistern_session *session, cistern_text piece,
                                    cistern_error *err)
{
    PGconn *connection = session->connection;
    int sent = piece.data ? PQputCopyData(connection, piece.data, (int)piece.size)
                          : PQputCopyEnd(connection, nullptr);

    if (sent != 1)
        return cistern_session_keep(session, nullptr, err);
    return piece.data ? CISTERN_OK : cistern_session_next(session, &(bool){}, err);
}

/* ---- Results ---- */

int cistern_session_rows(const struct cistern_session *session)
{
    return PQntuples(session->result);
}

cistern_text cistern_session_bytes(const struct cistern_session *session, int row, int column)
{
    if (PQgetisnull(session->result, row, column))
        return (cistern_text){};
    return (cistern_text){ PQgetvalue(session->result, row, column),
                           (size_t)PQgetlength(session->result, row, column) };
}

uint64_t cistern_session_number(const struct cistern_session *session, int row, int column)
{
    cistern_text bytes = cistern_session_bytes(session, row, column);
    uint64_t number = 0;

    if (bytes.size == sizeof number)
        memcpy(&number, bytes.data, sizeof number);
    return be64toh(number);
}
