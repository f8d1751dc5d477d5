#include "collection/upkeep.h"

#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/merge.h"

/* Without a write, after which a collection counts as quiet. */
static constexpr double PAUSE_SECONDS = 0.2;

/* After a merge fails. */
static constexpr double RETRY_SECONDS = 2.0;

enum {
    SMALL_BYTES = 2 << 20, /* The most that a writer merges, in a millisecond or two. */
    MOST_BACKLOG = 16,     /* Larger segments, past which writers help the background thread. */
    UNREAD_A_BACKLOG = 8,  /* Segments that no search has read, and that count as one of those. */
    WORTH_FINISHING = 32768,

    /* Merging spilled rows copies their files, and for a while doubles the memory that they need.
     */
    MOST_SPILLED_BYTES = 96 << 20
};

struct policy {
    double later_share; /* A part merges with later ones that have this share of its rows. */
    double dead_share;  /* Past this, a part is rewritten alone. */
    size_t least_to_finish;
    enum cistern_grade grade;
    size_t most_bytes; /* 0: as much as memory allows. */
};

static const struct policy tidy = { 2, 0.5, SIZE_MAX, CISTERN_QUICK, SMALL_BYTES };
static const struct policy busy = { 3, 0.5, WORTH_FINISHING, CISTERN_FINISHED };
static const struct policy unread = { 48, 0.5, SIZE_MAX, CISTERN_PASSING };
static const struct policy quiet = { 1.0 / 32, 1.0 / 8, 0, CISTERN_FINISHED };
static const struct policy thorough = { 0, 0, 0, CISTERN_FINISHED };

/* The memory that merging a part takes: its live rows again, their indexes, and room to sort. */
static size_t merge_bytes(const struct cistern_part *part)
{
    const struct cistern_segment *segment = part->segment;
    const struct cistern_rows *rows = segment->rows;
    const struct cistern_postings *postings =
        segment->postings || !segment->tables ? segment->postings : segment->tables->crowd;
    size_t bytes = segment->bytes + (postings ? 16 * postings->n_entries : 0);

    if (segment->grade == CISTERN_UNINDEXED)
        bytes += bytes / 2 + 32 * rows->n_tokens;
    return bytes / rows->n * part->n_live;
}

static bool due_alone(const struct cistern_part *part, const struct policy *policy, double now)
{
    const struct cistern_segment *segment = part->segment;
    /* While writes go on, a new segment may soon be merged anyway. */
    bool settled = policy != &busy || now - segment->born > 5 * PAUSE_SECONDS;

    return (double)(segment->rows->n - part->n_live) >
               policy->dead_share * (double)segment->rows->n ||
           (segment->grade != CISTERN_FINISHED && part->n_live >= policy->least_to_finish &&
            settled);
}

static size_t most_merge_bytes(const cistern *db, const struct policy *policy)
{
    /* The cap keeps a segment's rows and tokens well within 32 bits. */
    size_t most = CISTERN_MIN(db->budget.limit / 4, (size_t)16 << 30);

    most = policy->most_bytes ? CISTERN_MIN(most, policy->most_bytes) : most;
    return db->spill ? CISTERN_MIN(most, MOST_SPILLED_BYTES) : most;
}

struct job {
    struct cistern_run run;
    enum cistern_grade grade;
};

/* Looks among the first `n_parts` for the oldest run that is due. With `lock` held. */
static bool choose(struct job *job, const struct cistern_collection *collection, size_t n_parts,
                   const struct policy *usual)
{
    size_t most = most_merge_bytes(collection->db, usual);
    const struct cistern_part *parts = collection->view->parts;
    double now = cistern_now();

    for (size_t begin = 0, end; begin < n_parts; begin++) {
        size_t bytes = merge_bytes(&parts[begin]), later = 0;

        if (parts[begin].segment->claimed || (usual->most_bytes && bytes > most))
            continue;
        for (end = begin + 1; end < n_parts && !parts[end].segment->claimed; end++) {
            if ((bytes += merge_bytes(&parts[end])) > most)
                break;
            later += parts[end].n_live;
        }
        /* An index that nobody reads is wasted, if a larger merge will replace it. */
        const struct policy *policy =
            usual == &busy && !parts[begin].segment->read && bytes <= most ? &unread : usual;

        if ((double)later < policy->later_share * (double)parts[begin].n_live)
            end = begin + 1;
        *job = (struct job){ { collection->view, begin, end }, policy->grade };
        if (end - begin > 1 || due_alone(&parts[begin], policy, now))
            return true;
    }
    return false;
}

