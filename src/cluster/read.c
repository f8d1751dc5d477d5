/* The short reads. Shards answer what needs an index. Items asked for by id come from the database.
 */
#include <stdlib.h>

#include "cluster/follow.h"
#include "cluster/inquire.h"
#include "collection/catalog.h"

/* ---- Collections ---- */

cistern_status cistern_node_find(cistern *db, struct cistern_collection **out, const char *name,
                                 bool current, cistern_error *err)
{
    struct cluster_node *node = cistern_node_of(db);
    struct cistern_head head;

    CISTERN_TRY(cistern_check_name(name, err));
    CISTERN_TRY(cistern_ledger_head(node->postgres, &head, name, err));
    /* Those who ask need the classifier, if there is one, and get their rows from the database. */
    return current ? cistern_follow(node, out, nullptr, &head,
                                    head.taught ? 0 : FOLLOW_UNLESS_LOADING, err)
                   : cistern_follower_find(node, out, &head, err);
}

cistern_status cistern_node_list(cistern *db, cistern_name **out, size_t *n, cistern_error *err)
{
    struct cistern_head *heads;
    size_t n_heads;

    CISTERN_TRY(cistern_ledger_list(cistern_node_of(db)->postgres, &heads, &n_heads, err));
    cistern_name *names = calloc(n_heads + 1, sizeof *names);
    for (size_t i = 0; names && i < n_heads; i++)
        names[i] = heads[i].name;
    free(heads);
    if (!names)
        return cistern_no_memory(err);
    *out = names;
    *n = n_heads;
    return CISTERN_OK;
}

static cistern_status describe(struct cistern_moment *moment, void *out, cistern_error *err)
{
    return cistern_inquire_description(moment, out, err);
}

cistern_status cistern_node_describe(cistern *db, cistern_description *out, const char *name,
                                     cistern_error *err)
{
    return cistern_look(cistern_node_of(db), name, (cistern_cancel){}, describe, out, err);
}

/* ---- Items by id ---- */

/* The ids that `queries` stand for. Bad ones are left for whoever looks them up to report. */
static cistern_status list_ids(struct cistern_buffer *ids, const cistern_item *queries, size_t n,
                               cistern_error *err)
{
    for (size_t i = 0; i < n; i++)
        if (queries[i].type == CISTERN_NO_TYPE)
            cistern_buffer_append(ids, &queries[i].id, sizeof queries[i].id);
    return ids->failed ? cistern_no_memory(err) : CISTERN_OK;
}

static struct cistern_selection selection_of(const struct cistern_buffer *ids)
{
    return (struct cistern_selection){ (const cistern_text *)ids->data,
                                       .n = ids->size / sizeof(cistern_text) };
}

static cistern_status gather(struct cistern_collection *collection, struct cistern_view **out,
                             struct cistern_selection selection, cistern_error *err)
{
    struct cistern_visit visit;
    cistern_status status = cistern_visit_begin(
        &visit, cistern_node_of(collection->db)->postgres, collection->name.text,
        selection.ids ? CISTERN_TO_READ : CISTERN_TO_STREAM, err);

    if (status == CISTERN_OK)
        status = cistern_check_head(collection, &visit.head, err);
    if (status == CISTERN_OK)
        status = cistern_gather(&visit, out, collection, selection, err);
    cistern_visit_end(&visit);
    return status;
}

cistern_status cistern_node_gather(struct cistern_collection *collection, struct cistern_view **out,
                                   const cistern_item *queries, size_t n, cistern_error *err)
{
    struct cistern_buffer ids = {};
    bool every = n == CISTERN_EVERY_ITEM;
    cistern_status status = every ? CISTERN_OK : list_ids(&ids, queries, n, err);

    if (status == CISTERN_OK && !every && !ids.size)
        *out = cistern_collection_view(collection);
    else if (status == CISTERN_OK)
        status = gather(collection, out, selection_of(&ids), err);
    cistern_buffer_free(&ids);
    return status;
}

/* ---- Searches ---- */

struct search {
    const cistern_item *queries;
    struct cistern_inquiry inquiry;
    struct cistern_buffer ids;
    struct cistern_owned_results *results; /* Its first view has the items that are asked by id. */
};

static struct cistern_keyed_item query_at(const void *context, size_t i)
{
    const struct search *search = context;
    const struct cistern_view *named = search->results->views[0];
    struct cistern_place place;

    if (search->queries[i].type == CISTERN_NO_TYPE &&
        cistern_view_find(named, &place, search->queries[i].id))
        return cistern_keyed_item_of(cistern_match_at(named, place));
    return (struct cistern_keyed_item){ search->queries[i] };
}

