/*
 * libcistern: similarity search over vectors, sets and text. This header is its manual.
 *
 *     cistern *db;
 *     cistern_results *found;
 *     cistern_item note = { .id = CISTERN_TEXT_OF("a"), .type = CISTERN_TEXT,
 *                           .content = CISTERN_TEXT_OF("the quick brown fox") };
 *
 *     cistern_open(&db, &(cistern_options){ .data = "my-data" }, NULL);
 *     cistern_upsert(db, "notes", &note, 1, NULL);
 *     cistern_search(db, &found, "notes", &note, 1, &(cistern_search_options){ .k = 5 }, NULL);
 *     printf("%g\n", found->answers[0].matches[0].score);
 *     cistern_results_free(found);
 *     cistern_close(db);
 *
 * Caveats first:
 *   - Free whatever has a _free function before cistern_close(). Results and cursors keep the items
 *     that they saw in memory, even deleted ones, so do not hold them longer than needed.
 *   - The library starts threads. Do not use a handle across fork().
 *   - Calling threads need 1 MiB of stack.
 *
 * Rules that hold everywhere:
 *   - Any thread may call any function on one handle at any time. A cursor or a restore belongs to
 *     one thread at a time.
 *   - A read sees the collection at one moment, and never waits for a write or the disk. A write is
 *     all or nothing, and is on disk and searchable when it returns.
 *   - Arguments go object, outputs, inputs, `err`. On failure outputs are untouched and `err`,
 *     which may be NULL, says why. Inputs are only borrowed.
 *   - In a struct of options zero means the default, and NULL means a struct of zeros.
 *   - Scores are exact: computed in double precision from whole items, the same in any batch and on
 *     any device. Only which items are found is approximate, by as much as `recall` allows.
 */
#ifndef CISTERN_H
#define CISTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CISTERN_API __attribute__((visibility("default")))

/* ---- Limits. Passing one gives CISTERN_EINVAL, with a message that states it. ---- */

enum {
    CISTERN_MAX_NAME = 64,
    CISTERN_MAX_DIM = 16384,
    CISTERN_MAX_ID_BYTES = 512,
    CISTERN_MAX_METADATA_BYTES = 64 << 10,
    CISTERN_MAX_ITEM_BYTES = 16 << 20,
    CISTERN_MAX_NESTING = 32,
    CISTERN_MAX_K = 10000,
    CISTERN_MAX_MATCHES = 100000,
    CISTERN_MAX_TREES = 256,
    CISTERN_MAX_DEPTH = 256,
    CISTERN_MAX_CLASSES = 10000,
    CISTERN_MAX_LABEL_BYTES = 512, /* Of a label that is trained on, and of its field's name. */
    CISTERN_MIN_EXAMPLES = 10,
    CISTERN_MAX_MATRIX_DIM = 4096
};

/* ---- Errors ---- */

typedef enum {
    CISTERN_OK,
    CISTERN_EINVAL,    /* Bad input. */
    CISTERN_ENOTFOUND, /* No such collection or item. */
    CISTERN_ECONFLICT, /* The name, id or data folder is in use for something else. */
    CISTERN_ENOMEM,    /* The work would pass `max_memory`, or an allocation failed. */
    CISTERN_EFULL,     /* The disk is full. Reads go on, and writes resume when there is room. */
    CISTERN_EIO,
    CISTERN_EDAMAGED, /* Stored data fails its checksum, or has a newer format. */
    CISTERN_EDEVICE,  /* The OpenCL device that was asked for cannot be used. */
    CISTERN_ECANCELLED,
    CISTERN_EUNAVAILABLE /* A node of a cluster cannot reach its database, or a shard. */
} cistern_status;

typedef struct {
    char message[400]; /* One sentence of UTF-8. It may quote the caller's text. */
    size_t item;       /* Which of a batch is at fault, from 1; 0 if none. Not in `message`. */
} cistern_error;

/* Lets the caller stop long work. `requested` is called now and then, from any thread. */
typedef struct {
    bool (*requested)(void *context);
    void *context;
} cistern_cancel;

/* ---- Items ---- */

/* UTF-8 that need not end in a NUL. `data` is NULL when the value is absent. */
typedef struct {
    const char *data;
    size_t size;
} cistern_text;

