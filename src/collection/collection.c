#include "collection/collection.h"

#include <stdio.h>
#include <stdlib.h>

#include "collection/cluster.h"
#include "collection/settings.h"

cistern_status cistern_collection_new(struct cistern_collection **out, cistern *db,
                                      const char *name, cistern_error *err)
{
    struct cistern_collection *collection = malloc(sizeof *collection);

    if (!collection)
        return cistern_no_memory(err);
    *collection = (struct cistern_collection){
        .refs = 1,
        .db = db,
        .next_key = 1,
        .writing = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .merge_ended = PTHREAD_COND_INITIALIZER,
        .view = cistern_view_splice(nullptr, 0, 0, nullptr),
    };
    if (!collection->view) {
        free(collection);
        return cistern_no_memory(err);
    }
    snprintf(collection->name.text, sizeof collection->name.text, "%s", name);
    cistern_combiner_init(&collection->writers);
    *out = collection;
    return CISTERN_OK;
}

cistern_status cistern_collection_configure(struct cistern_collection *collection,
                                            const cistern_settings *settings, cistern_error *err)
{
    collection->settings = *settings;
    CISTERN_TRY(cistern_settle(&collection->settings, &collection->shape, err));
    collection->scorer = (struct cistern_scorer){ cistern_search_kernels(collection->db->isa),
                                                  collection->shape.metric };
    return CISTERN_OK;
}

void cistern_collection_free(struct cistern_collection *collection)
{
    if (!collection || !cistern_unref(&collection->refs))
        return;
    atomic_fetch_sub(&collection->db->live_bytes, cistern_view_live_bytes(collection->view));
    cistern_view_free(collection->view);
    cistern_model_free(collection->trained);
    cistern_model_free(collection->forest);
    cistern_combiner_destroy(&collection->writers);
    free(collection->follower);
    free(collection);
}

struct cistern_view *cistern_collection_view(struct cistern_collection *collection)
{
    pthread_mutex_lock(&collection->lock);
    struct cistern_view *view = cistern_view_share(collection->view);
    pthread_mutex_unlock(&collection->lock);
    return view;
}

void cistern_collection_publish(struct cistern_collection *collection, struct cistern_view *draft,
                                bool written)
{
    struct cistern_view *old = collection->view;

    atomic_fetch_add(&collection->db->live_bytes,
                     cistern_view_live_bytes(draft) - cistern_view_live_bytes(old));
    pthread_mutex_lock(&collection->lock);
    collection->view = draft;
    if (written)
        collection->written_at = cistern_now();
    pthread_mutex_unlock(&collection->lock);
    cistern_view_free(old);
}

cistern_status cistern_collection_commit(struct cistern_collection *collection,
                                         struct cistern_commit commit, cistern_error *err)
{
    cistern *db = collection->db;

    if (db->store && collection->phase != CISTERN_LOADING) {
        if (!collection->committed) {
            collection->number = cistern_store_new_collection(db->store);
            commit.settings = &collection->settings;
            commit.name =
                collection->phase == CISTERN_SERVING ? collection->name.text : commit.name;
        }
        commit.collection = collection->number;
        CISTERN_TRY(cistern_store_commit(db->store, &commit, err));
        atomic_fetch_add(&db->commits, 1);
    }
    collection->committed = true;
    return CISTERN_OK;
}

struct cistern_blueprint cistern_blueprint_for(struct cistern_collection *collection,
                                               enum cistern_grade grade, struct cistern_team *team)
{
    cistern *db = collection->db;

    return (struct cistern_blueprint){
        .settings = &collection->settings,
        .shape = &collection->shape,
        .grade = grade == CISTERN_QUICK && collection->phase != CISTERN_SERVING ? CISTERN_UNINDEXED
                                                                                : grade,
        .backend = db->backend,
        .trained = collection->trained,
        .shop = { collection->scorer.kernels, team, &db->budget, db->spill },
    };
}

void cistern_save_state(const struct cistern_view *view, struct cistern_buffer *out)
{
    const struct cistern_model *model = cistern_view_model(view);

    if (model && model->shape.type == CISTERN_DENSE)
        cistern_model_save(model, out);
}

void cistern_store_state(struct cistern_collection *collection)
{
    const cistern *db = collection->db;
    struct cistern_buffer state = {};

    if (db->store || db->cluster)
        cistern_save_state(collection->view, &state);

    cistern_text saved = { state.data, state.failed ? 0 : state.size };
    if (saved.size && db->cluster)
        db->cluster->save_state(collection, saved);
    else if (saved.size)
        cistern_collection_commit(collection, (struct cistern_commit){ .state = saved }, nullptr);
    cistern_buffer_free(&state);
}
