/* Items that are a function of their number, so that a test can check what comes back without
 * keeping what it wrote. Numbers in one run of SAMPLE_FAMILY are alike, and families form broader
 * clusters, so searches have near, middling and far answers. */
#ifndef CISTERN_TESTS_SAMPLE_H
#define CISTERN_TESTS_SAMPLE_H

#include "support/scratch.h"

enum {
    SAMPLE_ID_SIZE = 24,
    SAMPLE_DIM = 48,
    SAMPLE_TOKENS = 16, /* At most, in a sparse vector, set or text. */
    SAMPLE_FAMILY = 4,
    SAMPLE_GROUPS = 10
};

/* What an item borrows. */
struct sample {
    char id[SAMPLE_ID_SIZE], metadata[64], content[SAMPLE_TOKENS * 8];
    float values[SAMPLE_DIM];
    uint32_t tokens[SAMPLE_TOKENS]; /* Ascending. */
    size_t n_tokens;
};

/* Its id is "i" and `id`. Its metadata is {"n": number, "group": number % SAMPLE_GROUPS}. */
cistern_item sample_item(struct sample *sample, cistern_type type, uint64_t id, uint64_t number);
cistern_text sample_id(char out[SAMPLE_ID_SIZE], uint64_t id);
uint64_t sample_id_of(cistern_text id);
uint64_t sample_number_of(const cistern_item *item);

/* Fails the test unless the item is, to the byte, the sample that its metadata names. */
void assert_sample(const cistern_item *item);

#endif
