/* Hashing and training on a real OpenCL device. */
#include <signal.h>

#include "backend/backend.h"
#include "support/driver.h"
#include "support/hashing.h"

static struct cistern_backend *open_backend(const char *device)
{
    struct cistern_backend *backend = nullptr;
    cistern_error err;

    driver.log_lines = 0;
    if (cistern_backend_new(&backend, device, &(struct cistern_log){ note }, &err) != CISTERN_OK)
        fail_msg("%s", err.message);
    return backend;
}

static cistern_info info_of(struct cistern_backend *backend)
{
    cistern_info info = {};

    cistern_backend_describe(backend, &info);
    return info;
}

/* Trains and hashes, checks both against the plain functions, and says if a device hashed. */
static bool assert_right(struct cistern_backend *backend, const struct awkward *sizes)
{
    struct batch batch = random_batch(sizes->settings.type, sizes->n_rows, sizes->size, 11);
    struct cistern_model *plain = new_model(sizes->settings, sizes->n_rows);
    struct cistern_model *model = new_model(sizes->settings, sizes->n_rows);
    size_t bytes = sizeof(uint32_t) * sizes->n_rows * model->index.tables;
    uint32_t *keys = hash_all(model, &batch.points), *expected;
    bool on_device;

    train(plain, &batch.points);
    expected = hash_all(plain, &batch.points);
    memset(keys, 0xa5, bytes);
    assert_int_equal(cistern_backend_train(backend, model, &batch.points, nullptr, nullptr),
                     CISTERN_OK);
    assert_int_equal(model->id, plain->id);
    assert_int_equal(
        cistern_backend_hash(backend, keys, &on_device, model, &batch.points, nullptr, nullptr),
        CISTERN_OK);
    assert_memory_equal(keys, expected, bytes);
    free(keys);
    free(expected);
    cistern_model_free(plain);
    cistern_model_free(model);
    free_batch(&batch);
    return on_device;
}

static void opencl_takes_every_batch_and_gives_the_same_bits(void **)
{
    struct cistern_backend *backend = open_backend("opencl");
    struct sigaction handler;

    for (const struct awkward *sizes = awkward_cases; sizes->settings.type; sizes++)
        assert_true(assert_right(backend, sizes));
    assert_int_equal(driver.log_lines, 0);
    assert_int_equal(info_of(backend).cpu_batches, 0);
    assert_true(info_of(backend).device && info_of(backend).device_memory > 0);
    sigaction(SIGUSR1, nullptr, &handler);
    assert_true(handler.sa_handler == SIG_DFL); /* PoCL would have taken it. */
    cistern_backend_free(backend);
}

/* With buffers of 64 KiB at most, each of these takes several tiles. */
static const struct awkward tiled[] = {
    { { CISTERN_DENSE, 100, CISTERN_EUCLIDEAN, .index = { "srp" } }, 100, 200 },
    { { CISTERN_DENSE, 100, CISTERN_EUCLIDEAN, .index = { "pooler", 1, 45 } }, 100, 500 },
    { { CISTERN_SPARSE, 0, CISTERN_COSINE }, 3000, 20 },
    { { CISTERN_SET, 0, CISTERN_JACCARD }, 3000, 20 },
};

static void a_batch_is_tiled_to_fit_a_small_device(void **)
{
    struct cistern_backend *backend;

    driver.largest_buffer = 64 << 10;
    backend = open_backend("opencl:0");
    for (size_t i = 0; i < CISTERN_COUNT(tiled); i++) {
        driver.launches = 0;
        assert_true(assert_right(backend, &tiled[i]));
        assert_true(driver.launches > 4);
    }
    cistern_backend_free(backend);
}

/* False if the work ended before that call. */
static bool survives_failure(const struct awkward *sizes, long call)
{
    struct cistern_backend *backend = open_backend("opencl");
    bool on_device, failed;

    driver.fails_in = call;
    on_device = assert_right(backend, sizes);
    failed = driver.fails_in == 0;
    driver.fails_in = 0;
    assert_true(on_device != failed && assert_right(backend, sizes) != failed);
    assert_int_equal(driver.log_lines, failed);
    assert_int_equal(info_of(backend).device_fallbacks, failed);
    assert_true(!failed || (!info_of(backend).device && info_of(backend).device_memory == 0));
    cistern_backend_free(backend);
    return failed;
}

