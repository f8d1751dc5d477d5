/* The index of one field, immutable once built.
 *
 * Its distinct values are sorted, and the rows of each lie together, so any test is a few runs of
 * ranks. A short run sets its rows' bits one by one. For long ones the ranks are cut into a few
 * dozen blocks of similar weight, a frequent value being a block alone, and a segment tree holds a
 * bitset for each block and each pair of nodes: a run is then a few unions and two short ends. */
#ifndef CISTERN_FILTER_FIELD_H
#define CISTERN_FILTER_FIELD_H

#include "filter/filter.h"
#include "filter/value.h"

struct cistern_metadata_rows {
    cistern_metadata_reader *read;
    const void *rows;
    size_t n;
    struct cistern_budget *budget;
};

enum {
    CISTERN_USUAL_BLOCKS = 64,
    CISTERN_MOST_BLOCKS = 2 * CISTERN_USUAL_BLOCKS + 1
};

/* Start it zeroed, which is also the index of a field that no row has. */
struct cistern_field {
    size_t n_words;
    uint64_t *present; /* The rows that have the field. */
    bool has_lists;    /* Some row has several values. */

    uint32_t n_values;
    struct cistern_value *values;
    char *strings;
    uint32_t *starts; /* The rows of rank r run from rows[starts[r]] to rows[starts[r + 1]]. */
    uint32_t *rows;

    uint32_t n_blocks;
    uint32_t block_starts[CISTERN_MOST_BLOCKS + 1]; /* Ranks. */
    uint64_t *tree; /* Node i, from 1, unites 2i and 2i + 1. Block b is node n_blocks + b. */
};

/* On failure the field stays zeroed. */
cistern_status cistern_field_build(struct cistern_field *field,
                                   const struct cistern_metadata_rows *rows, cistern_text name,
                                   struct cistern_team *team, cistern_error *err);

/* The last step of a build, once the rows are filed. */
cistern_status cistern_field_add_tree(struct cistern_field *field, struct cistern_budget *budget,
                                      cistern_error *err);
void cistern_field_clear(struct cistern_field *field);
size_t cistern_field_bytes(const struct cistern_field *field);

/* How many distinct values are below `value`, or with `or_equal` not above it. */
uint32_t cistern_field_rank(const struct cistern_field *field, const struct cistern_value *value,
                            bool or_equal);

/* Adds the rows that have a value of a rank in [begin, end). */
void cistern_field_mark(const struct cistern_field *field, uint64_t *bits, uint32_t begin,
                        uint32_t end);

#endif
