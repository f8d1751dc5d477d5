/* Decides where hashing and training run. A device that was asked for by name takes every batch,
 * so callers queue for it. One that "auto" found gets only long batches. A weak GPU shows itself by
 * losing time on hashing, and then gets no more of that. */
#include "backend/custody.h"
#include "backend/forest_step.h"
#include "backend/steps.h"

/* Seconds of work for the CPU. With less, a GPU's gain is lost in launches and waiting. */
static constexpr double WORTH_A_TRIP = 0.001;

/* Seconds that a GPU may lose in all, before "auto" stops using it. */
static constexpr double PATIENCE = 0.25;

static bool take_device(struct cistern_backend *backend)
{
    if (!cistern_claim_device(backend, !backend->automatic))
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
    return cistern_release_device(backend);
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

    while (going && !cistern_nursery_done(&nursery) &&
           (going = cistern_claim_device(backend, true))) {
        status = cistern_nursery_step(&nursery, err);
        going = cistern_release_device(backend) && status == CISTERN_OK;
    }
    cistern_nursery_release(&nursery);
    CISTERN_TRY(status);
    if (!going)
        CISTERN_TRY(cistern_grow_on_cpu(planting, err));
    cistern_backend_count_batch(backend, going);
    *on_device = going;
    return cistern_planting_finish(planting, err);
}
