/* The forest family: decision trees fitted to labels. A tree is a table and a leaf is a bucket.
 * index.tables counts the trees, and index.hashes is the depth that they may reach.
 *
 * A key's low bits are its leaf's class, and the rest number the leaf. Where a leaf has several
 * classes they are CISTERN_MIXED, and the rest say where its counts are among its tree's. */
#ifndef CISTERN_HASH_FOREST_H
#define CISTERN_HASH_FOREST_H

#include "hash/family.h"
#include "simd/learning.h"

enum {
    CISTERN_CLASS_BITS = 14,
    CISTERN_MIXED = (1 << CISTERN_CLASS_BITS) - 1,
    CISTERN_LARGEST_BAG = 1 << 17 /* So that a tree's counts can be numbered in a key. */
};

/* How large the parts of a forest are, and how it came about. */
struct cistern_forest_facts {
    uint32_t n_nodes, n_counts, n_classes, name_bytes;
    uint32_t items, skipped, held_out, correct;
};

/* The family's state, with its arrays behind it. Those from `scales` to `counts` are one run. */
struct cistern_forest {
    struct cistern_forest_facts facts;
    float *scales;
    uint32_t *roots, *count_starts; /* For each tree, and the end. */
    struct cistern_node *nodes;

    /* For each mixed leaf its number of rows, then for each class its count and, below, itself. */
    uint32_t *counts;

    char *names;          /* The field, then each class as JSON. A NUL follows each. */
    cistern_text *labels; /* By class. */
};

size_t cistern_forest_bytes(const struct cistern_model *model,
                            const struct cistern_forest_facts *facts);

/* Gives the model a zeroed state of those sizes. NULL if out of memory. */
struct cistern_forest *cistern_forest_make(struct cistern_model *model,
                                           const struct cistern_forest_facts *facts);

/* Points `labels` at `names`. False unless those are as described. */
bool cistern_forest_read_names(struct cistern_forest *forest);

/* The family's `identify`, `save` and `load`. */
uint64_t cistern_forest_identify(const struct cistern_model *model);
void cistern_forest_save(const struct cistern_model *model, struct cistern_buffer *out);
bool cistern_forest_load(struct cistern_model *model, cistern_text state);

/* Writes a byte for each coordinate. Trees see vectors as given, whatever the metric. */
void cistern_forest_encode(uint8_t *codes, const struct cistern_model *model, const float *values);

/* Each tree's key for each of `n` rows, which lie cistern_padded_dim() bytes apart. If there is a
 * flag for each key in `skip`, those that are set get no meaningful key. */
void cistern_forest_descend(uint32_t *keys, const struct cistern_model *model, const uint8_t *codes,
                            size_t n, const bool *skip);

/* Adds up trees' votes. A tree shares its vote out as the counts in the leaf do. */
struct cistern_poll {
    size_t n;
    uint16_t named[CISTERN_MAX_CLASSES + 1]; /* The classes that have any. */
    uint32_t weights[CISTERN_MAX_CLASSES];
};

void cistern_poll_init(struct cistern_poll *poll, const struct cistern_forest *forest);

/* Adds the votes of the trees in [begin, end). */
void cistern_poll_add(struct cistern_poll *poll, const struct cistern_forest *forest,
                      const uint32_t *keys, size_t begin, size_t end);

/* Orders `named`: the most votes first, and ties by class. */
void cistern_poll_rank(struct cistern_poll *poll);
void cistern_poll_clear(struct cistern_poll *poll);

#endif
