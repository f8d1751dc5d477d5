/* An open OpenCL device: its program, its queue and its memory. One thread at a time may use it.
 *
 * The first failure sticks, and makes every later call do nothing. So a step is a plain sequence
 * of calls, checked once at its end. Calls are queued in order, and the host's memory that they
 * name must stay as it is until they have been waited for. */
#ifndef CISTERN_BACKEND_OPENCL_H
#define CISTERN_BACKEND_OPENCL_H

#include <CL/cl.h>
#include <cistern.h>
#include <stdatomic.h>

#include "base/util.h"
#include "quest.h"

enum cistern_kernel {
    CISTERN_SRP_DENSE,
    CISTERN_SRP_SPARSE,
    CISTERN_SRP_KEYS,
    CISTERN_MINHASH,
    CISTERN_POOLER_INHIBIT,
    CISTERN_POOLER_ADD_UP,
    CISTERN_FOREST_SOW,
    CISTERN_FOREST_SPLIT,
    CISTERN_FOREST_DESCEND,
    CISTERN_CELLS_RANK,
    CISTERN_CELLS_AIM,
    CISTERN_CELLS_SCAN,
    CISTERN_POSTINGS_COUNT,
    CISTERN_POSTINGS_WEIGH,
    CISTERN_END_ROUND,
    CISTERN_N_KERNELS
};

/* Start it zeroed. It grows as needed, and then loses what it held. */
struct cistern_device_buffer {
    cl_mem memory;
    size_t bytes;
    char *host; /* If pinned: the host's memory, from which transfers are several times quicker. */
};

/* The host fills one lane while the device empties the other. */
struct cistern_lane {
    struct cistern_device_buffer in, out;
    cl_event done;
};

struct cistern_opencl {
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernels[CISTERN_N_KERNELS];
    size_t memory, largest_buffer, compute_units;
    size_t tile_bytes;  /* What a tile of a batch may take, unless it is a single row. */
    atomic_size_t held; /* Bytes on the device. Any thread may read it. */

    struct cistern_device_buffer heads, bodies, work, keys; /* Of the current tile. */
    struct cistern_device_buffer weights, columns;          /* Of the model `model_id`, or 0. */
    uint64_t model_id;
    struct cistern_device_buffer skip, leaders, limits, lists, tile; /* Of a search. */
    struct cistern_lane lanes[2];

    char failure[200]; /* Empty until something fails. */
};

static inline bool cistern_opencl_ok(const struct cistern_opencl *cl)
{
    return !cl->failure[0];
}

/* `cl` starts zeroed. Close it even after a failure; closing again does nothing. */
void cistern_opencl_open(struct cistern_opencl *cl, cl_device_id device);
void cistern_opencl_close(struct cistern_opencl *cl);

void cistern_opencl_reserve(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                            size_t bytes);
void cistern_opencl_pin(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                        size_t bytes);

/* Works after a failure, and after closing. */
void cistern_opencl_release(struct cistern_opencl *cl, struct cistern_device_buffer *buffer);

/* Reserves the room, too. */
void cistern_opencl_write(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                          const void *bytes, size_t size);

/* Into room that has been reserved. `done` is as below. */
void cistern_opencl_write_at(struct cistern_opencl *cl, cl_event *done,
                             const struct cistern_device_buffer *buffer, size_t offset,
                             const void *bytes, size_t size);

/* Writes `n` rows from `first` on to `out`. */
typedef cistern_status cistern_row_maker(const void *context, void *out, size_t first, size_t n,
                                         cistern_error *err);

/* Reserves the room, and waits for the end. The host makes one lane's rows while the other's go up.
 */
cistern_status cistern_opencl_fill(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                                   size_t n_rows, size_t row_bytes, cistern_row_maker *make,
                                   const void *context, cistern_error *err);

/* If `done` is not NULL, it receives an event for cistern_opencl_wait(). */
void cistern_opencl_read(struct cistern_opencl *cl, void *bytes, cl_event *done,
                         const struct cistern_device_buffer *buffer, size_t size);
void cistern_opencl_read_at(struct cistern_opencl *cl, void *bytes,
                            const struct cistern_device_buffer *buffer, size_t offset, size_t size);

/* Every kernel takes its buffers, then its numbers. An empty buffer is a null pointer there. */
struct cistern_launch {
    enum cistern_kernel kernel;
    size_t items;
    const struct cistern_device_buffer *buffers[11];
    cl_uint numbers[8];
};

/* A float, as one of those numbers. */
static inline cl_uint cistern_float_bits(float value)
{
    cl_uint bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

void cistern_opencl_launch(struct cistern_opencl *cl, const struct cistern_launch *launch);

/* Waits for the event, if there is one, and clears it. */
void cistern_opencl_wait(struct cistern_opencl *cl, cl_event *done);

/* The same in two steps, of which the first leaves the device to other threads. */
cl_int cistern_event_wait(cl_event *done);
void cistern_opencl_waited(struct cistern_opencl *cl, cl_int code);

/* Waits for everything, even after a failure, and returns cistern_opencl_ok(). */
bool cistern_opencl_finish(struct cistern_opencl *cl);

#endif
