/* Trains the spatial pooler. Columns start on rows of the sample. In each round every row goes to
 * its nearest column (inhibition), columns that rarely win are given rows (boosting), and every
 * column moves to the mean of its rows (adaptation).
 *
 * Boosting changes where columns go, not how they compete: a lasting handicap would make a query's
 * nearest columns differ from those that hold its neighbours. */
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "hash/columns.h"
#include "hash/train.h"

enum {
    ROUNDS = 10,
    ROUGH_ROUNDS = 6, /* The first ones, on part of the sample. */
    ROUGH_ROWS_PER_COLUMN = 28,
    SETTLING_ROUNDS = 2, /* The last ones, without boosting. */
    ROWS_PER_COLUMN = 96,
    SAMPLE_BYTES = 128 << 20, /* Any OpenCL device allows a buffer of this size. */
    UNEVEN = 4,               /* A column is boosted if another wins this many times as often. */
    FULL_WEIGHT = 1 << 20,
    ROW_GRAIN = 8 * CISTERN_BLOCK,
    COLUMN_GRAIN = CISTERN_PANEL /* Columns of one panel share cache lines. */
};

#define NO_COLUMN UINT32_MAX

cistern_status cistern_lesson_init(struct cistern_lesson *lesson, struct cistern_model *model,
                                   size_t n, cistern_error *err)
{
    size_t depth = cistern_padded_dim(model->shape.dim), columns = model->index.hashes;

    *lesson = (struct cistern_lesson){
        .model = model,
        .n = n,
        .n_sampled = n,
        .codes = cistern_array_new(nullptr, n, depth, err),
        .steps = cistern_array_new(nullptr, n, sizeof *lesson->steps, err),
        .winners = cistern_array_new(nullptr, n, sizeof *lesson->winners, err),
        .members = cistern_array_new(nullptr, n, sizeof *lesson->members, err),
        .starts = cistern_array_new(nullptr, columns + 1, sizeof *lesson->starts, err),
        .weights = cistern_array_new(nullptr, n, sizeof *lesson->weights, err),
        .units = cistern_array_new(nullptr, columns, sizeof *lesson->units, err),
        .sums = cistern_array_new(nullptr, columns * depth, sizeof *lesson->sums, err),
    };
    return lesson->codes && lesson->steps && lesson->winners && lesson->members && lesson->starts &&
                   lesson->weights && lesson->units && lesson->sums
               ? CISTERN_OK
               : CISTERN_ENOMEM;
}

void cistern_lesson_free(struct cistern_lesson *lesson)
{
    void *arrays[] = { lesson->codes,  lesson->steps,   lesson->winners, lesson->members,
                       lesson->starts, lesson->weights, lesson->units,   lesson->sums };

    for (size_t i = 0; i < CISTERN_COUNT(arrays); i++)
        cistern_array_free(arrays[i]);
}

/* A counting sort of the rows by their winners. */
static void group_members(struct cistern_lesson *lesson)
{
    uint32_t columns = lesson->model->index.hashes, *starts = lesson->starts;

    memset(starts, 0, (columns + 1) * sizeof *starts);
    for (size_t row = 0; row < lesson->n; row++)
        if (lesson->winners[row] != NO_COLUMN)
            starts[lesson->winners[row]]++;
    for (uint32_t column = 0; column < columns; column++)
        starts[column + 1] += starts[column];
    for (size_t row = lesson->n; row-- > 0;)
        if (lesson->winners[row] != NO_COLUMN)
            lesson->members[--starts[lesson->winners[row]]] = (uint32_t)row;
}

