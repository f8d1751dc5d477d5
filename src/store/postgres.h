/* Connections to PostgreSQL, with failures as Cistern's. Any thread may take a session, and has it
 * to itself until it gives it back. */
#ifndef CISTERN_STORE_POSTGRES_H
#define CISTERN_STORE_POSTGRES_H

#include <endian.h>
#include <libpq-fe.h>

#include "base/error.h"

/* Each lane has its own connections, so that those who wait for a lock cannot use up the ones that
 * its holder needs. */
enum cistern_lane {
    CISTERN_QUICK_LANE,   /* One short statement. */
    CISTERN_READING_LANE, /* Waits for no lock and no other node. */
    CISTERN_LOCKING_LANE,
    CISTERN_STREAM_LANE, /* Held for as long as a client reads. It refuses rather than queue. */
    CISTERN_CHORE_LANE,
    CISTERN_PULSE_LANE, /* The heartbeat. If it hangs, every lane fails until it is answered. */
    CISTERN_N_LANES
};

struct cistern_postgres;

struct cistern_session {
    struct cistern_session *next;    /* Among the idle. */
    struct cistern_session *sibling; /* Among all. */
    struct cistern_postgres *postgres;
    enum cistern_lane lane;
    PGconn *connection;
    int socket;            /* A duplicate, since the library closes its own unannounced; or -1. */
    PGresult *result;      /* The last statement's, with values in binary. */
    bool used;             /* Since it was taken. */
    uint64_t prepared[32]; /* The hashes of the statements that it has planned. */
    size_t n_prepared;
};

/* Connects only when a session is used. `node` marks its connections in pg_stat_activity. */
cistern_status cistern_postgres_new(struct cistern_postgres **out, const char *url, uint64_t node,
                                    cistern_error *err);
void cistern_postgres_free(struct cistern_postgres *postgres);

/* A session's first statement is sent again if the connection turns out to be dead, so it must be
 * safe to repeat. Giving a session back undoes its transaction. */
cistern_status cistern_session_take(struct cistern_postgres *postgres, struct cistern_session **out,
                                    enum cistern_lane lane, cistern_error *err);
void cistern_session_give(struct cistern_session *session);

/* Numbers may be formatted into the SQL. All else goes in parameters, in binary. */
struct cistern_parameters {
    cistern_text values[6]; /* Up to the first that is absent. */
};

#define CISTERN_WITH(...) ((struct cistern_parameters){ { __VA_ARGS__ } })

#define CISTERN_BIGINT(number) { (const char *)&(uint64_t){ htobe64(number) }, sizeof(uint64_t) }

/* Any number of statements, whose results are not kept. */
[[gnu::format(printf, 3, 4)]]
cistern_status cistern_session_run(struct cistern_session *session, cistern_error *err,
                                   const char *format, ...);
[[gnu::format(printf, 4, 5)]]
cistern_status cistern_session_query(struct cistern_session *session,
                                     struct cistern_parameters parameters, cistern_error *err,
                                     const char *format, ...);

/* For a statement that comes again and again. It is planned once a connection. */
cistern_status cistern_session_query_usual(struct cistern_session *session,
                                           struct cistern_parameters parameters, const char *sql,
                                           cistern_error *err);

/* Likewise, but starts a query whose rows come one at a time, each as row 0 of the result. */
[[gnu::format(printf, 4, 5)]]
cistern_status cistern_session_stream(struct cistern_session *session,
                                      struct cistern_parameters parameters, cistern_error *err,
                                      const char *format, ...);
cistern_status cistern_session_next(struct cistern_session *session, bool *has_row,
                                    cistern_error *err);

/* The data of a COPY FROM STDIN that has been run. An absent piece ends it. */
cistern_status cistern_session_copy(struct cistern_session *session, cistern_text piece,
                                    cistern_error *err);

int cistern_session_rows(const struct cistern_session *session);

/* NULL gives an absent value, and 0. The number's column must be a bigint. */
cistern_text cistern_session_bytes(const struct cistern_session *session, int row, int column);
uint64_t cistern_session_number(const struct cistern_session *session, int row, int column);

#endif
