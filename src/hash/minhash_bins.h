/* MinHash, as its planning and the OpenCL backend see it. cl/minhash.h explains the method. */
#ifndef CISTERN_HASH_MINHASH_BINS_H
#define CISTERN_HASH_MINHASH_BINS_H

#include "hash/family.h"
#include "minhash.h"

/* A model's state. */
struct cistern_bins {
    uint64_t salt;
    uint32_t n;
    alignas(64) uint32_t roles[]; /* Each bin's `borrower`, then each bin's `lender`. */
};

/* The family's `choose`, `levels` and `plan`. */
void cistern_minhash_choose(struct cistern_model *model, const cistern_settings *settings,
                            size_t n_rows);
unsigned cistern_minhash_levels(uint32_t bits[CISTERN_MAX_LEVELS],
                                const struct cistern_model *model);
size_t cistern_minhash_plan(struct cistern_probe out[CISTERN_MAX_PROBES],
                            const struct cistern_model *model, const struct cistern_point *query,
                            double threshold, double recall, struct cistern_buffer *scratch);

/* How many tables a plan reads for a query of `n_tokens`, and by how many bits; 0 for no plan. */
uint16_t cistern_minhash_depth(uint8_t *bits, const struct cistern_model *model, size_t n_tokens,
                               double threshold, double recall);

#endif
