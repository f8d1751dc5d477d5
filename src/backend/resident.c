#include "backend/resident.h"

enum {
    QUERIES_A_UNIT = 64,  /* At once, for each of the device's compute units. */
    CANDIDATE_BYTES = 16, /* See cl/shortlist.cl. */
    SPARE_HEADS = 86      /* In a shortlist, beyond four times k: for ties and near ties. */
};

_Static_assert(sizeof(struct cistern_quest_term) == CISTERN_UNIT, "a term is a unit");

/* Indexes may fill three quarters of the device. The rest is for batches. */
bool cistern_resident_upload(struct cistern_opencl *cl, struct cistern_resident *resident,
                             const struct cistern_indexes *indexes, struct cistern_team *team)
{
    const uint32_t *next = indexes->copies->next;
    size_t bytes = cistern_indexes_bytes(indexes);

    if (bytes > cl->largest_buffer || cl->held + bytes > cl->memory / 4 * 3)
        return false;
    if (next)
        cistern_opencl_write(cl, &resident->copies, next, indexes->rows->n * sizeof *next);
    bool done = cistern_searcher_of(indexes)->upload(cl, resident, indexes, team);

    return cistern_opencl_finish(cl) && done;
}

void cistern_resident_release(struct cistern_opencl *cl, struct cistern_resident *resident)
{
    cistern_opencl_release(cl, &resident->copies);
    for (size_t i = 0; i < CISTERN_RESIDENT_ARRAYS; i++)
        cistern_opencl_release(cl, &resident->arrays[i]);
}

void cistern_end_round(struct cistern_trip *trip, bool scouting)
{
    struct cistern_opencl *cl = trip->cl;
    struct cistern_launch launch = {
        CISTERN_END_ROUND,
        trip->n,
        { &cl->heads, &cl->work, &cl->lists },
        { trip->n, trip->k, trip->width, trip->round++, scouting },
    };

    cistern_opencl_launch(cl, &launch);
}

/* Lists come at a fixed width, and are kept without the gaps. */
static void keep_lists(struct cistern_errand *errand, const struct cistern_trip *trip,
                       const uint32_t *list)
{
    for (size_t i = 0; i < trip->n; i++, list += trip->width) {
        size_t length = list[CISTERN_LIST_LENGTH], place = errand->lists.size / sizeof *list;
        bool kept = length != CISTERN_NO_LIST &&
                    cistern_buffer_append(&errand->lists, list,
                                          (CISTERN_LIST_HEADS + length) * sizeof *list);

        errand->places[errand->n_answered++] = kept ? (uint32_t)place : CISTERN_NO_LIST;
    }
}

static void make_trip(struct cistern_errand *errand, struct cistern_trip *trip)
{
    struct cistern_opencl *cl = trip->cl;
    struct cistern_device_buffer *out = &cl->lanes[0].out;
    size_t n = trip->n, list_bytes = n * trip->width * sizeof(uint32_t);

    cistern_opencl_write(cl, &cl->heads, errand->quests + errand->n_answered,
                         n * sizeof *errand->quests);
    cistern_opencl_reserve(cl, &cl->work, n * CISTERN_CANDIDATES * CANDIDATE_BYTES);
    cistern_opencl_reserve(cl, &cl->lists, list_bytes);
    cistern_opencl_pin(cl, out, list_bytes);
    trip->round = 0;
    cistern_searcher_of(&errand->indexes)->run(trip);
    cistern_opencl_read(cl, out->host, NULL, &cl->lists, list_bytes);
    if (cistern_opencl_finish(cl))
        keep_lists(errand, trip, (const uint32_t *)out->host);
}

/* Enough to fill the device, if the candidates and the cells' keys then fit. */
static size_t queries_at_once(const struct cistern_opencl *cl, const struct cistern_errand *errand)
{
    const struct cistern_cells *cells = errand->indexes.cells;
    size_t each =
        CISTERN_CANDIDATES * CANDIDATE_BYTES + (cells ? cells->n_cells * sizeof(float) : 0);
    size_t room = CISTERN_MIN(cl->largest_buffer, cl->memory / 8);

    return CISTERN_MAX(1, CISTERN_MIN(QUERIES_A_UNIT * cl->compute_units, room / each));
}

void cistern_resident_search(struct cistern_opencl *cl, const struct cistern_resident *resident,
                             struct cistern_errand *errand)
{
    static const struct cistern_device_buffer nothing;
    const uint64_t *skip = errand->target.skip;
    size_t most = queries_at_once(cl, errand), body_bytes = errand->n_units * CISTERN_UNIT;
    cl_uint k = errand->k <= CISTERN_MOST_BOUNDS ? (cl_uint)errand->k : 0;
    struct cistern_trip trip = {
        cl,     resident,
        errand, skip ? &cl->skip : &nothing,
        .k = k, .width = CISTERN_LIST_HEADS + SPARE_HEADS + 4 * (k ? k : CISTERN_MOST_BOUNDS / 2),
    };

    if (body_bytes > cl->largest_buffer)
        return;
    cistern_opencl_write(cl, &cl->bodies, errand->bodies, body_bytes);
    if (skip)
        cistern_opencl_write(cl, &cl->skip, skip,
                             cistern_bitset_words(errand->indexes.rows->n) * sizeof *skip);
    do {
        trip.n = (cl_uint)CISTERN_MIN(errand->n - errand->n_answered, most);
        make_trip(errand, &trip);
    } while (errand->n_answered < errand->n && cistern_opencl_ok(cl));
}
