/* Runs batch steps on OpenMP or on an OpenCL device, with the same result on either. A device that
 * fails is given up with one log line, and the CPU finishes the batch. Safe from any thread. */
#ifndef CISTERN_BACKEND_BACKEND_H
#define CISTERN_BACKEND_BACKEND_H

#include "base/error.h"
#include "base/team.h"
#include "hash/family.h"

struct cistern_backend;

/* `device` is as in cistern_options. The log is copied. */
cistern_status cistern_backend_new(struct cistern_backend **out, const char *device,
                                   const struct cistern_log *log, cistern_error *err);
void cistern_backend_free(struct cistern_backend *backend);

/* Fills in the members of `info` that concern devices. */
void cistern_backend_describe(struct cistern_backend *backend, cistern_info *info);

/* Writes index.tables keys for each point. `on_device` may be NULL. */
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

#endif
