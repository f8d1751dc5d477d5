#include "table/tables.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/sort.h"
#include "base/util.h"
#include "mix.h"
#include "table/buckets.h"

struct building {
    struct cistern_tables *tables;
    const uint32_t *keys;
    const struct cistern_rows *rows;
    const struct cistern_copies *copies;
    const struct cistern_workshop *shop;
    uint64_t *id_hashes;
    pthread_mutex_t fill_lock;
};

void cistern_fill_count(cistern_fill *fill, uint64_t entries, uint64_t reservoir)
{
    if (!entries)
        return;
    fill->buckets++;
    fill->entries += entries;
    fill->largest = CISTERN_MAX(fill->largest, entries);
    fill->overfull += entries > reservoir;
    fill->histogram[CISTERN_MIN(63 - __builtin_clzll(entries), CISTERN_FILL_CLASSES - 1)]++;
}

void cistern_fill_add(cistern_fill *total, const cistern_fill *part)
{
    total->buckets += part->buckets;
    total->entries += part->entries;
    total->largest = CISTERN_MAX(total->largest, part->largest);
    total->overfull += part->overfull;
    for (size_t i = 0; i < CISTERN_FILL_CLASSES; i++)
        total->histogram[i] += part->histogram[i];
}

static cistern_status summarise_rows(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct building *building = context;

    for (size_t row = begin; row < end; row++) {
        struct cistern_point point = cistern_point_at(&building->rows->points, row);

        building->id_hashes[row] = cistern_id_hash(cistern_row_id(building->rows, row));
        if (building->tables->parities)
            building->tables->parities[row] = cistern_parity_of(&point);
    }
    cistern_rows_evict(building->rows);
    return CISTERN_OK;
}

/* Overwrites the pairs' keys. Each table samples afresh, so that together they see more. */
static void order_by_priority(const struct building *building, size_t table,
                              struct cistern_pair *bucket, size_t n, struct cistern_pair *spare)
{
    uint64_t seed = cistern_random(building->tables->model->seed, table);

    for (size_t i = 0; i < n; i++)
        bucket[i].key = cistern_mix(seed ^ building->id_hashes[bucket[i].row]);
    cistern_sort_pairs(bucket, spare, n);
}

static void file_buckets(const struct building *building, size_t table, struct cistern_pair *pairs,
                         cistern_fill *fill)
{
    const struct cistern_tables *tables = building->tables;
    size_t n = tables->n_entries, reservoir = tables->model->index.reservoir;
    struct cistern_filed *entries = tables->entries + table * n;
    uint32_t *directory = (uint32_t *)cistern_directory_slot(tables, (uint32_t)table, 0);

    for (size_t begin = 0, end; begin < n; begin = end) {
        uint32_t key = (uint32_t)pairs[begin].key;

        for (end = begin + 1; end < n && pairs[end].key == key;)
            end++;
        if (end - begin > reservoir)
            order_by_priority(building, table, pairs + begin, end - begin, pairs + n);
        for (size_t i = begin; i < end; i++)
            entries[i] = (struct cistern_filed){ key, pairs[i].row };
        directory[(key >> (32 - tables->directory_bits)) + 1] = (uint32_t)end;
        cistern_fill_count(fill, end - begin, reservoir);
    }
    for (size_t slot = 1; slot <= (size_t)1 << tables->directory_bits; slot++)
        directory[slot] = CISTERN_MAX(directory[slot], directory[slot - 1]);
}

static cistern_status build_tables(void *context, size_t begin, size_t end, cistern_error *err)
{
    struct building *building = context;
    size_t n = building->tables->n_entries, n_tables = building->tables->model->index.tables;
    cistern_fill fill = {};
    struct cistern_pair *pairs;

    if (!CISTERN_NEW_ARRAY(building->shop, pairs, 2 * n, err))
        return CISTERN_ENOMEM;
    for (size_t table = begin; table < end; table++) {
        for (uint32_t row = 0, at = 0; row < building->rows->n; row++)
            if (cistern_is_head(building->copies, row))
                pairs[at++] = (struct cistern_pair){ building->keys[row * n_tables + table], row };
        cistern_sort_pairs(pairs, pairs + n, n);
        file_buckets(building, table, pairs, &fill);
    }
    cistern_array_free(pairs);
    pthread_mutex_lock(&building->fill_lock);
    cistern_fill_add(&building->tables->fill, &fill);
    pthread_mutex_unlock(&building->fill_lock);
    return CISTERN_OK;
}

