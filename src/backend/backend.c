/* Decides where each batch runs, and gives up a device that fails.
 *
 * `lock` covers the device, and is held for one step. A device that was asked for by name takes
 * every batch, so callers queue for it. One that "auto" found gets only long batches, and none
 * while it is hashing. A weak GPU shows itself by losing time on hashing, and then gets no more of
 * that.
 *
 * A search holds `lock` only while it queues its work, and waits for the results in a berth, whose
 * lock it takes first. With two berths, the device always has its next trip. */
#include "backend/backend.h"

#include <pthread.h>
#include <stdlib.h>

#include "backend/devices.h"
#include "backend/forest_step.h"
#include "backend/steps.h"

/* Seconds of work for the CPU. With less, a GPU's gain is lost in launches and waiting. */
static constexpr double WORTH_A_TRIP = 0.001;

/* Seconds that a GPU may lose in all, before "auto" stops using it. */
static constexpr double PATIENCE = 0.25;

struct berth {
    pthread_mutex_t lock;
    struct cistern_lane lane;
};

struct cistern_backend {
    struct cistern_log log;
    bool automatic;
    cistern_device device;
    atomic_bool usable, outrun, hashing;
    atomic_uint_fast64_t cpu_batches, opencl_batches, fallbacks;

    pthread_mutex_t lock;
    struct cistern_opencl cl;
    struct cistern_resident *residents;
    double taken_at, seconds_saved;

    struct berth berths[2];
    atomic_size_t n_trips;
    struct cistern_combiner sharing;
};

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

/* True if the caller now has the device, until release_device(). */
static bool claim_device(struct cistern_backend *backend, bool wait)
{
    if (!backend->usable ||
        (wait ? pthread_mutex_lock : pthread_mutex_trylock)(&backend->lock) != 0)
        return false;
    if (backend->usable)
        return true;
    pthread_mutex_unlock(&backend->lock);
    return false;
}

/* True if the device did its step. */
static bool release_device(struct cistern_backend *backend)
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

/* ---- Hashing and training ---- */

static bool take_device(struct cistern_backend *backend)
{
    if (!claim_device(backend, !backend->automatic))
        return false;
    backend->taken_at = cistern_now();
    backend->hashing = true;
    return true;
}

/* Ends a step that the CPU would have done in about `cpu_seconds`. */
static bool leave_device(struct cistern_backend *backend, double cpu_seconds)
{
    backend->hashing = false;
    backend->seconds_saved += cpu_seconds - (cistern_now() - backend->taken_at);
    if (cistern_opencl_ok(&backend->cl) && backend->automatic &&
        backend->seconds_saved < -PATIENCE && !atomic_exchange(&backend->outrun, true))
        cistern_log(&backend->log,
                    "the OpenCL device %s is slower than the CPU; hashing on the CPU from now on",
                    backend->device.name);
    return release_device(backend);
}

static bool wants_device(const struct cistern_backend *backend, const struct cistern_batch *batch)
{
    if (!backend->usable || batch->points->n == 0)
        return false;
    return !backend->automatic || (!backend->outrun && cistern_cpu_seconds(batch) > WORTH_A_TRIP);
}

cistern_status cistern_backend_hash_batch(struct cistern_backend *backend, bool *on_device,
                                          const struct cistern_batch *batch, cistern_error *err)
{
    bool done = false;

    if (wants_device(backend, batch) && take_device(backend)) {
        cistern_status status = cistern_hash_on_device(&backend->cl, batch, err);

        done = leave_device(backend, cistern_cpu_seconds(batch));
        CISTERN_TRY(status);
    }
    if (!done)
        CISTERN_TRY(cistern_hash_on_cpu(batch, err));
    cistern_backend_count_batch(backend, done);
    if (on_device)
        *on_device = done;
    return CISTERN_OK;
}

cistern_status cistern_backend_hash(struct cistern_backend *backend, uint32_t *keys,
                                    bool *on_device, const struct cistern_model *model,
                                    const struct cistern_points *points, struct cistern_team *team,
                                    cistern_error *err)
{
    return cistern_backend_hash_batch(backend, on_device,
                                      &(struct cistern_batch){ keys, model, points, team }, err);
}

struct visit {
    struct cistern_backend *backend;
    struct cistern_team *team;
    struct cistern_device_sample sample;
};

/* Inhibition is hashing the sample. */
static bool offer_inhibit(void *context, const struct cistern_lesson *lesson)
{
    struct visit *visit = context;
    struct cistern_points rows = { .n = lesson->n, .dim = lesson->model->shape.dim };
    struct cistern_batch batch = { nullptr, lesson->model, &rows, visit->team };

    if (!wants_device(visit->backend, &batch) || !take_device(visit->backend))
        return false;
    cistern_inhibit_on_device(&visit->sample, lesson);
    return leave_device(visit->backend, cistern_cpu_seconds(&batch));
}

/* Adding up reads each code once and is soon done, so "auto" leaves it to the CPU. */
static bool offer_add_up(void *context, const struct cistern_lesson *lesson)
{
    struct visit *visit = context;

    if (visit->backend->automatic || !take_device(visit->backend))
        return false;
    cistern_add_up_on_device(&visit->sample, lesson);
    return leave_device(visit->backend, 0);
}

