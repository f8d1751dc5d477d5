#include "store/postgres.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"

enum {
    LONGEST_PULSE_SECONDS = 10
};

static const unsigned lane_sizes[CISTERN_N_LANES] = {
    [CISTERN_QUICK_LANE] = 3,  [CISTERN_READING_LANE] = 3, [CISTERN_LOCKING_LANE] = 3,
    [CISTERN_STREAM_LANE] = 9, [CISTERN_CHORE_LANE] = 1,   [CISTERN_PULSE_LANE] = 1,
};

/* Every statement has an index that suits it, and a new table has no statistics to say so. A load
 * or an export may rightly outlast a timeout that the database sets for other programs; which
 * there are depends on its version. */
static const char session_settings[] =
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;"
    "SET max_parallel_workers_per_gather = 0; SET default_transaction_isolation = 'read committed';"
    "SET plan_cache_mode = force_generic_plan;"
    "SELECT set_config(name, '0', false) FROM unnest('{statement_timeout, lock_timeout,"
    "  transaction_timeout, idle_in_transaction_session_timeout, idle_session_timeout}'::text[])"
    "  name WHERE current_setting(name, true) IS NOT NULL;"
    "SELECT set_config('synchronous_commit', 'on', false) "
    "WHERE current_setting('synchronous_commit') = 'off'";

struct cistern_postgres {
    char *url;
    char application[32];
    pthread_t watcher;
    atomic_bool silent; /* The watcher has cut the connections, and no pulse has come back since. */

    pthread_mutex_t lock; /* Guards what follows, and the sessions' sockets. */
    pthread_cond_t close_asked;
    bool closing;
    /* Counted, so that a pause of this process is not blamed on the server. */
    unsigned pulse_seconds;
    struct cistern_session *sessions;
    struct lane {
        pthread_cond_t given;
        unsigned n_taken;
        struct cistern_session *idle;
    } lanes[CISTERN_N_LANES];
};

/* ---- Failures ---- */

static cistern_status status_of(const struct cistern_session *session)
{
    static const struct {
        const char *state; /* The start of an SQLSTATE. */
        cistern_status status;
    } meanings[] = {
        { "08", CISTERN_EUNAVAILABLE },    { "25006", CISTERN_EUNAVAILABLE },
        { "40", CISTERN_EUNAVAILABLE },    { "42P01", CISTERN_EDAMAGED },
        { "53100", CISTERN_EFULL },        { "53", CISTERN_EUNAVAILABLE },
        { "55P03", CISTERN_EUNAVAILABLE }, { "57", CISTERN_EUNAVAILABLE },
        { "XX", CISTERN_EDAMAGED },
    };
    const char *state = PQresultErrorField(session->result, PG_DIAG_SQLSTATE);

    if (!state || PQstatus(session->connection) != CONNECTION_OK)
        return CISTERN_EUNAVAILABLE;
    for (size_t i = 0; i < CISTERN_COUNT(meanings); i++)
        if (strncmp(state, meanings[i].state, strlen(meanings[i].state)) == 0)
            return meanings[i].status;
    return CISTERN_EIO;
}

static cistern_status failure(const struct cistern_session *session, cistern_error *err)
{
    const char *why = PQresultErrorField(session->result, PG_DIAG_MESSAGE_PRIMARY);

    why = why ? why : PQerrorMessage(session->connection);
    return cistern_fail(err, status_of(session), "cannot use PostgreSQL: %.*s",
                        (int)strcspn(why, "\n"), why);
}

cistern_status cistern_session_keep(struct cistern_session *session, PGresult *result,
                                    cistern_error *err)
{
    ExecStatusType kind = PQresultStatus(result);

    PQclear(session->result);
    session->result = result;
    if (kind == PGRES_COMMAND_OK || kind == PGRES_TUPLES_OK || kind == PGRES_SINGLE_TUPLE ||
        kind == PGRES_COPY_IN) {
        if (session->lane == CISTERN_PULSE_LANE)
            session->postgres->silent = false;
        return CISTERN_OK;
    }
    return failure(session, err);
}

