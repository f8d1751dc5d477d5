#include "collection/upkeep.h"

#include <malloc.h>
#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/merge_policy.h"

/* A node follows a steady load in fits and starts. */
static constexpr double NODE_PAUSE_SECONDS = 1.0;

/* After a merge fails. */
static constexpr double RETRY_SECONDS = 2.0;

/* After a merge of so many rows, the heap holds much that their small segments have left. */
static constexpr size_t WORTH_TRIMMING = 100'000;

static void set_claims(const struct cistern_run *run, bool claimed)
{
    for (size_t i = run->begin; i < run->end; i++)
        run->view->parts[i].segment->claimed = claimed;
}

/* Called, and returns, with `lock` held. */
static cistern_status do_job(struct cistern_collection *collection,
                             const struct cistern_merge_job *job, struct cistern_team *team,
                             cistern_error *err)
{
    const struct cistern_run *run = &job->run;
    size_t n_rows = 0;

    for (size_t i = run->begin; i < run->end; i++)
        n_rows += run->view->parts[i].segment->rows->n;
    cistern_view_share(run->view);
    set_claims(run, true);
    pthread_mutex_unlock(&collection->lock);
    cistern_status status = cistern_merge(collection, run, job->grade, team, err);

    /* Searches take the lock, so the old segments are freed outside it. */
    pthread_mutex_lock(&collection->lock);
    set_claims(run, false);
    pthread_mutex_unlock(&collection->lock);
    cistern_view_free(run->view);
    if (n_rows >= WORTH_TRIMMING)
        malloc_trim(0);
    pthread_mutex_lock(&collection->lock);
    collection->rest_until = status == CISTERN_OK ? 0 : cistern_now() + RETRY_SECONDS;
    pthread_cond_broadcast(&collection->merge_ended);
    return status;
}

static bool any_claimed(const struct cistern_view *view, size_t n_parts)
{
    for (size_t i = 0; i < n_parts; i++)
        if (view->parts[i].segment->claimed)
            return true;
    return false;
}

bool cistern_upkeep_due(struct cistern_collection *collection)
{
    struct cistern_merge_job job;

    pthread_mutex_lock(&collection->lock);
    size_t n_parts = collection->view->n_parts;
    bool due = any_claimed(collection->view, n_parts) ||
               cistern_choose_merge(&job, collection, n_parts, CISTERN_MERGE_QUIET);
    pthread_mutex_unlock(&collection->lock);
    return due;
}

void cistern_upkeep_report(const struct cistern_collection *collection, const cistern_error *cause)
{
    cistern_log(&collection->db->log, "cannot optimize collection \"%s\" for now: %s",
                collection->name.text, cause->message);
}

/* ---- On the writer's thread ---- */

static void wake(struct cistern_upkeep *upkeep)
{
    pthread_mutex_lock(&upkeep->lock);
    if (!upkeep->wanted)
        pthread_cond_signal(&upkeep->woken);
    upkeep->wanted = true;
    pthread_mutex_unlock(&upkeep->lock);
}

void cistern_upkeep_after_write(struct cistern_collection *collection)
{
    struct cistern_merge_job job;

    if (collection->phase == CISTERN_LOADING)
        return;
    pthread_mutex_lock(&collection->lock);
    size_t n_parts = collection->view->n_parts;

    if ((cistern_merges_lag(collection->view) &&
         cistern_choose_merge(&job, collection, n_parts, CISTERN_MERGE_BUSY)) ||
        cistern_choose_merge(&job, collection, n_parts, CISTERN_MERGE_TIDY)) {
        job.grade = collection->phase == CISTERN_SERVING ? job.grade : CISTERN_UNINDEXED;
        /* The write is safe already. If this fails, the background thread tries again. */
        do_job(collection, &job, collection->db->team, nullptr);
    }
    pthread_mutex_unlock(&collection->lock);
    wake(&collection->db->upkeep);
}

static size_t parts_before(const struct cistern_view *view, uint64_t key)
{
    size_t n = 0;

    while (n < view->n_parts && view->parts[n].segment->rows->keys[0] < key)
        n++;
    return n;
}

cistern_status cistern_upkeep_finish(struct cistern_collection *collection, cistern_error *err)
{
    uint64_t horizon = atomic_load(&collection->next_key);
    cistern_status status = CISTERN_OK;
    struct cistern_merge_job job;

    pthread_mutex_lock(&collection->lock);
    while (status == CISTERN_OK) {
        size_t n_parts = parts_before(collection->view, horizon);

        if (any_claimed(collection->view, n_parts))
            pthread_cond_wait(&collection->merge_ended, &collection->lock);
        else if (cistern_choose_merge(&job, collection, n_parts, CISTERN_MERGE_THOROUGH))
            status = do_job(collection, &job, collection->db->team, err);
        else
            break;
    }
    pthread_mutex_unlock(&collection->lock);
    return status;
}

