/* A group of dedups. One query finds the stored items that have any of their ids, and one inquiry
 * serves all neighbours that search alike. The shards know nothing of the transaction, so each
 * dedup itself searches the rows that those before it have kept. */
#include "cluster/amend.h"
#include "cluster/inquire.h"

struct hearing {
    struct write_group *group;
    struct cistern_moment *moment;
    struct cistern_view *holders; /* Has every row, stored or kept, with one of the ids. */

    /* For every row of the group, in order. */
    struct cistern_keyed_item *queries;
    cistern_text *ids;
    cistern_answer *answers;
    struct cistern_shelf shelf;
};

static size_t count_rows(const struct node_write *first, const struct node_write *end)
{
    size_t n = 0;

    for (; first != end; first = cistern_next_write(first))
        n += first->amendment->segment->rows->n;
    return n;
}

static cistern_status list_rows(struct hearing *hearing, size_t n, cistern_error *err)
{
    const struct write_group *group = hearing->group;
    struct cistern_workshop shop = { .budget = &group->collection->db->budget };
    size_t i = 0;

    if (!CISTERN_NEW_ARRAY(&shop, hearing->queries, n, err) ||
        !CISTERN_NEW_ARRAY(&shop, hearing->ids, n, err) ||
        !CISTERN_NEW_ARRAY(&shop, hearing->answers, n, err))
        return CISTERN_ENOMEM;
    for (const struct node_write *write = group->first; write != group->end;
         write = cistern_next_write(write))
        for (size_t row = 0; row < write->amendment->segment->rows->n; row++, i++) {
            hearing->queries[i].item = cistern_row_item(write->amendment->segment->rows, row);
            hearing->ids[i] = hearing->queries[i].item.id;
        }
    return CISTERN_OK;
}

/* ---- Asking the shards ---- */

static bool search_alike(const struct node_write *one, const struct node_write *other)
{
    const struct cistern_inquest *a = one->amendment->inquest, *b = other->amendment->inquest;

    return a->request.threshold == b->request.threshold && a->request.recall == b->request.recall &&
           cistern_text_equal(a->filter, b->filter);
}

static struct cistern_keyed_item query_at(const void *queries, size_t i)
{
    return ((const struct cistern_keyed_item *)queries)[i];
}

static cistern_status ask_shards(struct hearing *hearing, cistern_error *err)
{
    const struct node_write *first = hearing->group->first, *end;

    for (size_t at = 0; first != hearing->group->end; first = end) {
        const struct cistern_inquest *inquest = first->amendment->inquest;
        struct cistern_inquiry inquiry = cistern_inquiry_for(&inquest->request, inquest->filter);

        for (end = first; end != hearing->group->end && search_alike(first, end);)
            end = cistern_next_write(end);
        inquiry.n = count_rows(first, end);
        inquiry.query = query_at;
        inquiry.context = hearing->queries + at;
        CISTERN_TRY(cistern_inquire(hearing->moment, hearing->answers + at, &hearing->shelf,
                                    &inquiry, err));
        at += inquiry.n;
    }
    return CISTERN_OK;
}

/* ---- Deciding ---- */

/* Each dedup's results outlive the hearing, so they get a copy of the best match. */
static cistern_status hand_over(struct cistern_owned_results *results, size_t row,
                                const cistern_answer *found, cistern_error *err)
{
    results->answers[row] = cistern_empty_answer((cistern_match){});
    if (!found->n_matches)
        return CISTERN_OK;

    cistern_match best = found->matches[0];
    struct {
        cistern_match match;
        struct cistern_keyed_item sent;
        char id[];
    } *copy = cistern_shelf_take(&results->shelf, sizeof *copy + best.id.size, err);

    if (!copy)
        return CISTERN_ENOMEM;
    best.id.data = memcpy(copy->id, best.id.data, best.id.size);
    copy->sent = (struct cistern_keyed_item){ { best.id, cistern_match_item(&best).type } };
    copy->match = (cistern_match){ best.id, best.score, &copy->sent, CISTERN_SENT_ROW };
    results->answers[row].matches = &copy->match;
    results->answers[row].n_matches = 1;
    return CISTERN_OK;
}

static cistern_status add_kept(struct cistern_view **view,
                               const struct cistern_amendment *amendment, cistern_error *err)
{
    uint32_t part = (uint32_t)(*view)->n_parts;

    CISTERN_TRY(cistern_lengthen(view, amendment->segment, err));
    for (uint32_t row = 0; row < amendment->segment->rows->n; row++)
        if (!amendment->inquest->keeps(amendment->inquest->context, row))
            CISTERN_TRY(cistern_view_kill(*view, (struct cistern_place){ part, row }, err));
    return CISTERN_OK;
}

static cistern_status decide(struct hearing *hearing, cistern_error *err)
{
    struct write_group *group = hearing->group;
    const cistern_answer *found = hearing->answers;

    for (const struct node_write *write = group->first; write != group->end;
         write = cistern_next_write(write)) {
        const struct cistern_inquest *inquest = write->amendment->inquest;

        for (size_t row = 0; row < write->amendment->segment->rows->n; row++)
            CISTERN_TRY(hand_over(inquest->results, row, found++, err));
        CISTERN_TRY(inquest->decide(inquest->context, hearing->holders, group->added, err));
        CISTERN_TRY(add_kept(&group->added, write->amendment, err));
        CISTERN_TRY(add_kept(&hearing->holders, write->amendment, err));
    }
    return CISTERN_OK;
}

static cistern_status hear(struct hearing *hearing, cistern_error *err)
{
    struct write_group *group = hearing->group;
    size_t n = count_rows(group->first, group->end);

    CISTERN_TRY(cistern_check_head(group->collection, &hearing->moment->head, err));
    CISTERN_TRY(list_rows(hearing, n, err));
    CISTERN_TRY(cistern_moment_gather(hearing->moment, &hearing->holders, group->collection,
                                      (struct cistern_selection){ hearing->ids, .n = n }, err));
    if (hearing->moment->head.count)
        CISTERN_TRY(ask_shards(hearing, err));
    return decide(hearing, err);
}

cistern_status cistern_hold_inquests(struct cistern_moment *moment, void *group, cistern_error *err)
{
    struct hearing hearing = { group, moment };

    cistern_shelf_init(&hearing.shelf, moment->node->db);

    cistern_status status = hear(&hearing, err);
    cistern_shelf_clear(&hearing.shelf);
    cistern_array_free(hearing.answers);
    cistern_array_free(hearing.ids);
    cistern_array_free(hearing.queries);
    cistern_view_free(hearing.holders);
    return status;
}