/* ---- Watching ---- */

/* A frozen server's kernel still acknowledges packets, so no timeout of TCP's notices it. Other
 * statements may rightly take long, but the pulse waits for nothing. */
static void *watch(void *context)
{
    struct cistern_postgres *postgres = context;

    pthread_mutex_lock(&postgres->lock);
    while (!postgres->closing) {
        struct timespec deadline;

        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec++;
        pthread_cond_clockwait(&postgres->close_asked, &postgres->lock, CLOCK_MONOTONIC, &deadline);
        if (!postgres->lanes[CISTERN_PULSE_LANE].n_taken ||
            ++postgres->pulse_seconds % LONGEST_PULSE_SECONDS)
            continue;
        postgres->silent = true;
        for (struct cistern_session *each = postgres->sessions; each; each = each->sibling)
            if (each->socket >= 0)
                shutdown(each->socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&postgres->lock);
    return nullptr;
}

static void show_watcher(struct cistern_session *session, int socket)
{
    pthread_mutex_lock(&session->postgres->lock);
    if (session->socket >= 0)
        close(session->socket);
    session->socket = socket;
    pthread_mutex_unlock(&session->postgres->lock);
}

/* ---- Connecting ---- */

static void disconnect(struct cistern_session *session)
{
    show_watcher(session, -1);
    PQclear(session->result);
    PQfinish(session->connection);
    session->result = nullptr;
    session->connection = nullptr;
    session->n_prepared = 0;
}

static void ignore_notice(void *, const char *)
{
}

/* The URL overrides what comes before it. A standby is passed over, as it may be behind. */
cistern_status cistern_session_reconnect(struct cistern_session *session, cistern_error *err)
{
    static const char *const keys[] = {
        "connect_timeout",      "tcp_user_timeout", "keepalives_idle",  "keepalives_interval",
        "target_session_attrs", "dbname",           "application_name", nullptr,
    };
    const struct cistern_postgres *postgres = session->postgres;
    const char *const values[] = {
        "5", "15000", "5", "2", "read-write", postgres->url, postgres->application, nullptr,
    };

    disconnect(session);
    if (postgres->silent && session->lane != CISTERN_PULSE_LANE)
        return cistern_fail(err, CISTERN_EUNAVAILABLE, "cannot use PostgreSQL: it does not answer");
    session->connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(session->connection) != CONNECTION_OK)
        return failure(session, err);
    show_watcher(session, fcntl(PQsocket(session->connection), F_DUPFD_CLOEXEC, 0));
    PQsetNoticeProcessor(session->connection, ignore_notice, nullptr);

    cistern_status status =
        cistern_session_keep(session, PQexec(session->connection, session_settings), err);

    if (status != CISTERN_OK) /* Durability rests on the settings. */
        disconnect(session);
    return status;
}

/* The library would take the rest of such a password for a host, port or database, and quote it. */
static bool has_stray_at_sign(const char *url)
{
    const char *rest = strstr(url, "://") + strlen("://");

    rest += strcspn(rest, "@/");
    rest += *rest == '@';
    return rest[strcspn(rest, "@?")] == '@';
}

