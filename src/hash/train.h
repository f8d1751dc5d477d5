/* Training a model on a sample of a collection. Every sum is of integers or in a fixed order, so
 * the result depends only on the seed and the points. */
#ifndef CISTERN_HASH_TRAIN_H
#define CISTERN_HASH_TRAIN_H

#include "base/team.h"
#include "hash/family.h"

/* The pooler's quantised sample, and the results of the current round. */
struct cistern_lesson {
    struct cistern_model *model;
    size_t n_sampled;
    size_t n; /* This round uses the first `n` rows. */
    int8_t *codes;
    float *steps;

    uint32_t *winners; /* Each row's column. */
    uint32_t *members; /* Rows by column: column c's run from starts[c] to starts[c + 1]. */
    uint32_t *starts;
    int32_t *weights; /* For each of `members`: its step, in its column's unit. */
    float *units;
    int64_t *sums; /* For each column: its members' codes times their weights, added up. */
};

/* Offers the heavy steps of a round to a device. Each is false if it leaves the step to the CPU. */
struct cistern_tutor {
    bool (*inhibit)(void *context, const struct cistern_lesson *lesson); /* Writes `winners`. */
    bool (*add_up)(void *context, const struct cistern_lesson *lesson);  /* Writes `sums`. */
    void *context;
};

struct cistern_training {
    struct cistern_model *model;
    const struct cistern_points *points;
    struct cistern_team *team;
    const struct cistern_tutor *tutor; /* May be NULL. */
};

/* As cistern_backend_train(). After a failure the model is fit only to be freed. */
cistern_status cistern_model_train(const struct cistern_training *training, cistern_error *err);

/* A uniform sample of `size` of the numbers below `n`, in random order. `size` is at most `n`. */
void cistern_sample_rows(uint32_t *rows, size_t size, size_t n, uint64_t seed);

/* The pooler's `train`, and the steps of its rounds. */
cistern_status cistern_pooler_train(const struct cistern_training *training, cistern_error *err);

/* Lends the columns that rarely win half the rows of the busiest, by changing `winners`. */
cistern_status cistern_pooler_boost(struct cistern_lesson *lesson, cistern_error *err);

/* Moves each column that won rows to their mean. */
cistern_status cistern_pooler_adapt(struct cistern_lesson *lesson,
                                    const struct cistern_training *training, cistern_error *err);

/* Room for `n` rows. cistern_lesson_free() follows, even after a failure. */
cistern_status cistern_lesson_init(struct cistern_lesson *lesson, struct cistern_model *model,
                                   size_t n, cistern_error *err);
void cistern_lesson_free(struct cistern_lesson *lesson);

#endif