/* clang-format off */
#define CISTERN_TEXT_OF(literal) { literal, sizeof(literal) - 1 }
/* clang-format on */

typedef enum {
    CISTERN_NO_TYPE,
    CISTERN_DENSE,
    CISTERN_SPARSE,
    CISTERN_SET,
    CISTERN_TEXT
} cistern_type;

/* An item to store, or a query. A query of CISTERN_NO_TYPE stands for the stored item `id`. */
typedef struct {
    cistern_text id; /* Not empty, and without a NUL. */
    cistern_type type;
    size_t n_values;         /* Dense and sparse. */
    const float *values;     /* Dense and sparse: finite. */
    const uint32_t *indices; /* Sparse: one for each value, distinct, in any order. */
    cistern_text content;    /* Text: the text. Set: the members, each followed by a NUL. */
    cistern_text metadata;   /* A JSON object, kept as written; or absent. */
} cistern_item;

/* Whether text holds only spaces, controls and invisible characters. Such an item is refused. */
CISTERN_API bool cistern_is_blank(cistern_text text);

enum {
    CISTERN_GENERATED_ID_SIZE = 32
};

/* Writes `n` random ids of CISTERN_GENERATED_ID_SIZE characters each, with nothing between. */
CISTERN_API cistern_status cistern_generate_ids(char *out, size_t n, cistern_error *err);

/* ---- Opening ---- */

typedef struct cistern cistern;

typedef struct {
    const char *data;   /* The folder that holds everything; made if missing. NULL: memory only. */
    const char *device; /* "auto" (the default), "cpu", "opencl" or "opencl:N". */
    unsigned threads;   /* Default: the cores that affinity and the cgroup allow. */
    size_t max_memory;  /* Bytes. Default: 80% of what the machine or the cgroup has. */

    /* A folder for unnamed temporary files. If set, items' content is kept there, not in memory,
     * so that cistern_dedup() can work through a corpus larger than memory. */
    const char *spill;

    /* Told what no call can return, such as a fallback to the CPU. Called from any thread. */
    void (*log)(void *context, const char *line);
    void *log_context;
} cistern_options;

/* Returns once every stored collection is loaded. A damaged one does not fail the call: each use
 * of it gives CISTERN_EDAMAGED, until it is dropped or replaced by a snapshot. */
CISTERN_API cistern_status cistern_open(cistern **out, const cistern_options *options,
                                        cistern_error *err);
CISTERN_API void cistern_close(cistern *db);

/* Counts the caller's own working memory against `max_memory`, or refuses with CISTERN_ENOMEM. */
CISTERN_API cistern_status cistern_reserve(cistern *db, size_t bytes, cistern_error *err);
CISTERN_API void cistern_release(cistern *db, size_t bytes);

/* ---- Collections ---- */

typedef enum {
    CISTERN_DEFAULT_METRIC, /* Cosine for dense and sparse, Jaccard for sets and text. */
    CISTERN_COSINE,
    CISTERN_DOT,       /* Dense only. */
    CISTERN_EUCLIDEAN, /* Dense only. The score is the distance, so lower is better. */
    CISTERN_JACCARD    /* Sets, text, and the indices of sparse vectors. */
} cistern_metric;

/* Names as users spell them. An unknown name or value gives 0 or NULL. */
CISTERN_API const char *cistern_type_name(cistern_type type);
CISTERN_API cistern_type cistern_type_named(const char *name);
CISTERN_API const char *cistern_metric_name(cistern_metric metric);
CISTERN_API cistern_metric cistern_metric_named(const char *name);

/* For experts. The collection chooses what is zero, and chooses again as it grows; what is stated
 * never changes. A query that the tables cannot serve at its `recall` goes another way; only the
 * pooler's `probes` cut a search short. */
typedef struct {
    char family[16];    /* "srp", "minhash" or "pooler". */
    uint32_t tables;    /* L. */
    uint32_t hashes;    /* K, a table. For the pooler, the number of columns. */
    uint32_t reservoir; /* Entries that a top-k search reads from a bucket at first. */
    uint32_t probes;    /* The most buckets that a search reads in one table. */
    double sparsity;    /* The share of dimensions that one SRP bit samples. */
} cistern_index;

