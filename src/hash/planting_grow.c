/* Grows trees on the CPU, a tree a thread. Depth first, so that a subtree's rows stay in the cache.
 * The twins of these steps are in cl/forest.cl. */
#include "base/error.h"
#include "base/util.h"
#include "hash/planting.h"

struct grove {
    struct cistern_planting *planting;
    uint8_t *codes;
};

struct tree {
    const struct cistern_planting *planting;
    const uint8_t *codes;
    uint32_t number, n_nodes;
    struct cistern_node *nodes;
    uint32_t *members, *spare;
    uint16_t *classes;
};

/* False if no split was found. */
static bool choose_split(const struct tree *tree, struct cistern_node *choice, uint32_t begin,
                         uint32_t size)
{
    const struct cistern_planting *planting = tree->planting;
    const struct cistern_model *model = planting->model;
    uint64_t random = cistern_node_random(model->seed, tree->number, begin, size);
    uint32_t witnesses[CISTERN_MOST_WITNESSES], best = 0;
    struct cistern_jury jury = { tree->members + begin,
                                 CISTERN_MIN(size, CISTERN_MOST_WITNESSES),
                                 tree->codes,
                                 planting->stride,
                                 planting->examples.classes,
                                 planting->entropies };
    _Alignas(64) uint8_t cuts[CISTERN_SPLITS];

    if (jury.n < size) {
        for (uint32_t i = 0; i < jury.n; i++)
            witnesses[i] = jury.rows[cistern_witness(random, i, size)];
        jury.rows = witnesses;
    }
    for (uint32_t round = 0; cistern_draws_again(round, model->shape.dim, best); round++) {
        struct cistern_draw draw = cistern_draw_for(random, round, model->shape.dim);
        uint32_t rank = cistern_learning_for(model->isa)->score(cuts, &jury, draw);

        if (rank > best) {
            uint32_t split = cistern_ranked_split(rank);

            best = rank;
            *choice = (struct cistern_node){ cistern_feature_rule(draw, split % CISTERN_FEATURES),
                                             cuts[split] };
        }
    }
    return best > 0;
}

/* Keeps the order on each side, and returns how many go left. */
static uint32_t partition(const struct tree *tree, struct cistern_node choice, uint32_t begin,
                          uint32_t size)
{
    enum {
        AHEAD = 24
    };
    const uint8_t *codes = tree->codes;
    uint32_t *members = tree->members + begin, *spare = tree->spare, n_right = 0;
    size_t stride = tree->planting->stride;

    for (uint32_t i = 0; i < size; i++) {
        uint32_t row = members[i];

        if (i + AHEAD < size) {
            __builtin_prefetch(codes + members[i + AHEAD] * stride + (choice.rule & 0xffff));
            __builtin_prefetch(codes + members[i + AHEAD] * stride + (choice.rule >> 16));
        }
        members[i - n_right] = spare[n_right] = row;
        n_right += cistern_goes_right(choice, codes + row * stride);
    }
    memcpy(members + size - n_right, spare, n_right * sizeof *members);
    return size - n_right;
}

static void grow(struct tree *tree, uint32_t node, uint32_t begin, uint32_t size, uint32_t levels)
{
    const uint16_t *classes = tree->planting->examples.classes;
    const uint32_t *members = tree->members + begin;
    struct cistern_node choice = { 0 };

    if (levels == 0 || classes[members[0]] == classes[members[size - 1]] ||
        !choose_split(tree, &choice, begin, size)) {
        tree->nodes[node] = (struct cistern_node){ size, 0 };
        for (uint32_t i = 0; i < size; i++)
            tree->classes[begin + i] = classes[members[i]];
        return;
    }
    uint32_t n_left = partition(tree, choice, begin, size), child = tree->n_nodes;

    tree->n_nodes += 2;
    tree->nodes[node] = (struct cistern_node){ choice.rule, (child - node) << 8 | choice.link };
    grow(tree, child, begin, n_left, levels - 1);
    grow(tree, child + 1, begin + n_left, size - n_left, levels - 1);
}

static cistern_status grow_tree(void *context, size_t number, size_t end, cistern_error *err)
{
    const struct grove *grove = context;
    struct cistern_planting *planting = grove->planting;
    const cistern_index *index = &planting->model->index;
    struct tree tree = { planting, grove->codes, (uint32_t)number, .n_nodes = 1 };
    uint32_t bag = planting->bag, n = (uint32_t)planting->examples.n;
    uint32_t phase = cistern_bag_phase(tree.number, index->tables, n);

    (void)end;
    if (planting->saplings[number].nodes)
        return CISTERN_OK;
    CISTERN_TRY(cistern_check_cancel(planting->cancel, err));
    tree.nodes = cistern_array_new(
        planting->budget, bag,
        2 * sizeof *tree.nodes + 2 * sizeof *tree.members + sizeof *tree.classes, err);
    if (!tree.nodes)
        return CISTERN_ENOMEM;
    tree.members = (uint32_t *)(tree.nodes + 2 * (size_t)bag);
    tree.spare = tree.members + bag;
    tree.classes = (uint16_t *)(tree.spare + bag);
    for (uint32_t i = 0; i < bag; i++)
        tree.members[i] = cistern_spread(i, bag, n, phase);
    grow(&tree, 0, 0, bag, index->hashes);

    cistern_status status =
        cistern_planting_take(planting, number, tree.nodes, tree.n_nodes, tree.classes, err);
    cistern_array_free(tree.nodes);
    return status;
}

cistern_status cistern_grow_on_cpu(struct cistern_planting *planting, cistern_error *err)
{
    size_t n = planting->examples.n;
    struct grove grove = { planting,
                           cistern_array_new(planting->budget, n, planting->stride, err) };
    cistern_status status =
        grove.codes ? cistern_planting_encode(planting, grove.codes, 0, n, err) : CISTERN_ENOMEM;

    if (status == CISTERN_OK)
        status = cistern_parallel(planting->team, planting->model->index.tables, 1, grow_tree,
                                  &grove, err);
    cistern_array_free(grove.codes);
    return status;
}
