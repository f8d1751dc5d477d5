/* Searching postings on a device; cl/postings.cl has the kernels. Tokens are looked up on the host,
 * so the table of terms, which is the largest array, stays there. */
#include <float.h>

#include "backend/resident.h"

enum {
    LISTS,
    COLUMNS,
    SIZES,
    RANKS,
    HEADS,
    WEIGHTS = SIZES
};

enum {
    FIRST_SPAN = 1024, /* Rows that the first round reads. */
    WIDER_SPAN = 8,    /* Each scouting round reads so many times more. */
    FULL_ROUNDS = 2,
    TERMS_A_GRAIN = 1 << 16,
    TERMS = 0 /* The search's scratch. */
};

/* Work items enter a list in the middle, so there each 16-bit tally becomes a whole place. */
static size_t widening(const struct cistern_postings *postings)
{
    return postings->weighted ? 1 : 2;
}

static size_t list_bytes(const struct cistern_postings *postings)
{
    return widening(postings) * cistern_array_size(postings->lists);
}

static size_t resident_bytes(const struct cistern_indexes *indexes)
{
    const struct cistern_postings *postings = indexes->postings;

    return postings->holdings.bytes - cistern_array_bytes(postings->terms) -
           cistern_array_size(postings->lists) + list_bytes(postings);
}

/* ---- Uploading ---- */

static void upload_array(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                         const void *array)
{
    cistern_opencl_write(cl, buffer, array, cistern_array_size(array));
}

struct widening {
    const struct cistern_postings *postings;
    uint32_t *places;
};

static cistern_status widen_lists(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct widening *job = context;
    const struct cistern_postings *postings = job->postings;

    for (const struct cistern_term *term = postings->terms + begin; term < postings->terms + end;
         term++)
        if (term->count > 1 && term->count < postings->frequent)
            cistern_postings_places(job->places + widening(postings) * term->at, postings, term);
    return CISTERN_OK;
}

static bool upload_places(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                          const struct cistern_postings *postings, struct cistern_team *team)
{
    size_t n_slots = cistern_array_size(postings->terms) / sizeof *postings->terms;
    struct widening job = { postings,
                            cistern_array_new(nullptr, list_bytes(postings), 1, nullptr) };
    bool done = job.places && cistern_parallel(team, n_slots, TERMS_A_GRAIN, widen_lists, &job,
                                               nullptr) == CISTERN_OK;

    if (done)
        upload_array(cl, buffer, job.places);
    cistern_opencl_finish(cl);
    cistern_array_free(job.places);
    return done;
}

static bool upload(struct cistern_opencl *cl, struct cistern_resident *resident,
                   const struct cistern_indexes *indexes, struct cistern_team *team)
{
    const struct cistern_postings *postings = indexes->postings;
    size_t largest = CISTERN_MAX(list_bytes(postings), cistern_array_size(postings->columns));

    if (list_bytes(postings) / sizeof(uint32_t) > UINT32_MAX ||
        !cistern_device_has_room(cl, resident_bytes(indexes),
                                 CISTERN_MAX(largest, indexes->rows->n * sizeof(uint32_t))))
        return false;
    upload_array(cl, &resident->arrays[COLUMNS], postings->columns);
    if (postings->weighted) {
        upload_array(cl, &resident->arrays[LISTS], postings->lists);
        upload_array(cl, &resident->arrays[WEIGHTS], postings->weights);
        return true;
    }
    upload_array(cl, &resident->arrays[SIZES], postings->sizes);
    upload_array(cl, &resident->arrays[HEADS], postings->rows);
    upload_array(cl, &resident->arrays[RANKS], postings->ranks);
    return upload_places(cl, &resident->arrays[LISTS], postings, team);
}

/* ---- Searching ---- */

static size_t usual_terms(const struct cistern_indexes *indexes)
{
    return CISTERN_FEW_TERMS + 4 * indexes->rows->n_tokens / indexes->rows->n;
}

static void list_terms(struct cistern_quest_term *out, struct cistern_quest *quest,
                       const struct cistern_postings *postings, const struct cistern_point *query,
                       const struct cistern_term *const *terms)
{
    double scale = postings->weighted ? 1 / sqrt(query->square) : 0;

    for (size_t i = 0, end = quest->n_terms; i < query->n; i++) {
        if (!terms[i]->count)
            continue;
        struct cistern_quest_term term = { terms[i]->at, terms[i]->count,
                                           postings->weighted ? (float)(query->values[i] * scale)
                                                              : 0 };
        bool column = term.count >= postings->frequent;

        if (!column)
            term.at *= (uint32_t)widening(postings);
        if (term.count == 1 && !postings->weighted)
            cistern_postings_places(&term.at, postings, terms[i]);
        if (column && postings->weighted) {
            term.weight *= postings->steps[term.at];
            quest->error += fabsf(term.weight);
        }
        quest->touched += column ? (uint32_t)(postings->column_bytes / 8) : term.count;
        out[column ? quest->n_columns++ : --end] = term;
    }
}

