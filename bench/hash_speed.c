/* Usage: hash_speed [DEVICE [THREADS [ROWS]]]
 *
 * Times each hash family on the CPU's cores and on an OpenCL device, from ordinary memory to
 * ordinary memory, and checks that both give the same bits. The work does not depend on the values,
 * so they are random. Each time is the best of three. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/backend.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/util.h"
#include "mix.h"

struct job {
    const char *name;
    cistern_settings settings;
    uint32_t size; /* Values or tokens a row. */
};

static const struct job jobs[] = {
    { "srp 128 to 384 bits",
      { CISTERN_DENSE, 128, CISTERN_EUCLIDEAN, .index = { "srp", 16, 24 } },
      128 },
    { "srp 768 to 256 bits",
      { CISTERN_DENSE, 768, CISTERN_EUCLIDEAN, .index = { "srp", 8, 32 } },
      768 },
    { "srp 768 to 1024 bits",
      { CISTERN_DENSE, 768, CISTERN_EUCLIDEAN, .index = { "srp", 32, 32 } },
      768 },
    { "srp 50 sparse to 384 bits",
      { CISTERN_SPARSE, 0, CISTERN_COSINE, .index = { "srp", 16, 24 } },
      50 },
    { "minhash 20 to 16 x 5",
      { CISTERN_SET, 0, CISTERN_JACCARD, .index = { "minhash", 16, 5 } },
      20 },
    { "minhash 200 to 128 x 4",
      { CISTERN_SET, 0, CISTERN_JACCARD, .index = { "minhash", 128, 4 } },
      200 },
    { "pooler 128 to 3072",
      { CISTERN_DENSE, 128, CISTERN_EUCLIDEAN, .index = { "pooler", 1, 3072 } },
      128 },
    { "pooler 384 to 1024",
      { CISTERN_DENSE, 384, CISTERN_EUCLIDEAN, .index = { "pooler", 1, 1024 } },
      384 },
};

struct result {
    uint64_t model;
    uint32_t *keys;
    double train_seconds, hash_seconds;
};

static cistern_error err;

static void require(bool success)
{
    if (success)
        return;
    fprintf(stderr, "hash_speed: %s\n", err.message);
    exit(EXIT_FAILURE);
}

static void *array_of(size_t count, size_t size)
{
    void *array = cistern_array_new(nullptr, count, size, &err);

    require(array != nullptr);
    return array;
}

static struct cistern_points random_points(const struct job *job, size_t n)
{
    bool dense = job->settings.type == CISTERN_DENSE;
    float *values = array_of(n * job->size, sizeof *values);
    uint64_t *tokens = dense ? nullptr : array_of(n * job->size, sizeof *tokens);
    uint64_t *offsets = dense ? nullptr : array_of(n + 1, sizeof *offsets);

    for (size_t i = 0; i < n * job->size; i++)
        values[i] = (float)(int32_t)cistern_mix(i) * 0x1p-31F;
    for (size_t i = 0; !dense && i < n * job->size; i++)
        tokens[i] = i;
    for (size_t row = 0; !dense && row <= n; row++)
        offsets[row] = row * job->size;
    return (struct cistern_points){ n, job->settings.dim, offsets, values, tokens };
}

static struct result measure(struct cistern_backend *backend, struct cistern_team *team,
                             const struct job *job, const struct cistern_points *points)
{
    struct cistern_shape shape = { job->settings.type, job->settings.metric, job->settings.dim };
    struct result result = { 0, array_of(points->n * job->settings.index.tables, sizeof(uint32_t)),
                             INFINITY, INFINITY };

    for (int repeat = 0; repeat < 3; repeat++) {
        struct cistern_model *model;
        double start, trained;

        require(!cistern_model_new(&model, &job->settings, &shape, points->n, &err));
        start = cistern_now();
        require(!cistern_backend_train(backend, model, points, team, &err));
        trained = cistern_now();
        require(!cistern_backend_hash(backend, result.keys, nullptr, model, points, team, &err));
        result.hash_seconds = fmin(result.hash_seconds, cistern_now() - trained);
        result.train_seconds = fmin(result.train_seconds, trained - start);
        result.model = model->id;
        cistern_model_free(model);
    }
    return result;
}

static bool compare(struct cistern_backend *cpu, struct cistern_backend *device,
                    struct cistern_team *team, const struct job *job, size_t n)
{
    struct cistern_points points = random_points(job, n);
    struct result a = measure(cpu, team, job, &points), b = measure(device, team, job, &points);
    bool same = a.model == b.model &&
                memcmp(a.keys, b.keys, n * job->settings.index.tables * sizeof *a.keys) == 0;
    const void *arrays[] = { a.keys, b.keys, points.offsets, points.values, points.tokens };

    printf("%-26s %10.2f %10.2f %10.1f %10.1f  %s\n", job->name, (double)n / a.hash_seconds / 1e6,
           (double)n / b.hash_seconds / 1e6, a.train_seconds * 1e3, b.train_seconds * 1e3,
           same ? "same" : "DIFFERENT");
    for (size_t i = 0; i < CISTERN_COUNT(arrays); i++)
        cistern_array_free((void *)arrays[i]);
    return same;
}

static void print_line(void *context, const char *line)
{
    fprintf(context, "%s\n", line);
}

int main(int argc, char **argv)
{
    unsigned threads =
        argc > 2 ? (unsigned)strtoul(argv[2], nullptr, 10) : cistern_machine_cores("");
    size_t n = argc > 3 ? strtoul(argv[3], nullptr, 10) : 100000;
    struct cistern_log log = { print_line, stderr };
    struct cistern_backend *cpu, *device;
    struct cistern_team *team;
    cistern_info info;
    bool same = true;

    require(!cistern_team_new(&team, threads, false, &err));
    require(!cistern_backend_new(&cpu, "cpu", &log, &err));
    require(!cistern_backend_new(&device, argc > 1 ? argv[1] : "opencl", &log, &err));
    cistern_backend_describe(device, &info);
    printf("%zu rows; CPU: %u threads, %s; device: %s\n", n, threads,
           cistern_isa_name(cistern_isa_best()), info.device ? info.device->name : "none");
    printf("%-26s %21s %21s\n", "", "million rows a second", "ms to train");
    printf("%-26s %10s %10s %10s %10s  bits\n", "", "CPU", "device", "CPU", "device");
    for (size_t i = 0; i < CISTERN_COUNT(jobs); i++)
        same &= compare(cpu, device, team, &jobs[i], n);
    cistern_backend_describe(device, &info);
    cistern_backend_free(device);
    cistern_backend_free(cpu);
    cistern_team_free(team);
    return same && info.device_fallbacks == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