static void set_claims(const struct cistern_run *run, bool claimed)
{
    for (size_t i = run->begin; i < run->end; i++)
        run->view->parts[i].segment->claimed = claimed;
}

/* Called, and returns, with `lock` held. */
static cistern_status do_job(struct cistern_collection *collection, const struct job *job,
                             struct cistern_team *team, cistern_error *err)
{
    const struct cistern_run *run = &job->run;

    cistern_view_share(run->view);
    set_claims(run, true);
    pthread_mutex_unlock(&collection->lock);
    cistern_status status = cistern_merge(collection, run, job->grade, team, err);

    /* Searches take the lock, so the old segments are freed outside it. */
    pthread_mutex_lock(&collection->lock);
    set_claims(run, false);
    pthread_mutex_unlock(&collection->lock);
    cistern_view_free(run->view);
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
    struct job job;

    pthread_mutex_lock(&collection->lock);
    size_t n_parts = collection->view->n_parts;
    bool due = any_claimed(collection->view, n_parts) || choose(&job, collection, n_parts, &quiet);
    pthread_mutex_unlock(&collection->lock);
    return due;
}

/* ---- On the writer's thread ---- */

static size_t backlog(const struct cistern_view *view)
{
    size_t n = 0;

    for (size_t i = 0; i < view->n_parts; i++) {
        const struct cistern_segment *segment = view->parts[i].segment;

        if (!segment->claimed && segment->bytes > SMALL_BYTES / 4)
            n += segment->read ? UNREAD_A_BACKLOG : 1;
    }
    return n / UNREAD_A_BACKLOG;
}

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
    struct job job;

    if (collection->phase == CISTERN_LOADING)
        return;
    pthread_mutex_lock(&collection->lock);
    size_t n_parts = collection->view->n_parts;
    bool behind = backlog(collection->view) > MOST_BACKLOG;

    if ((behind && choose(&job, collection, n_parts, &busy)) ||
        choose(&job, collection, n_parts, &tidy)) {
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
    struct job job;

    pthread_mutex_lock(&collection->lock);
    while (status == CISTERN_OK) {
        size_t n_parts = parts_before(collection->view, horizon);

        if (any_claimed(collection->view, n_parts))
            pthread_cond_wait(&collection->merge_ended, &collection->lock);
        else if (choose(&job, collection, n_parts, &thorough))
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
    size_t count = cistern_view_count(view), unfinished = 0;

    for (const struct cistern_part *part = view->parts; part < view->parts + view->n_parts; part++)
        unfinished += part->segment->grade == CISTERN_FINISHED ? 0 : part->n_live;
    cistern_view_free(view);
    /* If this fails, the walk is only slower. */
    if (unfinished >= WORTH_FINISHING && unfinished > count / 8)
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
    struct job job;
    cistern_status status = CISTERN_OK;
    struct cistern_team *team = collection->db->background_team;
    cistern_error error;

    cistern_team_heed(team, &collection->dropped);
    pthread_mutex_lock(&collection->lock);
    double now = cistern_now();
    bool failed_before = collection->rest_until != 0;
    const struct policy *policy = now - collection->written_at > PAUSE_SECONDS ? &quiet : &busy;

    if (now >= collection->rest_until &&
        choose(&job, collection, collection->view->n_parts, policy))
        status = do_job(collection, &job, team, &error);
    cistern_team_heed(team, nullptr);
    pthread_mutex_unlock(&collection->lock);
    if (status != CISTERN_OK && status != CISTERN_ECANCELLED && !failed_before)
        cistern_log(&collection->db->log, "cannot optimize collection \"%s\" for now: %s",
                    collection->name.text, error.message);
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
    double until = cistern_now() + PAUSE_SECONDS / 4;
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
