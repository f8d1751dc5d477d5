/* The snapshot reader and the record codec. Frames get their checksums put right first, or the
 * fuzzer would never get past them. Whatever is accepted must be written back to the same bytes. */
#include <assert.h>
#include <stdlib.h>

#include "base/util.h"
#include "store/codec.h"
#include "store/snapshot.h"

enum {
    PREAMBLE_SIZE = 12,
    SETTINGS_END = PREAMBLE_SIZE + 8 + 80
};

struct echo {
    struct cistern_buffer out;
    struct cistern_snapshot_writer *writer;
};

static cistern_status echo_head(void *context, const cistern_settings *settings, cistern_text state,
                                cistern_error *err)
{
    struct echo *echo = context;

    assert(!echo->writer);
    echo->writer = cistern_snapshot_writer_new(&echo->out, settings, state);
    return echo->writer ? CISTERN_OK : cistern_no_memory(err);
}

static cistern_status echo_items(void *context, const struct cistern_record *records, size_t n,
                                 cistern_error *)
{
    struct echo *echo = context;

    for (size_t i = 0; i < n; i++)
        cistern_snapshot_write_item(echo->writer, &echo->out, &records[i].item);
    return CISTERN_OK;
}

static cistern_status echo_classifier(void *context, cistern_text classifier, cistern_error *)
{
    struct echo *echo = context;

    cistern_snapshot_write_classifier(echo->writer, &echo->out, classifier);
    return CISTERN_OK;
}

static struct cistern_buffer reseal(cistern_text bytes)
{
    struct cistern_decoder in = { .rest = bytes };
    struct cistern_buffer out = {};
    cistern_text piece = cistern_decode_bytes(&in, PREAMBLE_SIZE);
    uint64_t checksum = CISTERN_FORMAT_VERSION;

    cistern_buffer_append(&out, piece.data, piece.size);
    while (!in.failed) {
        struct cistern_decoder header = in;
        size_t start = out.size, size = cistern_decode_number(&header, 8) >> 32;

        piece = cistern_decode_bytes(&in, 8 + size + CISTERN_CHECKSUM_SIZE);
        if (piece.data) {
            cistern_buffer_append(&out, piece.data, piece.size - CISTERN_CHECKSUM_SIZE);
            checksum = cistern_seal(&out, start, checksum);
        }
    }
    cistern_buffer_append(&out, in.rest.data, in.rest.size);
    return out;
}

static void read_and_echo(cistern_text bytes, size_t piece)
{
    struct echo echo = {};
    struct cistern_loader loader = { echo_head, echo_items, &echo, echo_classifier };
    struct cistern_snapshot_reader *reader = cistern_snapshot_reader_new(&loader, nullptr);

    for (size_t at = 0; at < bytes.size; at += piece)
        cistern_snapshot_feed(reader, bytes.data + at, CISTERN_MIN(piece, bytes.size - at),
                              nullptr);
    if (cistern_snapshot_feed_end(reader, nullptr) == CISTERN_OK) {
        cistern_snapshot_write_end(echo.writer, &echo.out);
        assert(bytes.data && echo.out.size == bytes.size);
        /* The settings' strings may hold anything after their NUL. */
        if (memcmp(echo.out.data, bytes.data, SETTINGS_END) == 0)
            assert(memcmp(echo.out.data, bytes.data, bytes.size) == 0);
    }
    cistern_snapshot_reader_free(reader);
    cistern_snapshot_writer_free(echo.writer);
    cistern_buffer_free(&echo.out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cistern_text bytes = { (const char *)data, size };
    struct cistern_buffer sealed = reseal(bytes);

    read_and_echo(bytes, size);
    read_and_echo((cistern_text){ sealed.data, sealed.size }, 1 + size % 61);
    cistern_buffer_free(&sealed);
    return 0;
}
