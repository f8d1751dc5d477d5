/* A segment's indexes on a device, and searching them there. See cl/quest.h for the rounds. */
#ifndef CISTERN_BACKEND_RESIDENT_H
#define CISTERN_BACKEND_RESIDENT_H

#include "backend/errand.h"
#include "backend/opencl.h"

enum {
    CISTERN_UNIT = 16, /* Bytes of codes or terms that a kernel reads at once. */
    CISTERN_RESIDENT_ARRAYS = 4
};

/* Start it zeroed. */
struct cistern_resident {
    struct cistern_resident *later;
    atomic_bool abandoned;
    struct cistern_device_buffer copies;
    struct cistern_device_buffer arrays[CISTERN_RESIDENT_ARRAYS]; /* As its searcher sees fit. */
    size_t n_pieces;
};

/* False if the device has no room, memory is short or a call failed. Release it either way. */
bool cistern_resident_upload(struct cistern_opencl *cl, struct cistern_resident *resident,
                             const struct cistern_indexes *indexes, struct cistern_team *team);
void cistern_resident_release(struct cistern_opencl *cl, struct cistern_resident *resident);

void cistern_resident_search(struct cistern_opencl *cl, const struct cistern_resident *resident,
                             struct cistern_errand *errand);

/* As many of an errand's queries as the device takes at once. Their quests are in cl->heads, their
 * codes or terms in cl->bodies, and their candidates go to cl->work. */
struct cistern_trip {
    struct cistern_opencl *cl;
    const struct cistern_resident *resident;
    const struct cistern_errand *errand;
    const struct cistern_device_buffer *skip;
    cl_uint n, k, width, round; /* A `k` of 0 is too large to tighten a radius. */
};

/* After a `scouting` round no query is finished. */
void cistern_end_round(struct cistern_trip *trip, bool scouting);

/* How one kind of index is searched. */
struct cistern_searcher {
    size_t (*bytes)(const struct cistern_indexes *indexes);
    bool (*upload)(struct cistern_opencl *cl, struct cistern_resident *resident,
                   const struct cistern_indexes *indexes, struct cistern_team *team);

    /* The most units that a query takes, and making them. `ask` is false if it declines. */
    size_t (*units)(const struct cistern_indexes *indexes);
    bool (*ask)(struct cistern_errand *errand, struct cistern_quest *quest,
                struct cistern_search *search);

    void (*run)(struct cistern_trip *trip);
};

extern const struct cistern_searcher cistern_cells_searcher, cistern_postings_searcher;

static inline const struct cistern_searcher *
cistern_searcher_of(const struct cistern_indexes *indexes)
{
    return indexes->cells ? &cistern_cells_searcher : &cistern_postings_searcher;
}

/* For `ask`: room for the quest's codes or terms. */
void *cistern_errand_room(struct cistern_errand *errand, struct cistern_quest *quest, size_t units);

static inline uint32_t cistern_cost_order(float cost)
{
    return cistern_float_order(cistern_float_bits(cost));
}

#endif
