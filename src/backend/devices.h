/* Finds the machine's OpenCL devices. */
#ifndef CISTERN_BACKEND_DEVICES_H
#define CISTERN_BACKEND_DEVICES_H

#include <CL/cl.h>
#include <cistern.h>

enum {
    CISTERN_MAX_DEVICES = 64
};

struct cistern_device_list {
    size_t n;
    cl_device_id ids[CISTERN_MAX_DEVICES];
    cistern_device devices[CISTERN_MAX_DEVICES];
};

/* In the order of cistern_devices(). At most one is `automatic`: the GPU with most compute units.
 */
void cistern_list_devices(struct cistern_device_list *list);

/* False if it is plain that no driver offers a GPU. This loads none, which would take time and
 * tens of megabytes. */
bool cistern_gpu_possible(void);

#endif
