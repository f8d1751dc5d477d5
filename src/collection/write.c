#include "collection/write.h"

#include "collection/catalog.h"
#include "collection/cluster.h"
#include "collection/upkeep.h"

struct write {
    struct cistern_turn turn;
    struct cistern_segment *segment;
    cistern_editor *editor;
    void *context;
    cistern_status status;
    cistern_error error;
};

struct additions {
    const struct cistern_view *view;
    struct cistern_place *places;
};

cistern_status cistern_edit_kill(struct cistern_edit *edit, struct cistern_place place,
                                 cistern_error *err)
{
    const uint64_t *key = &edit->draft->parts[place.part].segment->rows->keys[place.row];

    /* A row that comes and goes within one commit never reaches the store. */
    if (place.part < edit->n_stored_parts &&
        !cistern_buffer_append(edit->deleted_keys, key, sizeof *key))
        return cistern_no_memory(err);
    return cistern_view_kill(edit->draft, place, err);
}

size_t cistern_replaced_bytes(const struct cistern_collection *collection)
{
    struct cistern_collection *replaced =
        collection->phase == CISTERN_RESTORING
            ? cistern_catalog_peek(collection->db, collection->final_name.text)
            : nullptr;

    if (!replaced)
        return 0;
    struct cistern_view *view = cistern_collection_view(replaced);
    size_t bytes = cistern_view_live_bytes(view);

    cistern_view_free(view);
    cistern_collection_free(replaced);
    return bytes;
}

static cistern_status admit(const struct cistern_edit *edit, cistern_error *err)
{
    const struct cistern_collection *collection = edit->collection;
    size_t after = cistern_view_live_bytes(edit->draft);

    if (cistern_is_copy(collection) || after <= cistern_view_live_bytes(edit->before))
        return CISTERN_OK;
    size_t published = cistern_view_live_bytes(collection->view);
    return cistern_admit(collection->db, after, published + cistern_replaced_bytes(collection),
                         err);
}

/* Moves edit->before on, or leaves everything as it was. */
static cistern_status apply(struct cistern_edit *edit, struct write *write)
{
    size_t n_parts = edit->before->n_parts, n_deleted = edit->deleted_keys->size;
    cistern_status status = CISTERN_OK;

    edit->draft = cistern_view_splice(edit->before, n_parts, n_parts, write->segment);
    if (!edit->draft)
        return cistern_no_memory(&write->error);
    if (write->editor)
        status = write->editor(edit, write->context, &write->error);
    if (status == CISTERN_OK)
        status = admit(edit, &write->error);
    if (status != CISTERN_OK) {
        edit->deleted_keys->size = n_deleted;
        edit->deleted_keys->failed = false;
    }
    cistern_view_free(status == CISTERN_OK ? edit->before : edit->draft);
    edit->before = status == CISTERN_OK ? edit->draft : edit->before;
    return status;
}

static void give_keys(struct cistern_collection *collection, struct cistern_rows *rows)
{
    if (cistern_is_copy(collection)) {
        atomic_store(&collection->next_key, rows->keys[rows->n - 1] + 1);
        return;
    }
    uint64_t first = atomic_fetch_add(&collection->next_key, rows->n);

    for (size_t row = 0; row < rows->n; row++)
        rows->keys[row] = first + row;
}

static struct cistern_record read_addition(const void *context, size_t i)
{
    const struct additions *additions = context;
    struct cistern_place place = additions->places[i];
    const struct cistern_rows *rows = additions->view->parts[place.part].segment->rows;

    return (struct cistern_record){ rows->keys[place.row], cistern_row_item(rows, place.row) };
}

static cistern_status commit(const struct cistern_edit *edit, cistern_error *err)
{
    const struct cistern_view *view = edit->before;
    struct additions additions = { view };
    struct cistern_commit changes = {
        .put = read_addition,
        .context = &additions,
        .deletes = (const uint64_t *)edit->deleted_keys->data,
        .n_deletes = edit->deleted_keys->size / sizeof(uint64_t),
    };
    cistern_status status = CISTERN_OK;

    for (size_t i = edit->n_stored_parts; i < view->n_parts; i++)
        give_keys(edit->collection, view->parts[i].segment->rows);
    /* Outside the budget, so that deleting works when memory is full. */
    additions.places =
        cistern_view_list(view, &changes.n_puts, edit->n_stored_parts, view->n_parts, nullptr, err);
    if (!additions.places)
        return CISTERN_ENOMEM;
    if (changes.n_puts || changes.n_deletes)
        status = cistern_collection_commit(edit->collection, changes, err);
    cistern_array_free(additions.places);
    return status;
}

