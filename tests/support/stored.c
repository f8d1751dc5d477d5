#include "support/stored.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cistern_store *open_store(const char *folder)
{
    struct cistern_store *store;

    assert_ok(cistern_store_open(&store, folder, nullptr, &err));
    return store;
}

struct run {
    uint64_t first;
    struct sample *sample;
};

static struct cistern_record put_sample(const void *context, size_t i)
{
    const struct run *run = context;
    uint64_t key = run->first + i;

    return (struct cistern_record){ key, sample_item(run->sample, CISTERN_DENSE, key, key) };
}

cistern_status commit_samples(struct cistern_store *store, struct cistern_commit commit,
                              uint64_t first, uint64_t end, cistern_error *err)
{
    struct sample sample;
    struct run run = { first, &sample };

    commit.n_puts = end - first;
    commit.put = put_sample;
    commit.context = &run;
    return cistern_store_commit(store, &commit, err);
}

cistern_status delete_samples(struct cistern_store *store, uint64_t collection, uint64_t first,
                              uint64_t end, cistern_error *err)
{
    uint64_t *keys = calloc(end - first, sizeof *keys);
    struct cistern_commit commit = { collection, .deletes = keys, .n_deletes = end - first };

    for (uint64_t key = first; key < end; key++)
        keys[key - first] = key;

    cistern_status status = cistern_store_commit(store, &commit, err);
    free(keys);
    return status;
}

struct cistern_commit new_collection(struct cistern_store *store, const char *name)
{
    static const cistern_settings settings = { .type = CISTERN_DENSE, .dim = SAMPLE_DIM };

    return (struct cistern_commit){ cistern_store_new_collection(store), &settings, name };
}

uint64_t add_collection(struct cistern_store *store, const char *name, uint64_t first, uint64_t end)
{
    struct cistern_commit commit = new_collection(store, name);

    assert_ok(commit_samples(store, commit, first, end, &err));
    return commit.collection;
}

uint64_t collection_named(struct cistern_store *store, const char *name)
{
    struct cistern_stored *all;
    uint64_t found = 0;
    size_t n;

    assert_ok(cistern_store_list(store, &all, &n, &err));
    for (size_t i = 0; i < n; i++) {
        if (strcmp(all[i].name.text, name) == 0) {
            assert_int_equal(found, 0);
            found = all[i].collection;
        }
    }
    free(all);
    return found;
}

static cistern_status note_head(void *context, const cistern_settings *settings, cistern_text state,
                                cistern_error *)
{
    struct loaded *loaded = context;

    loaded->settings = *settings;
    snprintf(loaded->state, sizeof loaded->state, "%.*s", (int)state.size,
             state.data ? state.data : "");
    return CISTERN_OK;
}

static cistern_status note_classifier(void *context, cistern_text classifier, cistern_error *)
{
    struct loaded *loaded = context;

    snprintf(loaded->classifier, sizeof loaded->classifier, "%.*s", (int)classifier.size,
             classifier.data);
    return CISTERN_OK;
}

static cistern_status check_records(void *context, const struct cistern_record *records, size_t n,
                                    cistern_error *)
{
    struct loaded *loaded = context;

    for (size_t i = 0; i < n; i++) {
        uint64_t number = sample_number_of(&records[i].item);

        assert_sample(&records[i].item);
        assert_true(records[i].key == number || records[i].key == 0);
        assert_true(!loaded->count || number > loaded->last);
        loaded->first = loaded->count++ ? loaded->first : number;
        loaded->last = number;
    }
    return CISTERN_OK;
}

struct cistern_loader checking_loader(struct loaded *loaded)
{
    *loaded = (struct loaded){};
    return (struct cistern_loader){ note_head, check_records, loaded, note_classifier };
}

cistern_status load_named(struct cistern_store *store, struct loaded *out, const char *name,
                          cistern_error *err)
{
    struct cistern_loader loader = checking_loader(out);
    uint64_t collection = collection_named(store, name);

    return collection ? cistern_store_load(store, collection, &loader, err) : CISTERN_ENOTFOUND;
}

void assert_holds(struct cistern_store *store, const char *name, uint64_t first, uint64_t end)
{
    struct loaded loaded;

    assert_ok(load_named(store, &loaded, name, &err));
    assert_int_equal(loaded.count, end - first);
    if (loaded.count) {
        assert_int_equal(loaded.first, first);
        assert_int_equal(loaded.last, end - 1);
    }
}