static cistern_status build(struct building *building, cistern_error *err)
{
    struct cistern_tables *tables = building->tables;
    const struct cistern_workshop *shop = building->shop;
    size_t n_tables = tables->model->index.tables, n_rows = building->rows->n;
    size_t n_slots = ((size_t)1 << tables->directory_bits) + 1;
    size_t grain =
        n_rows < 512 ? n_tables : cistern_groups_of(n_tables, cistern_team_size(shop->team));

    if (!CISTERN_HOLD_ARRAY(shop, tables, entries, n_tables * tables->n_entries, err) ||
        !CISTERN_HOLD_ARRAY(shop, tables, directories, n_tables * n_slots, err) ||
        !CISTERN_NEW_ARRAY(shop, building->id_hashes, n_rows, err) ||
        (tables->model->shape.metric == CISTERN_JACCARD &&
         !CISTERN_HOLD_ARRAY(shop, tables, parities, n_rows, err)))
        return CISTERN_ENOMEM;
    CISTERN_TRY(cistern_parallel(shop->team, n_rows, 4096, summarise_rows, building, err));
    return cistern_parallel(shop->team, n_tables, grain, build_tables, building, err);
}

cistern_status cistern_tables_new(struct cistern_tables **out, const struct cistern_model *model,
                                  const uint32_t *keys, const struct cistern_rows *rows,
                                  const struct cistern_copies *copies,
                                  const struct cistern_workshop *shop, cistern_error *err)
{
    struct cistern_tables *tables = calloc(1, sizeof *tables);

    if (!tables)
        return cistern_no_memory(err);
    tables->model = model;
    tables->n_entries = copies->n_heads;
    tables->directory_bits =
        CISTERN_MAX(cistern_log2_ceil(cistern_groups_of(copies->n_heads, CISTERN_SLOT_ENTRIES)), 1);
    struct building building = { tables, keys, rows,
                                 copies, shop, .fill_lock = PTHREAD_MUTEX_INITIALIZER };
    cistern_status status = build(&building, err);

    cistern_array_free(building.id_hashes);
    if (status == CISTERN_OK)
        *out = tables;
    else
        cistern_tables_free(tables);
    return status;
}

static void mark_crowds(struct cistern_tables *tables, size_t table)
{
    const struct cistern_filed *first = tables->entries + table * tables->n_entries;

    for (struct cistern_bucket rest = { first, first + tables->n_entries };
         rest.begin < rest.end;) {
        struct cistern_bucket crowd = cistern_first_crowd(rest);

        for (rest.begin = crowd.begin; rest.begin < crowd.end; rest.begin++)
            cistern_bit_set(tables->crowded, rest.begin->row);
    }
}

cistern_status cistern_tables_index_crowds(struct cistern_tables *tables,
                                           const struct cistern_rows *rows,
                                           const struct cistern_copies *copies,
                                           const struct cistern_workshop *shop, cistern_error *err)
{
    if (tables->fill.largest <= CISTERN_CROWD)
        return CISTERN_OK;
    if (!CISTERN_HOLD_ARRAY(shop, tables, crowded, cistern_bitset_words(rows->n), err))
        return CISTERN_ENOMEM;
    for (size_t table = 0; table < tables->model->index.tables; table++)
        mark_crowds(tables, table);
    return cistern_postings_new(&tables->crowd, rows, copies, tables->crowded, shop, err);
}

void cistern_tables_free(struct cistern_tables *tables)
{
    if (!tables)
        return;
    cistern_postings_free(tables->crowd);
    cistern_holdings_free(&tables->holdings);
    free(tables);
}
