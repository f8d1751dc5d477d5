#include "table/shortlist.h"

#include "base/util.h"

static void sink(struct cistern_hit *heap, size_t n, size_t at, struct cistern_hit hit)
{
    for (size_t child; (child = 2 * at + 1) < n; at = child) {
        child += heap[child + (child + 1 < n)].value < heap[child].value;
        if (heap[child].value >= hit.value)
            break;
        heap[at] = heap[child];
    }
    heap[at] = hit;
}

struct cistern_shortlist cistern_shortlist_begin(struct cistern_search *search, size_t scratch,
                                                 size_t other_scratch)
{
    struct cistern_shortlist shortlist = { search, INFINITY, &search->scratch[scratch] };

    cistern_buffer_clear(shortlist.rows);
    if (search->k <= CISTERN_MIN(search->target.rows->n, CISTERN_MAX_MATCHES + 1))
        shortlist.bounds =
            cistern_search_scratch(search, other_scratch, search->k * sizeof *shortlist.bounds);
    return shortlist;
}

static void tighten(struct cistern_shortlist *shortlist, float upper)
{
    struct cistern_hit bound = { .value = -upper };
    size_t k = shortlist->search->k;

    if (shortlist->n_bounds == k) {
        sink(shortlist->bounds, k, 0, bound);
    } else {
        shortlist->bounds[shortlist->n_bounds++] = bound;
        if (shortlist->n_bounds < k)
            return;
        for (size_t at = k / 2; at-- > 0;)
            sink(shortlist->bounds, k, at, shortlist->bounds[at]);
    }
    shortlist->radius = CISTERN_MIN(shortlist->radius, -shortlist->bounds[0].value);
}

void cistern_shortlist_add(struct cistern_shortlist *shortlist, uint32_t at, float cost,
                           float error)
{
    struct cistern_hit row = { at, cost - error };

    if (row.value > shortlist->radius)
        return;
    shortlist->search->failed |= !cistern_buffer_append(shortlist->rows, &row, sizeof row);
    if (shortlist->bounds && cost + error < shortlist->radius)
        tighten(shortlist, cost + error);
}

uint32_t *cistern_shortlist_end(struct cistern_shortlist *shortlist, size_t *n)
{
    char *bytes = shortlist->rows->data;

    /* They take the place of the hits that have been read. */
    *n = 0;
    for (size_t at = 0; at < shortlist->rows->size; at += sizeof(struct cistern_hit)) {
        struct cistern_hit row;

        memcpy(&row, bytes + at, sizeof row);
        ((uint32_t *)bytes)[*n] = row.at;
        *n += row.value <= shortlist->radius;
    }
    return (uint32_t *)bytes;
}

void cistern_shortlist_score(struct cistern_shortlist *shortlist)
{
    size_t n;
    const uint32_t *heads = cistern_shortlist_end(shortlist, &n);

    cistern_search_score(shortlist->search, heads, n);
}
