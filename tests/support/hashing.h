/* Models and seeded points for the tests of hashing. Each helper fails the test if it fails. */
#ifndef CISTERN_TESTS_HASHING_H
#define CISTERN_TESTS_HASHING_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/util.h"
#include "hash/dense.h"
#include "hash/train.h"
#include "mix.h"

#define assert_between(value, least, most)                                                         \
    do {                                                                                           \
        double value_ = (value);                                                                   \
        if (!(value_ >= (least) && value_ <= (most)))                                              \
            fail_msg("%s is %g, outside [%g, %g]", #value, value_, (double)(least),                \
                     (double)(most));                                                              \
    } while (0)

/* Points that own their arrays. */
struct batch {
    struct cistern_points points;
    float *values;
    uint64_t *tokens, *offsets;
    double *squares;
};

/* Each advances the stream, which starts as any seed. */
double uniform(uint64_t *stream);
double gaussian(uint64_t *stream);

/* Gaussian values. Rows that are not dense have from 1 to `size` tokens. */
struct batch random_batch(cistern_type type, size_t n, uint32_t size, uint64_t seed);

/* Call it after changing a batch's values. */
void sum_squares(struct batch *batch);
void free_batch(struct batch *batch);

struct cistern_shape shape_of(const cistern_settings *settings);
struct cistern_model *new_model(cistern_settings settings, size_t n_rows);
void train(struct cistern_model *model, const struct cistern_points *points);

/* The caller frees the keys. */
uint32_t *hash_all(const struct cistern_model *model, const struct cistern_points *points);
void hash_one(uint32_t *keys, const struct cistern_model *model, struct cistern_point point);

/* 1 if the plan for `query` reaches `item`, 0 if not, and -1 if there is no plan. */
int plan_finds(const struct cistern_model *model, struct cistern_point query,
               struct cistern_point item, double threshold, double recall);

/* Every family and type, at sizes that fill no vector, panel or word evenly; then one without a
 * type. Where the type is not dense, `size` is the most tokens in a row. */
struct awkward {
    cistern_settings settings;
    uint32_t size, n_rows;
};

extern const struct awkward awkward_cases[];

#endif
