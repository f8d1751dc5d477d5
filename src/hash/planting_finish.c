/* From grown trees to a forest: one order of nodes whoever grew them, keys and counts in the
 * leaves, and the accuracy on examples that were held out. */
#include "base/error.h"
#include "base/util.h"
#include "hash/dense.h"
#include "hash/planting.h"

enum {
    MOST_JUDGED = 5000, /* For a standard error of 0.007 at worst. */
    JUDGED_AT_ONCE = 112
};

struct transplant {
    const struct cistern_node *grown;
    const uint16_t *classes, *columns;
    struct cistern_sapling *sapling;
};

/* Depth first, which is the order of the leaves' classes. For now a leaf keeps where those begin.
 */
static void copy_nodes(struct transplant *job, size_t to, size_t from, uint32_t *begin)
{
    struct cistern_sapling *sapling = job->sapling;
    struct cistern_node node = job->grown[from];
    uint32_t child = sapling->n_nodes;

    if (!node.link) {
        const uint16_t *classes = job->classes + *begin;
        bool mixed = classes[0] != classes[node.rule - 1];

        sapling->nodes[to].rule = *begin << CISTERN_CLASS_BITS | (mixed ? CISTERN_MIXED : *classes);
        sapling->nodes[to].link = mixed ? node.rule | 1U << 31 : 0;
        sapling->n_counts += mixed ? 1 + node.rule : 0;
        *begin += node.rule;
        return;
    }
    sapling->n_nodes += 2;
    sapling->nodes[to] = (struct cistern_node){
        job->columns[node.rule & 0xffff] | (uint32_t)job->columns[node.rule >> 16] << 16,
        cistern_link((uint32_t)(child - to), node.link & 0xff),
    };
    copy_nodes(job, child, from + (node.link >> 8), begin);
    copy_nodes(job, child + 1, from + (node.link >> 8) + 1, begin);
}

/* Mixed leaves have been left with their size in `link`, under its top bit. */
static void count_classes(struct cistern_sapling *sapling, const uint16_t *classes)
{
    uint32_t *counts = sapling->counts;

    for (struct cistern_node *node = sapling->nodes; node < sapling->nodes + sapling->n_nodes;
         node++) {
        if (!(node->link >> 31))
            continue;
        const uint16_t *own = classes + (node->rule >> CISTERN_CLASS_BITS);
        uint32_t size = node->link & INT32_MAX, at = (uint32_t)(counts - sapling->counts);

        *node = (struct cistern_node){ at << CISTERN_CLASS_BITS | CISTERN_MIXED, 0 };
        *counts = size;
        for (uint32_t i = 0; i < size; i++) {
            if (i == 0 || own[i] != own[i - 1])
                *++counts = own[i];
            *counts += 1 << CISTERN_CLASS_BITS;
        }
        counts++;
    }
    sapling->n_counts = (uint32_t)(counts - sapling->counts);
}

cistern_status cistern_planting_take(struct cistern_planting *planting, size_t tree,
                                     const struct cistern_node *nodes, size_t n,
                                     const uint16_t *classes, cistern_error *err)
{
    struct cistern_sapling sapling = { cistern_array_new(planting->budget, n, sizeof *nodes, err),
                                       .n_nodes = 1 };
    struct transplant job = { nodes, classes, planting->columns, &sapling };

    if (!sapling.nodes)
        return CISTERN_ENOMEM;
    copy_nodes(&job, 0, 0, &(uint32_t){});
    sapling.counts = cistern_array_new(planting->budget, sapling.n_counts, sizeof(uint32_t), err);
    if (sapling.counts && sapling.n_counts)
        count_classes(&sapling, classes);
    planting->saplings[tree] = sapling;
    return sapling.counts ? CISTERN_OK : CISTERN_ENOMEM;
}

static cistern_status plant_out(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct cistern_planting *planting = context;
    struct cistern_forest *forest = planting->model->state;

    for (size_t tree = begin; tree < end; tree++) {
        const struct cistern_sapling *sapling = &planting->saplings[tree];

        memcpy(forest->nodes + forest->roots[tree], sapling->nodes,
               sapling->n_nodes * sizeof *sapling->nodes);
        memcpy(forest->counts + forest->count_starts[tree], sapling->counts,
               sapling->n_counts * sizeof *sapling->counts);
    }
    return CISTERN_OK;
}

static cistern_status assemble(struct cistern_planting *planting, cistern_error *err)
{
    const struct cistern_examples *examples = &planting->examples;
    struct cistern_model *model = planting->model;
    struct cistern_forest_facts facts = { .n_classes = examples->n_classes,
                                          .name_bytes = (uint32_t)examples->names.size,
                                          .items = (uint32_t)examples->n,
                                          .skipped = (uint32_t)examples->skipped };
    size_t n_trees = model->index.tables;

    for (size_t tree = 0; tree < n_trees; tree++) {
        facts.n_nodes += planting->saplings[tree].n_nodes;
        facts.n_counts += planting->saplings[tree].n_counts;
    }
    model->charge.budget = planting->budget;
    CISTERN_TRY(cistern_charge_set(&model->charge, cistern_forest_bytes(model, &facts), err));

    struct cistern_forest *forest = cistern_forest_make(model, &facts);
    if (!forest)
        return cistern_no_memory(err);
    for (size_t tree = 0; tree < n_trees; tree++) {
        forest->roots[tree + 1] = forest->roots[tree] + planting->saplings[tree].n_nodes;
        forest->count_starts[tree + 1] =
            forest->count_starts[tree] + planting->saplings[tree].n_counts;
    }
    memcpy(forest->scales, planting->scales, cistern_array_size(planting->scales));
    memcpy(forest->names, examples->names.data, examples->names.size);
    cistern_forest_read_names(forest);
    return cistern_parallel(planting->team, n_trees, 1, plant_out, planting, err);
}

