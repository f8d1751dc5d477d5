/* Keeps the indexes that were used last, as many as one filter may name, until the budget needs
 * their memory for anything else.
 *
 * `lock` guards only the list, and is never held while an index is built or freed. Each entry has a
 * lock of its own for its build, so a search waits only for the field that it needs. An entry that
 * is dropped from the list lives on until its last borrower returns it. */
#include "filter/fields.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "filter/tree.h"

enum {
    MOST_KEPT = CISTERN_MAX_FILTER_FIELDS
};

struct entry {
    struct cistern_field field; /* First, for cistern_fields_return(). */
    atomic_size_t refs;
    atomic_bool built;
    pthread_mutex_t building;
    size_t name_size;
    char name[];
};

struct cistern_fields {
    struct cistern_cache cache; /* First, for shed(). */
    struct cistern_metadata_rows rows;
    pthread_mutex_t lock;
    size_t n_entries;
    struct entry *entries[MOST_KEPT]; /* The most recently used first. */
};

static void release(struct entry *entry)
{
    if (!entry || !cistern_unref(&entry->refs))
        return;
    cistern_field_clear(&entry->field);
    pthread_mutex_destroy(&entry->building);
    free(entry);
}

/* Drops the index that was used longest ago, of those that are not borrowed. */
static bool shed(struct cistern_cache *cache)
{
    struct cistern_fields *fields = (struct cistern_fields *)cache;
    struct entry *dropped = nullptr;

    pthread_mutex_lock(&fields->lock);
    for (size_t at = fields->n_entries; at-- && !dropped;) {
        if (atomic_load(&fields->entries[at]->refs) > 1)
            continue;
        dropped = fields->entries[at];
        memmove(fields->entries + at, fields->entries + at + 1,
                (--fields->n_entries - at) * sizeof *fields->entries);
    }
    pthread_mutex_unlock(&fields->lock);

    bool any = dropped != nullptr;
    release(dropped);
    return any;
}

struct cistern_fields *cistern_fields_new(cistern_metadata_reader *read, const void *rows,
                                          size_t n_rows, struct cistern_budget *budget)
{
    struct cistern_fields *fields = calloc(1, sizeof *fields);

    if (!fields)
        return nullptr;
    fields->rows = (struct cistern_metadata_rows){ read, rows, n_rows, budget };
    pthread_mutex_init(&fields->lock, nullptr);
    fields->cache.shed = shed;
    cistern_budget_add_cache(budget, &fields->cache);
    return fields;
}

void cistern_fields_free(struct cistern_fields *fields)
{
    if (!fields)
        return;
    cistern_budget_remove_cache(fields->rows.budget, &fields->cache);
    for (size_t i = 0; i < fields->n_entries; i++)
        release(fields->entries[i]);
    pthread_mutex_destroy(&fields->lock);
    free(fields);
}

size_t cistern_fields_rows(const struct cistern_fields *fields)
{
    return fields->rows.n;
}

size_t cistern_fields_bytes(struct cistern_fields *fields)
{
    size_t bytes = 0;

    if (!fields)
        return 0;
    pthread_mutex_lock(&fields->lock);
    for (size_t i = 0; i < fields->n_entries; i++)
        if (atomic_load(&fields->entries[i]->built))
            bytes += cistern_field_bytes(&fields->entries[i]->field);
    pthread_mutex_unlock(&fields->lock);
    return bytes;
}

static cistern_text name_of(const struct entry *entry)
{
    return (cistern_text){ entry->name, entry->name_size };
}

static struct entry *new_entry(cistern_text name)
{
    struct entry *entry = calloc(1, sizeof *entry + name.size);

    if (!entry)
        return nullptr;
    atomic_init(&entry->refs, 1);
    pthread_mutex_init(&entry->building, nullptr);
    entry->name_size = name.size;
    memcpy(entry->name, name.data, name.size);
    return entry;
}

/* Finds or adds the entry, puts it first, and gives a reference to it; or NULL. */
static struct entry *take_entry(struct cistern_fields *fields, cistern_text name)
{
    struct entry *dropped = nullptr;
    size_t at = 0;

    pthread_mutex_lock(&fields->lock);
    while (at < fields->n_entries && !cistern_text_equal(name_of(fields->entries[at]), name))
        at++;

    struct entry *entry = at < fields->n_entries ? fields->entries[at] : new_entry(name);
    if (entry) {
        if (at == MOST_KEPT)
            dropped = fields->entries[--at];
        else if (at == fields->n_entries)
            fields->n_entries++;
        memmove(fields->entries + 1, fields->entries, at * sizeof *fields->entries);
        fields->entries[0] = entry;
        cistern_ref(&entry->refs);
    }
    pthread_mutex_unlock(&fields->lock);
    release(dropped);
    return entry;
}

static cistern_status build_once(struct cistern_fields *fields, struct entry *entry,
                                 struct cistern_team *team, cistern_error *err)
{
    cistern_status status = CISTERN_OK;

    if (atomic_load(&entry->built))
        return CISTERN_OK;
    pthread_mutex_lock(&entry->building);
    if (!atomic_load(&entry->built)) {
        status = cistern_field_build(&entry->field, &fields->rows, name_of(entry), team, err);
        atomic_store(&entry->built, status == CISTERN_OK);
    }
    pthread_mutex_unlock(&entry->building);
    return status;
}

cistern_status cistern_fields_borrow(struct cistern_fields *fields,
                                     const struct cistern_field **out, cistern_text name,
                                     struct cistern_team *team, cistern_error *err)
{
    struct entry *entry = take_entry(fields, name);

    if (!entry)
        return cistern_no_memory(err);

    cistern_status status = build_once(fields, entry, team, err);
    if (status == CISTERN_OK)
        *out = &entry->field;
    else
        release(entry);
    return status;
}

void cistern_fields_return(const struct cistern_field *field)
{
    release((struct entry *)field);
}

/* Inheriting holds the older indexes, so they cannot make way for others meanwhile. */
static bool has_room_to_spare(const struct cistern_budget *budget)
{
    return !budget || atomic_load(&budget->used) < budget->limit / 4 * 3;
}

cistern_status cistern_fields_inherit(struct cistern_fields *fields, struct cistern_fields *older,
                                      struct cistern_team *team, cistern_error *err)
{
    struct entry *wanted[MOST_KEPT];
    cistern_status status = CISTERN_OK;
    size_t n = 0;

    if (!older || !has_room_to_spare(fields->rows.budget))
        return CISTERN_OK;
    pthread_mutex_lock(&older->lock);
    for (; n < older->n_entries; n++) {
        wanted[n] = older->entries[n];
        cistern_ref(&wanted[n]->refs);
    }
    pthread_mutex_unlock(&older->lock);

    while (n--) {
        const struct cistern_field *field = nullptr;

        if (status == CISTERN_OK && atomic_load(&wanted[n]->built) &&
            has_room_to_spare(fields->rows.budget))
            status = cistern_fields_borrow(fields, &field, name_of(wanted[n]), team, err);
        cistern_fields_return(field);
        release(wanted[n]);
    }
    return status;
}
