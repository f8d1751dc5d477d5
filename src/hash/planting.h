/* Fitting a forest to examples: begin, grow every tree on the CPU or a device, and finish. The
 * result depends only on the model's seed and on the examples in their order.
 *
 * A tree grows on three quarters of the examples. The trees that never saw an example judge it, so
 * accuracy is measured on held-out items although none goes unused. */
#ifndef CISTERN_HASH_PLANTING_H
#define CISTERN_HASH_PLANTING_H

#include "base/memory.h"
#include "base/team.h"
#include "hash/forest.h"

/* All borrowed. There are at least two, and under 2^31. */
struct cistern_examples {
    size_t n, skipped;
    const float *const *vectors;
    const uint16_t *classes; /* Ascending. */
    uint32_t n_classes;
    cistern_text names; /* As in struct cistern_forest. */
};

/* A grown tree, until the forest's size is known. */
struct cistern_sapling {
    struct cistern_node *nodes;
    uint32_t *counts;
    uint32_t n_nodes, n_counts;
};

/* Fill in from `model` to `cancel`, and zero the rest. */
struct cistern_planting {
    struct cistern_model *model; /* Of the forest family, untrained and not yet shared. */
    struct cistern_examples examples;
    struct cistern_team *team;
    struct cistern_budget *budget;
    const cistern_cancel *cancel;

    uint32_t bag;      /* Examples for each tree. */
    size_t stride;     /* Columns in a row of codes. Past `dim` they repeat. */
    uint16_t *columns; /* The coordinate in each. */
    float *scales;
    uint16_t *entropies;
    struct cistern_sapling saplings[CISTERN_MAX_TREES];
};

enum {
    CISTERN_ENTROPIES = (CISTERN_MOST_WITNESSES + 1) * CISTERN_ENTROPY_ROW
};

/* cistern_planting_free() follows, even after a failure. */
cistern_status cistern_planting_begin(struct cistern_planting *planting, cistern_error *err);
void cistern_planting_free(struct cistern_planting *planting);

/* Writes the rows of codes for `n` examples from `first` on. */
cistern_status cistern_planting_encode(const struct cistern_planting *planting, uint8_t *codes,
                                       size_t first, size_t n, cistern_error *err);

/* Takes a tree as it was grown: `n` nodes in any order, the root first, whose rules name columns,
 * and the classes of its bag, leaf after leaf. Threads may take different trees at once. */
cistern_status cistern_planting_take(struct cistern_planting *planting, size_t tree,
                                     const struct cistern_node *nodes, size_t n,
                                     const uint16_t *classes, cistern_error *err);

/* Grows and takes the trees that have not been taken. */
cistern_status cistern_grow_on_cpu(struct cistern_planting *planting, cistern_error *err);

/* Gives the model its trees, its accuracy and its id. */
cistern_status cistern_planting_finish(struct cistern_planting *planting, cistern_error *err);

#endif
