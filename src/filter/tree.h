/* A parsed filter: a tree of groups, whose leaves each test one field. */
#ifndef CISTERN_FILTER_TREE_H
#define CISTERN_FILTER_TREE_H

#include "base/arena.h"
#include "filter/value.h"

enum {
    CISTERN_MAX_FILTER_BYTES = 1 << 20,
    CISTERN_MAX_FILTER_TESTS = 1024,
    CISTERN_MAX_FILTER_FIELDS = 64,
    CISTERN_MAX_FIELD_NAME = 1024
};

enum cistern_test {
    CISTERN_ALL_OF,
    CISTERN_ANY_OF,
    CISTERN_IN,
    CISTERN_NOT_IN,
    CISTERN_ABOVE,
    CISTERN_AT_LEAST,
    CISTERN_BELOW,
    CISTERN_AT_MOST,
    CISTERN_EXISTS,
    CISTERN_MISSING
};

struct cistern_node {
    enum cistern_test test;
    struct cistern_node *next;     /* In the same group. */
    struct cistern_node *children; /* Of a group, which has at least one. */

    cistern_text field;             /* Nodes that name one field share one pointer. */
    struct cistern_value *operands; /* Ascending. A comparison has one. */
    size_t n_operands;
};

struct cistern_filter {
    struct cistern_arena arena; /* Holds the whole tree. */
    struct cistern_node root;
};

static inline bool cistern_is_comparison(enum cistern_test test)
{
    return test >= CISTERN_ABOVE && test <= CISTERN_AT_MOST;
}

#endif
