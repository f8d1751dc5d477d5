/* Finding, for a whole segment at once, the rows whose threshold searches may find something. */
#ifndef CISTERN_TABLE_TABLES_JOIN_H
#define CISTERN_TABLE_TABLES_JOIN_H

#include "table/tables.h"

/* How far a row's threshold search goes: into so many tables, by so many bits of its own keys. */
struct cistern_depth {
    uint16_t tables;
    uint8_t bits;
    atomic_uint met; /* Has the bit of each stored segment in which it may find something. */
};

static inline unsigned cistern_part_bit(size_t part)
{
    return 1U << part % 32;
}

/* All have the same MinHash model, and `asking` may be among the stored. */
struct cistern_join {
    const struct cistern_tables *asking, **stored;
    size_t n_stored;
    struct cistern_depth *depths; /* By asking row. */
    size_t n_asking;
    double floor;
};

/* Does the first part of the threshold searches of all the asking heads at once, and adds to `met`
 * wherever a search would have anything to score. */
cistern_status cistern_tables_join(struct cistern_join *join, struct cistern_team *team,
                                   cistern_error *err);

#endif
