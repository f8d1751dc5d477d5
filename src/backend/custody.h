/* The backend's state, for backend.c, dispatch.c and lodging.c. `lock` covers the device, and is
 * held for one step. */
#ifndef CISTERN_BACKEND_CUSTODY_H
#define CISTERN_BACKEND_CUSTODY_H

#include <pthread.h>

#include "backend/backend.h"
#include "backend/resident.h"

struct cistern_berth {
    pthread_mutex_t lock;
    struct cistern_lane lane;
};

struct cistern_backend {
    struct cistern_log log;
    bool automatic;
    cistern_device device;
    atomic_bool usable, outrun, hashing;
    atomic_uint_fast64_t cpu_batches, opencl_batches, fallbacks;

    pthread_mutex_t lock;
    struct cistern_opencl cl;
    struct cistern_resident *residents;
    double taken_at, seconds_saved;

    struct cistern_berth berths[2];
    atomic_size_t n_trips;
    struct cistern_combiner sharing;
};

/* True if the caller now has the device, until it releases it. */
bool cistern_claim_device(struct cistern_backend *backend, bool wait);

/* True if the device did its step. */
bool cistern_release_device(struct cistern_backend *backend);

#endif
