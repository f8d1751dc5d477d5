#include "table/search.h"

#include <float.h>

#include "base/util.h"

void cistern_search_begin(struct cistern_search *search, const struct cistern_scorer *scorer,
                          const struct cistern_point *query, size_t k, double floor)
{
    search->scorer = *scorer;
    search->query = *query;
    search->k = k;
    search->floor = cistern_counts_tokens(scorer) ? CISTERN_MAX(floor, DBL_MIN) : floor;
    search->touched = 0;
    search->failed = false;
    cistern_buffer_clear(&search->best);
}

void cistern_search_free(struct cistern_search *search)
{
    cistern_buffer_free(&search->best);
    for (size_t i = 0; i < CISTERN_SCRATCHES; i++)
        cistern_buffer_free(&search->scratch[i]);
    cistern_array_free(search->tallies);
}

void *cistern_search_scratch(struct cistern_search *search, size_t which, size_t bytes)
{
    char *room = cistern_buffer_reuse(&search->scratch[which], bytes + 64);

    search->failed |= !room;
    return room ? room + -(uintptr_t)room % 64 : nullptr;
}

void *cistern_search_tallies(struct cistern_search *search, size_t bytes_each)
{
    size_t bytes = cistern_round_up(search->target.rows->n, CISTERN_LINE_PLACES) * bytes_each;

    if (bytes > search->tally_bytes) {
        cistern_array_free(search->tallies);
        search->tallies = cistern_array_new(nullptr, bytes, 1, nullptr);
        search->tally_bytes = search->tallies ? bytes : 0;
    }
    search->failed |= !search->tallies;
    return search->tallies;
}

static uint64_t id_start(struct cistern_found *found)
{
    if (!found->id_start)
        found->id_start = cistern_id_start(found->rows, found->row, 0);
    return found->id_start;
}

static bool later_id(struct cistern_found *a, struct cistern_found *b)
{
    if (a->rows == b->rows && a->rank && b->rank && a->rank != b->rank)
        return a->rank > b->rank;
    if (id_start(a) != id_start(b))
        return a->id_start > b->id_start;
    return cistern_text_compare(cistern_row_id(a->rows, a->row), cistern_row_id(b->rows, b->row)) >
           0;
}

static inline bool worse(struct cistern_found *a, struct cistern_found *b)
{
    return a->merit != b->merit ? a->merit < b->merit : later_id(a, b);
}

static void sink(struct cistern_found *heap, size_t n, size_t at, struct cistern_found found)
{
    for (size_t child; (child = 2 * at + 1) < n; at = child) {
        child += child + 1 < n && worse(&heap[child + 1], &heap[child]);
        if (!worse(&heap[child], &found))
            break;
        heap[at] = heap[child];
    }
    heap[at] = found;
}

static void make_heap(struct cistern_found *heap, size_t n)
{
    for (size_t at = n / 2; at-- > 0;)
        sink(heap, n, at, heap[at]);
}

/* False if the row is not among the best. They are only put in order once there are k. */
static bool admit(struct cistern_search *search, struct cistern_found found)
{
    size_t n = cistern_search_count(search);

    if (n < search->k) {
        search->failed |= !cistern_buffer_append(&search->best, &found, sizeof found);
        if (search->failed || n + 1 < search->k)
            return !search->failed;
    }
    struct cistern_found *heap = (struct cistern_found *)search->best.data;

    if (n < search->k)
        make_heap(heap, search->k);
    else if (worse(&heap[0], &found))
        sink(heap, n, 0, found);
    else
        return false;
    search->floor = heap[0].merit;
    return true;
}

const struct cistern_found *cistern_search_end(struct cistern_search *search, size_t *n)
{
    struct cistern_found *heap = (struct cistern_found *)search->best.data;

    *n = cistern_search_count(search);
    if (*n < search->k)
        make_heap(heap, *n);
    for (size_t left = *n; left > 1; left--) {
        struct cistern_found last = heap[left - 1];

        heap[left - 1] = heap[0];
        sink(heap, left - 1, 0, last);
    }
    return heap;
}

void cistern_search_offer(struct cistern_search *search, uint32_t head, double merit)
{
    const struct cistern_target *target = &search->target;

    /* Copies are in id order, so after one that loses its tie, all do. */
    for (uint32_t row = head; merit >= search->floor && row != CISTERN_NO_ROW;
         row = cistern_next_copy(target->copies, row))
        if (cistern_row_wanted(target, row) &&
            !admit(search, (struct cistern_found){ merit, target->rows, row,
                                                   target->ranks ? target->ranks[row] : 0 }))
            break;
}

static void prefetch_point(const struct cistern_points *points, size_t row)
{
    /* The hardware takes over in a long point. */
    enum {
        MOST = 4096
    };
    struct cistern_point point = cistern_point_at(points, row);

    if (point.values)
        cistern_prefetch(point.values, CISTERN_MIN(point.n * sizeof(float), MOST));
    if (point.tokens)
        cistern_prefetch(point.tokens, CISTERN_MIN(point.n * sizeof(uint64_t), MOST));
}

static double merit_of(const struct cistern_search *search, size_t row)
{
    struct cistern_point item = cistern_point_at(&search->target.rows->points, row);
    size_t most = CISTERN_MIN(item.n, search->query.n);

    /* Sizes alone rule out most sets once the floor is high. */
    if (cistern_counts_tokens(&search->scorer) &&
        cistern_overlap_merit(&search->scorer, most, search->query.n, item.n) < search->floor)
        return 0;
    return cistern_merit(&search->scorer, &search->query, &item);
}

void cistern_search_score(struct cistern_search *search, const uint32_t *heads, size_t n)
{
    enum {
        AHEAD = 4
    };
    const struct cistern_points *points = &search->target.rows->points;

    for (size_t i = 0; i < n + 2 * AHEAD; i++) {
        if (i < n && points->offsets)
            __builtin_prefetch(&points->offsets[heads[i]]);
        if (i < n && points->squares)
            __builtin_prefetch(&points->squares[heads[i]]);
        if (i >= AHEAD && i - AHEAD < n)
            prefetch_point(points, heads[i - AHEAD]);
        if (i >= 2 * AHEAD)
            cistern_search_offer(search, heads[i - 2 * AHEAD],
                                 merit_of(search, heads[i - 2 * AHEAD]));
    }
}

void cistern_search_scan(struct cistern_search *search)
{
    static const struct cistern_copies none;
    struct cistern_target whole = search->target;
    size_t n_rows = whole.rows->n, row = cistern_next_clear(whole.skip, whole.first, n_rows);
    uint32_t batch[128];

    /* Each row stands for itself here, so that only those wanted are ever looked at. */
    search->target.copies = &none;
    while (row < n_rows) {
        size_t n = 0;

        for (; n < CISTERN_COUNT(batch) && row < n_rows; n++) {
            batch[n] = (uint32_t)row;
            row = cistern_next_clear(whole.skip, row + 1, n_rows);
        }
        cistern_search_score(search, batch, n);
        search->touched += n;
    }
    search->target = whole;
}
