/* The pooler's heavy steps on a device. The sample goes up once; each round sends only the columns
 * and who belongs to them. Other batches may run between two steps. */
#include "backend/steps.h"
#include "hash/columns.h"

void cistern_send_columns(struct cistern_opencl *cl, const struct cistern_model *model)
{
    const struct cistern_columns *columns = model->state;
    const struct cistern_matrix *matrix = &columns->matrix;

    cistern_opencl_write(cl, &cl->weights, matrix->weights, cistern_matrix_bytes(matrix));
    cistern_opencl_write(cl, &cl->columns, columns->scales,
                         2 * sizeof(float) * matrix->panels * CISTERN_PANEL);
}

void cistern_launch_inhibit(struct cistern_opencl *cl, const struct cistern_model *model,
                            const struct cistern_device_buffer *codes,
                            const struct cistern_device_buffer *steps, size_t n)
{
    const struct cistern_columns *columns = model->state;
    struct cistern_launch launch = {
        CISTERN_POOLER_INHIBIT,
        n,
        { &cl->keys, codes, steps, &cl->weights, &cl->columns },
        { (cl_uint)n, columns->matrix.depth, columns->matrix.panels },
    };

    cistern_opencl_launch(cl, &launch);
}

static void send_sample(struct cistern_device_sample *sample, const struct cistern_lesson *lesson)
{
    if (sample->codes.memory)
        return;
    cistern_opencl_write(sample->cl, &sample->codes, lesson->codes,
                         lesson->n_sampled * cistern_padded_dim(lesson->model->shape.dim));
    cistern_opencl_write(sample->cl, &sample->steps, lesson->steps,
                         lesson->n_sampled * sizeof(float));
}

bool cistern_inhibit_on_device(void *context, const struct cistern_lesson *lesson)
{
    struct cistern_device_sample *sample = context;
    struct cistern_opencl *cl = sample->cl;
    size_t bytes = lesson->n * sizeof *lesson->winners;

    send_sample(sample, lesson);
    cistern_send_columns(cl, lesson->model);
    cl->model_id = 0; /* These columns are about to move. */
    cistern_opencl_reserve(cl, &cl->keys, bytes);
    cistern_launch_inhibit(cl, lesson->model, &sample->codes, &sample->steps, lesson->n);
    cistern_opencl_read(cl, lesson->winners, nullptr, &cl->keys, bytes);
    return cistern_opencl_finish(cl);
}

static void add_up_tile(struct cistern_device_sample *sample, const struct cistern_lesson *lesson,
                        size_t first, size_t n_columns)
{
    struct cistern_opencl *cl = sample->cl;
    size_t depth = cistern_padded_dim(lesson->model->shape.dim);
    size_t bytes = n_columns * depth * sizeof *lesson->sums;
    struct cistern_launch launch = {
        CISTERN_POOLER_ADD_UP,
        n_columns * depth,
        { &cl->work, &sample->codes, &cl->heads, &cl->bodies, &sample->starts },
        { (cl_uint)n_columns, (cl_uint)depth },
    };

    cistern_opencl_write(cl, &sample->starts, lesson->starts + first,
                         (n_columns + 1) * sizeof *lesson->starts);
    cistern_opencl_reserve(cl, &cl->work, bytes);
    cistern_opencl_launch(cl, &launch);
    cistern_opencl_read(cl, lesson->sums + first * depth, nullptr, &cl->work, bytes);
}

bool cistern_add_up_on_device(void *context, const struct cistern_lesson *lesson)
{
    struct cistern_device_sample *sample = context;
    struct cistern_opencl *cl = sample->cl;
    size_t columns = lesson->model->index.hashes;
    size_t each = cistern_padded_dim(lesson->model->shape.dim) * sizeof *lesson->sums;
    size_t tile = CISTERN_MAX(1, cl->tile_bytes / each);

    send_sample(sample, lesson);
    cistern_opencl_write(cl, &cl->heads, lesson->members, lesson->n * sizeof *lesson->members);
    cistern_opencl_write(cl, &cl->bodies, lesson->weights, lesson->n * sizeof *lesson->weights);
    for (size_t first = 0; first < columns; first += tile)
        add_up_tile(sample, lesson, first, CISTERN_MIN(tile, columns - first));
    return cistern_opencl_finish(cl);
}

void cistern_device_sample_release(struct cistern_device_sample *sample)
{
    cistern_opencl_release(sample->cl, &sample->codes);
    cistern_opencl_release(sample->cl, &sample->steps);
    cistern_opencl_release(sample->cl, &sample->starts);
}
