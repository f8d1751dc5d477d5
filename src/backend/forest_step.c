#include "backend/forest_step.h"

#include "base/error.h"
#include "hash/dense.h"

static_assert((int)CISTERN_GROUP == CISTERN_FEATURES, "a work item scores a feature");

enum {
    BUD = 2 * sizeof(uint32_t),
    NODES = 2 * sizeof(struct cistern_node), /* For each member, at most. */
    MEMBER_BYTES = 2 * (sizeof(uint32_t) + BUD) + NODES + sizeof(uint16_t),
    TREE_COUNTERS = 2,
    MOST_MEMBERS = 1 << 24 /* Enough to fill any GPU. */
};

static size_t codes_bytes(const struct cistern_planting *planting)
{
    return planting->examples.n * planting->stride;
}

/* Searches keep most of the device's memory. */
static size_t trees_at_once(const struct cistern_nursery *nursery)
{
    const struct cistern_opencl *cl = nursery->cl;
    size_t members = CISTERN_MIN(cl->memory / 16 / MEMBER_BYTES, cl->largest_buffer / NODES);

    return CISTERN_MIN(members, MOST_MEMBERS) / nursery->planting->bag;
}

bool cistern_nursery_fits(const struct cistern_nursery *nursery)
{
    const struct cistern_opencl *cl = nursery->cl;
    size_t bytes = codes_bytes(nursery->planting);

    return trees_at_once(nursery) > 0 && bytes <= cl->largest_buffer &&
           cl->held + bytes <= cl->memory / 8 * 7;
}

static cistern_status encode(const void *planting, void *out, size_t first, size_t n,
                             cistern_error *err)
{
    return cistern_planting_encode(planting, out, first, n, err);
}

static cistern_status send_examples(struct cistern_nursery *nursery, cistern_error *err)
{
    struct cistern_opencl *cl = nursery->cl;
    const struct cistern_planting *planting = nursery->planting;
    size_t n = planting->examples.n;

    cistern_opencl_write(cl, &nursery->labels, planting->examples.classes, n * sizeof(uint16_t));
    cistern_opencl_write(cl, &nursery->entropies, planting->entropies,
                         cistern_array_size(planting->entropies));
    return cistern_opencl_fill(cl, &nursery->codes, n, planting->stride, encode, planting, err);
}

static void sow(struct cistern_nursery *nursery)
{
    struct cistern_opencl *cl = nursery->cl;
    const struct cistern_planting *planting = nursery->planting;
    uint32_t n_trees = planting->model->index.tables;

    nursery->n =
        (uint32_t)CISTERN_MIN(CISTERN_MAX(trees_at_once(nursery), 1), n_trees - nursery->first);
    nursery->n_buds = nursery->n;
    nursery->level = 0;

    size_t members = (size_t)nursery->n * planting->bag;
    for (size_t side = 0; side < 2; side++) {
        cistern_opencl_reserve(cl, &nursery->members[side], members * sizeof(uint32_t));
        cistern_opencl_reserve(cl, &nursery->buds[side], members * BUD);
    }
    cistern_opencl_reserve(cl, &nursery->nodes, members * NODES);
    cistern_opencl_reserve(cl, &nursery->classes, members * sizeof(uint16_t));
    cistern_opencl_reserve(cl, &nursery->counters,
                           (TREE_COUNTERS + CISTERN_MAX_TREES) * sizeof(uint32_t));

    struct cistern_launch launch = {
        CISTERN_FOREST_SOW,
        members,
        { nursery->members, &nursery->nodes, nursery->buds, &nursery->counters },
        { nursery->first, nursery->n, n_trees, planting->bag, (cl_uint)planting->examples.n },
    };
    cistern_opencl_launch(cl, &launch);
}

static void grow_level(struct cistern_nursery *nursery)
{
    struct cistern_opencl *cl = nursery->cl;
    const struct cistern_planting *planting = nursery->planting;
    const struct cistern_model *model = planting->model;
    size_t now = nursery->level % 2, next = 1 - now;
    struct cistern_launch launch = {
        CISTERN_FOREST_SPLIT,
        (size_t)nursery->n_buds * CISTERN_GROUP,
        { &nursery->members[next], &nursery->buds[next], &nursery->counters, &nursery->classes,
          &nursery->nodes, &nursery->members[now], &nursery->buds[now], &nursery->codes,
          &nursery->labels, &nursery->entropies },
        { nursery->first, planting->bag, model->shape.dim, (cl_uint)planting->stride,
          (cl_uint)model->seed, (cl_uint)(model->seed >> 32), nursery->level++,
          model->index.hashes },
    };

    cistern_opencl_launch(cl, &launch);
    cistern_opencl_read_at(cl, &nursery->n_buds, &nursery->counters, now * sizeof(uint32_t),
                           sizeof(uint32_t));
}

