/* The system of record that many nodes share: collections and their logs, in PostgreSQL. The tables
 * are in docs/storage-format.md.
 *
 * Writers of a collection take turns under a lock on its name, and number their rows from its
 * position. So keys ascend in order of commit, and what has changed since a position is the rows
 * with higher keys and the deletes in the log. */
#ifndef CISTERN_STORE_LEDGER_H
#define CISTERN_STORE_LEDGER_H

#include "base/buffer.h"
#include "store/statement.h"
#include "store/store.h"

/* A collection as one commit left it. */
struct cistern_version {
    uint64_t collection; /* 0 if there is none of that name. */
    uint64_t position;   /* No key is higher. */
    uint64_t stamp;      /* Random, so that a commit which a failover lost is never mistaken. */
};

struct cistern_head {
    struct cistern_version version;
    uint64_t count;
    uint64_t taught; /* The position of the classifier, or 0. */
    cistern_name name;
};

struct cistern_share {
    uint32_t shard, n_shards;
};

/* Makes the tables if there are none, and refuses those of a newer format. */
cistern_status cistern_ledger_prepare(struct cistern_postgres *postgres, cistern_error *err);

/* One round trip. */
cistern_status cistern_ledger_head(struct cistern_postgres *postgres, struct cistern_head *out,
                                   const char *name, cistern_error *err);

/* Every collection in order of name. The caller frees *out with free(). */
cistern_status cistern_ledger_list(struct cistern_postgres *postgres, struct cistern_head **out,
                                   size_t *n, cistern_error *err);

/* A name that no user can give or see. Its collection is removed once `node` has gone. */
cistern_name cistern_hidden_name(uint64_t node, uint64_t number);

cistern_status cistern_ledger_save_state(struct cistern_postgres *postgres, uint64_t collection,
                                         cistern_text state, cistern_error *err);

/* Trims the log, and removes the tables of collections that are dropped or abandoned. */
cistern_status cistern_ledger_sweep(struct cistern_postgres *postgres, cistern_error *err);

/* No node sweeps until *out is given back, which the caller does even on failure. */
cistern_status cistern_ledger_keep_log(struct cistern_postgres *postgres,
                                       struct cistern_session **out, cistern_error *err);

/* ---- A visit is a transaction on one name ---- */

enum cistern_purpose {
    CISTERN_TO_READ,   /* Sees one moment. */
    CISTERN_TO_STREAM, /* The same, for a long time. */
    CISTERN_TO_HOLD,   /* Keeps writers out. */
    CISTERN_TO_WRITE
};

enum {
    CISTERN_ROW_COLUMNS = 4
};

struct cistern_visit {
    struct cistern_session *session;
    struct cistern_head head; /* With the visit's own changes, but for the stamp. */
    bool reading;             /* A selection has more rows. */
    bool changed;
    struct cistern_buffer deleted;                   /* Keys, for the log. */
    struct cistern_buffer held[CISTERN_ROW_COLUMNS]; /* Arrays of rows for the commit to insert. */
};

/* End the visit whether or not this succeeds. That undoes what is not committed. */
cistern_status cistern_visit_begin(struct cistern_visit *visit, struct cistern_postgres *postgres,
                                   const char *name, enum cistern_purpose purpose,
                                   cistern_error *err);
void cistern_visit_end(struct cistern_visit *visit);

/* Each gives its part to the loader's `begin` or `learn`. */
cistern_status cistern_visit_settings(struct cistern_visit *visit,
                                      const struct cistern_loader *loader, bool with_state,
                                      cistern_error *err);
cistern_status cistern_visit_classifier(struct cistern_visit *visit,
                                        const struct cistern_loader *loader, cistern_error *err);

/* Appends the keys deleted since a version. *connected is false if the log does not lead from it to
 * the head: it has been trimmed, or that commit was lost. */
cistern_status cistern_visit_log(struct cistern_visit *visit, struct cistern_buffer *keys,
                                 bool *connected, struct cistern_version since, cistern_error *err);

/* Rows by id, or else by key, or else a share of those from a key on; zeroed, it is every row. */
struct cistern_selection {
    const cistern_text *ids;
    const uint64_t *keys;
    size_t n;
    uint64_t first_key;
    struct cistern_share share;
};

/* While the visit is `reading`, each page gives the loader's `take` the next rows in order of key,
 * a few MiB of them. CISTERN_ENOTFOUND if the collection has just been dropped. */
cistern_status cistern_visit_select(struct cistern_visit *visit, struct cistern_selection selection,
                                    cistern_error *err);
cistern_status cistern_visit_page(struct cistern_visit *visit, const struct cistern_loader *loader,
                                  cistern_error *err);

/* ---- Changes, for a visit to write ---- */

cistern_status cistern_visit_create(struct cistern_visit *visit, const cistern_settings *settings,
                                    cistern_error *err);
cistern_status cistern_visit_drop(struct cistern_visit *visit, cistern_error *err);

/* Gives the visit's name, which must be free, to a collection that has a hidden one. */
cistern_status cistern_visit_adopt(struct cistern_visit *visit, uint64_t collection,
                                   cistern_error *err);
cistern_status cistern_visit_teach(struct cistern_visit *visit, cistern_text classifier,
                                   cistern_error *err);

/* By id or by key. */
cistern_status cistern_visit_delete(struct cistern_visit *visit, struct cistern_selection selection,
                                    cistern_error *err);

/* The last change before the commit, which may be the one to refuse it. There is at least one item,
 * and their ids are distinct and not stored. */
typedef cistern_item cistern_item_reader(const void *context, size_t i);
cistern_status cistern_visit_put(struct cistern_visit *visit, size_t n, cistern_item_reader *read,
                                 const void *context, cistern_error *err);

/* Durable when it returns. Only CISTERN_EUNAVAILABLE leaves it in doubt. */
cistern_status cistern_visit_commit(struct cistern_visit *visit, cistern_error *err);

#endif
