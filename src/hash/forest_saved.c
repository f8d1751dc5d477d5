/* A forest's layout, in memory and as bytes: its facts, the run of words, then the names. Loading
 * checks every link and count, so that no bytes can lead a walk or a vote astray. */
#include <jansson.h>
#include <xxhash.h>

#include "base/util.h"
#include "hash/forest.h"
#include "hash/words.h"

enum {
    FACT_WORDS = sizeof(struct cistern_forest_facts) / sizeof(uint32_t)
};

static size_t run_words(const struct cistern_model *model, const struct cistern_forest_facts *facts)
{
    return (size_t)CISTERN_SCALE_PARTS * model->shape.dim + 2 * (model->index.tables + (size_t)1) +
           2 * (size_t)facts->n_nodes + facts->n_counts;
}

size_t cistern_forest_bytes(const struct cistern_model *model,
                            const struct cistern_forest_facts *facts)
{
    return sizeof(struct cistern_forest) + facts->n_classes * sizeof(cistern_text) +
           run_words(model, facts) * sizeof(uint32_t) + facts->name_bytes;
}

struct cistern_forest *cistern_forest_make(struct cistern_model *model,
                                           const struct cistern_forest_facts *facts)
{
    struct cistern_forest *forest =
        cistern_model_allocate(model, cistern_forest_bytes(model, facts));

    if (!forest)
        return nullptr;
    forest->facts = *facts;
    forest->labels = (cistern_text *)(forest + 1);
    forest->scales = (float *)(forest->labels + facts->n_classes);
    forest->roots = (uint32_t *)(forest->scales + (size_t)CISTERN_SCALE_PARTS * model->shape.dim);
    forest->count_starts = forest->roots + model->index.tables + 1;
    forest->nodes = (struct cistern_node *)(forest->count_starts + model->index.tables + 1);
    forest->counts = (uint32_t *)(forest->nodes + facts->n_nodes);
    forest->names = (char *)(forest->counts + facts->n_counts);
    return model->state = forest;
}

/* Labels go into replies as they are. */
static bool is_label(cistern_text text)
{
    json_t *json = json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr);
    bool scalar = json_is_string(json) || json_is_number(json) || json_is_boolean(json);

    json_decref(json);
    return scalar && (unsigned char)text.data[0] > ' ' &&
           (unsigned char)text.data[text.size - 1] > ' ';
}

bool cistern_forest_read_names(struct cistern_forest *forest)
{
    const char *name = forest->names, *end = name + forest->facts.name_bytes;

    if (name == end || end[-1] || strlen(name) > CISTERN_MAX_LABEL_BYTES)
        return false;
    for (size_t label = 0; label < forest->facts.n_classes; label++) {
        name += strlen(name) + 1;
        if (name == end)
            return false;
        forest->labels[label] = cistern_text_of(name);
    }
    return name + strlen(name) + 1 == end;
}

uint64_t cistern_forest_identify(const struct cistern_model *model)
{
    const struct cistern_forest *forest = model->state;

    if (!forest)
        return 0;
    size_t bytes = run_words(model, &forest->facts) * sizeof(uint32_t) + forest->facts.name_bytes;

    return XXH3_64bits_withSeed(forest->scales, bytes, model->seed);
}

void cistern_forest_save(const struct cistern_model *model, struct cistern_buffer *out)
{
    const struct cistern_forest *forest = model->state;

    if (!forest)
        return;
    cistern_put_words(out, &forest->facts, FACT_WORDS);
    cistern_put_words(out, forest->scales, run_words(model, &forest->facts));
    cistern_buffer_append(out, forest->names, forest->facts.name_bytes);
}

static bool scales_hold(const float *scales, size_t dim)
{
    for (size_t i = 0; i < dim; i++) {
        float knee = scales[CISTERN_KNEES * dim + i], gain = scales[CISTERN_GAINS * dim + i];

        if (!(isfinite(scales[CISTERN_MIDDLES * dim + i]) && isfinite(knee) && knee > 0 &&
              gain > 0 && gain <= 0.5F && fabsf(scales[CISTERN_OFFSETS * dim + i]) < 512))
            return false;
    }
    return true;
}

/* Checks a mixed leaf's counts, which start at *at and must end by `end`. Moves *at past them. */
static bool counts_hold(const struct cistern_forest *forest, size_t *at, size_t end)
{
    uint32_t left = *at < end ? forest->counts[(*at)++] : 0;

    if (left == 0 || left > CISTERN_LARGEST_BAG)
        return false;
    for (uint32_t count; left > 0 && *at < end; left -= count, ++*at) {
        count = forest->counts[*at] >> CISTERN_CLASS_BITS;
        if (count == 0 || count > left ||
            (forest->counts[*at] & CISTERN_MIXED) >= forest->facts.n_classes)
            return false;
    }
    return left == 0;
}

/* Links lead only onward, and are too short for a step to overflow, so every walk ends. Mixed
 * leaves have their counts in their own order. */
static bool tree_holds(const struct cistern_forest *forest, size_t tree, uint32_t dim)
{
    size_t first = forest->roots[tree], end = forest->roots[tree + 1];
    size_t counts = forest->count_starts[tree], counts_end = forest->count_starts[tree + 1];
    bool holds = first < end && end <= forest->facts.n_nodes &&
                 (end - first) / 2 < CISTERN_LARGEST_BAG && counts_end <= forest->facts.n_counts;

    for (size_t i = first; holds && i < end; i++) {
        struct cistern_node node = forest->nodes[i];

        if (node.link)
            holds = node.link >> CISTERN_CARRY_BITS &&
                    i + (node.link >> CISTERN_CARRY_BITS) + 1 < end && (node.rule & 0xffff) < dim &&
                    node.rule >> 16 < dim;
        else if ((node.rule & CISTERN_MIXED) != CISTERN_MIXED)
            holds = (node.rule & CISTERN_MIXED) < forest->facts.n_classes;
        else
            holds = forest->count_starts[tree] + (node.rule >> CISTERN_CLASS_BITS) == counts &&
                    counts_hold(forest, &counts, counts_end);
    }
    return holds;
}

bool cistern_forest_load(struct cistern_model *model, cistern_text state)
{
    struct cistern_forest_facts facts;
    struct cistern_forest *forest;

    if (model->index.tables > CISTERN_MAX_TREES || model->index.hashes > CISTERN_MAX_DEPTH ||
        !cistern_take_words(&facts, &state, FACT_WORDS) || facts.n_classes > CISTERN_MAX_CLASSES ||
        state.size != run_words(model, &facts) * sizeof(uint32_t) + facts.name_bytes ||
        !(forest = cistern_forest_make(model, &facts)))
        return false;
    cistern_take_words(forest->scales, &state, run_words(model, &facts));
    memcpy(forest->names, state.data, state.size);

    bool holds = cistern_forest_read_names(forest) && scales_hold(forest->scales, model->shape.dim);
    for (size_t label = 0; holds && label < facts.n_classes; label++)
        holds = is_label(forest->labels[label]);
    for (size_t tree = 0; holds && tree < model->index.tables; tree++)
        holds = tree_holds(forest, tree, model->shape.dim);
    return holds;
}
