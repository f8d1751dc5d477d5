#include "support/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESTORE_PIECE = 50000
};

cistern *open_cistern(const char *folder)
{
    cistern_options options = { .data = folder, .device = "cpu", .threads = 2 };
    cistern *db;

    assert_ok(cistern_open(&db, &options, &err));
    return db;
}

void abort_on_failure(void)
{
    setenv("CMOCKA_TEST_ABORT", "1", 1);
}

cistern_item *sample_batch(cistern_type type, uint64_t first, uint64_t end, uint64_t number)
{
    size_t n = end - first;
    cistern_item *items = malloc(n * (sizeof *items + sizeof(struct sample)) + 1);
    struct sample *samples = (void *)(items + n);

    for (size_t i = 0; i < n; i++)
        items[i] = sample_item(&samples[i], type, first + i, number + i);
    return items;
}

cistern_status upsert_samples(cistern *db, const char *name, cistern_type type, uint64_t first,
                              uint64_t end, uint64_t number, cistern_error *err)
{
    cistern_item *items = sample_batch(type, first, end, number);
    cistern_status status = cistern_upsert(db, name, items, end - first, err);

    free(items);
    return status;
}

cistern_status delete_ids(cistern *db, size_t *deleted, const char *name, uint64_t first,
                          uint64_t end, cistern_error *err)
{
    size_t n = end - first;
    cistern_text *ids = malloc(n * (sizeof *ids + SAMPLE_ID_SIZE) + 1);
    char *spelling = (char *)(ids + n);

    for (size_t i = 0; i < n; i++)
        ids[i] = sample_id(spelling + i * SAMPLE_ID_SIZE, first + i);

    cistern_status status = cistern_delete(db, deleted, name, ids, n, err);
    free(ids);
    return status;
}

uint64_t count_of(cistern *db, const char *name)
{
    cistern_description description;

    assert_ok(cistern_describe(db, &description, name, &err));
    return description.count;
}

void export_numbers(cistern *db, uint64_t *numbers, size_t n, const char *name)
{
    const cistern_answer *answer;
    cistern_cursor *cursor;

    memset(numbers, 0, n * sizeof *numbers);
    assert_ok(cistern_export(db, &cursor, name, &err));
    for (;;) {
        assert_ok(cistern_next(cursor, &answer, &err));
        if (!answer)
            break;
        cistern_item item = cistern_match_item(&answer->subject);
        uint64_t id = sample_id_of(item.id);

        assert_sample(&item);
        assert_in_range(id, 0, n - 1);
        assert_int_equal(numbers[id], 0);
        numbers[id] = sample_number_of(&item);
    }
    cistern_cursor_free(cursor);
}

void assert_searchable(cistern *db, const char *name, cistern_type type, uint64_t number)
{
    struct sample sample;
    cistern_item query = sample_item(&sample, type, 0, number);
    cistern_results *found;

    assert_ok(cistern_search(db, &found, name, &query, 1, &(cistern_search_options){ .recall = 1 },
                             &err));
    assert_true(found->answers[0].n_matches > 0);

    cistern_item best = cistern_match_item(&found->answers[0].matches[0]);
    assert_sample(&best);
    assert_int_equal(sample_number_of(&best) / SAMPLE_FAMILY, number / SAMPLE_FAMILY);
    cistern_results_free(found);
}

cistern_status take_snapshot(cistern *db, struct bytes *out, const char *name, cistern_error *err)
{
    FILE *stream = open_memstream(&out->data, &out->size);
    cistern_snapshot *snapshot = nullptr;
    cistern_status status = cistern_snapshot_new(db, &snapshot, name, err);

    for (cistern_text piece; status == CISTERN_OK;) {
        status = cistern_snapshot_read(snapshot, &piece, err);
        if (status != CISTERN_OK || !piece.size)
            break;
        fwrite(piece.data, 1, piece.size, stream);
    }
    cistern_snapshot_free(snapshot);
    assert_int_equal(fclose(stream), 0);
    return status;
}

cistern_status restore_snapshot(cistern *db, const char *name, struct bytes snapshot,
                                cistern_error *err)
{
    cistern_restore *restore = nullptr;
    cistern_status status = cistern_restore_new(db, &restore, name, true, err);
    uint64_t count;

    for (size_t at = 0; at < snapshot.size && status == CISTERN_OK; at += RESTORE_PIECE) {
        size_t left = snapshot.size - at;

        status = cistern_restore_write(restore, snapshot.data + at,
                                       left < RESTORE_PIECE ? left : RESTORE_PIECE, err);
    }
    if (status == CISTERN_OK)
        status = cistern_restore_finish(restore, &count, err);
    cistern_restore_free(restore);
    return status;
}