typedef struct {
    cistern_type type;
    uint32_t dim; /* Dense only, and needed. */
    cistern_metric metric;
    char shingle[16]; /* Text only: "word:N", "word:N-M" or "char:N". Default "word:1-2". */

    /* Says that the collection serves near-duplicate search at this score or better, so that its
     * index may be smaller. Other queries still get right answers, more slowly. */
    bool has_threshold;
    double threshold;

    bool has_seed;
    uint64_t seed;
    cistern_index index;
} cistern_settings;

/* Names match [A-Za-z0-9][A-Za-z0-9_-]{0,63}. If the collection exists with every setting that is
 * stated, this succeeds with *created false; with others, it gives CISTERN_ECONFLICT. */
CISTERN_API cistern_status cistern_create(cistern *db, bool *created, const char *name,
                                          const cistern_settings *settings, cistern_error *err);
CISTERN_API cistern_status cistern_drop(cistern *db, const char *name, cistern_error *err);

enum {
    CISTERN_FILL_CLASSES = 16
};

typedef struct {
    uint64_t buckets; /* Those in use, over all tables. */
    uint64_t entries;
    uint64_t largest;
    uint64_t overfull;                        /* Buckets with more entries than their reservoir. */
    uint64_t histogram[CISTERN_FILL_CLASSES]; /* Class c: 2^c entries or more, under 2^(c+1). */
} cistern_fill;

typedef struct {
    char label[CISTERN_MAX_LABEL_BYTES + 1]; /* The metadata field. */
    uint32_t trees;                          /* 0 if there is no forest. */
    uint32_t depth, classes;
    uint64_t leaves;
    uint64_t items, skipped; /* Those that it learnt from, and those without a label. */
    uint64_t held_out;       /* A sample of the items, each judged by trees that never saw it. */
    double accuracy;         /* On those. */
    uint64_t model;          /* Equal for equal forests. */
} cistern_forest_summary;

typedef struct {
    cistern_settings settings; /* Those in force, stated or chosen. */
    uint64_t count;
    uint64_t memory_bytes;
    uint32_t segments;
    bool optimizing; /* Background work is due. Searches are right meanwhile, but slower. */
    cistern_fill fill;
    cistern_forest_summary forest;
} cistern_description;

CISTERN_API cistern_status cistern_describe(cistern *db, cistern_description *out, const char *name,
                                            cistern_error *err);

typedef struct {
    char text[CISTERN_MAX_NAME + 1];
} cistern_name;

/* Every collection, damaged ones too, in order of name. The caller frees *out with free(). */
CISTERN_API cistern_status cistern_list(cistern *db, cistern_name **out, size_t *n,
                                        cistern_error *err);

/* Does the background work that is due, now. Nothing needs this; benchmarks and batch jobs gain. */
CISTERN_API cistern_status cistern_optimize(cistern *db, const char *name, cistern_error *err);

/* ---- Writing ---- */

/* Adds items, or replaces those with the same ids. The last of a repeated id wins. A missing
 * collection is created from the first item, if the write succeeds. */
CISTERN_API cistern_status cistern_upsert(cistern *db, const char *name, const cistern_item *items,
                                          size_t n, cistern_error *err);

/* Ids that are absent are no error; *deleted counts those that were there. */
CISTERN_API cistern_status cistern_delete(cistern *db, size_t *deleted, const char *name,
                                          const cistern_text *ids, size_t n, cistern_error *err);

/* A filter is JSON over metadata, such as {"lang": "fi", "year": {"$gte": 2020}}, with $eq $ne $gt
 * $gte $lt $lte $in $nin $exists $and $or. An empty one is refused here. */
CISTERN_API cistern_status cistern_delete_where(cistern *db, size_t *deleted, const char *name,
                                                cistern_text filter, cistern_error *err);

/* ---- Searching ---- */

typedef enum {
    CISTERN_BY_METRIC,
    CISTERN_CONTAINMENT, /* Sets and text: the share of the query that is found in the item. */
    CISTERN_BY_FOREST /* Once trained: the share of trees in which both reach one leaf, if any. */
} cistern_measure;

enum {
    CISTERN_OMIT_METADATA = 1,
    CISTERN_OMIT_CONTENT = 2
};

