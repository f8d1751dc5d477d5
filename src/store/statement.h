/* Statements on a session of PostgreSQL, and their results. */
#ifndef CISTERN_STORE_STATEMENT_H
#define CISTERN_STORE_STATEMENT_H

#include <endian.h>

#include "store/postgres.h"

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

struct cistern_statement {
    const char *sql;
    struct cistern_parameters parameters;
};

/* For a few statements that come again and again. Each is planned once a connection, and all go in
 * one round trip. None runs after one that fails. The result is the last's. */
cistern_status cistern_session_query_usual(struct cistern_session *session,
                                           const struct cistern_statement *statements, size_t n,
                                           cistern_error *err);

/* Starts a usual query whose rows come one at a time, each as row 0 of the result. */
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
