/* A walk across shards. The items come from the database in the order written, a page at a time,
 * and the shards are asked about a block of them at once. All see one moment.
 *
 * A flood of near-copies would match itself many times over, so shards put off the rest of a block
 * once they have many matches. By then the flood's keeper has claimed it, and it is not asked
 * again. */
#include <stdlib.h>

#include "cluster/follow.h"
#include "cluster/inquire.h"
#include "cluster/wire.h"

enum {
    LEAST_BLOCK = 16,
    LARGEST_BLOCK = 4096
};

struct tour {
    struct cistern_relay relay;
    enum cistern_walk_kind kind;
    struct cistern_collection *collection, *against;
    struct cistern_filter *filter;
    struct cistern_inquiry inquiry;

    struct cistern_visit visit;
    struct cistern_moment moment; /* Of the collection that is searched. */
    uint64_t *claimed;            /* For groups: a bitset by key. */

    struct cistern_scope page;
    struct cistern_place next; /* In the page: the first item not yet in a block. */

    struct cistern_shelf shelf;
    size_t block_size, n_slots, at;
    struct cistern_place places[LARGEST_BLOCK];
    cistern_answer answers[LARGEST_BLOCK];
    char filter_text[];
};

static bool is_claimed(const struct tour *tour, struct cistern_place place)
{
    return tour->claimed && cistern_bit(tour->claimed, cistern_key_at(tour->page.view, place));
}

static struct cistern_keyed_item query_at(const void *context, size_t i)
{
    const struct tour *tour = context;
    struct cistern_keyed_item query =
        cistern_keyed_item_of(cistern_match_at(tour->page.view, tour->places[i]));

    query.key = tour->against ? 0 : query.key;
    return query;
}

static cistern_status turn_page(struct tour *tour, cistern_error *err)
{
    struct cistern_view *view;

    cistern_scope_close(&tour->page);
    tour->next = (struct cistern_place){};
    CISTERN_TRY(cistern_check_cancel(&tour->inquiry.options.cancel, err));
    CISTERN_TRY(cistern_gather_page(&tour->visit, &view, tour->collection, err));
    tour->relay.done += cistern_view_count(view);

    cistern_status status =
        cistern_scope_over(&tour->page, tour->collection, view, tour->filter, err);
    cistern_view_free(view);
    return status;
}

/* Leaves no slots at the end of the walk. */
static cistern_status next_block(struct tour *tour, cistern_error *err)
{
    tour->at = tour->n_slots = 0;
    cistern_shelf_clear(&tour->shelf);
    for (;;) {
        for (; tour->n_slots < tour->block_size && cistern_scope_seek(&tour->page, &tour->next);
             tour->next.row++)
            if (!is_claimed(tour, tour->next))
                tour->places[tour->n_slots++] = tour->next;
        if (tour->n_slots || !tour->visit.reading)
            break;
        CISTERN_TRY(turn_page(tour, err));
    }
    tour->block_size = CISTERN_MIN(2 * tour->block_size, LARGEST_BLOCK);
    tour->inquiry.n = tour->n_slots;
    if (tour->n_slots && tour->kind != CISTERN_WALK_ITEMS)
        return cistern_inquire(&tour->moment, tour->answers, &tour->shelf, &tour->inquiry, err);
    for (size_t i = 0; i < tour->n_slots; i++)
        tour->answers[i] = cistern_empty_answer((cistern_match){});
    return CISTERN_OK;
}

static void claim_matches(struct tour *tour, cistern_answer *answer)
{
    cistern_match *matches = (cistern_match *)answer->matches;
    size_t kept = 0;

    for (size_t i = 0; i < answer->n_matches; i++) {
        uint64_t key = ((const struct cistern_keyed_item *)matches[i].rows)->key;

        if (key <= tour->moment.head.version.position && !cistern_bit(tour->claimed, key)) {
            cistern_bit_set(tour->claimed, key);
            matches[kept++] = matches[i];
        }
    }
    answer->n_matches = kept;
}

/* Finishes the slot whose turn it is. NULL if it has nothing to show. */
static const cistern_answer *settle(struct tour *tour)
{
    struct cistern_place place = tour->places[tour->at];
    cistern_answer *answer = &tour->answers[tour->at++];

    if (is_claimed(tour, place))
        return nullptr;
    if (!answer->path) {
        tour->next = place;
        tour->block_size = CISTERN_MAX(tour->at, LEAST_BLOCK);
        tour->n_slots = tour->at;
        return nullptr;
    }
    if (tour->claimed)
        claim_matches(tour, answer);
    answer->subject = cistern_match_at(tour->page.view, place);
    return answer->n_matches || tour->kind <= CISTERN_WALK_GRAPH ? answer : nullptr;
}

