/* Classifying a batch: who is asked, and in what slices. */
#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/labels.h"
#include "collection/verdicts.h"

/* Slices bound the working memory. */
enum {
    SLICE_VALUES = 1 << 24,
    SLICE_QUERIES = 1 << 15,
    SLICE_MATCHES = 1 << 20
};

void cistern_verdicts_free(cistern_verdicts *public)
{
    struct cistern_owned_verdicts *verdicts = (struct cistern_owned_verdicts *)public;

    if (!verdicts)
        return;
    cistern_shelf_clear(&verdicts->shelf);
    cistern_model_free(verdicts->forest);
    free(verdicts);
}

/* A forest cannot heed a filter, a threshold or a measure, so with one of those neighbours vote. */
static cistern_status find_forest(const struct cistern_hearing *hearing, cistern_error *err)
{
    const cistern_search_options *options = &hearing->options;
    struct cistern_collection *collection;

    CISTERN_TRY(cistern_catalog_find(hearing->db, &collection, hearing->name, err));
    struct cistern_model *forest = cistern_collection_forest(collection);

    if (forest && !options->filter.data && !options->has_threshold && !options->measure &&
        strcmp(((const struct cistern_forest *)forest->state)->names, hearing->label) == 0)
        hearing->out->forest = forest;
    else
        cistern_model_free(forest);
    cistern_collection_free(collection);
    return CISTERN_OK;
}

static cistern_status hear(const struct cistern_hearing *hearing, cistern_error *err)
{
    struct cistern_owned_verdicts *out = hearing->out;
    cistern_status status = CISTERN_OK;
    size_t begin = 0;

    CISTERN_TRY(find_forest(hearing, err));
    out->verdicts = cistern_shelf_take(&out->shelf, hearing->n * sizeof *out->verdicts, err);
    if (!out->verdicts)
        return CISTERN_ENOMEM;
    out->public = (cistern_verdicts){ out->verdicts, hearing->n, out->forest != nullptr, "cpu" };

    size_t slice = out->forest ? SLICE_VALUES / out->forest->shape.dim
                               : SLICE_MATCHES / (hearing->options.k + (size_t)1) + 1;
    slice = CISTERN_MIN(slice, SLICE_QUERIES);
    do {
        status = (out->forest ? cistern_ask_forest : cistern_ask_neighbours)(
            hearing, begin, CISTERN_MIN(begin + slice, hearing->n), err);
        if (status != CISTERN_OK && err && err->item)
            err->item += begin;
    } while (status == CISTERN_OK && (begin += slice) < hearing->n);
    return status;
}

cistern_status cistern_classify(cistern *db, cistern_verdicts **out, const char *name,
                                const char *label, const cistern_item *queries, size_t n,
                                const cistern_search_options *options, cistern_error *err)
{
    struct cistern_hearing hearing = { db, name, label, queries, n };

    CISTERN_TRY(cistern_check_label_field(label, err));
    if (options)
        hearing.options = *options;
    if (!(hearing.out = calloc(1, sizeof *hearing.out)))
        return cistern_no_memory(err);
    cistern_shelf_init(&hearing.out->shelf, db);

    cistern_status status = hear(&hearing, err);
    if (status == CISTERN_OK)
        *out = &hearing.out->public;
    else
        cistern_verdicts_free(&hearing.out->public);
    return status;
}
