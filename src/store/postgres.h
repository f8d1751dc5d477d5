/* Connections to PostgreSQL, with failures as Cistern's. Any thread may take a session, and has it
 * to itself until it gives it back. */
#ifndef CISTERN_STORE_POSTGRES_H
#define CISTERN_STORE_POSTGRES_H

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

cistern_status cistern_session_reconnect(struct cistern_session *session, cistern_error *err);

/* Makes `result` the session's, and fails if it is a failure. NULL stands for the connection's. */
cistern_status cistern_session_keep(struct cistern_session *session, PGresult *result,
                                    cistern_error *err);

#endif