static cistern_status fetch_named(struct cistern_moment *moment, struct search *search,
                                  struct cistern_collection *collection, cistern_error *err)
{
    struct cistern_view **named = &search->results->views[0];
    struct cistern_question question;

    cistern_view_free(*named);
    *named = nullptr;
    CISTERN_TRY(cistern_moment_gather(moment, named, collection, selection_of(&search->ids), err));

    struct cistern_scope scope = { collection->db, collection->shape, *named };
    for (size_t i = 0; i < search->inquiry.n; i++)
        if (search->queries[i].type == CISTERN_NO_TYPE)
            CISTERN_TRY(cistern_blame(
                err, cistern_question_from(&question, nullptr, &scope, &search->queries[i], err),
                i));
    return CISTERN_OK;
}

static cistern_status search_at(struct cistern_moment *moment, void *context, cistern_error *err)
{
    struct search *search = context;

    if (search->ids.size) {
        struct cistern_collection *collection;

        CISTERN_TRY(cistern_follower_find(moment->node, &collection, &moment->head, err));
        cistern_status status = fetch_named(moment, search, collection, err);
        cistern_collection_free(collection);
        CISTERN_TRY(status);
    }
    return cistern_inquire(moment, search->results->answers, &search->results->shelf,
                           &search->inquiry, err);
}

cistern_status cistern_node_search(cistern *db, cistern_results **out, const char *name,
                                   const cistern_item *queries, size_t n,
                                   const cistern_search_options *options, cistern_error *err)
{
    struct search search = { queries, { .n = n, .query = query_at, .context = &search } };

    if (options)
        search.inquiry.options = *options;
    CISTERN_TRY(cistern_results_new(&search.results, db, n, err));

    cistern_status status = list_ids(&search.ids, queries, n, err);
    if (status == CISTERN_OK)
        status = cistern_look(cistern_node_of(db), name, search.inquiry.options.cancel, search_at,
                              &search, err);
    cistern_buffer_free(&search.ids);
    return cistern_results_give(out, search.results, status);
}

/* ---- Samples, for measuring recall ---- */

struct sampling {
    struct cistern_collection *collection;
    cistern_text filter;
    size_t n;
    uint64_t *keys;
    struct cistern_view *view;
    struct cistern_moment *kept;
};

static cistern_status sample_at(struct cistern_moment *moment, void *context, cistern_error *err)
{
    struct sampling *sampling = context;
    struct cistern_selection chosen = {};

    cistern_array_free(sampling->keys);
    sampling->keys = nullptr;
    cistern_view_free(sampling->view);
    sampling->view = nullptr;
    CISTERN_TRY(cistern_check_head(sampling->collection, &moment->head, err));
    CISTERN_TRY(cistern_inquire_keys(moment, &sampling->keys, &chosen.n, sampling->filter,
                                     sampling->n, err));
    chosen.keys = sampling->keys;
    CISTERN_TRY(cistern_moment_gather(moment, &sampling->view, sampling->collection, chosen, err));
    CISTERN_TRY(cistern_moment_pin(moment, err));
    *sampling->kept = *moment;
    moment->pin = 0;
    return CISTERN_OK;
}

cistern_status cistern_node_sample(struct cistern_collection *collection,
                                   struct cistern_moment **moment, struct cistern_view **out,
                                   const cistern_search_options *options, size_t n,
                                   cistern_error *err)
{
    struct sampling sampling = { collection, options->filter, n, .kept = malloc(sizeof **moment) };
    cistern_status status =
        sampling.kept ? cistern_look(cistern_node_of(collection->db), collection->name.text,
                                     options->cancel, sample_at, &sampling, err)
                      : cistern_no_memory(err);

    cistern_array_free(sampling.keys);
    if (status == CISTERN_OK) {
        *moment = sampling.kept;
        *out = sampling.view;
    } else {
        free(sampling.kept);
        cistern_view_free(sampling.view);
    }
    return status;
}

static struct cistern_keyed_item only_query(const void *subject, size_t)
{
    return cistern_keyed_item_of(*(const cistern_match *)subject);
}

cistern_status cistern_node_ask(struct cistern_moment *moment, cistern_answer *out,
                                struct cistern_shelf *shelf, const cistern_search_options *options,
                                cistern_match subject, cistern_error *err)
{
    struct cistern_inquiry inquiry = { *options, 0, 1, only_query, &subject };

    inquiry.options.omit = CISTERN_OMIT_CONTENT | CISTERN_OMIT_METADATA;
    return cistern_inquire(moment, out, shelf, &inquiry, err);
}

void cistern_node_end_moment(struct cistern_moment *moment)
{
    cistern_moment_unpin(moment);
    free(moment);
}