static uint32_t wins(const struct cistern_lesson *lesson, uint32_t column)
{
    return lesson->starts[column + 1] - lesson->starts[column];
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* The two halves have nearly the same mean, and later rounds draw the two columns apart. */
static void share_rows(struct cistern_lesson *lesson, uint32_t idle, uint32_t busy)
{
    for (uint32_t i = lesson->starts[idle]; i < lesson->starts[idle + 1]; i++)
        lesson->winners[lesson->members[i]] = NO_COLUMN;
    for (uint32_t i = lesson->starts[busy] + 1; i < lesson->starts[busy + 1]; i += 2)
        lesson->winners[lesson->members[i]] = idle;
}

cistern_status cistern_pooler_boost(struct cistern_lesson *lesson, cistern_error *err)
{
    uint32_t columns = lesson->model->index.hashes;
    uint64_t *by_wins = malloc(columns * sizeof *by_wins);

    if (!by_wins)
        return cistern_no_memory(err);
    group_members(lesson);
    for (uint32_t column = 0; column < columns; column++)
        by_wins[column] = (uint64_t)wins(lesson, column) << 32 | column;
    qsort(by_wins, columns, sizeof *by_wins, ascending);
    for (uint32_t i = 0; i < columns / 2; i++) {
        uint32_t idle = (uint32_t)by_wins[i], busy = (uint32_t)by_wins[columns - 1 - i];

        if (wins(lesson, busy) <= CISTERN_MAX(1, UNEVEN * wins(lesson, idle)))
            break;
        share_rows(lesson, idle, busy);
    }
    free(by_wins);
    return CISTERN_OK;
}

/* Each column has its own unit, so that its sums are whole numbers at any scale. */
static cistern_status weigh_members(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct cistern_lesson *lesson = context;

    for (size_t column = begin; column < end; column++) {
        uint32_t first = lesson->starts[column], last = lesson->starts[column + 1];
        float largest = 0;

        for (uint32_t i = first; i < last; i++)
            largest = CISTERN_MAX(largest, lesson->steps[lesson->members[i]]);
        for (uint32_t i = first; i < last; i++)
            lesson->weights[i] =
                (int32_t)(lesson->steps[lesson->members[i]] / largest * FULL_WEIGHT);
        lesson->units[column] = largest / FULL_WEIGHT;
    }
    return CISTERN_OK;
}

static cistern_status add_up(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct cistern_lesson *lesson = context;
    const struct cistern_hashing_kernels *kernels = cistern_hashing_for(lesson->model->isa);
    size_t depth = cistern_padded_dim(lesson->model->shape.dim);

    for (size_t column = begin; column < end; column++) {
        int64_t *sums = memset(lesson->sums + column * depth, 0, depth * sizeof *sums);

        for (size_t i = lesson->starts[column]; i < lesson->starts[column + 1]; i++) {
            /* Reading past the last member stays within the array's slack. */
            const int8_t *soon = lesson->codes + lesson->members[i + 4] * depth;

            for (size_t line = 0; line < depth; line += 64)
                __builtin_prefetch(soon + line);
            kernels->accumulate(sums, lesson->codes + lesson->members[i] * depth,
                                lesson->weights[i], depth);
        }
    }
    return CISTERN_OK;
}

static cistern_status move_columns(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct cistern_lesson *lesson = context;
    size_t depth = cistern_padded_dim(lesson->model->shape.dim);
    float mean[CISTERN_MAX_DIM];

    for (uint32_t column = (uint32_t)begin; column < end; column++) {
        double per_sum;

        if (wins(lesson, column) == 0)
            continue;
        per_sum = (double)lesson->units[column] / wins(lesson, column);
        for (size_t i = 0; i < depth; i++)
            mean[i] = (float)((double)lesson->sums[column * depth + i] * per_sum);
        cistern_pooler_place(lesson->model, column, mean);
    }
    return CISTERN_OK;
}

cistern_status cistern_pooler_adapt(struct cistern_lesson *lesson,
                                    const struct cistern_training *training, cistern_error *err)
{
    const struct cistern_tutor *tutor = training->tutor;
    struct cistern_team *team = training->team;
    size_t columns = lesson->model->index.hashes;

    group_members(lesson);
    CISTERN_TRY(cistern_parallel(team, columns, COLUMN_GRAIN, weigh_members, lesson, err));
    if (!tutor || !tutor->add_up(tutor->context, lesson))
        CISTERN_TRY(cistern_parallel(team, columns, COLUMN_GRAIN, add_up, lesson, err));
    return cistern_parallel(team, columns, COLUMN_GRAIN, move_columns, lesson, err);
}

static cistern_status inhibit(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct cistern_lesson *lesson = context;
    size_t depth = cistern_padded_dim(lesson->model->shape.dim);

    cistern_pooler_inhibit(lesson->winners + begin, lesson->model, lesson->codes + begin * depth,
                           lesson->steps + begin, end - begin);
    return CISTERN_OK;
}

struct sampling {
    const struct cistern_lesson *lesson; /* Whose `members` are rows of the points, for now. */
    const struct cistern_points *points;
};

static cistern_status quantise_sample(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct sampling *sampling = context;
    const struct cistern_lesson *lesson = sampling->lesson;
    size_t depth = cistern_padded_dim(lesson->model->shape.dim);

    for (size_t i = begin; i < end; i++) {
        struct cistern_point point = cistern_point_at(sampling->points, lesson->members[i]);

        lesson->steps[i] = cistern_dense_encode(lesson->codes + i * depth, lesson->model, &point);
    }
    return CISTERN_OK;
}

static cistern_status run_rounds(struct cistern_lesson *lesson,
                                 const struct cistern_training *training, cistern_error *err)
{
    const struct cistern_tutor *tutor = training->tutor;
    struct sampling sampling = { lesson, training->points };
    size_t rough_rows = (size_t)ROUGH_ROWS_PER_COLUMN * lesson->model->index.hashes;

    cistern_sample_rows(lesson->members, lesson->n, training->points->n, lesson->model->seed);
    CISTERN_TRY(
        cistern_parallel(training->team, lesson->n, ROW_GRAIN, quantise_sample, &sampling, err));
    for (uint32_t row = 0; row < lesson->n; row++)
        lesson->winners[row] = row < lesson->model->index.hashes ? row : NO_COLUMN;
    CISTERN_TRY(cistern_pooler_adapt(lesson, training, err));

    for (int round = 0; round < ROUNDS; round++) {
        lesson->n =
            round < ROUGH_ROUNDS ? CISTERN_MIN(rough_rows, lesson->n_sampled) : lesson->n_sampled;
        if (!tutor || !tutor->inhibit(tutor->context, lesson))
            CISTERN_TRY(
                cistern_parallel(training->team, lesson->n, ROW_GRAIN, inhibit, lesson, err));
        if (round < ROUNDS - SETTLING_ROUNDS)
            CISTERN_TRY(cistern_pooler_boost(lesson, err));
        CISTERN_TRY(cistern_pooler_adapt(lesson, training, err));
    }
    return CISTERN_OK;
}

cistern_status cistern_pooler_train(const struct cistern_training *training, cistern_error *err)
{
    struct cistern_model *model = training->model;
    size_t wanted = CISTERN_MIN((size_t)ROWS_PER_COLUMN * model->index.hashes,
                                SAMPLE_BYTES / cistern_padded_dim(model->shape.dim));
    struct cistern_lesson lesson;
    cistern_status status =
        cistern_lesson_init(&lesson, model, CISTERN_MIN(wanted, training->points->n), err);

    if (status == CISTERN_OK)
        status = run_rounds(&lesson, training, err);
    cistern_lesson_free(&lesson);
    return status;
}