cistern_status cistern_backend_train(struct cistern_backend *backend, struct cistern_model *model,
                                     const struct cistern_points *points, struct cistern_team *team,
                                     cistern_error *err)
{
    struct visit visit = { backend, team, { .cl = &backend->cl } };
    struct cistern_tutor tutor = { offer_inhibit, offer_add_up, &visit };
    struct cistern_training training = { model, points, team, &tutor };
    cistern_status status = cistern_model_train(&training, err);

    cistern_device_sample_release(&visit.sample); /* Releasing memory is safe without the lock. */
    return status;
}

/* For a core to take one row of a bag through all the levels of its tree. */
static constexpr double SECONDS_A_MEMBER = 150e-9;

static bool wants_nursery(const struct cistern_backend *backend,
                          const struct cistern_nursery *nursery)
{
    const struct cistern_planting *planting = nursery->planting;
    double cpu_seconds = SECONDS_A_MEMBER * planting->bag * planting->model->index.tables /
                         cistern_team_size(planting->team);

    /* Each level is a trip. */
    return backend->usable && cistern_nursery_fits(nursery) &&
           (!backend->automatic || (!backend->outrun && cpu_seconds > 10 * WORTH_A_TRIP));
}

cistern_status cistern_backend_plant(struct cistern_backend *backend,
                                     struct cistern_planting *planting, bool *on_device,
                                     cistern_error *err)
{
    struct cistern_nursery nursery = { &backend->cl, planting };
    cistern_status status = cistern_planting_begin(planting, err);
    bool going = status == CISTERN_OK && wants_nursery(backend, &nursery);

    while (going && !cistern_nursery_done(&nursery) && (going = claim_device(backend, true))) {
        status = cistern_nursery_step(&nursery, err);
        going = release_device(backend) && status == CISTERN_OK;
    }
    cistern_nursery_release(&nursery);
    CISTERN_TRY(status);
    if (!going)
        CISTERN_TRY(cistern_grow_on_cpu(planting, err));
    cistern_backend_count_batch(backend, going);
    *on_device = going;
    return cistern_planting_finish(planting, err);
}

/* ---- Searching ---- */

enum cistern_policy cistern_backend_policy(const struct cistern_backend *backend)
{
    if (!backend->usable || (backend->automatic && backend->hashing))
        return CISTERN_NO_DEVICE;
    return backend->automatic ? CISTERN_WHERE_IT_PAYS : CISTERN_EVERY_BATCH;
}

bool cistern_backend_lodge(struct cistern_backend *backend, struct cistern_lodging *lodging,
                           const struct cistern_indexes *indexes, struct cistern_team *team)
{
    if (lodging->resident)
        return true;
    if (!claim_device(backend, true))
        return false;
    struct cistern_resident *resident = lodging->resident ? nullptr : calloc(1, sizeof *resident);

    if (resident) {
        resident->later = backend->residents;
        backend->residents = resident;
        resident->abandoned = !cistern_resident_upload(&backend->cl, resident, indexes, team);
        if (!resident->abandoned) {
            lodging->backend = backend;
            lodging->resident = resident;
        }
    }
    return release_device(backend) && lodging->resident;
}

void cistern_lodging_end(struct cistern_lodging *lodging)
{
    if (!lodging->resident)
        return;
    lodging->resident->abandoned = true;
    if (claim_device(lodging->backend, false))
        release_device(lodging->backend);
}

size_t cistern_lodging_capacity(const struct cistern_lodging *lodging)
{
    return lodging->resident ? lodging->resident->most_queries : 0;
}

static void travel(struct cistern_backend *backend, struct cistern_trip *trip)
{
    struct berth *berth = &backend->berths[backend->n_trips++ % CISTERN_COUNT(backend->berths)];

    pthread_mutex_lock(&berth->lock);
    if (claim_device(backend, true)) {
        cistern_trip_start(trip, &backend->cl, &berth->lane);
        release_device(backend);
    }
    cl_int code = cistern_event_wait(&berth->lane.done);

    if (code != CL_SUCCESS && claim_device(backend, true)) {
        cistern_opencl_waited(&backend->cl, code);
        release_device(backend);
    }
    if (backend->usable)
        cistern_trip_end(trip, &berth->lane);
    pthread_mutex_unlock(&berth->lock);
}

static void travel_together(void *backend, struct cistern_turn *turns)
{
    for (; turns; turns = turns->next) {
        if (((struct cistern_errand *)turns)->booked)
            continue;
        struct cistern_trip trip = cistern_trip_for((struct cistern_errand *)turns);

        for (struct cistern_turn *other = turns->next; other; other = other->next)
            cistern_trip_invite(&trip, (struct cistern_errand *)other);
        travel(backend, &trip);
    }
}

/* A trip's fixed cost matters only to small errands. Those that come during one share the next. */
void cistern_lodging_run(const struct cistern_lodging *lodging, struct cistern_errand *errand)
{
    if (!errand->asked)
        return;
    errand->resident = lodging->resident;
    if (errand->n <= errand->resident->most_queries / 8)
        cistern_combine(&lodging->backend->sharing, &errand->turn, travel_together,
                        lodging->backend);
    else
        travel_together(lodging->backend, &errand->turn);
}