/* The first place whose set has `size` tokens or more. */
static size_t place_of_size(const struct cistern_indexes *indexes, size_t size)
{
    size_t first = 0;

    for (size_t n = indexes->rows->n; n > 1; n -= n / 2)
        first += indexes->postings->sizes[first + n / 2 - 1] < size ? n / 2 : 0;
    return first;
}

/* Jaccard favours sets of the query's own size, and containment the largest. */
static uint32_t home_of(const struct cistern_errand *errand, size_t size)
{
    const struct cistern_indexes *indexes = &errand->indexes;

    return (uint32_t)(errand->containment
                          ? indexes->rows->n
                          : (place_of_size(indexes, size) + place_of_size(indexes, size + 1)) / 2);
}

static bool ask(struct cistern_errand *errand, struct cistern_quest *quest,
                struct cistern_search *search)
{
    const struct cistern_postings *postings = errand->indexes.postings;
    const struct cistern_point *query = &search->query;
    const struct cistern_term **terms =
        query->n > CISTERN_MOST_TERMS
            ? nullptr
            : cistern_search_scratch(search, TERMS, query->n * sizeof(void *));

    if (!terms)
        return false;
    cistern_postings_find(terms, postings, query);
    quest->size = (uint32_t)query->n;
    for (size_t i = 0; i < query->n; i++)
        quest->n_terms += terms[i]->count != 0;
    struct cistern_quest_term *room = cistern_errand_room(errand, quest, quest->n_terms);

    if (!room)
        return false;
    if (quest->n_terms > CISTERN_FEW_TERMS)
        errand->long_queries = true;
    list_terms(room, quest, postings, query, terms);
    if (postings->weighted) {
        quest->error += (float)(query->n + 8) * 2 * FLT_EPSILON;
        quest->radius = cistern_cost_order(-(float)search->floor);
        quest->blind = cistern_cost_order(-quest->error);
    } else {
        double cost = ldexp(1 - CISTERN_MIN(search->floor, 1), CISTERN_JACCARD_BITS) + 2;

        quest->radius = (uint32_t)CISTERN_MIN(cost, ldexp(1, CISTERN_JACCARD_BITS));
        quest->home = home_of(errand, query->n);
    }
    return true;
}

static void sweep_round(struct cistern_trip *trip, size_t span)
{
    struct cistern_opencl *cl = trip->cl;
    const struct cistern_indexes *indexes = &trip->errand->indexes;
    const struct cistern_device_buffer *arrays = trip->resident->arrays;
    bool weighted = indexes->postings->weighted;
    cl_uint tile = weighted ? CISTERN_WEIGHED : CISTERN_COUNTED >> trip->long_queries;
    struct cistern_launch launch = {
        weighted ? CISTERN_POSTINGS_WEIGH : CISTERN_POSTINGS_COUNT,
        cistern_groups_of(span, tile) * trip->n * CISTERN_GROUP,
        { &cl->heads, &cl->work, &trip->resident->copies, trip->skip, &cl->bodies, &arrays[LISTS],
          &arrays[COLUMNS], &arrays[SIZES], weighted ? nullptr : &arrays[RANKS],
          weighted ? nullptr : &arrays[HEADS] },
        { trip->n, (cl_uint)indexes->rows->n, (cl_uint)span,
          (cl_uint)(indexes->postings->column_bytes / 8), trip->errand->containment, tile },
    };

    cistern_opencl_launch(cl, &launch);
    cistern_end_round(trip, span < indexes->rows->n);
}

static void run(struct cistern_trip *trip)
{
    size_t n_rows = trip->errand->indexes.rows->n;

    for (size_t span = FIRST_SPAN; trip->k && span < n_rows / 4; span *= WIDER_SPAN)
        sweep_round(trip, span);
    for (size_t round = 0; round < (trip->k ? FULL_ROUNDS : 1); round++)
        sweep_round(trip, n_rows);
}

const struct cistern_searcher cistern_postings_searcher = { resident_bytes, upload, usual_terms,
                                                            ask, run };
