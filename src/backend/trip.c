/* Sends errands to the device together, and hands out the shortlists that come back. */
#include "backend/resident.h"

enum {
    SPARE_HEADS = 86, /* In a shortlist, beyond four times k: for ties and near ties. */
    ANNEX_A_QUERY = 64
};

static_assert(sizeof(struct cistern_quest_term) == CISTERN_UNIT, "a term is a unit");

static bool alike(const struct cistern_errand *a, const struct cistern_errand *b)
{
    return a->resident == b->resident && a->k == b->k && a->containment == b->containment &&
           a->target.skip == b->target.skip && a->effort.reach == b->effort.reach &&
           a->effort.far_reach == b->effort.far_reach && a->effort.sigmas == b->effort.sigmas;
}

struct cistern_trip cistern_trip_for(struct cistern_errand *errand)
{
    cl_uint k = errand->k <= CISTERN_MOST_BOUNDS ? (cl_uint)errand->k : 0;

    errand->booked = true;
    return (struct cistern_trip){
        .errand = errand,
        .resident = errand->resident,
        .n = (cl_uint)errand->n,
        .k = k,
        .width = CISTERN_LIST_HEADS + SPARE_HEADS + 4 * (k ? k : CISTERN_MOST_BOUNDS / 2),
        .n_units = errand->n_units,
        .long_queries = errand->long_queries,
    };
}

void cistern_trip_invite(struct cistern_trip *trip, struct cistern_errand *errand)
{
    size_t most = trip->resident->most_queries;

    if (errand->booked || !alike(trip->errand, errand) || trip->n + errand->n > most ||
        trip->n_units + errand->n_units > most * cistern_usual_units(&errand->indexes))
        return;
    errand->booked = true;
    errand->companion = trip->errand;
    trip->errand = errand;
    trip->n += (cl_uint)errand->n;
    trip->n_units += errand->n_units;
    trip->long_queries |= errand->long_queries;
}

static cl_uint annex_words(const struct cistern_trip *trip)
{
    return 1 + CISTERN_CANDIDATES + trip->n * ANNEX_A_QUERY;
}

void cistern_end_round(struct cistern_trip *trip, bool scouting)
{
    struct cistern_opencl *cl = trip->cl;
    struct cistern_launch launch = {
        CISTERN_END_ROUND,
        trip->n,
        { &cl->heads, &cl->work, &cl->lists },
        { trip->n, trip->k, trip->width, annex_words(trip), trip->round++, scouting },
    };

    cistern_opencl_launch(cl, &launch);
}

static void pack(struct cistern_quest *quests, char *bodies, const struct cistern_errand *errand)
{
    for (size_t before = 0; errand; before += errand->n_units, errand = errand->companion) {
        memcpy(bodies + before * CISTERN_UNIT, errand->bodies, errand->n_units * CISTERN_UNIT);
        for (size_t i = 0; i < errand->n; i++, quests++) {
            *quests = errand->quests[i];
            quests->begin += (uint32_t)before;
        }
    }
}

static void send_queries(struct cistern_trip *trip, struct cistern_device_buffer *in)
{
    static const struct cistern_device_buffer nothing;
    struct cistern_opencl *cl = trip->cl;
    const struct cistern_target *target = &trip->errand->target;
    size_t head_bytes = trip->n * sizeof(struct cistern_quest);

    trip->skip = target->skip ? &cl->skip : &nothing;
    cistern_opencl_pin(cl, in, head_bytes + trip->n_units * CISTERN_UNIT);
    if (!cistern_opencl_ok(cl))
        return;
    pack((struct cistern_quest *)in->host, in->host + head_bytes, trip->errand);
    cistern_opencl_write(cl, &cl->heads, in->host, head_bytes);
    cistern_opencl_write(cl, &cl->bodies, in->host + head_bytes, trip->n_units * CISTERN_UNIT);
    if (target->skip)
        cistern_opencl_write(cl, &cl->skip, target->skip,
                             cistern_bitset_words(target->rows->n) * sizeof *target->skip);
}

void cistern_trip_start(struct cistern_trip *trip, struct cistern_opencl *cl,
                        struct cistern_lane *lane)
{
    static const uint32_t none_taken;
    size_t n = trip->n, annex = n * trip->width * sizeof(uint32_t);
    size_t list_bytes = annex + annex_words(trip) * sizeof(uint32_t);

    trip->cl = cl;
    cistern_opencl_pin(cl, &lane->out, list_bytes);
    send_queries(trip, &lane->in);
    cistern_opencl_reserve(cl, &cl->work, n * CISTERN_CANDIDATE_BYTES);
    cistern_opencl_reserve(cl, &cl->lists, list_bytes);
    cistern_opencl_write_at(cl, nullptr, &cl->lists, annex, &none_taken, sizeof none_taken);
    cistern_searcher_of(&trip->errand->indexes)->run(trip);
    cistern_opencl_read(cl, lane->out.host, &lane->done, &cl->lists, list_bytes);
}

/* Lists come at a fixed width, and are kept without the gaps. */
static void keep_list(struct cistern_errand *errand, const uint32_t *list, size_t width,
                      const uint32_t *annex)
{
    size_t length = list[CISTERN_LIST_LENGTH], place = errand->lists.size / sizeof *list;
    const uint32_t *heads = list + CISTERN_LIST_HEADS;
    bool kept = length != CISTERN_NO_LIST &&
                cistern_buffer_append(&errand->lists, list, CISTERN_LIST_HEADS * sizeof *list) &&
                cistern_buffer_append(&errand->lists,
                                      CISTERN_LIST_HEADS + length > width ? annex + *heads : heads,
                                      length * sizeof *list);

    errand->places[errand->n_answered++] = kept ? (uint32_t)place : CISTERN_NO_LIST;
}

void cistern_trip_end(const struct cistern_trip *trip, const struct cistern_lane *lane)
{
    enum {
        AHEAD = 8
    };
    const uint32_t *list = (const uint32_t *)lane->out.host;
    const uint32_t *annex = list + (size_t)trip->n * trip->width;

    if (trip->cancelled)
        return;
    for (struct cistern_errand *errand = trip->errand; errand; errand = errand->companion)
        for (size_t i = 0; i < errand->n; i++, list += trip->width) {
            if (i + AHEAD < errand->n)
                cistern_prefetch(list + AHEAD * trip->width, 128);
            keep_list(errand, list, trip->width, annex);
        }
}