typedef struct {
    /* At most this many matches. Default: 10, or with a threshold all up to CISTERN_MAX_MATCHES. */
    uint32_t k;

    bool has_threshold;
    double threshold; /* Only scores this good or better. */

    /* The share of the true answers to find, on average. Default 0.95, or 0.99 with a threshold.
     * 1 is exact search. */
    double recall;

    cistern_measure measure;
    unsigned omit; /* Parts of the matches that will not be read, and may be absent. */
    cistern_text filter;
    cistern_cancel cancel;
} cistern_search_options;

typedef struct {
    cistern_text id;
    double score;
    const void *rows; /* Private, with `row`: where cistern_match_item() looks. */
    size_t row;
} cistern_match;

/* The whole item. It borrows from the results or the cursor that the match came from. */
CISTERN_API cistern_item cistern_match_item(const cistern_match *match);

typedef struct {
    cistern_match subject;        /* The stored item that this is about, if any; else no id. */
    const cistern_match *matches; /* Best first, ties in id order. */
    size_t n_matches;
    bool truncated;     /* More than CISTERN_MAX_MATCHES passed the threshold. */
    const char *path;   /* "tables", "postings" or "scan": the way to most of the items. */
    const char *device; /* "cpu" or "opencl". */
    uint64_t touched;   /* Entries read. */
} cistern_answer;

typedef struct {
    const cistern_answer *answers;
    size_t n_answers;
} cistern_results;

CISTERN_API void cistern_results_free(cistern_results *results);

/* One answer for each query. A query by id leaves that item out. Sets that share nothing do not
 * match. Large batches use every core. */
CISTERN_API cistern_status cistern_search(cistern *db, cistern_results **out, const char *name,
                                          const cistern_item *queries, size_t n,
                                          const cistern_search_options *options,
                                          cistern_error *err);

/* Fails as cistern_search() would for a bad query, but searches nothing. It lets a batch that is
 * searched in parts be refused before the first. */
CISTERN_API cistern_status cistern_check_queries(cistern *db, const char *name,
                                                 const cistern_item *queries, size_t n,
                                                 cistern_error *err);

/* One answer, whose subject is the item. */
CISTERN_API cistern_status cistern_get(cistern *db, cistern_results **out, const char *name,
                                       cistern_text id, cistern_error *err);

/* ---- Near-duplicates ---- */

/* The default threshold is the collection's, else 0.8 for Jaccard. Other metrics must state one. */
typedef struct {
    bool has_threshold;
    double threshold;
    double recall;       /* Default 0.99. */
    cistern_text filter; /* Only items that pass it take part. */
    cistern_cancel cancel;
} cistern_duplicate_options;

/* Insert-if-new: atomic, in input order. Answer i has no match if item i was stored, else one: the
 * best among stored items and those kept before it. An id that exists with the same content counts
 * as stored and stays unchanged, so a retry is safe; with other content the call is a
 * CISTERN_ECONFLICT. A dry run gives the same answers and changes nothing. */
CISTERN_API cistern_status cistern_dedup(cistern *db, cistern_results **out, const char *name,
                                         const cistern_item *items, size_t n,
                                         const cistern_duplicate_options *options, bool dry_run,
                                         cistern_error *err);

/* A cursor walks the collection as it was when the cursor was made, in the order written. Making
 * one that searches, just after a large load, first does what cistern_optimize() does. */
typedef struct cistern_cursor cistern_cursor;

/* *answer is NULL at the end, and otherwise lives until the next call. */
CISTERN_API cistern_status cistern_next(cistern_cursor *cursor, const cistern_answer **answer,
                                        cistern_error *err);

/* How many items the cursor has passed, and how many there are. */
CISTERN_API void cistern_progress(const cistern_cursor *cursor, uint64_t *done, uint64_t *total);
CISTERN_API void cistern_cursor_free(cistern_cursor *cursor);

/* Every item, as a subject without matches. */
CISTERN_API cistern_status cistern_export(cistern *db, cistern_cursor **out, const char *name,
                                          cistern_error *err);

/* Each item with the later items that match it, so each pair once. If `against` names a collection
 * of the same kind: each item with its matches there. Items without a match are skipped. */
CISTERN_API cistern_status cistern_pairs(cistern *db, cistern_cursor **out, const char *name,
                                         const char *against,
                                         const cistern_duplicate_options *options,
                                         cistern_error *err);