static cistern_status next(struct cistern_relay *relay, const cistern_answer **answer,
                           cistern_error *err)
{
    struct tour *tour = (struct tour *)relay;
    const cistern_answer *found = nullptr;

    while (!found) {
        if (tour->at == tour->n_slots)
            CISTERN_TRY(next_block(tour, err));
        if (tour->n_slots == 0)
            break;
        found = settle(tour);
    }
    *answer = found;
    return CISTERN_OK;
}

static void end(struct cistern_relay *relay)
{
    struct tour *tour = (struct tour *)relay;

    cistern_visit_end(&tour->visit);
    cistern_moment_unpin(&tour->moment);
    cistern_shelf_clear(&tour->shelf);
    cistern_scope_close(&tour->page);
    cistern_array_free(tour->claimed);
    cistern_filter_free(tour->filter);
    cistern_collection_free(tour->collection);
    free(tour);
}

/* ---- Starting ---- */

static cistern_status pin_searched(struct cistern_moment *moment, void *context, cistern_error *err)
{
    struct tour *tour = context;

    if (tour->against) {
        if (cistern_check_head(tour->against, &moment->head, err) != CISTERN_OK)
            return cistern_fail(err, CISTERN_EUNAVAILABLE,
                                "collection \"%s\" was replaced just now; try again",
                                tour->against->name.text);
    } else {
        cistern_visit_end(&tour->visit);
        CISTERN_TRY(cistern_moment_visit(moment, &tour->visit, CISTERN_TO_STREAM, err));
    }
    CISTERN_TRY(cistern_moment_pin(moment, err));
    tour->moment = *moment;
    moment->pin = 0;
    return CISTERN_OK;
}

static cistern_status start(struct tour *tour, cistern_error *err)
{
    struct cistern_collection *own = tour->collection,
                              *searched = tour->against ? tour->against : own;
    struct cluster_node *node = cistern_node_of(own->db);

    CISTERN_TRY(cistern_filter_new(&tour->filter, tour->inquiry.options.filter, err));
    if (tour->kind != CISTERN_WALK_ITEMS)
        CISTERN_TRY(cistern_look(node, searched->name.text, tour->inquiry.options.cancel,
                                 pin_searched, tour, err));
    if (!tour->visit.session)
        CISTERN_TRY(cistern_visit_begin(&tour->visit, node->postgres, own->name.text,
                                        CISTERN_TO_STREAM, err));
    CISTERN_TRY(cistern_check_head(own, &tour->visit.head, err));
    tour->relay.total = tour->visit.head.count;
    if (tour->kind == CISTERN_WALK_GROUPS) {
        size_t n_words = cistern_bitset_words(tour->visit.head.version.position + 1);

        if (!(tour->claimed = cistern_array_new(&own->db->budget, n_words, sizeof(uint64_t), err)))
            return CISTERN_ENOMEM;
    }
    CISTERN_TRY(cistern_gather_select(&tour->visit, own, (struct cistern_selection){}, err));
    return turn_page(tour, err);
}

cistern_status cistern_node_tour(struct cistern_collection *collection, struct cistern_walk *walk,
                                 struct cistern_collection *against, cistern_text filter,
                                 cistern_error *err)
{
    struct tour *tour = calloc(1, sizeof *tour + filter.size);

    if (!tour)
        return cistern_no_memory(err);
    if (filter.data)
        filter.data = memcpy(tour->filter_text, filter.data, filter.size);
    cistern_ref(&collection->refs);
    tour->relay = (struct cistern_relay){ next, end };
    tour->kind = walk->kind;
    tour->collection = collection;
    tour->against = against;
    tour->inquiry = cistern_inquiry_for(&walk->request, filter);
    tour->inquiry.options.cancel = walk->cancel;
    tour->inquiry.flags |=
        WIRE_MAY_PUT_OFF | (walk->kind > CISTERN_WALK_GRAPH ? WIRE_LATER_ONLY : 0);
    tour->inquiry.query = query_at;
    tour->inquiry.context = tour;
    tour->block_size = LEAST_BLOCK;
    cistern_shelf_init(&tour->shelf, collection->db);

    cistern_status status = start(tour, err);
    if (status == CISTERN_OK)
        walk->relay = &tour->relay;
    else
        end(&tour->relay);
    return status;
}