/* Serves the turns from `first` up to `end` with one commit. Gives whether that was made. */
static bool write_group(struct cistern_collection *collection, struct cistern_turn *first,
                        const struct cistern_turn *end)
{
    struct cistern_buffer deleted_keys = {};
    cistern_error error;

    pthread_mutex_lock(&collection->writing);
    struct cistern_edit edit = { collection, cistern_view_share(collection->view), nullptr,
                                 &deleted_keys, collection->view->n_parts };
    bool dropped = atomic_load(&collection->dropped);

    for (struct cistern_turn *turn = first; turn != end && !dropped; turn = turn->next)
        ((struct write *)turn)->status = apply(&edit, (struct write *)turn);

    cistern_status status =
        dropped ? cistern_fail(&error, CISTERN_ENOTFOUND, "the collection was deleted")
                : commit(&edit, &error);
    if (status == CISTERN_OK)
        cistern_collection_publish(collection, edit.before, true);
    else
        cistern_view_free(edit.before);
    pthread_mutex_unlock(&collection->writing);

    /* Even a write that failed by itself may have done so over rows that are now lost. */
    for (struct cistern_turn *turn = first; turn != end && status != CISTERN_OK;
         turn = turn->next) {
        ((struct write *)turn)->status = status;
        ((struct write *)turn)->error = error;
    }
    cistern_buffer_free(&deleted_keys);
    return status == CISTERN_OK;
}

static void write_together(void *collection, struct cistern_turn *turns)
{
    if (write_group(collection, turns, nullptr) || !turns->next)
        return;
    for (struct cistern_turn *turn = turns; turn; turn = turn->next)
        write_group(collection, turn, turn->next);
}

cistern_status cistern_write(struct cistern_collection *collection, struct cistern_segment *segment,
                             cistern_editor *editor, void *context, cistern_error *err)
{
    struct write write = { .segment = segment, .editor = editor, .context = context };

    cistern_combine(&collection->writers, &write.turn, write_together, collection);
    cistern_segment_free(segment);
    if (write.status == CISTERN_OK)
        cistern_upkeep_after_write(collection);
    else if (err)
        *err = write.error;
    return write.status;
}

static cistern_status kill_namesakes(struct cistern_edit *edit, uint32_t part,
                                     const struct cistern_rows *rows, const uint64_t *hashes,
                                     cistern_error *err)
{
    enum {
        AHEAD = 16
    };
    const struct cistern_part *drafted = &edit->draft->parts[part];
    const struct cistern_rows *stored = drafted->segment->rows;

    for (size_t i = 0; i < rows->n; i++) {
        cistern_rows_prefetch_id(stored, hashes[CISTERN_MIN(i + AHEAD, rows->n - 1)]);
        uint32_t row = cistern_rows_find(stored, cistern_row_id(rows, i), hashes[i]);

        if (cistern_part_has(drafted, row))
            CISTERN_TRY(cistern_edit_kill(edit, (struct cistern_place){ part, row }, err));
    }
    return CISTERN_OK;
}

/* Goes a part at a time, so that the part's table of ids stays in the cache. */
cistern_status cistern_replace_rows(struct cistern_edit *edit, void *, cistern_error *err)
{
    uint32_t last = (uint32_t)edit->before->n_parts;
    const struct cistern_rows *rows = edit->draft->parts[last].segment->rows;
    uint64_t *hashes = cistern_array_new(nullptr, rows->n, sizeof *hashes, err);
    cistern_status status = hashes ? CISTERN_OK : CISTERN_ENOMEM;

    for (uint32_t row = 0; row < rows->n && status == CISTERN_OK; row++) {
        cistern_text id = cistern_row_id(rows, row);

        hashes[row] = cistern_id_hash(id);
        if (rows->repeats_ids && cistern_rows_find(rows, id, hashes[row]) != row)
            status = cistern_edit_kill(edit, (struct cistern_place){ last, row }, err);
    }
    for (uint32_t part = 0; part < last && status == CISTERN_OK; part++)
        if (cistern_may_share_ids(edit->draft->parts[part].segment->rows, rows))
            status = kill_namesakes(edit, part, rows, hashes, err);
    cistern_array_free(hashes);
    return status;
}

cistern_status cistern_write_rows(struct cistern_collection *collection,
                                  struct cistern_segment *segment, cistern_error *err)
{
    const struct cistern_cluster *cluster = collection->db->cluster;

    if (!cluster)
        return cistern_write(collection, segment, cistern_replace_rows, nullptr, err);

    cistern_status status = cluster->amend(collection, &(struct cistern_amendment){ segment }, err);
    cistern_segment_free(segment);
    return status;
}
