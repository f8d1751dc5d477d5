/* kill -9 at random moments. A child process works through a script for each of two collections,
 * a thread each. Afterwards each must be as it was after the last step that was acknowledged, or
 * after the whole of the next. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/client.h"

enum {
    WRITERS = 2,
    IDS = 12000,
    RESTORED = 6000, /* The snapshot holds the ids below this, numbered from 1. */
    LARGEST_BATCH = 1500
};

enum action {
    OPEN,
    UPSERT,
    DELETE,
    OPTIMIZE,
    RESTORE,
    ACTIONS
};

struct step {
    enum action action;
    uint64_t first, end, number;
};

/* In memory that parent and child share. */
struct writer {
    const char *name;
    cistern_type type;
    struct bytes snapshot;
    cistern *db;
    atomic_size_t acknowledged; /* Steps, over all rounds. */
    atomic_int doing;

    size_t modelled; /* The steps that `numbers` has been through. */
    uint64_t numbers[IDS];
};

static struct step step_at(const struct writer *writer, size_t position)
{
    static const enum action mix[] = { UPSERT, UPSERT, UPSERT, UPSERT, UPSERT,   UPSERT,
                                       UPSERT, DELETE, DELETE, DELETE, OPTIMIZE, RESTORE };
    uint64_t random = position * 8 + writer->type;
    struct step step = { .action = mix[random_below(&random, sizeof mix / sizeof *mix)] };

    step.first = random_below(&random, IDS - LARGEST_BATCH);
    step.end = step.first + 1 + random_below(&random, position % 2 ? LARGEST_BATCH : 5);
    step.number = IDS + position * LARGEST_BATCH;
    return step;
}

/* ---- The child ---- */

static cistern_status perform(const struct writer *writer, struct step step, cistern_error *err)
{
    size_t deleted;

    switch (step.action) {
    case UPSERT:
        return upsert_samples(writer->db, writer->name, writer->type, step.first, step.end,
                              step.number, err);
    case DELETE:
        return delete_ids(writer->db, &deleted, writer->name, step.first, step.end, err);
    case OPTIMIZE:
        return cistern_optimize(writer->db, writer->name, err);
    default:
        return restore_snapshot(writer->db, writer->name, writer->snapshot, err);
    }
}

static void *follow_script(void *context)
{
    for (struct writer *writer = context;; writer->acknowledged++) {
        struct step step = step_at(writer, writer->acknowledged);

        writer->doing = step.action;
        assert_ok(perform(writer, step, &err));
    }
    return nullptr;
}

static void work_until_killed(struct writer *writers, const char *folder)
{
    pthread_t thread;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    abort_on_failure();
    writers[0].db = writers[1].db = open_cistern(folder);
    pthread_create(&thread, nullptr, follow_script, &writers[1]);
    follow_script(&writers[0]);
}

/* ---- The parent ---- */

static void model_step(struct writer *writer, struct step step)
{
    if (step.action == RESTORE)
        for (uint64_t id = 0; id < IDS; id++)
            writer->numbers[id] = id < RESTORED ? id + 1 : 0;
    if (step.action == UPSERT || step.action == DELETE)
        for (uint64_t id = step.first; id < step.end; id++)
            writer->numbers[id] = step.action == UPSERT ? step.number + id - step.first : 0;
}

static void check_survivor(struct writer *writer, cistern *db)
{
    static uint64_t found[IDS];
    size_t acknowledged = writer->acknowledged;

    export_numbers(db, found, IDS, writer->name);
    while (writer->modelled < acknowledged)
        model_step(writer, step_at(writer, writer->modelled++));
    if (memcmp(found, writer->numbers, sizeof found) != 0)
        model_step(writer, step_at(writer, writer->modelled++));
    if (memcmp(found, writer->numbers, sizeof found) != 0)
        fail_with("%s is neither as after step %zu nor as after the next", writer->name,
                  acknowledged);
    writer->acknowledged = writer->modelled;
}

static void prepare(struct writer *writer, cistern *db, const char *name, cistern_type type)
{
    writer->name = name;
    writer->type = type;
    assert_ok(upsert_samples(db, name, type, 0, RESTORED, 1, &err));
    assert_ok(take_snapshot(db, &writer->snapshot, name, &err));
    model_step(writer, (struct step){ .action = RESTORE });
}

/* Most rounds wait for the child to open the store, however slow the machine is. */
static void run_and_kill(struct writer *writers, const char *folder, uint64_t *random)
{
    int status;

    writers[0].doing = writers[1].doing = OPEN;
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child)
        work_until_killed(writers, folder);

    bool early = random_below(random, 8) == 0;
    for (int waited = 0; !early && writers[0].doing == OPEN && waited < 30000; waited++)
        usleep(1000);
    usleep((useconds_t)random_below(random, early ? 10000 : 200000));
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void a_kill_loses_no_acknowledged_write_and_leaves_no_half_batch(void **folder)
{
    struct writer *writers = mmap(nullptr, WRITERS * sizeof *writers, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct path data = path_in(*folder, "data"), copy = path_in(*folder, "copy");
    size_t caught[ACTIONS] = {}, rounds = effort(8, 200);
    uint64_t random = 1;
    cistern *db = open_cistern(data.text);

    prepare(&writers[0], db, "vectors", CISTERN_DENSE);
    prepare(&writers[1], db, "texts", CISTERN_TEXT);
    cistern_close(db);
    for (size_t round = 0; round < rounds; round++) {
        run_and_kill(writers, data.text, &random);
        copy_folder(copy.text, data.text); /* Leaves the next child a crash to recover from. */
        db = open_cistern(copy.text);
        for (size_t i = 0; i < WRITERS; i++) {
            check_survivor(&writers[i], db);
            caught[writers[i].doing]++;
        }
        cistern_close(db);
    }
    print_message("%zu kills over %zu steps caught writers opening %zu times, upserting %zu, "
                  "deleting %zu, optimizing %zu and restoring %zu\n",
                  rounds, writers[0].modelled + writers[1].modelled, caught[OPEN], caught[UPSERT],
                  caught[DELETE], caught[OPTIMIZE], caught[RESTORE]);
    assert_true(writers[0].modelled > 0);
    for (size_t i = 0; i < WRITERS; i++)
        free(writers[i].snapshot.data);
    munmap(writers, WRITERS * sizeof *writers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_kill_loses_no_acknowledged_write_and_leaves_no_half_batch),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
