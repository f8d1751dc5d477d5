#include "support/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void model_init(struct model *model, cistern_type type, cistern_metric metric, size_t n_ids)
{
    *model = (struct model){ .type = type, .metric = metric, .n_ids = n_ids };
    model->numbers = calloc(n_ids, sizeof *model->numbers);
    model->samples = calloc(n_ids, sizeof *model->samples);
    model->ranking = calloc(n_ids, sizeof *model->ranking);
}

void model_free(struct model *model)
{
    free(model->numbers);
    free(model->samples);
    free(model->ranking);
}

void model_put(struct model *model, uint64_t id, uint64_t number)
{
    model->numbers[id] = number;
    sample_item(&model->samples[id], model->type, id, number);
}

/* A sample's token tells its place, so two samples can share one only at the same place. */
static bool share(const struct sample *a, const struct sample *b, size_t i)
{
    return i < a->n_tokens && i < b->n_tokens && a->tokens[i] == b->tokens[i];
}

static double vector_score(const struct model *model, const struct sample *a,
                           const struct sample *b)
{
    bool dense = model->type == CISTERN_DENSE;
    double dot = 0, aa = 0, bb = 0, distance = 0;

    for (size_t i = 0; i < (dense ? SAMPLE_DIM : SAMPLE_TOKENS); i++) {
        double x = dense || i < a->n_tokens ? a->values[i] : 0;
        double y = dense || i < b->n_tokens ? b->values[i] : 0;

        dot += dense || share(a, b, i) ? x * y : 0;
        aa += x * x;
        bb += y * y;
        distance += (x - y) * (x - y);
    }
    if (model->metric == CISTERN_COSINE)
        return dot / sqrt(aa * bb);
    return model->metric == CISTERN_DOT ? dot : sqrt(distance);
}

/* A text is its words and its pairs of neighbouring words. */
static size_t shared_tokens(const struct model *model, const struct sample *a,
                            const struct sample *b)
{
    size_t shared = 0;

    for (size_t i = 0; i < a->n_tokens; i++)
        if (share(a, b, i))
            shared += 1 + (model->type == CISTERN_TEXT && share(a, b, i + 1));
    return shared;
}

static double set_score(const struct model *model, const struct question *question,
                        const struct sample *item)
{
    const struct sample *query = question->query;
    size_t shared = shared_tokens(model, query, item), whole = shared_tokens(model, query, query);

    if (question->options.measure != CISTERN_CONTAINMENT)
        whole += shared_tokens(model, item, item) - shared;
    return (double)shared / (double)whole;
}

bool model_judge(const struct model *model, struct ranked *out, const struct question *question,
                 uint64_t id)
{
    const cistern_search_options *options = &question->options;
    const struct sample *item = &model->samples[id];
    double sign = model->metric == CISTERN_EUCLIDEAN ? -1 : 1;

    if (!model->numbers[id] || (question->self && strcmp(question->self, item->id) == 0))
        return false;
    if (options->filter.data && model->numbers[id] % SAMPLE_GROUPS != question->group)
        return false;
    if (model->metric == CISTERN_JACCARD && !shared_tokens(model, question->query, item))
        return false;
    out->id = item->id;
    out->score = model->metric == CISTERN_JACCARD ? set_score(model, question, item)
                                                  : vector_score(model, question->query, item);
    out->goodness = sign * out->score;
    return !options->has_threshold || out->goodness >= sign * options->threshold;
}

static int best_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    if (a->goodness != b->goodness)
        return a->goodness > b->goodness ? -1 : 1;
    return strcmp(a->id, b->id);
}

size_t model_search(struct model *model, const struct question *question)
{
    size_t n = 0, k = question->options.k;

    for (uint64_t id = 0; id < model->n_ids; id++)
        n += model_judge(model, &model->ranking[n], question, id);
    qsort(model->ranking, n, sizeof *model->ranking, best_first);
    if (!k)
        k = question->options.has_threshold ? n : 10;
    return n < k ? n : k;
}
