/* Counts of requests, for /metrics. Start them zeroed. Safe from any thread, without locks. */
#ifndef CISTERN_SERVER_METRICS_H
#define CISTERN_SERVER_METRICS_H

#include <stdatomic.h>

enum {
    METRICS_ROUTES = 48,    /* More than the table has: the next row is for unknown routes. */
    METRICS_STATUSES = 600, /* Pages of counters that stay zero take no memory. */
    METRICS_BUCKETS = 13
};

struct route_metrics {
    atomic_ullong replies[METRICS_STATUSES];
    atomic_ullong durations[METRICS_BUCKETS]; /* Each request is in one. */
    atomic_ullong nanoseconds;
};

struct metrics {
    struct route_metrics routes[METRICS_ROUTES];
};

struct route;

/* `route` is NULL for a request that matched none. */
void metrics_record(struct metrics *metrics, const struct route *route, unsigned status,
                    double seconds);

#endif
