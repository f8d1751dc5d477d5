/* The forest's part of the self-test. Its roots have more rows than a jury, and its depth leaves
 * some leaves mixed. */
#include <stdio.h>

#include "backend/forest_step.h"
#include "backend/steps.h"
#include "base/error.h"

enum {
    ROWS = 401,
    DIM = 7,
    TREES = 3,
    DEPTH = 5
};

struct exam {
    float values[ROWS * DIM];
    const float *vectors[ROWS];
    uint16_t classes[ROWS];
    uint32_t expected[ROWS * TREES], keys[ROWS * TREES];
    struct cistern_planting on_cpu, on_device;
    struct cistern_nursery nursery;
};

static cistern_status begin(struct cistern_planting *planting, const struct exam *exam,
                            cistern_error *err)
{
    cistern_settings settings = { CISTERN_DENSE, DIM, .index = { "forest", TREES, DEPTH } };
    struct cistern_shape shape = { CISTERN_DENSE, CISTERN_EUCLIDEAN, DIM };
    static const char names[] = "kind\0true\0false\0\"other\"";

    planting->examples = (struct cistern_examples){
        ROWS, 0, exam->vectors, exam->classes, 3, { names, sizeof names },
    };
    CISTERN_TRY(cistern_model_new(&planting->model, &settings, &shape, 0, err));
    return cistern_planting_begin(planting, err);
}

static cistern_status sit(struct cistern_opencl *cl, struct exam *exam, cistern_error *err)
{
    struct cistern_points points = { ROWS, DIM, .values = exam->values };

    CISTERN_TRY(begin(&exam->on_cpu, exam, err));
    CISTERN_TRY(cistern_grow_on_cpu(&exam->on_cpu, err));
    CISTERN_TRY(cistern_planting_finish(&exam->on_cpu, err));
    CISTERN_TRY(begin(&exam->on_device, exam, err));
    while (!cistern_nursery_done(&exam->nursery) && cistern_opencl_ok(cl))
        CISTERN_TRY(cistern_nursery_step(&exam->nursery, err));
    if (!cistern_opencl_ok(cl))
        return CISTERN_OK;
    CISTERN_TRY(cistern_planting_finish(&exam->on_device, err));

    const struct cistern_model *model = exam->on_cpu.model;
    CISTERN_TRY(
        cistern_hash_on_cpu(&(struct cistern_batch){ exam->expected, model, &points }, err));
    CISTERN_TRY(
        cistern_hash_on_device(cl, &(struct cistern_batch){ exam->keys, model, &points }, err));
    if (cistern_opencl_ok(cl) && (exam->on_device.model->id != model->id ||
                                  memcmp(exam->keys, exam->expected, sizeof exam->keys) != 0))
        snprintf(cl->failure, sizeof cl->failure, "its self-test gave a wrong forest");
    return CISTERN_OK;
}

cistern_status cistern_examine_forest(struct cistern_opencl *cl, cistern_error *err)
{
    struct exam exam = { .nursery = { cl, &exam.on_device } };

    for (size_t row = 0; row < ROWS; row++) {
        exam.vectors[row] = exam.values + row * DIM;
        exam.classes[row] = (uint16_t)(3 * row / ROWS);
        for (size_t i = 0; i < DIM; i++)
            exam.values[row * DIM + i] =
                (float)cistern_below(cistern_random(row, i), 100) + (float)(i * row) / 20;
    }
    cistern_status status = cistern_opencl_ok(cl) ? sit(cl, &exam, err) : CISTERN_OK;

    cistern_nursery_release(&exam.nursery);
    cistern_planting_free(&exam.on_cpu);
    cistern_planting_free(&exam.on_device);
    cistern_model_free(exam.on_cpu.model);
    cistern_model_free(exam.on_device.model);
    return status;
}
