#include "collection/database.h"

#include <stdlib.h>

#include "base/machine.h"
#include "collection/catalog.h"
#include "collection/cluster.h"
#include "collection/load.h"
#include "collection/upkeep.h"
#include "config.h"

/* A worker whose scratch grew past this for one huge query is not kept. */
enum {
    MOST_KEPT_SCRATCH = 4 << 20
};

static cistern_status start(cistern *db, const cistern_options *options, cistern_error *err)
{
    unsigned threads = options->threads ? options->threads : cistern_machine_cores("");

    if (options->spill && !(db->spill = strdup(options->spill)))
        return cistern_no_memory(err);
    CISTERN_TRY(cistern_team_new(&db->team, threads, false, err));
    CISTERN_TRY(cistern_team_new(&db->background_team, threads, true, err));
    if (options->data)
        CISTERN_TRY(cistern_store_open(&db->store, options->data, &db->log, err));
    CISTERN_TRY(cistern_backend_new(&db->backend, options->device, &db->log, err));
    if (db->store)
        CISTERN_TRY(cistern_load_all(db, err));
    return cistern_upkeep_start(db, err);
}

cistern_status cistern_open(cistern **out, const cistern_options *options, cistern_error *err)
{
    static const cistern_options defaults;
    cistern *db = malloc(sizeof *db);

    if (!db)
        return cistern_no_memory(err);
    options = options ? options : &defaults;
    *db = (cistern){
        .log = { options->log, options->log_context },
        .isa = cistern_isa_best(),
        .budget.limit =
            options->max_memory ? options->max_memory : cistern_machine_memory("") / 5 * 4,
        .upkeep = { .lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER },
        .naming = PTHREAD_MUTEX_INITIALIZER,
        .catalog_lock = PTHREAD_MUTEX_INITIALIZER,
        .workers_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    cistern_status status = start(db, options, err);

    if (status == CISTERN_OK)
        *out = db;
    else
        cistern_close(db);
    return status;
}

static void free_worker(struct cistern_worker *worker)
{
    cistern_search_free(&worker->search);
    cistern_digester_free(&worker->digester);
    free(worker);
}

void cistern_close(cistern *db)
{
    if (!db)
        return;
    cistern_upkeep_stop(db);
    if (db->cluster)
        db->cluster->leave(db);
    cistern_catalog_clear(db);
    while (db->idle_workers)
        free_worker(cistern_worker_take(db));
    cistern_store_close(db->store);
    cistern_backend_free(db->backend);
    cistern_team_free(db->background_team);
    cistern_team_free(db->team);
    free(db->spill);
    free(db);
}

struct cistern_worker *cistern_worker_take(cistern *db)
{
    pthread_mutex_lock(&db->workers_lock);
    struct cistern_worker *worker = db->idle_workers;
    if (worker)
        db->idle_workers = worker->next;
    pthread_mutex_unlock(&db->workers_lock);
    if (!worker && (worker = calloc(1, sizeof *worker)))
        worker->digester.charge.budget = &db->budget;
    return worker;
}

static size_t scratch_bytes(const struct cistern_worker *worker)
{
    size_t bytes = worker->search.best.capacity + worker->digester.arena.capacity;

    for (size_t i = 0; i < CISTERN_SCRATCHES; i++)
        bytes += worker->search.scratch[i].capacity;
    return bytes;
}

void cistern_worker_give(cistern *db, struct cistern_worker *worker)
{
    if (scratch_bytes(worker) > MOST_KEPT_SCRATCH) {
        free_worker(worker);
        return;
    }
    cistern_digester_clear(&worker->digester);
    pthread_mutex_lock(&db->workers_lock);
    worker->next = db->idle_workers;
    db->idle_workers = worker;
    pthread_mutex_unlock(&db->workers_lock);
}

cistern_status cistern_reserve(cistern *db, size_t bytes, cistern_error *err)
{
    return cistern_budget_take(&db->budget, bytes, err);
}

void cistern_release(cistern *db, size_t bytes)
{
    cistern_budget_give(&db->budget, bytes);
}

size_t cistern_item_room(const cistern *db)
{
    return db->budget.limit / 5 * 3;
}

cistern_status cistern_admit(cistern *db, size_t bytes, size_t freed, cistern_error *err)
{
    size_t room = cistern_item_room(db), live = atomic_load(&db->live_bytes);

    if (live + bytes <= room + freed)
        return CISTERN_OK;
    return cistern_fail(
        err, CISTERN_ENOMEM,
        "items would take %.1f MiB of memory, and may take %.1f MiB, three fifths of "
        "max-memory; delete items or raise max-memory",
        (double)(live + bytes - freed) / 0x1p20, (double)room / 0x1p20);
}

cistern_info cistern_get_info(cistern *db)
{
    cistern_info info = {
        .instructions = cistern_isa_name(db->isa),
        .threads = cistern_team_size(db->team),
        .max_memory = db->budget.limit,
        .used_memory = atomic_load(&db->budget.used),
        .max_item_memory = cistern_item_room(db),
        .item_memory = atomic_load(&db->live_bytes),
        .commits = atomic_load(&db->commits),
        .merges = atomic_load(&db->merges),
    };

    cistern_backend_describe(db->backend, &info);
    return info;
}

const char *cistern_version(void)
{
    return PACKAGE_VERSION;
}
