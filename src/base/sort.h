/* A stable radix sort, for building indexes. Linear in time whatever the keys. */
#ifndef CISTERN_BASE_SORT_H
#define CISTERN_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct cistern_pair {
    uint64_t key;
    uint32_t row;
    float value;
};

/* Sorts by key. `spare` has room for n pairs. */
void cistern_sort_pairs(struct cistern_pair *pairs, struct cistern_pair *spare, size_t n);

#endif