/* Each keeper that has duplicates, with them. An item is a duplicate of the earliest keeper that it
 * matches, and otherwise a keeper itself, so similarity does not chain. */
CISTERN_API cistern_status cistern_groups(cistern *db, cistern_cursor **out, const char *name,
                                          const cistern_duplicate_options *options,
                                          cistern_error *err);

/* Every item with its nearest neighbours. */
CISTERN_API cistern_status cistern_graph(cistern *db, cistern_cursor **out, const char *name,
                                         const cistern_search_options *options, cistern_error *err);

/* ---- Learning from labels ----
 *
 * An item's label is the one string, number or boolean in a metadata field, which is named as in a
 * filter. As labels, 7 and "7" are the same. */

typedef struct {
    const char *label;   /* The field. */
    uint32_t trees;      /* Default 100. */
    uint32_t depth;      /* That a tree may reach. Default 64. */
    cistern_text filter; /* Only items that pass it take part. */
    cistern_cancel cancel;
} cistern_train_options;

typedef struct {
    cistern_forest_summary forest;
    const char *device; /* "cpu" or "opencl". */
} cistern_training_report;

/* Fits a forest to a dense collection's labels, and stores it in place of any other. Searches and
 * writes go on meanwhile. The same seed and items give the same forest, in any order of writing, on
 * any device and number of threads. It needs two classes, and CISTERN_MIN_EXAMPLES labelled items.
 */
CISTERN_API cistern_status cistern_train(cistern *db, cistern_training_report *out,
                                         const char *name, const cistern_train_options *options,
                                         cistern_error *err);

typedef struct {
    cistern_text label; /* As JSON, so a string has its quotes. */
    double probability;
} cistern_vote;

typedef struct {
    const cistern_vote *votes; /* Those above zero, the likeliest first. They add up to 1. */
    size_t n_votes;            /* 0 if no neighbour has a label. */
} cistern_verdict;

typedef struct {
    const cistern_verdict *verdicts;
    size_t n_verdicts;
    bool by_forest;
    const char *device; /* "cpu" or "opencl". */
} cistern_verdicts;

/* One verdict for each query. It is the forest's, if that was trained on `label` and the options
 * state no filter, threshold or measure. Otherwise they search among the items that have a label,
 * and each match has one vote; the nearer wins a tie. */
CISTERN_API cistern_status cistern_classify(cistern *db, cistern_verdicts **out, const char *name,
                                            const char *label, const cistern_item *queries,
                                            size_t n, const cistern_search_options *options,
                                            cistern_error *err);
CISTERN_API void cistern_verdicts_free(cistern_verdicts *verdicts);

/* ---- Statistics, as NumPy's defaults define them ---- */

typedef enum {
    CISTERN_NO_MATRIX,
    CISTERN_COVARIANCE, /* Over count - 1; zeros for one item. */
    CISTERN_CORRELATION /* NaN where a dimension is constant. */
} cistern_matrix_kind;

typedef struct {
    cistern_matrix_kind matrix;
    cistern_text filter;
    cistern_cancel cancel;
} cistern_stats_options;

/* Of items' distinct members, shingles or indices. */
typedef struct {
    double mean, min, p25, p50, p75, p90, p99, max;
} cistern_sizes;

typedef struct {
    cistern_type type;
    uint64_t count;

    /* Dense: `dim` values each, or none without items. The variance is over `count`. */
    uint32_t dim;
    const double *mean, *variance, *stdev, *median;
    const double *matrix; /* `dim` rows of `dim`, if asked for. */

    cistern_sizes sizes; /* Other types. */
} cistern_stats;

CISTERN_API cistern_status cistern_get_stats(cistern *db, cistern_stats **out, const char *name,
                                             const cistern_stats_options *options,
                                             cistern_error *err);
CISTERN_API void cistern_stats_free(cistern_stats *stats);

/* ---- Looking inside ---- */

typedef struct {
    double score;

    /* Sets and text: members or shingles, each followed by a NUL. Absent for vectors. */
    cistern_text shared, only_a, only_b;
} cistern_comparison;

/* `a` and `b` are queries. The caller frees *out with free(). */
CISTERN_API cistern_status cistern_compare(cistern *db, cistern_comparison **out, const char *name,
                                           const cistern_item *a, const cistern_item *b,
                                           cistern_error *err);

