/* Rows with equal points share one entry in every index, so a flood of copies costs a search no
 * more than the copies that it returns. Each group is a chain in id order, filed under its head. */
#ifndef CISTERN_TABLE_COPIES_H
#define CISTERN_TABLE_COPIES_H

#include "base/bitset.h"
#include "table/rows.h"

/* Both arrays are NULL where no two rows are equal. */
struct cistern_copies {
    uint32_t *next;     /* The next row of the chain, or CISTERN_NO_ROW. */
    uint64_t *trailing; /* A bitset of the rows that are not heads. */
    size_t n_heads;
    struct cistern_holdings holdings;
};

cistern_status cistern_copies_find(struct cistern_copies *out, const struct cistern_rows *rows,
                                   const struct cistern_workshop *shop, cistern_error *err);

static inline bool cistern_is_head(const struct cistern_copies *copies, size_t row)
{
    return !copies->trailing || !cistern_bit(copies->trailing, row);
}

static inline uint32_t cistern_next_copy(const struct cistern_copies *copies, size_t row)
{
    return copies->next ? copies->next[row] : CISTERN_NO_ROW;
}

#endif
