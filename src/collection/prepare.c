#include "collection/prepare.h"

enum {
    BYTES_A_GRAIN = 128 << 10,
    MOST_ITEMS = 1 << 30
};

/* What one grain's digests point to. */
struct holder {
    struct cistern_arena arena;
    struct cistern_charge charge;
};

struct preparing {
    const struct cistern_collection *collection;
    const char *items;
    size_t stride, grain;
    struct cistern_row *rows;
    struct holder *holders;
};

static const cistern_item *item_at(const struct preparing *preparing, size_t i)
{
    return (const cistern_item *)(preparing->items + i * preparing->stride);
}

static cistern_status digest_item(const struct preparing *preparing,
                                  struct cistern_digester *digester, size_t i, cistern_error *err)
{
    const struct cistern_collection *collection = preparing->collection;
    const cistern_item *item = item_at(preparing, i);
    struct cistern_digest digest;

    CISTERN_TRY(cistern_check_id(item->id, err));
    CISTERN_TRY(cistern_digest(digester, &digest, &collection->shape, item, err));
    if (item->metadata.data && collection->phase != CISTERN_LOADING)
        CISTERN_TRY(cistern_check_metadata(item->metadata, err));
    cistern_measure_point(&collection->scorer, &digest.point);
    preparing->rows[i] =
        (struct cistern_row){ 0, digest.point, item->id, item->metadata, digest.source };
    return CISTERN_OK;
}

static cistern_status digest_grain(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct preparing *preparing = context;
    struct holder *holder = &preparing->holders[begin / preparing->grain];
    struct cistern_digester digester = {};
    cistern_status status = CISTERN_OK;

    holder->charge.budget = &preparing->collection->db->budget;
    /* An item that was stored when memory was emptier must still load. */
    digester.charge.budget =
        cistern_is_copy(preparing->collection) ? nullptr : holder->charge.budget;
    for (size_t i = begin; i < end && status == CISTERN_OK; i++) {
        status = cistern_blame(err, digest_item(preparing, &digester, i, err), i);
        if (status == CISTERN_OK)
            status = cistern_charge_set(&holder->charge, digester.arena.capacity, err);
    }
    holder->arena = digester.arena;
    digester.arena = (struct cistern_arena){};
    cistern_digester_free(&digester);
    return status;
}

static size_t input_bytes(const struct preparing *preparing, size_t n)
{
    size_t bytes = 0;

    for (size_t i = 0; i < n; i++) {
        const cistern_item *item = item_at(preparing, i);

        bytes += item->id.size + item->metadata.size + item->content.size +
                 item->n_values * sizeof(float);
    }
    return bytes;
}

static cistern_status make_rows(struct cistern_rows **out, struct preparing *preparing, size_t n,
                                const struct cistern_workshop *shop, cistern_error *err)
{
    size_t n_grains = cistern_groups_of(n, preparing->grain);
    cistern_status status = CISTERN_ENOMEM;

    if (CISTERN_NEW_ARRAY(shop, preparing->rows, n, err) &&
        CISTERN_NEW_ARRAY(shop, preparing->holders, n_grains, err))
        status = cistern_parallel(shop->team, n, preparing->grain, digest_grain, preparing, err);
    if (status == CISTERN_OK)
        status = cistern_rows_new(out, &preparing->collection->shape, n, cistern_read_listed_row,
                                  preparing->rows, shop, err);
    for (size_t i = 0; preparing->holders && i < n_grains; i++) {
        cistern_arena_free(&preparing->holders[i].arena);
        cistern_charge_set(&preparing->holders[i].charge, 0, nullptr);
    }
    cistern_array_free(preparing->holders);
    cistern_array_free(preparing->rows);
    return status;
}

cistern_status cistern_prepare(struct cistern_collection *collection, struct cistern_segment **out,
                               const cistern_item *items, size_t stride, size_t n,
                               enum cistern_grade grade, cistern_error *err)
{
    struct cistern_blueprint blueprint =
        cistern_blueprint_for(collection, grade, collection->db->team);
    struct preparing preparing = { collection, (const char *)items, stride };
    struct cistern_rows *rows;

    if (n > MOST_ITEMS)
        return cistern_fail(err, CISTERN_EINVAL, "one write takes at most %d items", MOST_ITEMS);
    size_t bytes = input_bytes(&preparing, n);

    /* Only what is sure to be too much is refused this early: a write may also replace items. */
    if (!collection->db->spill && collection->phase != CISTERN_LOADING &&
        bytes > collection->db->budget.limit / 2)
        CISTERN_TRY(cistern_admit(collection->db, 2 * bytes, 0, err));
    preparing.grain = BYTES_A_GRAIN / (bytes / n + 1) + 1;
    CISTERN_TRY(make_rows(&rows, &preparing, n, &blueprint.shop, err));
    return cistern_segment_new(out, rows, &blueprint, err);
}
