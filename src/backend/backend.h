/* Runs batch steps on OpenMP or on an OpenCL device, with the same result on either. A device that
 * fails is given up with one log line, and the CPU finishes the batch. Safe from any thread. */
#ifndef CISTERN_BACKEND_BACKEND_H
#define CISTERN_BACKEND_BACKEND_H

#include "backend/errand.h"
#include "base/error.h"
#include "base/team.h"
#include "hash/planting.h"

struct cistern_backend;

/* `device` is as in cistern_options. The log is copied. */
cistern_status cistern_backend_new(struct cistern_backend **out, const char *device,
                                   const struct cistern_log *log, cistern_error *err);
void cistern_backend_free(struct cistern_backend *backend);

/* Fills in the members of `info` that concern devices. */
void cistern_backend_describe(struct cistern_backend *backend, cistern_info *info);

/* Each point has index.tables keys. */
struct cistern_batch {
    uint32_t *keys;
    const struct cistern_model *model;
    const struct cistern_points *points;
    struct cistern_team *team;

    /* In place of `keys`: borrows those of some points, on any of the team's threads. After a
     * device has failed, it gets them again. */
    cistern_status (*take)(void *context, const uint32_t *keys, size_t begin, size_t end,
                           cistern_error *err);
    void *context;
};

/* `on_device` may be NULL. */
cistern_status cistern_backend_hash_batch(struct cistern_backend *backend, bool *on_device,
                                          const struct cistern_batch *batch, cistern_error *err);
cistern_status cistern_backend_hash(struct cistern_backend *backend, uint32_t *keys,
                                    bool *on_device, const struct cistern_model *model,
                                    const struct cistern_points *points, struct cistern_team *team,
                                    cistern_error *err);

/* Trains a model that nobody shares yet, on a seeded reservoir sample of the points: the centre and
 * gain, and the pooler's columns. The same on any device and number of threads. A model with
 * nothing to learn is left as it is. */
cistern_status cistern_backend_train(struct cistern_backend *backend, struct cistern_model *model,
                                     const struct cistern_points *points, struct cistern_team *team,
                                     cistern_error *err);

/* Takes a planting from its beginning to its finish. */
cistern_status cistern_backend_plant(struct cistern_backend *backend,
                                     struct cistern_planting *planting, bool *on_device,
                                     cistern_error *err);

/* ---- Searching ---- */

enum cistern_policy {
    CISTERN_NO_DEVICE,
    CISTERN_WHERE_IT_PAYS,
    CISTERN_EVERY_BATCH
};

/* Under "auto" there is no device while it is hashing. */
enum cistern_policy cistern_backend_policy(const struct cistern_backend *backend);
void cistern_backend_count_batch(struct cistern_backend *backend, bool on_device);

/* A segment's place on the device. Start it zeroed. */
struct cistern_lodging {
    struct cistern_backend *backend;
    struct cistern_resident *_Atomic resident;
};

/* Uploads the indexes, unless they are there already. False if there is no room for them. */
bool cistern_backend_lodge(struct cistern_backend *backend, struct cistern_lodging *lodging,
                           const struct cistern_indexes *indexes, struct cistern_team *team);

/* Gives the room back, without waiting for the device. */
void cistern_lodging_end(struct cistern_lodging *lodging);

/* The most queries that an errand may have: 0 until the indexes are lodged. */
size_t cistern_lodging_capacity(const struct cistern_lodging *lodging);

/* Makes the shortlists of an errand whose indexes are lodged. After a failure it has none. */
void cistern_lodging_run(const struct cistern_lodging *lodging, struct cistern_errand *errand);

#endif