typedef struct {
    const uint32_t *keys; /* For each item and each table, `probes` keys, the likeliest first. */
    uint32_t tables, probes;
    uint64_t model;     /* Keys compare only within one model. */
    const char *device; /* "cpu" or "opencl". */
} cistern_hashes;

/* The bucket keys of queries. Stores nothing. The caller frees *out with free(). */
CISTERN_API cistern_status cistern_hash(cistern *db, cistern_hashes **out, const char *name,
                                        const cistern_item *items, size_t n, uint32_t probes,
                                        cistern_error *err);

typedef struct {
    double recall; /* A tie with the true k-th counts as found. 1 if there was nothing to find. */
    uint32_t samples;
    uint64_t expected;              /* True answers over all samples. */
    double mean_us, p50_us, p99_us; /* Latency of the search. */
    double exact_mean_us;           /* And of exact search. */
    double touched;                 /* Entries read a query. */
} cistern_recall_report;

enum {
    CISTERN_MAX_SAMPLES = 10000
};

/* Searches for a sample of the collection's own items (default 100), and checks against exact
 * search. */
CISTERN_API cistern_status cistern_measure_recall(cistern *db, cistern_recall_report *out,
                                                  const char *name, uint32_t samples,
                                                  const cistern_search_options *options,
                                                  cistern_error *err);

/* ---- Snapshots: settings, trained state and items, as one checksummed stream ---- */

typedef struct cistern_snapshot cistern_snapshot;

CISTERN_API cistern_status cistern_snapshot_new(cistern *db, cistern_snapshot **out,
                                                const char *name, cistern_error *err);

/* The next piece, which lives until the next call. It is empty at the end. */
CISTERN_API cistern_status cistern_snapshot_read(cistern_snapshot *snapshot, cistern_text *piece,
                                                 cistern_error *err);
CISTERN_API void cistern_snapshot_free(cistern_snapshot *snapshot);

typedef struct cistern_restore cistern_restore;

/* The name must be unused, unless `replace`. Nothing changes until cistern_restore_finish() has
 * seen the whole stream, unaltered; then the collection appears, or is swapped, at once. */
CISTERN_API cistern_status cistern_restore_new(cistern *db, cistern_restore **out, const char *name,
                                               bool replace, cistern_error *err);
CISTERN_API cistern_status cistern_restore_write(cistern_restore *restore, const void *bytes,
                                                 size_t size, cistern_error *err);
CISTERN_API cistern_status cistern_restore_finish(cistern_restore *restore, uint64_t *count,
                                                  cistern_error *err);
CISTERN_API void cistern_restore_free(cistern_restore *restore);

/* ---- This build and this machine ---- */

typedef struct {
    char name[128], platform[128];
    uint64_t memory_bytes;
    uint32_t compute_units;
    bool gpu;
    bool automatic; /* "auto" takes this one. */
} cistern_device;

/* Fills at most `capacity`, and returns how many it filled. Position N is "opencl:N". */
CISTERN_API size_t cistern_devices(cistern_device *out, size_t capacity);

typedef struct {
    const char *name;
    double least, most;
    double usual; /* 0 where it depends on the collection. */
} cistern_parameter;

typedef struct {
    const char *name;
    unsigned types; /* Bit 1 << type for each cistern_type that it takes. */
    const cistern_parameter *parameters;
    size_t n_parameters;
} cistern_family_info;

/* The hash families, from 0 until NULL. */
CISTERN_API const cistern_family_info *cistern_family_at(size_t i);

typedef struct {
    const char *instructions;     /* "scalar", "avx2", "avx512" or "neon". */
    const cistern_device *device; /* The OpenCL device in use, or NULL. */
    unsigned threads;
    uint64_t max_memory, used_memory;
    uint64_t cpu_batches, opencl_batches, device_fallbacks;
    uint64_t device_memory; /* Bytes held on the device. */
    uint64_t commits, merges;
    uint64_t max_item_memory, item_memory; /* The share of live items. Writes stop at the first. */
} cistern_info;

CISTERN_API cistern_info cistern_get_info(cistern *db);
CISTERN_API const char *cistern_version(void);

#ifdef __cplusplus
}
#endif
#endif
