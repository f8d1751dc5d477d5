#include "table/copies.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/sort.h"
#include "base/util.h"

struct finding {
    const struct cistern_rows *rows;
    struct cistern_pair *pairs;
};

static cistern_status fingerprint(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct finding *finding = context;

    for (size_t row = begin; row < end; row++) {
        struct cistern_point point = cistern_point_at(&finding->rows->points, row);
        uint64_t key = point.tokens ? XXH3_64bits(point.tokens, point.n * sizeof(uint64_t)) : 0;

        if (point.values)
            key ^= XXH3_64bits(point.values, point.n * sizeof(float));
        finding->pairs[row] = (struct cistern_pair){ .key = key, .row = (uint32_t)row };
    }
    cistern_rows_evict(finding->rows);
    return CISTERN_OK;
}

static int by_id(const void *a, const void *b, void *rows)
{
    return cistern_text_compare(cistern_row_id(rows, ((const struct cistern_pair *)a)->row),
                                cistern_row_id(rows, ((const struct cistern_pair *)b)->row));
}

/* The run has one fingerprint. A row that only collides with it stays a head. */
static void chain(struct cistern_copies *copies, const struct cistern_rows *rows,
                  struct cistern_pair *run, size_t n)
{
    qsort_r(run, n, sizeof *run, by_id, (void *)rows);
    for (size_t i = 1, last = run[0].row; i < n; i++) {
        struct cistern_point head = cistern_point_at(&rows->points, last);
        struct cistern_point point = cistern_point_at(&rows->points, run[i].row);

        if (!cistern_same_point(&head, &point))
            continue;
        last = copies->next[last] = run[i].row;
        cistern_bit_set(copies->trailing, last);
        copies->n_heads--;
    }
}

static cistern_status chain_runs(struct cistern_copies *copies, const struct finding *finding,
                                 const struct cistern_workshop *shop, cistern_error *err)
{
    size_t n = finding->rows->n;

    for (size_t begin = 0, end, n_runs = 0; begin < n; begin = end) {
        for (end = begin + 1; end < n && finding->pairs[end].key == finding->pairs[begin].key;)
            end++;
        if (end - begin == 1)
            continue;
        if (!copies->next) {
            if (!CISTERN_HOLD_ARRAY(shop, copies, next, n, err) ||
                !CISTERN_HOLD_ARRAY(shop, copies, trailing, cistern_bitset_words(n), err))
                return CISTERN_ENOMEM;
            memset(copies->next, 0xff, n * sizeof *copies->next);
        }
        chain(copies, finding->rows, finding->pairs + begin, end - begin);
        if (++n_runs % 64 == 0)
            cistern_rows_evict(finding->rows);
    }
    return CISTERN_OK;
}

cistern_status cistern_copies_find(struct cistern_copies *out, const struct cistern_rows *rows,
                                   const struct cistern_workshop *shop, cistern_error *err)
{
    struct finding finding = { .rows = rows };
    struct cistern_copies copies = { .n_heads = rows->n };

    if (!CISTERN_NEW_ARRAY(shop, finding.pairs, 2 * rows->n, err))
        return CISTERN_ENOMEM;
    cistern_status status = cistern_parallel(shop->team, rows->n, 4096, fingerprint, &finding, err);
    if (status == CISTERN_OK) {
        cistern_sort_pairs(finding.pairs, finding.pairs + rows->n, rows->n);
        status = chain_runs(&copies, &finding, shop, err);
    }
    cistern_array_free(finding.pairs);
    if (status == CISTERN_OK)
        *out = copies;
    else
        cistern_holdings_free(&copies.holdings);
    return status;
}
