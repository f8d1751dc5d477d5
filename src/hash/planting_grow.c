/* Grows trees on the CPU, a tree a thread. Depth first, so that a subtree's rows stay in the cache.
 * The twins of these steps are in cl/forest.cl. */
#include "base/error.h"
#include "base/util.h"
#include "hash/planting.h"

/* The codes are kept twice. Scoring reads many columns of a few rows, and parting a large node two
 * columns of many. */
struct grove {
    struct cistern_planting *planting;
    uint8_t *codes, *transposed;
    size_t height; /* Of a column. */
};

enum {
    LINE = 64
};

struct tree {
    const struct cistern_planting *planting;
    const struct grove *grove;
    uint32_t number, n_nodes;
    struct cistern_node *nodes;
    uint32_t *members, *spare;
    uint16_t *classes;
};

/* Inlined by force, as GCC drops a call that only prefetches. */
static inline __attribute__((always_inline)) void prefetch_windows(const struct cistern_jury *jury,
                                                                   struct cistern_draw draw)
{
    for (uint32_t i = 0; i < jury->n; i++) {
        const uint8_t *row = jury->codes + jury->rows[i] * jury->stride;

        __builtin_prefetch(row + draw.first);
        __builtin_prefetch(row + draw.first + CISTERN_WINDOW - 1);
        __builtin_prefetch(row + draw.second);
        __builtin_prefetch(row + draw.second + CISTERN_WINDOW - 1);
    }
}

/* False if no split was found. */
static bool choose_split(const struct tree *tree, struct cistern_node *choice, uint32_t begin,
                         uint32_t size)
{
    const struct cistern_planting *planting = tree->planting;
    const struct cistern_model *model = planting->model;
    uint64_t random = cistern_node_random(model->seed, tree->number, begin, size);
    uint32_t witnesses[CISTERN_MOST_WITNESSES], best = 0;
    struct cistern_jury jury = {
        tree->members + begin,      CISTERN_MIN(size, CISTERN_MOST_WITNESSES),
        tree->grove->codes,         planting->stride,
        planting->examples.classes, planting->entropies
    };
    alignas(64) uint8_t cuts[CISTERN_SPLITS];

    if (jury.n < size) {
        for (uint32_t i = 0; i < jury.n; i++)
            witnesses[i] = jury.rows[cistern_witness(random, i, size)];
        /* The ends differ in class. A sample could miss a rare one, and see nothing to part. */
        witnesses[0] = jury.rows[0];
        witnesses[jury.n - 1] = jury.rows[size - 1];
        jury.rows = witnesses;
    }
    for (uint32_t round = 0; cistern_draws_again(round, model->shape.dim, best); round++) {
        struct cistern_draw draw = cistern_draw_for(random, round, model->shape.dim);
        prefetch_windows(&jury, draw);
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

static void find_sides(uint16_t *sides, const struct grove *grove, struct cistern_node choice,
                       const uint32_t *rows, uint32_t n)
{
    size_t a = choice.rule & 0xffff, b = choice.rule >> 16;
    bool cached = n <= CISTERN_MOST_WITNESSES; /* Scoring has just read them. */
    size_t across = cached ? 1 : grove->height, down = cached ? grove->planting->stride : 1;
    const uint8_t *codes = cached ? grove->codes : grove->transposed;
    const uint8_t *first = codes + a * across, *second = codes + b * across;

    for (uint32_t i = 0; i < n; i++)
        sides[i] = cistern_combine_codes(first[rows[i] * down], second[rows[i] * down], a != b) >
                   2 * choice.link;
}

/* Keeps the order on each side, and returns how many go left. The codes are read in a loop of their
 * own, where no store's address waits on a cache miss. */
static uint32_t partition(const struct tree *tree, struct cistern_node choice, uint32_t begin,
                          uint32_t size)
{
    uint32_t *members = tree->members + begin, *spare = tree->spare, n_right = 0;
    uint16_t *sides = tree->classes + begin; /* Free until these rows reach their leaves. */

    find_sides(sides, tree->grove, choice, members, size);
    for (uint32_t i = 0; i < size; i++) {
        uint32_t row = members[i], side = sides[i];

        members[i - n_right] = spare[n_right] = row;
        n_right += side;
    }
    memcpy(members + size - n_right, spare, n_right * sizeof *members);
    return size - n_right;
}

static void grow(struct tree *tree, uint32_t node, uint32_t begin, uint32_t size, uint32_t levels)
{
    const uint16_t *classes = tree->planting->examples.classes;
    const uint32_t *members = tree->members + begin;
    struct cistern_node choice = {};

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

static cistern_status grow_tree(void *context, size_t number, size_t, cistern_error *err)
{
    const struct grove *grove = context;
    struct cistern_planting *planting = grove->planting;
    const cistern_index *index = &planting->model->index;
    struct tree tree = { planting, grove, (uint32_t)number, .n_nodes = 1 };
    uint32_t bag = planting->bag, n = (uint32_t)planting->examples.n;
    uint32_t phase = cistern_bag_phase(tree.number, index->tables, n);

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

static cistern_status transpose(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct grove *grove = context;
    size_t stride = grove->planting->stride;

    for (size_t first = begin; first < end; first += LINE) {
        for (size_t column = 0; column < stride; column++) {
            const uint8_t *from = grove->codes + first * stride + column;
            uint8_t *to = grove->transposed + column * grove->height + first;

            __builtin_prefetch(to + LINE, 1);
            for (size_t i = 0; i < LINE; i++)
                to[i] = from[i * stride];
        }
    }
    return CISTERN_OK;
}

static cistern_status grow_all(struct grove *grove, cistern_error *err)
{
    struct cistern_planting *planting = grove->planting;

    CISTERN_TRY(cistern_planting_encode(planting, grove->codes, 0, planting->examples.n, err));
    CISTERN_TRY(
        cistern_parallel(planting->team, grove->height, (size_t)16 * LINE, transpose, grove, err));
    return cistern_parallel(planting->team, planting->model->index.tables, 1, grow_tree, grove,
                            err);
}

cistern_status cistern_grow_on_cpu(struct cistern_planting *planting, cistern_error *err)
{
    struct grove grove = { planting, .height = cistern_round_up(planting->examples.n, LINE) };

    grove.codes = cistern_array_new(planting->budget, 2 * grove.height, planting->stride, err);
    if (!grove.codes)
        return CISTERN_ENOMEM;
    grove.transposed = grove.codes + grove.height * planting->stride;

    cistern_status status = grow_all(&grove, err);
    cistern_array_free(grove.codes);
    return status;
}