/* ---- Accuracy ---- */

struct trial {
    const struct cistern_planting *planting;
    uint32_t n;
    uint32_t phases[CISTERN_MAX_TREES];
    atomic_uint held_out, correct;
};

/* Which trees have the row in their bags: cistern_spread(), solved for the place. */
static void find_bags(bool *seen, const struct trial *trial, uint32_t row)
{
    const struct cistern_planting *planting = trial->planting;
    uint32_t n = (uint32_t)planting->examples.n,
             start = (uint32_t)((uint64_t)row * planting->bag % n);

    for (size_t tree = 0; tree < planting->model->index.tables; tree++) {
        uint32_t phase = trial->phases[tree];

        seen[tree] = phase - start + (phase < start ? n : 0) < planting->bag;
    }
}

static void judge(struct trial *trial, struct cistern_poll *poll, const uint32_t *keys,
                  const bool *seen, uint32_t row)
{
    const struct cistern_planting *planting = trial->planting;

    for (size_t tree = 0; tree < planting->model->index.tables; tree++)
        if (!seen[tree])
            cistern_poll_add(poll, planting->model->state, keys, tree, tree + 1);
    cistern_poll_rank(poll);
    trial->held_out += poll->n > 0;
    trial->correct += poll->n > 0 && poll->named[0] == planting->examples.classes[row];
    cistern_poll_clear(poll);
}

static cistern_status judge_some(struct trial *trial, size_t begin, size_t end, cistern_error *err)
{
    const struct cistern_planting *planting = trial->planting;
    const struct cistern_model *model = planting->model;
    size_t n = end - begin, n_trees = model->index.tables;
    size_t stride = cistern_padded_dim(model->shape.dim);
    uint32_t all = (uint32_t)planting->examples.n, rows[JUDGED_AT_ONCE];
    uint32_t *keys = cistern_array_new(planting->budget, n, n_trees * sizeof *keys + stride, err);
    bool seen[JUDGED_AT_ONCE * CISTERN_MAX_TREES];
    struct cistern_poll poll;

    if (!keys)
        return CISTERN_ENOMEM;
    uint8_t *codes = (uint8_t *)(keys + n * n_trees);
    for (size_t i = 0; i < n; i++) {
        /* A fixed phase could keep step with a bag, and meet only its members. */
        uint32_t phase = cistern_below(cistern_random(all, begin + i), all - trial->n + 1);

        rows[i] = cistern_spread((uint32_t)(begin + i), trial->n, all, phase);
        find_bags(seen + i * n_trees, trial, rows[i]);
        cistern_forest_encode(codes + i * stride, model, planting->examples.vectors[rows[i]]);
    }
    cistern_forest_descend(keys, model, codes, n, seen);
    cistern_poll_init(&poll, model->state);
    for (size_t i = 0; i < n; i++)
        judge(trial, &poll, keys + i * n_trees, seen + i * n_trees, rows[i]);
    cistern_array_free(keys);
    return CISTERN_OK;
}

/* Both only read the trees. The id takes one thread, while the others judge. */
static cistern_status identify_or_judge(void *context, size_t job, size_t, cistern_error *err)
{
    struct trial *trial = context;

    if (job == 0)
        return cistern_model_identify(trial->planting->model, err);
    return judge_some(trial, (job - 1) * JUDGED_AT_ONCE,
                      CISTERN_MIN(job * JUDGED_AT_ONCE, trial->n), err);
}

cistern_status cistern_planting_finish(struct cistern_planting *planting, cistern_error *err)
{
    struct trial trial = { planting, (uint32_t)CISTERN_MIN(planting->examples.n, MOST_JUDGED) };
    uint32_t n_trees = planting->model->index.tables;

    for (uint32_t tree = 0; tree < n_trees; tree++)
        trial.phases[tree] = cistern_bag_phase(tree, n_trees, (uint32_t)planting->examples.n);
    CISTERN_TRY(assemble(planting, err));
    CISTERN_TRY(cistern_parallel(planting->team, 1 + cistern_groups_of(trial.n, JUDGED_AT_ONCE), 1,
                                 identify_or_judge, &trial, err));

    struct cistern_forest *forest = planting->model->state;
    forest->facts.held_out = trial.held_out;
    forest->facts.correct = trial.correct;
    planting->model->trained_on = planting->examples.n;
    return CISTERN_OK;
}