static void an_error_in_mid_batch_costs_one_log_line_and_no_answer(void **)
{
    long call = 1;

    driver.largest_buffer = 64 << 10;
    while (survives_failure(&tiled[0], call))
        call++;
    assert_true(call > 15);
    for (call = 1; call < 30; call += 4)
        assert_true(survives_failure(&tiled[1], call));
}

static void assert_auto_falls_back_and_opencl_refuses(const char *cause)
{
    struct cistern_backend *backend = open_backend("auto");
    cistern_error err;

    assert_false(assert_right(backend, &tiled[0]));
    assert_null(info_of(backend).device);
    assert_int_equal(driver.log_lines, 1);
    assert_non_null(strstr(driver.line, cause));
    cistern_backend_free(backend);
    assert_int_equal(cistern_backend_new(&backend, "opencl", nullptr, &err), CISTERN_EDEVICE);
    assert_non_null(strstr(err.message, cause));
}

static void without_a_platform_only_auto_starts(void **)
{
    driver.no_platform = true;
    assert_auto_falls_back_and_opencl_refuses("no OpenCL");
}

static void after_a_failed_build_only_auto_starts(void **)
{
    driver.is_gpu = driver.bad_source = true;
    assert_auto_falls_back_and_opencl_refuses("clBuildProgram");
}

static void after_a_failed_self_test_only_auto_starts(void **)
{
    driver.is_gpu = driver.spoils_results = true;
    assert_auto_falls_back_and_opencl_refuses("self-test");
}

static void auto_takes_only_a_gpu_and_only_where_it_pays(void **)
{
    static const struct awkward heavy = {
        { CISTERN_SPARSE, 0, CISTERN_COSINE, .index = { "srp", 64, 32 } }, 200, 300
    };
    struct cistern_backend *backend = open_backend("auto");
    cistern_device device;

    assert_int_equal(cistern_devices(&device, 1), 1);
    assert_true(!device.automatic && !info_of(backend).device);
    cistern_backend_free(backend);

    driver.is_gpu = true;
    backend = open_backend("auto");
    assert_false(assert_right(backend, &tiled[0]));
    assert_int_equal(driver.log_lines, 0);
    driver.dawdles = true;
    assert_true(assert_right(backend, &heavy));
    assert_false(assert_right(backend, &heavy));
    assert_non_null(strstr(driver.line, "slower"));
    cistern_backend_free(backend);
}

static void a_device_that_does_not_exist_is_refused(void **)
{
    static const char *const misspelt[] = { "", "gpu", "opencl:", "opencl:-1", "opencl:0x" };
    struct cistern_backend *backend;

    for (size_t i = 0; i < CISTERN_COUNT(misspelt); i++)
        assert_int_equal(cistern_backend_new(&backend, misspelt[i], nullptr, nullptr),
                         CISTERN_EINVAL);
    assert_int_equal(cistern_backend_new(&backend, "opencl:99", nullptr, nullptr), CISTERN_EDEVICE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(opencl_takes_every_batch_and_gives_the_same_bits, mend_driver),
        cmocka_unit_test_setup(a_batch_is_tiled_to_fit_a_small_device, mend_driver),
        cmocka_unit_test_setup(an_error_in_mid_batch_costs_one_log_line_and_no_answer, mend_driver),
        cmocka_unit_test_setup(without_a_platform_only_auto_starts, mend_driver),
        cmocka_unit_test_setup(after_a_failed_build_only_auto_starts, mend_driver),
        cmocka_unit_test_setup(after_a_failed_self_test_only_auto_starts, mend_driver),
        cmocka_unit_test_setup(auto_takes_only_a_gpu_and_only_where_it_pays, mend_driver),
        cmocka_unit_test_setup(a_device_that_does_not_exist_is_refused, mend_driver),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
