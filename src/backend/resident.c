/* Indexes may fill three quarters of a device, and a trip an eighth. */
#include "backend/resident.h"

enum {
    QUERIES_A_UNIT = 128, /* For each of the device's compute units. */
    MOST_QUERIES = 16384
};

bool cistern_device_has_room(const struct cistern_opencl *cl, size_t bytes, size_t largest)
{
    return largest <= cl->largest_buffer && cl->held + bytes <= cl->memory / 4 * 3;
}

/* Enough to keep the device busy; but if tiles must go up for each trip, all that fit. */
static size_t most_queries(const struct cistern_opencl *cl, const struct cistern_resident *resident,
                           const struct cistern_indexes *indexes)
{
    size_t each = CISTERN_CANDIDATE_BYTES + cistern_usual_units(indexes) * CISTERN_UNIT +
                  (indexes->cells ? indexes->cells->n_cells * sizeof(float) : 0);
    size_t fit = CISTERN_MIN(cl->largest_buffer, cl->memory / 8) / each;

    if (resident->n_kept == resident->n_tiles)
        fit = CISTERN_MIN(fit, QUERIES_A_UNIT * cl->compute_units);
    return CISTERN_MAX(1, CISTERN_MIN(fit, MOST_QUERIES));
}

bool cistern_resident_upload(struct cistern_opencl *cl, struct cistern_resident *resident,
                             const struct cistern_indexes *indexes, struct cistern_team *team)
{
    const uint32_t *next = indexes->copies->next;
    size_t copy_bytes = next ? indexes->rows->n * sizeof *next : 0;
    bool done = copy_bytes <= cl->largest_buffer &&
                cistern_searcher_of(indexes)->upload(cl, resident, indexes, team);

    if (!done)
        return false;
    cistern_opencl_write(cl, &resident->copies, next, copy_bytes);
    resident->most_queries = most_queries(cl, resident, indexes);
    return cistern_opencl_finish(cl);
}

void cistern_resident_release(struct cistern_opencl *cl, struct cistern_resident *resident)
{
    cistern_opencl_release(cl, &resident->copies);
    for (size_t i = 0; i < CISTERN_COUNT(resident->arrays); i++)
        cistern_opencl_release(cl, &resident->arrays[i]);
    for (size_t i = 0; i < CISTERN_COUNT(resident->tiles); i++)
        cistern_opencl_release(cl, &resident->tiles[i]);
}
