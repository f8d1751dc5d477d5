#include "backend/opencl.h"

#include <stdio.h>

/* The build joins it from cl/. */
static const unsigned char program_text[] = {
#embed "program.cl" suffix(, 0)
};

enum {
    NVIDIA = 0x10de,
    TILES_A_DEVICE = 32,    /* A tile's buffers are kept, and must leave room for indexes. */
    LARGEST_TILE = 32 << 20 /* Enough to fill a GPU, and few enough rows to overlap the tiles. */
};

static const struct {
    const char *name;
    cl_uint n_numbers;
} signatures[CISTERN_N_KERNELS] = {
    [CISTERN_SRP_DENSE] = { "srp_dense", 3 },
    [CISTERN_SRP_SPARSE] = { "srp_sparse", 3 },
    [CISTERN_SRP_KEYS] = { "srp_keys", 4 },
    [CISTERN_MINHASH] = { "minhash", 4 },
    [CISTERN_POOLER_INHIBIT] = { "pooler_inhibit", 3 },
    [CISTERN_POOLER_ADD_UP] = { "pooler_add_up", 2 },
    [CISTERN_FOREST_SOW] = { "forest_sow", 5 },
    [CISTERN_FOREST_SPLIT] = { "forest_split", 8 },
    [CISTERN_FOREST_DESCEND] = { "forest_descend", 3 },
    [CISTERN_CELLS_RANK] = { "cells_rank", 4 },
    [CISTERN_CELLS_AIM] = { "cells_aim", 8 },
    [CISTERN_CELLS_SCAN] = { "cells_scan", 6 },
    [CISTERN_POSTINGS_COUNT] = { "postings_count", 6 },
    [CISTERN_POSTINGS_WEIGH] = { "postings_weigh", 4 },
    [CISTERN_END_ROUND] = { "end_round", 6 },
};

static void check(struct cistern_opencl *cl, const char *call, cl_int code)
{
    if (code != CL_SUCCESS && cistern_opencl_ok(cl))
        snprintf(cl->failure, sizeof cl->failure, "%s gave error %d", call, code);
}

