/* Writing a view out as a snapshot. */
#include "store/snapshot.h"

#include <stdlib.h>

#include "collection/catalog.h"
#include "collection/classifier.h"
#include "collection/joins.h"

enum {
    PIECE_BYTES = 256 << 10
};

struct cistern_snapshot {
    cistern_cursor *items;
    struct cistern_snapshot_writer *writer;
    struct cistern_buffer piece;
    struct cistern_charge charge; /* For a forest in the piece. */
    bool begun, ended;
};

static cistern_status add_forest(cistern_snapshot *snapshot, struct cistern_collection *collection,
                                 cistern_error *err)
{
    struct cistern_model *forest = cistern_collection_forest(collection);
    struct cistern_buffer saved = {};

    if (!forest)
        return CISTERN_OK;
    cistern_status status = cistern_classifier_save(&saved, &snapshot->charge, forest, 2, err);
    if (status == CISTERN_OK) {
        cistern_snapshot_write_classifier(snapshot->writer, &snapshot->piece,
                                          (cistern_text){ saved.data, saved.size });
        cistern_charge_set(&snapshot->charge, forest->bytes, nullptr);
    }
    cistern_buffer_free(&saved);
    cistern_model_free(forest);
    return status;
}

static cistern_status begin_snapshot(struct cistern_collection *collection, void *context,
                                     cistern_error *err)
{
    cistern_snapshot *snapshot = context;
    struct cistern_buffer state = {};

    CISTERN_TRY(cistern_export_collection(collection, &snapshot->items, err));

    struct cistern_view *view = cistern_collection_view(collection);
    cistern_save_state(view, &state);
    cistern_view_free(view);
    if (!state.failed)
        snapshot->writer = cistern_snapshot_writer_new(&snapshot->piece, &collection->settings,
                                                       (cistern_text){ state.data, state.size });
    cistern_buffer_free(&state);
    if (!snapshot->writer)
        return cistern_no_memory(err);

    snapshot->charge.budget = &collection->db->budget;
    return add_forest(snapshot, collection, err);
}

cistern_status cistern_snapshot_new(cistern *db, cistern_snapshot **out, const char *name,
                                    cistern_error *err)
{
    cistern_snapshot *snapshot = calloc(1, sizeof *snapshot);
    cistern_status status = snapshot ? cistern_catalog_use(db, name, begin_snapshot, snapshot, err)
                                     : cistern_no_memory(err);

    if (status == CISTERN_OK)
        *out = snapshot;
    else
        cistern_snapshot_free(snapshot);
    return status;
}

cistern_status cistern_snapshot_read(cistern_snapshot *snapshot, cistern_text *piece,
                                     cistern_error *err)
{
    struct cistern_buffer *out = &snapshot->piece;

    out->size = snapshot->begun ? 0 : out->size;
    snapshot->begun = true;
    while (!snapshot->ended && !out->failed && out->size < PIECE_BYTES) {
        const cistern_answer *answer;

        CISTERN_TRY(cistern_next(snapshot->items, &answer, err));
        snapshot->ended = !answer;
        if (snapshot->ended) {
            cistern_snapshot_write_end(snapshot->writer, out);
        } else {
            cistern_item item = cistern_match_item(&answer->subject);

            cistern_snapshot_write_item(snapshot->writer, out, &item);
        }
    }
    if (out->failed)
        return cistern_no_memory(err);
    *piece = (cistern_text){ out->data, out->size };
    return CISTERN_OK;
}

void cistern_snapshot_free(cistern_snapshot *snapshot)
{
    if (!snapshot)
        return;
    cistern_snapshot_writer_free(snapshot->writer);
    cistern_buffer_free(&snapshot->piece);
    cistern_charge_set(&snapshot->charge, 0, nullptr);
    cistern_cursor_free(snapshot->items);
    free(snapshot);
}
