/* A segment's indexes on a device, and searching them there. See cl/quest.h for the rounds. */
#ifndef CISTERN_BACKEND_RESIDENT_H
#define CISTERN_BACKEND_RESIDENT_H

#include "backend/errand.h"
#include "backend/opencl.h"

enum {
    CISTERN_UNIT = 16, /* Bytes of codes or terms that a kernel reads at once. */
    CISTERN_CANDIDATE_BYTES = 16 * CISTERN_CANDIDATES, /* For each query. */
    CISTERN_MOST_KEPT = 24
};

/* Start it zeroed. */
struct cistern_resident {
    struct cistern_resident *later;
    atomic_bool abandoned;
    struct cistern_device_buffer copies;
    struct cistern_device_buffer arrays[5]; /* As its searcher sees fit. */
    size_t most_queries;                    /* On one trip. */

    /* Of cells. Entry e is in tile e % n_tiles, so each tile has its share of every cell. The first
     * tiles are kept on the device, and the others go up for each trip. */
    struct cistern_device_buffer tiles[CISTERN_MOST_KEPT];
    size_t n_tiles, n_kept, n_pieces;
};

/* For indexes of so many `bytes`, with so many in their `largest` array. */
bool cistern_device_has_room(const struct cistern_opencl *cl, size_t bytes, size_t largest);

/* False if the device has no room, memory is short or a call failed. Release it either way. */
bool cistern_resident_upload(struct cistern_opencl *cl, struct cistern_resident *resident,
                             const struct cistern_indexes *indexes, struct cistern_team *team);
void cistern_resident_release(struct cistern_opencl *cl, struct cistern_resident *resident);

/* Errands that go to the device together. Their quests are in cl->heads, their codes or terms in
 * cl->bodies, and their candidates go to cl->work. */
struct cistern_trip {
    struct cistern_errand *errand; /* The first, whose options all its companions share. */
    const struct cistern_resident *resident;
    cl_uint n, k, width, round; /* A `k` of 0 is too large to tighten a radius. */
    size_t n_units;
    bool long_queries, cancelled;

    struct cistern_opencl *cl;
    const struct cistern_device_buffer *skip;
};

struct cistern_trip cistern_trip_for(struct cistern_errand *errand);

/* Takes the errand along, if it is on no trip yet, asks in the same way, and fits. */
void cistern_trip_invite(struct cistern_trip *trip, struct cistern_errand *errand);

/* Queues all the work. Once lane->done has come, ending the trip needs no device. */
void cistern_trip_start(struct cistern_trip *trip, struct cistern_opencl *cl,
                        struct cistern_lane *lane);
void cistern_trip_end(const struct cistern_trip *trip, const struct cistern_lane *lane);

/* After a `scouting` round no query is finished. */
void cistern_end_round(struct cistern_trip *trip, bool scouting);

/* How one kind of index is searched. */
struct cistern_searcher {
    size_t (*bytes)(const struct cistern_indexes *indexes);
    bool (*upload)(struct cistern_opencl *cl, struct cistern_resident *resident,
                   const struct cistern_indexes *indexes, struct cistern_team *team);

    /* The units to allow for a query, and making them. `ask` is false if it declines. */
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

static inline size_t cistern_usual_units(const struct cistern_indexes *indexes)
{
    return cistern_searcher_of(indexes)->units(indexes);
}

/* For `ask`: room for the quest's codes or terms. NULL if the other queries took it all. */
void *cistern_errand_room(struct cistern_errand *errand, struct cistern_quest *quest, size_t units);

static inline uint32_t cistern_cost_order(float cost)
{
    return cistern_float_order(cistern_float_bits(cost));
}

#endif
