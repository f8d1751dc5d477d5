/* Decides where each batch runs, and gives up a device that fails.
 *
 * `lock` covers the device, and is held for one step. A device that was asked for by name takes
 * every batch, so callers queue for it. One that "auto" found is never waited for. */
#include "backend/backend.h"

#include <pthread.h>
#include <stdlib.h>

#include "backend/devices.h"
#include "backend/steps.h"

struct cistern_backend {
    struct cistern_log log;
    bool automatic;
    cistern_device device;
    atomic_bool usable;
    atomic_uint_fast64_t cpu_batches, opencl_batches, fallbacks;

    pthread_mutex_t lock;
    struct cistern_opencl cl;
};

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
    struct cistern_device_list list = { 0 };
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
    which = number ? strtoul(number, NULL, 10) : automatic_device(&list, 0);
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
        return start_named(backend, NULL, err);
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
    pthread_mutex_init(&backend->lock, NULL);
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
    cistern_opencl_close(&backend->cl);
    pthread_mutex_destroy(&backend->lock);
    free(backend);
}

void cistern_backend_describe(struct cistern_backend *backend, cistern_info *info)
{
    info->device = backend->usable ? &backend->device : NULL;
    info->cpu_batches = backend->cpu_batches;
    info->opencl_batches = backend->opencl_batches;
    info->device_fallbacks = backend->fallbacks;
    info->device_memory = backend->cl.held;
}

/* Whether a GPU would hash these points sooner than the team. The host reads and prepares every
 * row either way, so a GPU gains only where there is much arithmetic for each byte. */
static bool pays(const struct cistern_model *model, const struct cistern_points *points,
                 const struct cistern_team *team)
{
    double bits = (double)model->index.tables * model->index.hashes;
    double threads = cistern_team_size(team);

    if (model->family == &cistern_minhash)
        return false;
    if (model->shape.type == CISTERN_SPARSE)
        return (double)(points->offsets[points->n] - points->offsets[0]) * bits > 2e7 * threads;
    return bits >= 32 * threads && (double)points->n * points->dim * bits > 5e8 * threads;
}

/* True if the caller now has the device, until leave_device(). */
static bool take_device(struct cistern_backend *backend)
{
    if (!backend->usable)
        return false;
    if ((backend->automatic ? pthread_mutex_trylock : pthread_mutex_lock)(&backend->lock) != 0)
        return false;
    if (backend->usable)
        return true;
    pthread_mutex_unlock(&backend->lock);
    return false;
}

/* True if the device did its step. */
static bool leave_device(struct cistern_backend *backend)
{
    bool ok = cistern_opencl_ok(&backend->cl);

    if (!ok) {
        cistern_log(&backend->log, "the OpenCL device %s failed: %s; using the CPU from now on",
                    backend->device.name, backend->cl.failure);
        backend->usable = false;
        backend->fallbacks++;
        cistern_opencl_close(&backend->cl);
    }
    pthread_mutex_unlock(&backend->lock);
    return ok;
}

static bool wants_device(const struct cistern_backend *backend, const struct cistern_model *model,
                         const struct cistern_points *points, const struct cistern_team *team)
{
    return backend->usable && points->n > 0 && (!backend->automatic || pays(model, points, team));
}

cistern_status cistern_backend_hash(struct cistern_backend *backend, uint32_t *keys,
                                    bool *on_device, const struct cistern_model *model,
                                    const struct cistern_points *points, struct cistern_team *team,
                                    cistern_error *err)
{
    struct cistern_batch batch = { keys, model, points, team };
    bool done = false;

    if (wants_device(backend, model, points, team) && take_device(backend)) {
        cistern_status status = cistern_hash_on_device(&backend->cl, &batch, err);

        done = leave_device(backend);
        CISTERN_TRY(status);
    }
    if (!done)
        CISTERN_TRY(cistern_hash_on_cpu(&batch, err));
    atomic_fetch_add(done ? &backend->opencl_batches : &backend->cpu_batches, 1);
    if (on_device)
        *on_device = done;
    return CISTERN_OK;
}

struct visit {
    struct cistern_backend *backend;
    struct cistern_device_sample sample;
};

static bool offer(struct visit *visit, const struct cistern_lesson *lesson,
                  bool (*step)(void *sample, const struct cistern_lesson *lesson))
{
    if (!take_device(visit->backend))
        return false;
    step(&visit->sample, lesson);
    return leave_device(visit->backend);
}

static bool offer_inhibit(void *visit, const struct cistern_lesson *lesson)
{
    return offer(visit, lesson, cistern_inhibit_on_device);
}

static bool offer_add_up(void *visit, const struct cistern_lesson *lesson)
{
    return offer(visit, lesson, cistern_add_up_on_device);
}

cistern_status cistern_backend_train(struct cistern_backend *backend, struct cistern_model *model,
                                     const struct cistern_points *points, struct cistern_team *team,
                                     cistern_error *err)
{
    struct visit visit = { backend, { .cl = &backend->cl } };
    struct cistern_tutor tutor = { offer_inhibit, offer_add_up, &visit };
    struct cistern_training training = { model, points, team,
                                         wants_device(backend, model, points, team) ? &tutor
                                                                                    : NULL };
    cistern_status status = cistern_model_train(&training, err);

    cistern_device_sample_release(&visit.sample); /* Releasing memory is safe without the lock. */
    return status;
}