cistern_status cistern_postgres_new(struct cistern_postgres **out, const char *url, uint64_t node,
                                    cistern_error *err)
{
    PQconninfoOption *parsed = strstr(url, "://") ? PQconninfoParse(url, nullptr) : nullptr;

    /* The library's own message would quote the URL, and any password in it. */
    if (!parsed)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the store must be a URL like postgresql://USER@HOST:PORT/DATABASE");
    PQconninfoFree(parsed);
    if (has_stray_at_sign(url))
        return cistern_fail(
            err, CISTERN_EINVAL,
            "in the store's user, password and database, write @ as %%40 and / as %%2F");

    struct cistern_postgres *postgres = calloc(1, sizeof *postgres);
    if (!postgres || !(postgres->url = strdup(url))) {
        free(postgres);
        return cistern_no_memory(err);
    }
    snprintf(postgres->application, sizeof postgres->application, "cistern %" PRIu64, node);
    pthread_mutex_init(&postgres->lock, nullptr);
    for (size_t i = 0; i < CISTERN_N_LANES; i++)
        pthread_cond_init(&postgres->lanes[i].given, nullptr);
    pthread_cond_init(&postgres->close_asked, nullptr);
    if (pthread_create(&postgres->watcher, nullptr, watch, postgres) != 0) {
        free(postgres->url);
        free(postgres);
        return cistern_fail(err, CISTERN_ENOMEM, "cannot start a thread");
    }
    *out = postgres;
    return CISTERN_OK;
}

void cistern_postgres_free(struct cistern_postgres *postgres)
{
    if (!postgres)
        return;
    pthread_mutex_lock(&postgres->lock);
    postgres->closing = true;
    pthread_cond_signal(&postgres->close_asked);
    pthread_mutex_unlock(&postgres->lock);
    pthread_join(postgres->watcher, nullptr);
    for (struct cistern_session *session; (session = postgres->sessions); free(session)) {
        postgres->sessions = session->sibling;
        disconnect(session);
    }
    free(postgres->url);
    free(postgres);
}

/* ---- Lanes ---- */

/* With `lock` held. */
static struct cistern_session *add_session(struct cistern_postgres *postgres,
                                           enum cistern_lane lane)
{
    struct cistern_session *session = malloc(sizeof *session);

    if (!session)
        return nullptr;
    *session =
        (struct cistern_session){ nullptr, postgres->sessions, postgres, lane, .socket = -1 };
    return postgres->sessions = session;
}

cistern_status cistern_session_take(struct cistern_postgres *postgres, struct cistern_session **out,
                                    enum cistern_lane which, cistern_error *err)
{
    struct lane *lane = &postgres->lanes[which];

    pthread_mutex_lock(&postgres->lock);
    while (lane->n_taken == lane_sizes[which] && which != CISTERN_STREAM_LANE)
        pthread_cond_wait(&lane->given, &postgres->lock);

    bool full = lane->n_taken == lane_sizes[which];
    struct cistern_session *session = lane->idle ? lane->idle
                                      : full     ? nullptr
                                                 : add_session(postgres, which);
    if (session) {
        lane->idle = session->next;
        lane->n_taken++;
    }
    if (which == CISTERN_PULSE_LANE)
        postgres->pulse_seconds = 0;
    pthread_mutex_unlock(&postgres->lock);
    if (full)
        return cistern_fail(err, CISTERN_EUNAVAILABLE,
                            "this node is at its limit of %u streams from the database; try again",
                            lane_sizes[which]);
    if (!session)
        return cistern_no_memory(err);
    session->used = false;
    *out = session;
    return CISTERN_OK;
}

/* False if the connection cannot serve again. The next user reads the answer to a ROLLBACK. */
static bool wind_up(PGconn *connection)
{
    PGTransactionStatusType state = PQtransactionStatus(connection);

    if (PQpipelineStatus(connection) != PQ_PIPELINE_OFF)
        return false;
    return state == PQTRANS_INTRANS || state == PQTRANS_INERROR
               ? PQsendQuery(connection, "ROLLBACK")
               : state == PQTRANS_IDLE;
}

void cistern_session_give(struct cistern_session *session)
{
    if (!session)
        return;
    struct cistern_postgres *postgres = session->postgres;
    struct lane *lane = &postgres->lanes[session->lane];

    if (session->lane == CISTERN_STREAM_LANE || !wind_up(session->connection))
        disconnect(session);
    PQclear(session->result);
    session->result = nullptr;

    pthread_mutex_lock(&postgres->lock);
    session->next = lane->idle;
    lane->idle = session;
    lane->n_taken--;
    pthread_cond_signal(&lane->given);
    pthread_mutex_unlock(&postgres->lock);
}
