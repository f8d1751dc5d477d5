/* The batch steps, on the CPU and on a device. A device's failure shows in cistern_opencl_ok(), and
 * leaves outputs unfinished; a status is the host's own trouble. */
#ifndef CISTERN_BACKEND_STEPS_H
#define CISTERN_BACKEND_STEPS_H

#include "backend/backend.h"
#include "backend/resident.h"
#include "hash/matrix.h"
#include "hash/train.h"

enum {
    CISTERN_HASH_GRAIN = 8 * CISTERN_BLOCK
};

/* Roughly how long cistern_hash_on_cpu() takes. It reads the sizes of the points, and no values. */
double cistern_cpu_seconds(const struct cistern_batch *batch);

cistern_status cistern_hash_on_cpu(const struct cistern_batch *batch, cistern_error *err);

cistern_status cistern_hash_on_device(struct cistern_opencl *cl, const struct cistern_batch *batch,
                                      cistern_error *err);

/* Sends the pooler's columns, and queues their competition for `n` rows, into cl->keys. */
void cistern_send_columns(struct cistern_opencl *cl, const struct cistern_model *model);
void cistern_launch_inhibit(struct cistern_opencl *cl, const struct cistern_model *model,
                            const struct cistern_device_buffer *codes,
                            const struct cistern_device_buffer *steps, size_t n);

/* The pooler's sample, which stays on the device from round to round. Start it zeroed. */
struct cistern_device_sample {
    struct cistern_opencl *cl;
    struct cistern_device_buffer codes, steps, starts;
};

/* The steps of a struct cistern_tutor, whose context is the sample. */
bool cistern_inhibit_on_device(void *sample, const struct cistern_lesson *lesson);
bool cistern_add_up_on_device(void *sample, const struct cistern_lesson *lesson);
void cistern_device_sample_release(struct cistern_device_sample *sample);

/* Fails the device unless every kernel gives the CPU's results. */
cistern_status cistern_examine_search(struct cistern_opencl *cl, const struct cistern_model *model,
                                      const struct cistern_points *points, const uint32_t *keys,
                                      cistern_error *err);
cistern_status cistern_self_test(struct cistern_opencl *cl, cistern_error *err);

#endif
