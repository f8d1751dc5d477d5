#include "collection/scope.h"

#include <stdlib.h>

#include "collection/classifier.h"
#include "collection/cluster.h"
#include "collection/leaves.h"
#include "mix.h"

struct cistern_passing {
    uint64_t *skip;
    size_t count;
};

/* Turns the rows that pass into the rows to skip, and returns how many are left. */
static size_t invert(uint64_t *bits, const uint64_t *dead, size_t n_words)
{
#pragma omp simd
    for (size_t i = 0; i < n_words; i++)
        bits[i] = ~bits[i];
    if (dead)
        cistern_bitset_or(bits, dead, n_words);
    return 64 * n_words - cistern_bitset_count(bits, n_words);
}

static cistern_status apply_filter(struct cistern_scope *scope, const struct cistern_filter *filter,
                                   cistern_error *err)
{
    const struct cistern_view *view = scope->view;
    size_t n_words = 1;

    for (size_t i = 0; i < view->n_parts; i++)
        n_words += cistern_bitset_words(view->parts[i].segment->rows->n);
    scope->passing = malloc(view->n_parts * sizeof *scope->passing + n_words * sizeof(uint64_t));
    if (!scope->passing)
        return cistern_no_memory(err);

    uint64_t *bits = (uint64_t *)(scope->passing + view->n_parts);
    scope->count = 0;
    for (size_t i = 0; i < view->n_parts; i++, bits += n_words) {
        const struct cistern_part *part = &view->parts[i];

        n_words = cistern_bitset_words(part->segment->rows->n);
        CISTERN_TRY(
            cistern_fields_select(part->segment->fields, bits, filter, scope->db->team, err));
        size_t count = invert(bits, cistern_dead_rows(part), n_words);

        /* Searches are quicker with nothing to skip. */
        scope->passing[i] =
            (struct cistern_passing){ count == part->segment->rows->n ? nullptr : bits, count };
        scope->count += count;
    }
    return CISTERN_OK;
}

cistern_status cistern_scope_over(struct cistern_scope *out,
                                  const struct cistern_collection *collection,
                                  struct cistern_view *view, const struct cistern_filter *filter,
                                  cistern_error *err)
{
    *out = (struct cistern_scope){ collection->db, collection->shape, cistern_view_share(view),
                                   cistern_view_count(view) };
    cistern_status status = filter ? apply_filter(out, filter, err) : CISTERN_OK;

    if (status != CISTERN_OK)
        cistern_scope_close(out);
    return status;
}

cistern_status cistern_scope_gather(struct cistern_scope *out,
                                    struct cistern_collection *collection, cistern_text filter,
                                    const cistern_item *queries, size_t n, cistern_error *err)
{
    const struct cistern_cluster *cluster = n ? collection->db->cluster : nullptr;
    struct cistern_filter *parsed;

    CISTERN_TRY(cistern_filter_new(&parsed, filter, err));
    struct cistern_view *view = cluster ? nullptr : cistern_collection_view(collection);
    cistern_status status =
        cluster ? cluster->gather(collection, &view, queries, n, err) : CISTERN_OK;

    if (status == CISTERN_OK)
        status = cistern_scope_over(out, collection, view, parsed, err);
    cistern_view_free(view);
    cistern_filter_free(parsed);
    return status;
}

cistern_status cistern_scope_open(struct cistern_scope *out, struct cistern_collection *collection,
                                  cistern_text filter, cistern_error *err)
{
    return cistern_scope_gather(out, collection, filter, nullptr, 0, err);
}

cistern_status cistern_scope_use_forest(struct cistern_scope *scope,
                                        struct cistern_collection *collection, cistern_error *err)
{
    struct cistern_blueprint blueprint =
        cistern_blueprint_for(collection, CISTERN_FINISHED, scope->db->team);
    struct cistern_model *forest = cistern_collection_forest(collection);

    if (!forest)
        return cistern_fail(
            err, CISTERN_EINVAL,
            "collection \"%s\" has no forest to measure by; train it on a label first",
            collection->name.text);
    scope->leaves = calloc(scope->view->n_parts + 1, sizeof(struct cistern_leaves *));

    cistern_status status = scope->leaves ? CISTERN_OK : cistern_no_memory(err);
    for (size_t i = 0; i < scope->view->n_parts && status == CISTERN_OK; i++)
        status = cistern_segment_leaves(scope->view->parts[i].segment, &scope->leaves[i], forest,
                                        &blueprint, err);
    cistern_model_free(forest);
    return status;
}

void cistern_scope_close(struct cistern_scope *scope)
{
    for (size_t i = 0; scope->leaves && i < scope->view->n_parts; i++)
        cistern_leaves_free(scope->leaves[i]);
    free(scope->leaves);
    cistern_view_free(scope->view);
    free(scope->passing);
    *scope = (struct cistern_scope){};
}

static const uint64_t *skipped(const struct cistern_scope *scope, size_t part)
{
    return scope->passing ? scope->passing[part].skip
                          : cistern_dead_rows(&scope->view->parts[part]);
}

struct cistern_target cistern_scope_target(const struct cistern_scope *scope, size_t at)
{
    const struct cistern_part *part = &scope->view->parts[at];

    if (!part->segment->read)
        part->segment->read = true;
    return (struct cistern_target){
        .rows = part->segment->rows,
        .copies = &part->segment->copies,
        .skip = skipped(scope, at),
        .n_unskipped = scope->passing ? scope->passing[at].count : part->n_live,
        .excluded = SIZE_MAX,
    };
}

bool cistern_scope_seek(const struct cistern_scope *scope, struct cistern_place *place)
{
    for (; place->part < scope->view->n_parts; place->part++, place->row = 0) {
        size_t n_rows = scope->view->parts[place->part].segment->rows->n;

        place->row = (uint32_t)cistern_next_clear(skipped(scope, place->part), place->row, n_rows);
        if (place->row < n_rows)
            return true;
    }
    return false;
}

struct cistern_place *cistern_scope_list(const struct cistern_scope *scope, cistern_error *err)
{
    struct cistern_place *places =
        cistern_array_new(&scope->db->budget, scope->count, sizeof *places, err);
    struct cistern_place place = {};

    for (size_t i = 0; places && cistern_scope_seek(scope, &place); place.row++)
        places[i++] = place;
    return places;
}

struct cistern_place cistern_stride_next(struct cistern_stride *stride)
{
    size_t count = stride->scope->count, i = stride->picked++;
    size_t first = i * count / stride->n, length = (i + 1) * count / stride->n - first;
    size_t wanted = first + cistern_random(count, i) % length;

    for (; cistern_scope_seek(stride->scope, &stride->place) && stride->passed < wanted;
         stride->passed++)
        stride->place.row++;
    return stride->place;
}
