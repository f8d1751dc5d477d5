#include "collection/view.h"

#include "base/util.h"

#include <stdlib.h>

static void add_part(struct cistern_view *view, struct cistern_part part)
{
    cistern_ref(&part.segment->refs);
    if (part.dead)
        cistern_ref(&part.dead->refs);
    view->parts[view->n_parts++] = part;
}

struct cistern_view *cistern_view_splice(const struct cistern_view *view, size_t begin, size_t end,
                                         struct cistern_segment *segment)
{
    size_t n = view ? view->n_parts : 0;
    struct cistern_view *draft = malloc(sizeof *draft + (n + 1) * sizeof *draft->parts);

    if (!draft)
        return nullptr;
    atomic_init(&draft->refs, 1);
    draft->n_parts = 0;
    for (size_t i = 0; i <= n; i++) {
        if (i == begin && segment)
            add_part(draft, (struct cistern_part){ segment, nullptr, segment->rows->n });
        if (i < n && (i < begin || i >= end))
            add_part(draft, view->parts[i]);
    }
    return draft;
}

struct cistern_view *cistern_view_share(struct cistern_view *view)
{
    cistern_ref(&view->refs);
    return view;
}

static void free_marks(struct cistern_marks *marks)
{
    if (marks && cistern_unref(&marks->refs))
        free(marks);
}

void cistern_view_free(struct cistern_view *view)
{
    if (!view || !cistern_unref(&view->refs))
        return;
    for (size_t i = 0; i < view->n_parts; i++) {
        cistern_segment_free(view->parts[i].segment);
        free_marks(view->parts[i].dead);
    }
    free(view);
}

cistern_status cistern_view_kill(struct cistern_view *draft, struct cistern_place place,
                                 cistern_error *err)
{
    struct cistern_part *part = &draft->parts[place.part];

    if (!part->dead || atomic_load(&part->dead->refs) > 1) {
        size_t bytes = cistern_bitset_words(part->segment->rows->n) * sizeof(uint64_t);
        struct cistern_marks *own = calloc(1, sizeof *own + bytes);

        if (!own)
            return cistern_no_memory(err);
        atomic_init(&own->refs, 1);
        if (part->dead)
            memcpy(own->bits, part->dead->bits, bytes);
        free_marks(part->dead);
        part->dead = own;
    }
    cistern_bit_set(part->dead->bits, place.row);
    part->n_live--;
    return CISTERN_OK;
}

bool cistern_view_find(const struct cistern_view *view, struct cistern_place *out, cistern_text id)
{
    uint64_t hash = cistern_id_hash(id);

    for (uint32_t i = 0; i < view->n_parts; i++)
        cistern_rows_prefetch_id(view->parts[i].segment->rows, hash);
    for (uint32_t i = 0; i < view->n_parts; i++) {
        const struct cistern_part *part = &view->parts[i];
        uint32_t row = cistern_rows_find(part->segment->rows, id, hash);

        if (cistern_part_has(part, row)) {
            *out = (struct cistern_place){ i, row };
            return true;
        }
    }
    return false;
}

struct cistern_place *cistern_view_list(const struct cistern_view *view, size_t *n, size_t begin,
                                        size_t end, struct cistern_budget *budget,
                                        cistern_error *err)
{
    *n = 0;
    for (size_t i = begin; i < end; i++)
        *n += view->parts[i].n_live;

    struct cistern_place *places = cistern_array_new(budget, *n, sizeof *places, err), *at = places;
    for (size_t i = begin; places && i < end; i++) {
        const uint64_t *dead = cistern_dead_rows(&view->parts[i]);
        size_t n_rows = view->parts[i].segment->rows->n;

        for (size_t row = 0; (row = cistern_next_clear(dead, row, n_rows)) < n_rows; row++)
            *at++ = (struct cistern_place){ (uint32_t)i, (uint32_t)row };
    }
    return places;
}

void cistern_view_evict(const struct cistern_view *view)
{
    for (size_t i = 0; i < view->n_parts; i++) {
        const struct cistern_segment *segment = view->parts[i].segment;

        cistern_rows_evict(segment->rows);
        if (segment->tables && segment->tables->crowd)
            cistern_postings_evict(segment->tables->crowd);
    }
}

size_t cistern_view_count(const struct cistern_view *view)
{
    size_t count = 0;

    for (size_t i = 0; i < view->n_parts; i++)
        count += view->parts[i].n_live;
    return count;
}

size_t cistern_view_live_bytes(const struct cistern_view *view)
{
    size_t bytes = 0;

    for (const struct cistern_part *part = view->parts; part < view->parts + view->n_parts; part++)
        bytes += part->segment->bytes / part->segment->rows->n * part->n_live;
    return bytes;
}

const struct cistern_segment *cistern_view_main(const struct cistern_view *view)
{
    const struct cistern_part *largest = view->parts;

    for (size_t i = 1; i < view->n_parts; i++)
        if (view->parts[i].n_live > largest->n_live)
            largest = &view->parts[i];
    return view->n_parts ? largest->segment : nullptr;
}

struct cistern_model *cistern_view_model(const struct cistern_view *view)
{
    const struct cistern_segment *largest = cistern_view_main(view);

    return largest && cistern_segment_model(largest) ? largest->model : nullptr;
}
