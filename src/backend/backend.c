/* Chooses a device, lends it for one step at a time, and gives it up if it fails. */
#include <stdlib.h>

#include "backend/custody.h"
#include "backend/devices.h"
#include "backend/steps.h"

/* Frees the residents whose segments are gone. Once the device is given up, all are emptied. */
static void sweep_residents(struct cistern_backend *backend)
{
    for (struct cistern_resident **link = &backend->residents, *resident; (resident = *link);) {
        bool abandoned = resident->abandoned;

        if (abandoned || !backend->usable)
            cistern_resident_release(&backend->cl, resident);
        if (abandoned) {
            *link = resident->later;
            free(resident);
        } else {
            link = &resident->later;
        }
    }
}

/* Opens and tests a device. CISTERN_EDEVICE if it is no good. */
static cistern_status adopt(struct cistern_backend *backend, const struct cistern_device_list *list,
                            size_t which, cistern_error *err)
{
    struct cistern_opencl *cl = &backend->cl;
    cistern_status status;

    backend->device = list->devices[which];
    cistern_opencl_open(cl, list->ids[which]);
    status = cistern_self_test(cl, err);
    if (status == CISTERN_OK && !cistern_opencl_ok(cl))
        status = cistern_fail(err, CISTERN_EDEVICE, "the OpenCL device %s cannot be used: %s",
                              backend->device.name, cl->failure);
    backend->usable = status == CISTERN_OK;
    if (!backend->usable)
        cistern_opencl_close(cl);
    return status;
}

/* The position of the device that "auto" takes, or `otherwise`. */
static size_t automatic_device(const struct cistern_device_list *list, size_t otherwise)
{
    for (size_t i = 0; i < list->n; i++)
        if (list->devices[i].automatic)
            return i;
    return otherwise;
}

static void start_automatic(struct cistern_backend *backend)
{
    struct cistern_device_list list = {};
    cistern_error why;
    size_t which;

    backend->automatic = true;
    if (cistern_gpu_possible())
        cistern_list_devices(&list);
    which = automatic_device(&list, list.n);
    if (which == list.n) {
        cistern_log(&backend->log, "no OpenCL GPU was found; using the CPU");
    } else if (adopt(backend, &list, which, &why) != CISTERN_OK) {
        cistern_log(&backend->log, "%s; using the CPU", why.message);
        backend->fallbacks++;
    }
}

/* `number` is what follows "opencl:", or NULL. */
static cistern_status start_named(struct cistern_backend *backend, const char *number,
                                  cistern_error *err)
{
    struct cistern_device_list list;
    size_t which;

    cistern_list_devices(&list);
    which = number ? strtoul(number, nullptr, 10) : automatic_device(&list, 0);
    if (list.n == 0)
        return cistern_fail(err, CISTERN_EDEVICE,
                            "no OpenCL device was found; install a driver (PoCL also needs a "
                            "folder that it can write, in POCL_CACHE_DIR), or use the device auto");
    if (which >= list.n)
        return cistern_fail(err, CISTERN_EDEVICE,
                            "there is no device opencl:%.20s; the last is opencl:%zu",
                            number ? number : "0", list.n - 1);
    return adopt(backend, &list, which, err);
}

static cistern_status start(struct cistern_backend *backend, const char *device, cistern_error *err)
{
    static const char prefix[] = "opencl:";
    const char *number =
        strncmp(device, prefix, strlen(prefix)) == 0 ? device + strlen(prefix) : "";

    if (strcmp(device, "opencl") == 0)
        return start_named(backend, nullptr, err);
    if (number[0] && !number[strspn(number, "0123456789")])
        return start_named(backend, number, err);
    if (strcmp(device, "auto") == 0)
        start_automatic(backend);
    else if (strcmp(device, "cpu") != 0)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the device is \"%.80s\", but must be auto, cpu, opencl or opencl:N",
                            device);
    return CISTERN_OK;
}

cistern_status cistern_backend_new(struct cistern_backend **out, const char *device,
                                   const struct cistern_log *log, cistern_error *err)
{
    struct cistern_backend *backend = calloc(1, sizeof *backend);
    cistern_status status;

    if (!backend)
        return cistern_no_memory(err);
    if (log)
        backend->log = *log;
    pthread_mutex_init(&backend->lock, nullptr);
    for (size_t i = 0; i < CISTERN_COUNT(backend->berths); i++)
        pthread_mutex_init(&backend->berths[i].lock, nullptr);
    cistern_combiner_init(&backend->sharing);
    status = start(backend, device ? device : "auto", err);
    if (status == CISTERN_OK)
        *out = backend;
    else
        cistern_backend_free(backend);
    return status;
}

void cistern_backend_free(struct cistern_backend *backend)
{
    if (!backend)
        return;
    sweep_residents(backend);
    for (size_t i = 0; i < CISTERN_COUNT(backend->berths); i++) {
        cistern_opencl_release(&backend->cl, &backend->berths[i].lane.in);
        cistern_opencl_release(&backend->cl, &backend->berths[i].lane.out);
        pthread_mutex_destroy(&backend->berths[i].lock);
    }
    cistern_opencl_close(&backend->cl);
    cistern_combiner_destroy(&backend->sharing);
    pthread_mutex_destroy(&backend->lock);
    free(backend);
}

void cistern_backend_describe(struct cistern_backend *backend, cistern_info *info)
{
    info->device = backend->usable ? &backend->device : nullptr;
    info->cpu_batches = backend->cpu_batches;
    info->opencl_batches = backend->opencl_batches;
    info->device_fallbacks = backend->fallbacks;
    info->device_memory = backend->cl.held;
}

bool cistern_claim_device(struct cistern_backend *backend, bool wait)
{
    if (!backend->usable ||
        (wait ? pthread_mutex_lock : pthread_mutex_trylock)(&backend->lock) != 0)
        return false;
    if (backend->usable)
        return true;
    pthread_mutex_unlock(&backend->lock);
    return false;
}

bool cistern_release_device(struct cistern_backend *backend)
{
    bool ok = cistern_opencl_ok(&backend->cl);

    if (!ok) {
        cistern_log(&backend->log, "the OpenCL device %s failed: %s; using the CPU from now on",
                    backend->device.name, backend->cl.failure);
        backend->usable = false;
        backend->fallbacks++;
        cistern_opencl_close(&backend->cl);
    }
    sweep_residents(backend);
    pthread_mutex_unlock(&backend->lock);
    return ok;
}

void cistern_backend_count_batch(struct cistern_backend *backend, bool on_device)
{
    atomic_fetch_add(on_device ? &backend->opencl_batches : &backend->cpu_batches, 1);
}