/* Some grown trees in pinned memory, each as its nodes and then its classes. */
struct harvest {
    struct cistern_planting *planting;
    uint32_t first_tree;
    const uint32_t *sizes;
    const char *grown;
    size_t places[CISTERN_MAX_TREES + 1];
};

static cistern_status take_tree(void *context, size_t i, size_t, cistern_error *err)
{
    const struct harvest *harvest = context;
    const struct cistern_node *nodes = (const void *)(harvest->grown + harvest->places[i]);

    return cistern_planting_take(harvest->planting, harvest->first_tree + i, nodes,
                                 harvest->sizes[i], (const uint16_t *)(nodes + harvest->sizes[i]),
                                 err);
}

/* Takes as many trees from *at on as a tile holds, and moves *at past them. */
static cistern_status harvest_tile(struct cistern_nursery *nursery, uint32_t *at,
                                   const uint32_t *sizes, cistern_error *err)
{
    struct cistern_opencl *cl = nursery->cl;
    struct cistern_device_buffer *pinned = &cl->lanes[0].out;
    struct harvest harvest = { nursery->planting, nursery->first + *at, sizes + *at };
    size_t bag = nursery->planting->bag, class_bytes = bag * sizeof(uint16_t), n = 0;

    for (; *at + n < nursery->n && harvest.places[n] < cl->tile_bytes; n++)
        harvest.places[n + 1] = harvest.places[n] + cistern_round_up(class_bytes, 64) +
                                harvest.sizes[n] * sizeof(struct cistern_node);
    cistern_opencl_pin(cl, pinned, harvest.places[n]);
    for (size_t i = 0; i < n && cistern_opencl_ok(cl); i++, ++*at) {
        size_t node_bytes = harvest.sizes[i] * sizeof(struct cistern_node);
        char *place = pinned->host + harvest.places[i];

        cistern_opencl_read_at(cl, place, &nursery->nodes, *at * bag * NODES, node_bytes);
        cistern_opencl_read_at(cl, place + node_bytes, &nursery->classes, *at * class_bytes,
                               class_bytes);
    }
    harvest.grown = pinned->host;
    return cistern_opencl_finish(cl)
               ? cistern_parallel(nursery->planting->team, n, 1, take_tree, &harvest, err)
               : CISTERN_OK;
}

static cistern_status harvest_all(struct cistern_nursery *nursery, cistern_error *err)
{
    uint32_t counters[TREE_COUNTERS + CISTERN_MAX_TREES];

    cistern_opencl_read(nursery->cl, counters, nullptr, &nursery->counters,
                        (TREE_COUNTERS + nursery->n) * sizeof *counters);
    for (uint32_t at = 0; cistern_opencl_finish(nursery->cl) && at < nursery->n;)
        CISTERN_TRY(harvest_tile(nursery, &at, counters + TREE_COUNTERS, err));
    nursery->first += nursery->n;
    nursery->n = 0;
    return CISTERN_OK;
}

cistern_status cistern_nursery_step(struct cistern_nursery *nursery, cistern_error *err)
{
    cistern_status status = cistern_check_cancel(nursery->planting->cancel, err);

    if (status != CISTERN_OK)
        return status;
    if (!nursery->codes.memory)
        status = send_examples(nursery, err);
    else if (nursery->n == 0)
        sow(nursery);
    else if (nursery->n_buds > 0)
        grow_level(nursery);
    else
        status = harvest_all(nursery, err);
    cistern_opencl_finish(nursery->cl);
    return status;
}

void cistern_nursery_release(struct cistern_nursery *nursery)
{
    struct cistern_device_buffer *buffers[] = {
        &nursery->codes,      &nursery->labels,   &nursery->entropies, &nursery->members[0],
        &nursery->members[1], &nursery->buds[0],  &nursery->buds[1],   &nursery->nodes,
        &nursery->classes,    &nursery->counters,
    };

    for (size_t i = 0; i < CISTERN_COUNT(buffers); i++)
        cistern_opencl_release(nursery->cl, buffers[i]);
}

void cistern_send_forest(struct cistern_opencl *cl, const struct cistern_model *model)
{
    const struct cistern_forest *forest = model->state;

    cistern_opencl_write(cl, &cl->weights, forest->nodes,
                         forest->facts.n_nodes * sizeof *forest->nodes);
    cistern_opencl_write(cl, &cl->columns, forest->roots,
                         model->index.tables * sizeof *forest->roots);
}

void cistern_launch_descend(struct cistern_opencl *cl, const struct cistern_model *model,
                            cl_uint n_rows)
{
    struct cistern_launch launch = {
        CISTERN_FOREST_DESCEND,
        (size_t)n_rows * model->index.tables,
        { &cl->keys, &cl->bodies, &cl->weights, &cl->columns },
        { n_rows, model->index.tables, (cl_uint)cistern_padded_dim(model->shape.dim) },
    };

    cistern_opencl_launch(cl, &launch);
}
