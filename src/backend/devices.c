#include "backend/devices.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>

#include "base/util.h"

enum {
    MAX_PLATFORMS = 16,
    STANDARD_SIGNALS = 32,
    LONGEST_NAME = 1024
};

bool cistern_gpu_possible(void)
{
    static const char *const redirections[] = { "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES",
                                                "OPENCL_VENDOR_PATH", "LD_PRELOAD" };
    bool possible = false;
    glob_t drivers;

    for (size_t i = 0; i < CISTERN_COUNT(redirections); i++)
        if (getenv(redirections[i]))
            return true;
    if (glob("/etc/OpenCL/vendors/*.icd", 0, nullptr, &drivers) != 0)
        return false;
    for (size_t i = 0; i < drivers.gl_pathc; i++)
        possible |= !strstr(drivers.gl_pathv[i], "/pocl.icd");
    globfree(&drivers);
    return possible;
}

/* What the driver will not say stays zero. */
static cistern_device describe(cl_platform_id platform, cl_device_id id)
{
    char name[LONGEST_NAME] = "", platform_name[LONGEST_NAME] = "";
    cistern_device device = {};
    cl_device_type type = 0;

    clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof name - 1, name, nullptr);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, nullptr);
    clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
    clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint), &device.compute_units,
                    nullptr);
    clGetDeviceInfo(id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &device.memory_bytes, nullptr);
    memcpy(device.name, name, sizeof device.name - 1);
    memcpy(device.platform, platform_name, sizeof device.platform - 1);
    device.gpu = type & CL_DEVICE_TYPE_GPU;
    return device;
}

static void add_platform(struct cistern_device_list *list, cl_platform_id platform)
{
    cl_uint room = (cl_uint)(CISTERN_MAX_DEVICES - list->n), n = 0;

    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, list->ids + list->n, &n) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < CISTERN_MIN(n, room); i++, list->n++)
        list->devices[list->n] = describe(platform, list->ids[list->n]);
}

static void mark_automatic(struct cistern_device_list *list)
{
    cistern_device *best = nullptr;

    for (cistern_device *device = list->devices; device < list->devices + list->n; device++)
        if (device->gpu && (!best || device->compute_units > best->compute_units))
            best = device;
    if (best)
        best->automatic = cistern_gpu_possible();
}

void cistern_list_devices(struct cistern_device_list *list)
{
    struct sigaction handlers[STANDARD_SIGNALS];
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint n = 0;

    /* As it starts, PoCL takes over 15 signals, and then hides the host's divisions by zero. */
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, nullptr, &handlers[number]);
    list->n = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &n) == CL_SUCCESS)
        for (cl_uint i = 0; i < CISTERN_MIN(n, MAX_PLATFORMS); i++)
            add_platform(list, platforms[i]);
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, &handlers[number], nullptr);
    mark_automatic(list);
}

size_t cistern_devices(cistern_device *out, size_t capacity)
{
    struct cistern_device_list list;
    size_t n = 0;

    cistern_list_devices(&list);
    for (; n < list.n && n < capacity; n++)
        out[n] = list.devices[n];
    return n;
}