void cistern_upkeep_before_walk(struct cistern_collection *collection)
{
    struct cistern_view *view = cistern_collection_view(collection);
    size_t count = cistern_view_count(view), finished = 0;

    for (const struct cistern_part *part = view->parts; part < view->parts + view->n_parts; part++)
        if (part->segment->grade == CISTERN_FINISHED)
            finished = CISTERN_MAX(finished, part->n_live);
    cistern_view_free(view);
    /* If this fails, the walk is only slower. */
    if (count >= CISTERN_WORTH_FINISHING && count - finished > count / 8)
        cistern_upkeep_finish(collection, nullptr);
}

cistern_status cistern_optimize(cistern *db, const char *name, cistern_error *err)
{
    struct cistern_collection *collection;

    CISTERN_TRY(cistern_catalog_find(db, &collection, name, err));
    cistern_status status = cistern_upkeep_finish(collection, err);
    cistern_collection_free(collection);
    return status;
}

/* ---- On the background thread ---- */

/* Does at most one merge. True if more is due. */
static bool tend(struct cistern_collection *collection)
{
    struct cistern_merge_job job;
    cistern_status status = CISTERN_OK;
    struct cistern_team *team = collection->db->background_team;
    cistern_error error;

    cistern_team_heed(team, &collection->dropped);
    pthread_mutex_lock(&collection->lock);
    double now = cistern_now();
    bool failed_before = collection->rest_until != 0;
    double pause = collection->db->cluster ? NODE_PAUSE_SECONDS : CISTERN_PAUSE_SECONDS;
    enum cistern_merge_policy policy =
        now - collection->written_at > pause ? CISTERN_MERGE_QUIET : CISTERN_MERGE_BUSY;

    if (now >= collection->rest_until &&
        cistern_choose_merge(&job, collection, collection->view->n_parts, policy))
        status = do_job(collection, &job, team, &error);
    cistern_team_heed(team, nullptr);
    pthread_mutex_unlock(&collection->lock);
    if (status != CISTERN_OK && status != CISTERN_ECANCELLED && !failed_before)
        cistern_upkeep_report(collection, &error);
    return cistern_upkeep_due(collection);
}

static bool tend_all(cistern *db)
{
    cistern_name *names = nullptr;
    size_t n = 0;
    bool more = cistern_catalog_list(db, &names, &n, nullptr) != CISTERN_OK;

    for (size_t i = 0; i < n; i++) {
        struct cistern_collection *collection = cistern_catalog_peek(db, names[i].text);

        more |= collection && tend(collection);
        cistern_collection_free(collection);
    }
    free(names);
    return more;
}

static void nap(struct cistern_upkeep *upkeep)
{
    double until = cistern_now() + CISTERN_PAUSE_SECONDS / 4;
    struct timespec deadline = { (time_t)until, (long)((until - floor(until)) * 1e9) };

    while (!upkeep->closing &&
           pthread_cond_clockwait(&upkeep->woken, &upkeep->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
}

static void *keep_up(void *argument)
{
    cistern *db = argument;
    struct cistern_upkeep *upkeep = &db->upkeep;

    cistern_lower_priority();
    pthread_mutex_lock(&upkeep->lock);
    while (!upkeep->closing) {
        if (!upkeep->wanted) {
            pthread_cond_wait(&upkeep->woken, &upkeep->lock);
            continue;
        }
        nap(upkeep);
        upkeep->wanted = false;
        pthread_mutex_unlock(&upkeep->lock);
        /* A first write wakes this thread before its collection is in the catalog. */
        bool naming = pthread_mutex_trylock(&db->naming) != 0;
        if (!naming)
            pthread_mutex_unlock(&db->naming);
        bool more = tend_all(db) || naming;
        pthread_mutex_lock(&upkeep->lock);
        upkeep->wanted |= more;
    }
    pthread_mutex_unlock(&upkeep->lock);
    return nullptr;
}

cistern_status cistern_upkeep_start(cistern *db, cistern_error *err)
{
    db->upkeep.started = pthread_create(&db->upkeep.thread, nullptr, keep_up, db) == 0;
    return db->upkeep.started ? CISTERN_OK
                              : cistern_fail(err, CISTERN_ENOMEM, "cannot start a thread");
}

void cistern_upkeep_stop(cistern *db)
{
    if (!db->upkeep.started)
        return;
    cistern_team_cancel(db->background_team);
    pthread_mutex_lock(&db->upkeep.lock);
    db->upkeep.closing = true;
    pthread_cond_signal(&db->upkeep.woken);
    pthread_mutex_unlock(&db->upkeep.lock);
    pthread_join(db->upkeep.thread, nullptr);
}