/* Calls a function that returns its code, unless something has failed. */
#define CALL(cl, function, ...)                                                                    \
    (cistern_opencl_ok(cl) ? check(cl, #function, function(__VA_ARGS__)) : (void)0)

/* The same for a function that makes an object, and gives its code through a last argument. */
#define MAKE(cl, object, function, ...)                                                            \
    do {                                                                                           \
        cl_int code_ = CL_SUCCESS;                                                                 \
        (object) = cistern_opencl_ok(cl) ? function(__VA_ARGS__, &code_) : nullptr;                \
        check(cl, #function, code_);                                                               \
    } while (0)

#define PORTABLE "-cl-std=CL1.2 -w"

/* An older card lacks some instructions, and then fails to build with them. */
static bool build_for_nvidia(cl_program program, cl_device_id device)
{
    static const char *const choices[] = { PORTABLE " -DCISTERN_DP4A -DCISTERN_MMA",
                                           PORTABLE " -DCISTERN_DP4A" };

    for (size_t i = 0; i < CISTERN_COUNT(choices); i++)
        if (clBuildProgram(program, 1, &device, choices[i], nullptr, nullptr) == CL_SUCCESS)
            return true;
    return false;
}

static void build(struct cistern_opencl *cl, cl_device_id device)
{
    const char *source = (const char *)program_text;
    cl_uint vendor = 0;

    CALL(cl, clGetDeviceInfo, device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, nullptr);
    MAKE(cl, cl->program, clCreateProgramWithSource, cl->context, 1, &source, nullptr);
    if (vendor != NVIDIA || !build_for_nvidia(cl->program, device))
        CALL(cl, clBuildProgram, cl->program, 1, &device, PORTABLE, nullptr, nullptr);
    for (size_t i = 0; i < CISTERN_N_KERNELS; i++)
        MAKE(cl, cl->kernels[i], clCreateKernel, cl->program, signatures[i].name);
}

void cistern_opencl_open(struct cistern_opencl *cl, cl_device_id device)
{
    cl_ulong largest = 0, memory = 0;
    cl_uint units = 0;
    cl_platform_id platform = nullptr;

    CALL(cl, clGetDeviceInfo, device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform,
         nullptr);
    CALL(cl, clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest,
         nullptr);
    CALL(cl, clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, nullptr);
    CALL(cl, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, nullptr);
    cl->memory = memory;
    cl->largest_buffer = largest;
    cl->compute_units = units;
    cl->tile_bytes = CISTERN_MIN(CISTERN_MIN(largest / 4, memory / TILES_A_DEVICE), LARGEST_TILE);

    /* Without this, which platform the context is on is left to the loader. */
    cl_context_properties where[] = { CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0 };

    MAKE(cl, cl->context, clCreateContext, where, 1, &device, nullptr, nullptr);
    MAKE(cl, cl->queue, clCreateCommandQueue, cl->context, device, 0);
    build(cl, device);
}

void cistern_opencl_close(struct cistern_opencl *cl)
{
    struct cistern_device_buffer *buffers[] = {
        &cl->heads,   &cl->bodies,      &cl->work,         &cl->keys,        &cl->weights,
        &cl->columns, &cl->lanes[0].in, &cl->lanes[0].out, &cl->lanes[1].in, &cl->lanes[1].out,
        &cl->skip,    &cl->leaders,     &cl->limits,       &cl->lists,       &cl->tile,
    };

    for (size_t i = 0; i < CISTERN_COUNT(buffers); i++)
        cistern_opencl_release(cl, buffers[i]);
    cistern_opencl_finish(cl);
    for (size_t i = 0; i < CISTERN_N_KERNELS; i++) {
        if (cl->kernels[i])
            clReleaseKernel(cl->kernels[i]);
        cl->kernels[i] = nullptr;
    }
    if (cl->program)
        clReleaseProgram(cl->program);
    if (cl->queue)
        clReleaseCommandQueue(cl->queue);
    if (cl->context)
        clReleaseContext(cl->context);
    cl->program = nullptr;
    cl->queue = nullptr;
    cl->context = nullptr;
}

/* OpenCL keeps the memory until the calls that are queued on it have ended. */
void cistern_opencl_release(struct cistern_opencl *cl, struct cistern_device_buffer *buffer)
{
    if (buffer->host)
        clEnqueueUnmapMemObject(cl->queue, buffer->memory, buffer->host, 0, nullptr, nullptr);
    else
        cl->held -= buffer->bytes;
    if (buffer->memory)
        clReleaseMemObject(buffer->memory);
    *buffer = (struct cistern_device_buffer){};
}

/* True if it made a new buffer. Tiles differ a little in size, so that is a little larger. */
static bool grow(struct cistern_opencl *cl, struct cistern_device_buffer *buffer, size_t bytes,
                 cl_mem_flags flags)
{
    if (bytes <= buffer->bytes)
        return false;
    if (bytes < cl->tile_bytes)
        bytes += bytes / 4;
    cistern_opencl_release(cl, buffer);
    MAKE(cl, buffer->memory, clCreateBuffer, cl->context, flags, bytes, nullptr);
    buffer->bytes = buffer->memory ? bytes : 0;
    return buffer->memory != nullptr;
}

void cistern_opencl_reserve(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                            size_t bytes)
{
    if (grow(cl, buffer, bytes, CL_MEM_READ_WRITE))
        cl->held += buffer->bytes;
}

void cistern_opencl_pin(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                        size_t bytes)
{
    if (grow(cl, buffer, bytes, CL_MEM_ALLOC_HOST_PTR))
        MAKE(cl, buffer->host, clEnqueueMapBuffer, cl->queue, buffer->memory, CL_TRUE,
             CL_MAP_READ | CL_MAP_WRITE, 0, buffer->bytes, 0, nullptr, nullptr);
    if (!buffer->host)
        buffer->bytes = 0;
}

void cistern_opencl_write(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                          const void *bytes, size_t size)
{
    cistern_opencl_reserve(cl, buffer, size);
    cistern_opencl_write_at(cl, nullptr, buffer, 0, bytes, size);
}

void cistern_opencl_write_at(struct cistern_opencl *cl, cl_event *done,
                             const struct cistern_device_buffer *buffer, size_t offset,
                             const void *bytes, size_t size)
{
    if (size)
        CALL(cl, clEnqueueWriteBuffer, cl->queue, buffer->memory, CL_FALSE, offset, size, bytes, 0,
             nullptr, done);
    if (done)
        CALL(cl, clFlush, cl->queue); /* Or a driver may start it only when it is waited for. */
}

cistern_status cistern_opencl_fill(struct cistern_opencl *cl, struct cistern_device_buffer *buffer,
                                   size_t n_rows, size_t row_bytes, cistern_row_maker *make,
                                   const void *context, cistern_error *err)
{
    size_t most = CISTERN_MAX(1, cl->tile_bytes / 4 / row_bytes);
    cistern_status status = CISTERN_OK;

    cistern_opencl_reserve(cl, buffer, n_rows * row_bytes);
    for (size_t first = 0; first < n_rows && status == CISTERN_OK; first += most) {
        struct cistern_lane *lane = &cl->lanes[first / most % 2];
        size_t n = CISTERN_MIN(n_rows - first, most);

        cistern_opencl_wait(cl, &lane->done);
        cistern_opencl_pin(cl, &lane->in, n * row_bytes);
        if (!cistern_opencl_ok(cl))
            break;
        status = make(context, lane->in.host, first, n, err);
        cistern_opencl_write_at(cl, &lane->done, buffer, first * row_bytes, lane->in.host,
                                n * row_bytes);
    }
    for (size_t lane = 0; lane < 2; lane++)
        cistern_opencl_wait(cl, &cl->lanes[lane].done);
    return status;
}

void cistern_opencl_read(struct cistern_opencl *cl, void *bytes, cl_event *done,
                         const struct cistern_device_buffer *buffer, size_t size)
{
    CALL(cl, clEnqueueReadBuffer, cl->queue, buffer->memory, CL_FALSE, 0, size, bytes, 0, nullptr,
         done);
    CALL(cl, clFlush, cl->queue);
}

void cistern_opencl_read_at(struct cistern_opencl *cl, void *bytes,
                            const struct cistern_device_buffer *buffer, size_t offset, size_t size)
{
    CALL(cl, clEnqueueReadBuffer, cl->queue, buffer->memory, CL_FALSE, offset, size, bytes, 0,
         nullptr, nullptr);
}

void cistern_opencl_launch(struct cistern_opencl *cl, const struct cistern_launch *launch)
{
    cl_kernel kernel = cl->kernels[launch->kernel];
    size_t group = CISTERN_GROUP, items = cistern_round_up(launch->items, group);
    cl_uint place = 0;

    for (; launch->buffers[place]; place++)
        CALL(cl, clSetKernelArg, kernel, place, sizeof(cl_mem), &launch->buffers[place]->memory);
    for (cl_uint i = 0; i < signatures[launch->kernel].n_numbers; i++)
        CALL(cl, clSetKernelArg, kernel, place + i, sizeof(cl_uint), &launch->numbers[i]);
    CALL(cl, clEnqueueNDRangeKernel, cl->queue, kernel, 1, nullptr, &items, &group, 0, nullptr,
         nullptr);
}

cl_int cistern_event_wait(cl_event *done)
{
    cl_int code = *done ? clWaitForEvents(1, done) : CL_SUCCESS;

    if (*done)
        clReleaseEvent(*done);
    *done = nullptr;
    return code;
}

void cistern_opencl_waited(struct cistern_opencl *cl, cl_int code)
{
    check(cl, "clWaitForEvents", code);
}

void cistern_opencl_wait(struct cistern_opencl *cl, cl_event *done)
{
    cistern_opencl_waited(cl, cistern_event_wait(done));
}

bool cistern_opencl_finish(struct cistern_opencl *cl)
{
    if (cl->queue)
        check(cl, "clFinish", clFinish(cl->queue));
    return cistern_opencl_ok(cl);
}
