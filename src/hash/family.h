/* Hash families, one row each, and the models that they make.
 *
 * A model is a family with its parameters, seed and trained state. It is immutable once trained,
 * and shared by count. Keys are integer functions of the model and the point, so every instruction
 * set and device gives the same bits. */
#ifndef CISTERN_HASH_FAMILY_H
#define CISTERN_HASH_FAMILY_H

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "item/point.h"
#include "simd/isa.h"

struct cistern_model {
    atomic_size_t refs;
    const struct cistern_family *family;
    struct cistern_shape shape;
    cistern_index index; /* Every parameter that the family has is filled in. */
    uint64_t seed;
    enum cistern_isa isa;
    uint64_t id;         /* Equal for models that give equal keys. */
    uint64_t trained_on; /* How many rows it was chosen and trained for; 0 if untrained. */
    size_t bytes;
    struct cistern_charge charge; /* Its own, as it outlives any one holder. */

    /* Dense only. Hashing and sketching see x' = (x / |x| under cosine, else x) - centre, times
     * gain. The gain is a power of two that brings a typical |x'| near 1; outliers move neither.
     * Untrained, the centre is zero and the gain is 1. */
    float *centre;
    double gain;

    void *state; /* The family's own: one array from cistern_model_allocate(). */
};

/* The entries of one table whose keys agree with `key` in their leading `bits`. */
struct cistern_probe {
    uint32_t table, key, bits;
};

enum {
    CISTERN_MAX_TABLES = 256,
    CISTERN_MAX_HASHES = 32, /* A table. The pooler's columns have their own limit. */
    CISTERN_MAX_RESERVOIR = 1 << 20,
    CISTERN_USUAL_RESERVOIR = 128,
    CISTERN_MAX_PROBES = 1024,
    CISTERN_MAX_LEVELS = 4
};

struct cistern_training;

struct cistern_family {
    cistern_family_info info;
    unsigned metrics;  /* Bit 1 << metric for each that it takes. */
    uint32_t file_id;  /* As saved models store it; never reused. */
    bool needs_labels; /* Then it is no index: see forest.h. It has only `hash` of the steps below.
                        */

    /* Fills in the parameters of model->index that are zero, but for the reservoir. */
    void (*choose)(struct cistern_model *model, const cistern_settings *settings, size_t n_rows);

    /* Makes the untrained state. False if out of memory. */
    bool (*build)(struct cistern_model *model);

    /* These three are NULL unless the family learns more than the centre and gain. `load` is false
     * unless `state` is exactly what `save` could have written. */
    cistern_status (*train)(const struct cistern_training *training, cistern_error *err);
    void (*save)(const struct cistern_model *model, struct cistern_buffer *out);
    bool (*load)(struct cistern_model *model, cistern_text state);

    /* Gives model->id without saving the state, where that is large. May be NULL. */
    uint64_t (*identify)(const struct cistern_model *model);

    /* A key's leading bits are a coarser key, so one sorted table serves every depth. These are the
     * lengths at which a search may stop, ascending. Returns how many. NULL for the pooler. */
    unsigned (*levels)(uint32_t bits[CISTERN_MAX_LEVELS], const struct cistern_model *model);

    /* Writes index.tables keys for each point in [begin, end), from keys[0]. False if out of
     * memory. The pooler has one table, and its key is the winning column. */
    bool (*hash)(uint32_t *keys, const struct cistern_model *model,
                 const struct cistern_points *points, size_t begin, size_t end,
                 struct cistern_buffer *scratch);

    /* Writes the `probes` likeliest keys of each table, the point's own first. */
    bool (*nearby)(uint32_t *keys, const struct cistern_model *model,
                   const struct cistern_point *point, uint32_t probes,
                   struct cistern_buffer *scratch);

    /* Says where to look so that an item whose score is `threshold` is found with probability
     * `recall` or more, by the collision formula. Probes do not overlap. Returns how many, or 0 if
     * the tables cannot promise that, or memory ran out. NULL for the pooler. */
    size_t (*plan)(struct cistern_probe out[CISTERN_MAX_PROBES], const struct cistern_model *model,
                   const struct cistern_point *query, double threshold, double recall,
                   struct cistern_buffer *scratch);
};

extern const struct cistern_family cistern_srp, cistern_minhash, cistern_pooler, cistern_forest;

/* The table of families, from 0 until NULL. */
const struct cistern_family *cistern_family_row(size_t i);

/* The family that checked settings state, or else the one that suits them and `n_rows`. */
const struct cistern_family *cistern_family_for(const cistern_settings *settings, size_t n_rows);

/* Checks settings->index: the family takes this type and metric, and each parameter is its own and
 * in range. Where parameters are stated without a family, it is the one that takes them. */
cistern_status cistern_check_index(const cistern_settings *settings, cistern_error *err);

/* An untrained model for `n_rows` rows, from checked settings with their defaults filled in. What
 * settings->index leaves out is chosen, the family too: `pooler` for a dense collection that is
 * large enough to gain, else `srp`; `minhash` under Jaccard. An untrained model hashes. */
cistern_status cistern_model_new(struct cistern_model **out, const cistern_settings *settings,
                                 const struct cistern_shape *shape, size_t n_rows,
                                 cistern_error *err);

/* The same model's parameters, without the state that takes time to make. */
struct cistern_model cistern_model_outline(const cistern_settings *settings,
                                           const struct cistern_shape *shape, size_t n_rows);

struct cistern_model *cistern_model_share(struct cistern_model *model);
void cistern_model_free(struct cistern_model *model);

/* For families: a zeroed array that counts in model->bytes; or NULL. */
void *cistern_model_allocate(struct cistern_model *model, size_t bytes);

/* Sets model->id from the rest of the model. */
cistern_status cistern_model_identify(struct cistern_model *model, cistern_error *err);

/* The most that `nearby` can give: 1 for a family without multi-probe. */
uint32_t cistern_model_most_probes(const struct cistern_model *model);

/* Trained state, in a versioned form that is the same on every machine. Loading checks it all. */
void cistern_model_save(const struct cistern_model *model, struct cistern_buffer *out);
cistern_status cistern_model_load(struct cistern_model **out, const cistern_settings *settings,
                                  const struct cistern_shape *shape, cistern_text state,
                                  cistern_error *err);

#endif
