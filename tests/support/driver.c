#include "support/driver.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct driver driver;

static bool fails(void)
{
    return driver.fails_in > 0 && --driver.fails_in == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAP(function) typeof(function) __real_##function, __wrap_##function

WRAP(clGetPlatformIDs);
cl_int __wrap_clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *n)
{
    return driver.no_platform ? -1001 : __real_clGetPlatformIDs(room, platforms, n);
}

WRAP(clGetDeviceInfo);
cl_int __wrap_clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t size, void *value,
                              size_t *written)
{
    cl_int code = __real_clGetDeviceInfo(id, what, size, value, written);

    if (what == CL_DEVICE_TYPE)
        *(cl_device_type *)value = driver.is_gpu ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && driver.largest_buffer)
        *(cl_ulong *)value = driver.largest_buffer;
    if (what == CL_DEVICE_GLOBAL_MEM_SIZE && driver.memory)
        *(cl_ulong *)value = driver.memory;
    return code;
}

WRAP(clBuildProgram);
cl_int __wrap_clBuildProgram(cl_program program, cl_uint n, const cl_device_id *ids,
                             const char *options, void (*notify)(cl_program, void *), void *data)
{
    return __real_clBuildProgram(program, n, ids, driver.bad_source ? "-Dn_rows=+" : options,
                                 notify, data);
}

WRAP(clCreateBuffer);
cl_mem __wrap_clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                             cl_int *code)
{
    *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (fails() || (driver.largest_buffer && size > driver.largest_buffer))
        return nullptr;
    return __real_clCreateBuffer(context, flags, size, host, code);
}

WRAP(clEnqueueWriteBuffer);
cl_int __wrap_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                   size_t offset, size_t size, const void *bytes, cl_uint n,
                                   const cl_event *after, cl_event *done)
{
    if (fails())
        return CL_OUT_OF_RESOURCES;
    return __real_clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, bytes, n, after, done);
}

/* A kernel's arguments fail alike, so the short form fails only the first. */
WRAP(clSetKernelArg);
cl_int __wrap_clSetKernelArg(cl_kernel kernel, cl_uint place, size_t size, const void *value)
{
    if ((place == 0 || getenv("CISTERN_TEST_LONG")) && fails())
        return CL_OUT_OF_RESOURCES;
    return __real_clSetKernelArg(kernel, place, size, value);
}

WRAP(clEnqueueNDRangeKernel);
cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                     const size_t *offset, const size_t *items, const size_t *group,
                                     cl_uint n, const cl_event *after, cl_event *done)
{
    driver.launches++;
    if (driver.launch_microseconds)
        usleep(driver.launch_microseconds);
    if (fails())
        return CL_OUT_OF_RESOURCES;
    return __real_clEnqueueNDRangeKernel(queue, kernel, rank, offset, items, group, n, after, done);
}

WRAP(clEnqueueReadBuffer);
cl_int __wrap_clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                  size_t offset, size_t size, void *bytes, cl_uint n,
                                  const cl_event *after, cl_event *done)
{
    cl_int code = CL_OUT_OF_RESOURCES;

    if (!fails())
        code = __real_clEnqueueReadBuffer(queue, buffer, blocks || driver.spoils_results, offset,
                                          size, bytes, n, after, done);
    if (driver.spoils_results)
        *(uint8_t *)bytes ^= 1;
    return code;
}

WRAP(clEnqueueMapBuffer);
void *__wrap_clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                cl_map_flags flags, size_t offset, size_t size, cl_uint n,
                                const cl_event *after, cl_event *done, cl_int *code)
{
    *code = CL_MAP_FAILURE;
    if (fails())
        return nullptr;
    return __real_clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, n, after, done,
                                     code);
}

WRAP(clFlush);
cl_int __wrap_clFlush(cl_command_queue queue)
{
    return fails() ? CL_OUT_OF_RESOURCES : __real_clFlush(queue);
}

WRAP(clWaitForEvents);
cl_int __wrap_clWaitForEvents(cl_uint n, const cl_event *events)
{
    if (driver.dawdles)
        usleep(400000);
    return fails() ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                   : __real_clWaitForEvents(n, events);
}

WRAP(clFinish);
cl_int __wrap_clFinish(cl_command_queue queue)
{
    cl_int code = __real_clFinish(queue);

    return driver.finish_can_fail && fails() ? CL_OUT_OF_RESOURCES : code;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int mend_driver(void **)
{
    memset(&driver, 0, sizeof driver);
    /* With the loader pointed somewhere, "auto" asks the drivers rather than guess from names. */
    return setenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors", false);
}

void note(void *, const char *line)
{
    driver.log_lines++;
    strncpy(driver.line, line, sizeof driver.line - 1);
}
