/* What nodes send each other. A message is a run of the structs below and of bytes, each padded to
 * a multiple of 8. Their members have fixed sizes, and every node is little-endian. */
#ifndef CISTERN_CLUSTER_WIRE_H
#define CISTERN_CLUSTER_WIRE_H

#include "base/util.h"
#include "store/codec.h"
#include "store/ledger.h"

enum {
    WIRE_VERSION = 1
};

enum wire_task {
    WIRE_SEARCH,   /* `n` queries follow the filter. Gives an answer for each. */
    WIRE_SELECT,   /* Gives the number of items that pass, then the keys of `n` of them, or all. */
    WIRE_DESCRIBE, /* Gives a description, then settings. */
    WIRE_PIN,      /* Keeps this version for later questions with the same `pin`. */
    WIRE_UNPIN,
    WIRE_TASKS
};

enum {
    WIRE_HAS_THRESHOLD = 1,
    WIRE_UNLIMITED = 2,   /* Every match, however many. */
    WIRE_LATER_ONLY = 4,  /* Leaves out all keys up to the query's. */
    WIRE_LOCKED = 8,      /* No commit can have come since this version. */
    WIRE_MAY_PUT_OFF = 16 /* Queries after the first may go unanswered if matches are many. */
};

/* Then the filter. */
struct wire_question {
    uint32_t wire_version, task;
    struct cistern_version version;
    uint64_t pin, n, filter_size;
    double threshold, recall;
    uint32_t k, measure, omit, flags;
    char name[72];
};

/* A query, whose key is left out, or a match. Then the item, as the store encodes it. */
struct wire_item {
    uint64_t key, size;
    double score;
};

/* Starts every reply. After a failure comes its message. */
struct wire_verdict {
    uint32_t status, moved_on;
    struct cistern_share share;
    uint64_t item;
};

/* Then `size` bytes of matches, best first. */
struct wire_answer {
    uint64_t n_matches, size, touched;
    uint64_t k;
    uint16_t put_off, truncated;
    int32_t sense; /* 1 if higher scores are better, else -1. */
    char path[16], device[8];
};

struct wire_description {
    uint64_t count, memory_bytes;
    uint32_t segments, optimizing;
    cistern_fill fill;
    cistern_forest_summary forest;
};

static inline void wire_pad(struct cistern_buffer *out)
{
    cistern_encode_number(out, 0, -out->size % 8);
}

static inline void wire_put_item(struct cistern_buffer *out, const cistern_item *item, uint64_t key,
                                 double score)
{
    struct wire_item head = { key, 0, score };
    size_t start = out->size;

    cistern_buffer_extend(out, sizeof head);
    cistern_encode_item(out, item);
    head.size = out->size - start - sizeof head;
    if (!out->failed)
        memcpy(out->data + start, &head, sizeof head);
    wire_pad(out);
}

/* Borrows from the message. NULL, and `failed`, if that is too short. */
static inline const void *wire_take(struct cistern_decoder *in, size_t size)
{
    const void *bytes = cistern_decode_bytes(in, size).data;

    cistern_decode_bytes(in, -size % 8);
    return in->failed ? nullptr : bytes;
}

static inline const struct wire_item *wire_take_item(struct cistern_decoder *in, cistern_item *out)
{
    const struct wire_item *head = wire_take(in, sizeof *head);
    const char *bytes = head ? wire_take(in, head->size) : nullptr;

    in->failed = !bytes || !cistern_decode_item(out, (cistern_text){ bytes, head->size });
    return in->failed ? nullptr : head;
}

#endif
