/* The team and the combiner. Only the main thread asserts, as cmocka requires. */
#include <sched.h>

#include "base/combiner.h"
#include "base/error.h"
#include "base/team.h"
#include "unit/claims.h"

enum {
    N_CALLERS = 6,
    N_STEPS = 1000
};

static struct cistern_team *team;

/* Runs `caller` on several threads at once. Each gives NULL if all was well. */
static void run_callers(void *(*caller)(void *))
{
    pthread_t threads[N_CALLERS];

    for (size_t i = 0; i < N_CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], nullptr, caller, threads), 0);
    for (size_t i = 0; i < N_CALLERS; i++) {
        void *complaint;

        pthread_join(threads[i], &complaint);
        assert_null(complaint);
    }
}

static cistern_status visit(void *visits, size_t begin, size_t end, cistern_error *)
{
    for (size_t i = begin; i < end; i++)
        ((char *)visits)[i]++;
    return CISTERN_OK;
}

static void *run_loops(void *complaint)
{
    for (size_t n = 0; n < N_STEPS; n += 13) {
        char visits[N_STEPS + 1] = "";

        if (cistern_parallel(n % 5 ? team : nullptr, n, n % 9, visit, visits, nullptr) !=
                CISTERN_OK ||
            strspn(visits, "\1") != n || visits[n])
            return complaint;
    }
    return nullptr;
}

CLAIM(concurrent_loops_each_visit_every_index_once)
{
    run_callers(run_loops);
}

static cistern_status run_inner_loops(void *context, size_t begin, size_t end, cistern_error *err)
{
    (void)begin, (void)end, (void)context;
    return run_loops(err) ? CISTERN_EINVAL : CISTERN_OK;
}

CLAIM(a_loop_may_run_inside_another)
{
    assert_ok(cistern_parallel(team, 8, 1, run_inner_loops, nullptr, &err));
}

/* Ends only if two grains run at once. */
static cistern_status meet(void *barrier, size_t begin, size_t end, cistern_error *err)
{
    (void)begin, (void)end, (void)err;
    pthread_barrier_wait(barrier);
    return CISTERN_OK;
}

CLAIM(a_helper_works_beside_the_caller)
{
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, nullptr, 2);
    assert_ok(cistern_parallel(team, 2, 1, meet, &barrier, &err));
    pthread_barrier_destroy(&barrier);
}

static cistern_status fail_from_500(void *context, size_t begin, size_t end, cistern_error *err)
{
    (void)context, (void)end;
    sched_yield();
    return begin < 500 ? CISTERN_OK : cistern_fail(err, CISTERN_EINVAL, "failed at %zu", begin);
}

CLAIM(a_loop_reports_its_earliest_failure)
{
    for (size_t i = 0; i < 20; i++)
        assert_refusal(cistern_parallel(team, N_STEPS, 50, fail_from_500, nullptr, &err), "at 500");
}

CLAIM(a_cancelled_team_runs_nothing)
{
    struct cistern_team *cancelled = nullptr;
    char visits[8] = "";

    assert_ok(cistern_team_new(&cancelled, 2, true, &err));
    cistern_team_cancel(cancelled);
    assert_int_equal(cistern_parallel(cancelled, 8, 1, visit, visits, nullptr), CISTERN_ECANCELLED);
    assert_memory_equal(visits, (char[8]){}, 8);
    cistern_team_free(cancelled);
}

struct request {
    struct cistern_turn turn;
    unsigned served;
};

static struct cistern_combiner combiner;
static size_t n_served; /* Not atomic: steps must not overlap. */

static void serve(void *, struct cistern_turn *turns)
{
    size_t n = n_served;

    sched_yield();
    for (struct cistern_turn *turn = turns; turn; turn = turn->next, n++)
        ((struct request *)turn)->served++;
    n_served = n;
}

static void *make_requests(void *complaint)
{
    for (size_t i = 0; i < N_STEPS; i++) {
        struct request request = { .served = 0 };

        cistern_combine(&combiner, &request.turn, serve, nullptr);
        if (request.served != 1)
            return complaint;
    }
    return nullptr;
}

CLAIM(the_combiner_serves_each_turn_once_in_steps_that_never_overlap)
{
    cistern_combiner_init(&combiner);
    run_callers(make_requests);
    assert_int_equal(n_served, N_CALLERS * N_STEPS);
    cistern_combiner_destroy(&combiner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrent_loops_each_visit_every_index_once),
        cmocka_unit_test(a_loop_may_run_inside_another),
        cmocka_unit_test(a_helper_works_beside_the_caller),
        cmocka_unit_test(a_loop_reports_its_earliest_failure),
        cmocka_unit_test(a_cancelled_team_runs_nothing),
        cmocka_unit_test(the_combiner_serves_each_turn_once_in_steps_that_never_overlap),
    };

    if (cistern_team_new(&team, 4, false, nullptr) != CISTERN_OK)
        return 1;

    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    cistern_team_free(team);
    return failures;
}
