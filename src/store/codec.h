/* Items and settings as little-endian bytes, the same in every store and in snapshots. The layout
 * is in docs/storage-format.md. Decoding checks the shape of the bytes, not what they mean: whoever
 * takes an item from outside must still check it as input. */
#ifndef CISTERN_STORE_CODEC_H
#define CISTERN_STORE_CODEC_H

#include "base/arena.h"
#include "base/buffer.h"
#include "store/store.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "vectors are decoded in place, which needs a little-endian machine"
#endif

enum {
    CISTERN_FORMAT_VERSION = 1,
    CISTERN_CHECKSUM_SIZE = 8
};

/* Writers append to `out`, whose `failed` the caller checks. */
void cistern_encode_number(struct cistern_buffer *out, uint64_t number, size_t size);
void cistern_encode_settings(struct cistern_buffer *out, const cistern_settings *settings);
void cistern_encode_item(struct cistern_buffer *out, const cistern_item *item);

/* Appends the checksum of everything from `start` on, and returns it. */
uint64_t cistern_seal(struct cistern_buffer *out, size_t start, uint64_t seed);

/* Whether `bytes` ends with its checksum, which is then cut off. */
bool cistern_unseal(cistern_text *bytes, uint64_t seed);

/* Reading past the end sticks in `failed` and gives zeros, so a reader may check once. */
struct cistern_decoder {
    cistern_text rest;
    bool failed;
};

cistern_text cistern_decode_bytes(struct cistern_decoder *in, size_t size);
uint64_t cistern_decode_number(struct cistern_decoder *in, size_t size);
cistern_settings cistern_decode_settings(struct cistern_decoder *in);

/* Fills a field of `size` bytes, whose last must be a NUL. */
void cistern_decode_string(struct cistern_decoder *in, char *out, size_t size);

/* Whether `bytes`, aligned to 4, is exactly one item. The item borrows from it. */
bool cistern_decode_item(cistern_item *out, cistern_text bytes);

/* Gathers encoded items, and hands them to a loader several MiB at a time. Start it zeroed but for
 * the loader. */
struct cistern_intake {
    struct cistern_loader loader;
    struct cistern_arena bytes;
    struct cistern_buffer records;
    size_t held; /* Bytes. */
};

/* Copies `bytes`. If they are no item, sets *malformed and leaves the wording to the caller. */
cistern_status cistern_intake_add(struct cistern_intake *intake, bool *malformed, uint64_t key,
                                  cistern_text bytes, cistern_error *err);
cistern_status cistern_intake_flush(struct cistern_intake *intake, cistern_error *err);
void cistern_intake_free(struct cistern_intake *intake);

#endif
