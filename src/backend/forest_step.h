/* Growing a forest's trees on a device: as many at once as fit, a level of all of them in a step.
 * Other batches may run between two steps. */
#ifndef CISTERN_BACKEND_FOREST_STEP_H
#define CISTERN_BACKEND_FOREST_STEP_H

#include "backend/opencl.h"
#include "hash/planting.h"

/* Fill in the first two, and zero the rest. See cl/forest.cl for the buffers. */
struct cistern_nursery {
    struct cistern_opencl *cl;
    struct cistern_planting *planting;

    uint32_t first, n; /* The trees that are growing. */
    uint32_t level, n_buds;
    struct cistern_device_buffer codes, labels, entropies;
    struct cistern_device_buffer members[2], buds[2], nodes, classes, counters;
};

/* Whether the device has room for the examples and a tree. */
bool cistern_nursery_fits(const struct cistern_nursery *nursery);

static inline bool cistern_nursery_done(const struct cistern_nursery *nursery)
{
    return nursery->first == nursery->planting->model->index.tables;
}

/* A device's failure shows in cistern_opencl_ok(). The trees that were taken before it stand. */
cistern_status cistern_nursery_step(struct cistern_nursery *nursery, cistern_error *err);
void cistern_nursery_release(struct cistern_nursery *nursery);

/* The forest's row among the twins of hashing. */
void cistern_send_forest(struct cistern_opencl *cl, const struct cistern_model *model);
void cistern_launch_descend(struct cistern_opencl *cl, const struct cistern_model *model,
                            cl_uint n_rows);

/* Fails the device unless it grows and reads a small forest as the CPU does. */
cistern_status cistern_examine_forest(struct cistern_opencl *cl, cistern_error *err);

#endif
