/* A hash table that doubles when three quarters full. */
#include "cli/id_set.h"

#include <stdlib.h>

#include "base/error.h"

/* False if the hash is there already. */
static bool insert(struct cli_id_set *set, XXH128_hash_t hash)
{
    size_t slot = hash.low64 & (set->capacity - 1);

    for (; set->slots[slot].high64; slot = (slot + 1) & (set->capacity - 1))
        if (XXH128_isEqual(set->slots[slot], hash))
            return false;
    set->slots[slot] = hash;
    set->n++;
    return true;
}

static bool grow(struct cli_id_set *set)
{
    struct cli_id_set larger = { .capacity = set->capacity ? 2 * set->capacity : 1024 };

    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->slots[i].high64)
            insert(&larger, set->slots[i]);
    free(set->slots);
    *set = larger;
    return true;
}

cistern_status cli_id_set_add(struct cli_id_set *set, cistern_text id, cistern_error *err)
{
    XXH128_hash_t hash = XXH3_128bits(id.data, id.size);

    hash.high64 |= 1;
    if (set->n >= set->capacity / 4 * 3 && !grow(set))
        return cistern_no_memory(err);
    if (!insert(set, hash))
        return cistern_fail(err, CISTERN_EINVAL,
                            "the id \"%.*s\" is repeated; name a field of distinct ids with "
                            "--id-field",
                            CISTERN_QUOTE(id));
    return CISTERN_OK;
}

void cli_id_set_free(struct cli_id_set *set)
{
    free(set->slots);
}
