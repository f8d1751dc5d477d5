#include "base/team.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"

struct loop {
    struct loop *next;
    size_t n, grain;
    cistern_loop_body *body;
    void *context;
    atomic_size_t claimed;

    /* Under the team's lock. */
    unsigned helpers;
    size_t failed_at;
    cistern_status status;
    cistern_error error;
};

struct cistern_team {
    unsigned threads;
    bool background, started;
    atomic_bool cancelled;
    const atomic_bool *heeded;
    pthread_t owner;
    pthread_mutex_t lock;
    pthread_cond_t work_came, helper_left;
    struct loop *loops; /* Newest first: a short loop does not wait for a long one's helpers. */
    bool closing;
};

void cistern_lower_priority(void)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), 15);
}

static cistern_status run_grain(struct cistern_team *team, const struct loop *loop, size_t begin,
                                cistern_error *err)
{
    if (team && (team->cancelled || (team->heeded && *team->heeded)))
        return cistern_fail(err, CISTERN_ECANCELLED, "the work is no longer wanted");
    return loop->body(loop->context, begin, CISTERN_MIN(begin + loop->grain, loop->n), err);
}

/* False when no grain is left. */
static bool work_once(struct cistern_team *team, struct loop *loop)
{
    size_t begin = atomic_fetch_add(&loop->claimed, loop->grain);
    cistern_error error;

    if (begin >= loop->n)
        return false;
    cistern_status status = run_grain(team, loop, begin, &error);
    if (status != CISTERN_OK) {
        atomic_store(&loop->claimed, loop->n);
        pthread_mutex_lock(&team->lock);
        if (begin < loop->failed_at) {
            loop->failed_at = begin;
            loop->status = status;
            loop->error = error;
        }
        pthread_mutex_unlock(&team->lock);
    }
    return true;
}

static struct loop *unfinished_loop(const struct cistern_team *team)
{
    struct loop *loop = team->loops;

    while (loop && atomic_load(&loop->claimed) >= loop->n)
        loop = loop->next;
    return loop;
}

/* Each member sleeps on the team's own condition, because OpenMP's barriers spin. */
static void help(struct cistern_team *team)
{
    pthread_mutex_lock(&team->lock);
    while (!team->closing) {
        struct loop *loop = unfinished_loop(team);

        if (!loop) {
            pthread_cond_wait(&team->work_came, &team->lock);
            continue;
        }
        loop->helpers++;
        pthread_mutex_unlock(&team->lock);
        while (work_once(team, loop))
            continue;
        pthread_mutex_lock(&team->lock);
        if (--loop->helpers == 0)
            pthread_cond_broadcast(&team->helper_left);
    }
    pthread_mutex_unlock(&team->lock);
}

static void *own_team(void *argument)
{
    struct cistern_team *team = argument;

    if (team->background)
        cistern_lower_priority();
#pragma omp parallel num_threads(team->threads - 1)
    help(team);
    return nullptr;
}

cistern_status cistern_team_new(struct cistern_team **out, unsigned threads, bool background,
                                cistern_error *err)
{
    struct cistern_team *team = calloc(1, sizeof *team);

    if (!team)
        return cistern_no_memory(err);
    team->threads = CISTERN_MAX(threads, 1);
    team->background = background;
    pthread_mutex_init(&team->lock, nullptr);
    pthread_cond_init(&team->work_came, nullptr);
    pthread_cond_init(&team->helper_left, nullptr);
    if (threads > 1 && pthread_create(&team->owner, nullptr, own_team, team) != 0) {
        cistern_team_free(team);
        return cistern_fail(err, CISTERN_ENOMEM, "cannot start a thread");
    }
    team->started = threads > 1;
    *out = team;
    return CISTERN_OK;
}

void cistern_team_free(struct cistern_team *team)
{
    if (!team)
        return;
    pthread_mutex_lock(&team->lock);
    team->closing = true;
    pthread_cond_broadcast(&team->work_came);
    pthread_mutex_unlock(&team->lock);
    if (team->started)
        pthread_join(team->owner, nullptr);
    pthread_cond_destroy(&team->helper_left);
    pthread_cond_destroy(&team->work_came);
    pthread_mutex_destroy(&team->lock);
    free(team);
}

unsigned cistern_team_size(const struct cistern_team *team)
{
    return team ? team->threads : 1;
}

void cistern_team_cancel(struct cistern_team *team)
{
    atomic_store(&team->cancelled, true);
}

void cistern_team_heed(struct cistern_team *team, const atomic_bool *stop)
{
    team->heeded = stop;
}

static void share_loop(struct cistern_team *team, struct loop *loop)
{
    pthread_mutex_lock(&team->lock);
    loop->next = team->loops;
    team->loops = loop;
    pthread_cond_broadcast(&team->work_came);
    pthread_mutex_unlock(&team->lock);

    while (work_once(team, loop))
        continue;

    pthread_mutex_lock(&team->lock);
    struct loop **link = &team->loops;
    while (*link != loop)
        link = &(*link)->next;
    *link = loop->next;
    while (loop->helpers)
        pthread_cond_wait(&team->helper_left, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

cistern_status cistern_parallel(struct cistern_team *team, size_t n, size_t grain,
                                cistern_loop_body *body, void *context, cistern_error *err)
{
    struct loop loop = {
        .n = n, .grain = grain ? grain : 1, .body = body, .context = context, .failed_at = SIZE_MAX
    };

    if (cistern_team_size(team) > 1 && n > loop.grain)
        share_loop(team, &loop);
    else
        for (size_t begin = 0; begin < n && loop.status == CISTERN_OK; begin += loop.grain)
            loop.status = run_grain(team, &loop, begin, &loop.error);
    if (err && loop.status != CISTERN_OK)
        *err = loop.error;
    return loop.status;
}
