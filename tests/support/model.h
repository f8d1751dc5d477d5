/* A collection of samples as a plain array, searched by brute force with scores of its own. */
#ifndef CISTERN_TESTS_MODEL_H
#define CISTERN_TESTS_MODEL_H

#include "support/sample.h"

struct ranked {
    const char *id;
    double score;
    double goodness; /* The score, signed so that more is better. */
};

struct model {
    cistern_type type;
    cistern_metric metric;
    size_t n_ids;
    uint64_t *numbers; /* By id; 0 where there is no item. */
    struct sample *samples;
    struct ranked *ranking; /* Of the last question. */
};

struct question {
    const struct sample *query;
    cistern_search_options options;
    uint64_t group;   /* With a filter: the one group that passes it. */
    const char *self; /* The id to leave out, or NULL. */
};

void model_init(struct model *model, cistern_type type, cistern_metric metric, size_t n_ids);
void model_free(struct model *model);
void model_put(struct model *model, uint64_t id, uint64_t number);

/* Whether the item qualifies, whatever `k` is. If so, its score goes in *out. */
bool model_judge(const struct model *model, struct ranked *out, const struct question *question,
                 uint64_t id);

/* Ranks the items that qualify, and gives how many of them a full answer has. */
size_t model_search(struct model *model, const struct question *question);

#endif
