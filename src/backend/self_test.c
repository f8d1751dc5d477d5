/* Before a device gets any work, it must train, hash and search like the CPU, with every family and
 * every type that the family takes. The sizes are small, and fill no panel, word or group evenly.
 */
#include <stdio.h>

#include "backend/forest_step.h"
#include "backend/steps.h"
#include "base/error.h"
#include "mix.h"

enum {
    ROWS = 67,
    DIM = 19,
    TABLES = 5,
    HASHES = 14
};

struct exam {
    float values[ROWS * DIM];
    uint64_t tokens[ROWS * DIM], offsets[ROWS + 1];
    uint32_t expected[ROWS * TABLES], keys[ROWS * TABLES];
    struct cistern_points points;
    struct cistern_model *on_cpu, *on_device;
};

static void make_points(struct exam *exam, cistern_type type)
{
    for (size_t i = 0; i < CISTERN_COUNT(exam->values); i++) {
        exam->values[i] = (float)cistern_below(cistern_random(type, i), 2000) / 7 - 100;
        exam->tokens[i] = i;
    }
    for (size_t row = 0; row < ROWS; row++)
        exam->offsets[row + 1] = exam->offsets[row] + 1 + row % DIM;
    exam->points = (struct cistern_points){ .n = ROWS, .values = exam->values };
    if (type == CISTERN_DENSE) {
        exam->points.dim = DIM;
    } else {
        exam->points.offsets = exam->offsets;
        exam->points.tokens = exam->tokens;
    }
}

static cistern_status make_models(struct exam *exam, const struct cistern_family *family,
                                  cistern_type type, cistern_error *err)
{
    bool jaccard = family->metrics >> CISTERN_JACCARD & 1;
    cistern_metric vectors = type == CISTERN_DENSE ? CISTERN_EUCLIDEAN : CISTERN_COSINE;
    struct cistern_shape shape = { type, jaccard ? CISTERN_JACCARD : vectors, exam->points.dim };
    cistern_settings settings = { .type = type, .index = { .tables = TABLES, .hashes = HASHES } };

    snprintf(settings.index.family, sizeof settings.index.family, "%s", family->info.name);
    CISTERN_TRY(cistern_model_new(&exam->on_cpu, &settings, &shape, ROWS, err));
    return cistern_model_new(&exam->on_device, &settings, &shape, ROWS, err);
}

static cistern_status sit(struct cistern_opencl *cl, struct exam *exam, cistern_error *err)
{
    struct cistern_device_sample sample = { .cl = cl };
    struct cistern_tutor tutor = { cistern_inhibit_on_device, cistern_add_up_on_device, &sample };
    const struct cistern_points *points = &exam->points;
    cistern_status status = cistern_model_train(
        &(struct cistern_training){ exam->on_device, points, nullptr, &tutor }, err);

    cistern_device_sample_release(&sample);
    CISTERN_TRY(status);
    CISTERN_TRY(cistern_model_train(&(struct cistern_training){ exam->on_cpu, points }, err));
    CISTERN_TRY(
        cistern_hash_on_cpu(&(struct cistern_batch){ exam->expected, exam->on_cpu, points }, err));
    CISTERN_TRY(cistern_hash_on_device(
        cl, &(struct cistern_batch){ exam->keys, exam->on_cpu, points }, err));
    if (cistern_opencl_ok(cl) && (exam->on_device->id != exam->on_cpu->id ||
                                  memcmp(exam->keys, exam->expected, sizeof exam->keys) != 0))
        snprintf(cl->failure, sizeof cl->failure, "its self-test gave wrong %s hashes",
                 exam->on_cpu->family->info.name);
    return cistern_examine_search(cl, exam->on_cpu, points, exam->expected, err);
}

static cistern_status examine(struct cistern_opencl *cl, const struct cistern_family *family,
                              cistern_type type, cistern_error *err)
{
    struct exam exam = {};
    cistern_status status;

    make_points(&exam, type);
    status = make_models(&exam, family, type, err);
    if (status == CISTERN_OK)
        status = sit(cl, &exam, err);
    cistern_model_free(exam.on_cpu);
    cistern_model_free(exam.on_device);
    return status;
}

cistern_status cistern_self_test(struct cistern_opencl *cl, cistern_error *err)
{
    const struct cistern_family *family;

    for (size_t i = 0; (family = cistern_family_row(i)); i++)
        for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++)
            if (family->info.types >> type & 1 && !family->needs_labels && cistern_opencl_ok(cl))
                CISTERN_TRY(examine(cl, family, type, err));
    return cistern_examine_forest(cl, err);
}
