/* Keeps segments on the device, and takes errands there. Under "auto", none goes while it hashes.
 *
 * A trip holds the device only while it queues its work, and waits for the results in a berth,
 * whose lock it takes first. With two berths, the device always has its next trip. */
#include <stdlib.h>

#include "backend/custody.h"

enum cistern_policy cistern_backend_policy(const struct cistern_backend *backend)
{
    if (!backend->usable || (backend->automatic && backend->hashing))
        return CISTERN_NO_DEVICE;
    return backend->automatic ? CISTERN_WHERE_IT_PAYS : CISTERN_EVERY_BATCH;
}

bool cistern_backend_lodge(struct cistern_backend *backend, struct cistern_lodging *lodging,
                           const struct cistern_indexes *indexes, struct cistern_team *team)
{
    if (lodging->resident)
        return true;
    if (!cistern_claim_device(backend, true))
        return false;
    struct cistern_resident *resident = lodging->resident ? nullptr : calloc(1, sizeof *resident);

    if (resident) {
        resident->later = backend->residents;
        backend->residents = resident;
        resident->abandoned = !cistern_resident_upload(&backend->cl, resident, indexes, team);
        if (!resident->abandoned) {
            lodging->backend = backend;
            lodging->resident = resident;
        }
    }
    return cistern_release_device(backend) && lodging->resident;
}

void cistern_lodging_end(struct cistern_lodging *lodging)
{
    if (!lodging->resident)
        return;
    lodging->resident->abandoned = true;
    if (cistern_claim_device(lodging->backend, false))
        cistern_release_device(lodging->backend);
}

size_t cistern_lodging_capacity(const struct cistern_lodging *lodging)
{
    return lodging->resident ? lodging->resident->most_queries : 0;
}

static void travel(struct cistern_backend *backend, struct cistern_trip *trip)
{
    struct cistern_berth *berth =
        &backend->berths[backend->n_trips++ % CISTERN_COUNT(backend->berths)];

    pthread_mutex_lock(&berth->lock);
    if (cistern_claim_device(backend, true)) {
        cistern_trip_start(trip, &backend->cl, &berth->lane);
        cistern_release_device(backend);
    }
    cl_int code = cistern_event_wait(&berth->lane.done);

    if (code != CL_SUCCESS && cistern_claim_device(backend, true)) {
        cistern_opencl_waited(&backend->cl, code);
        cistern_release_device(backend);
    }
    if (backend->usable)
        cistern_trip_end(trip, &berth->lane);
    pthread_mutex_unlock(&berth->lock);
}

static void travel_together(void *backend, struct cistern_turn *turns)
{
    for (; turns; turns = turns->next) {
        if (((struct cistern_errand *)turns)->booked)
            continue;
        struct cistern_trip trip = cistern_trip_for((struct cistern_errand *)turns);

        for (struct cistern_turn *other = turns->next; other; other = other->next)
            cistern_trip_invite(&trip, (struct cistern_errand *)other);
        travel(backend, &trip);
    }
}

/* A trip's fixed cost matters only to small errands. Those that come during one share the next. */
void cistern_lodging_run(const struct cistern_lodging *lodging, struct cistern_errand *errand)
{
    if (!errand->asked)
        return;
    errand->resident = lodging->resident;
    if (errand->n <= errand->resident->most_queries / 8)
        cistern_combine(&lodging->backend->sharing, &errand->turn, travel_together,
                        lodging->backend);
    else
        travel_together(lodging->backend, &errand->turn);
}
