/* A snapshot is a preamble, then frames: one head, perhaps a classifier, an item each, one end.
 * Each frame's checksum is seeded with the one before, so frames cannot be left out, repeated or
 * moved.
 */
#include "store/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "store/codec.h"

[[gnu::nonstring]]
static const char magic[8] = "CISTERN\n";

enum frame_kind {
    HEAD = 1,
    ITEM,
    END,
    CLASSIFIER
};

enum {
    PREAMBLE_SIZE = sizeof magic + 4,
    FRAME_HEADER_SIZE = 8,
    UNCHARGED = 1 << 20
};

/* What the reader will buffer before it has seen a checksum. */
static const size_t largest_payload[] = {
    [HEAD] = 1 << 30, [ITEM] = 4 * CISTERN_MAX_ITEM_BYTES, [END] = 8, [CLASSIFIER] = 1 << 30
};

/* ---- Writing ---- */

struct cistern_snapshot_writer {
    uint64_t checksum; /* Of the last frame. */
    uint64_t count;
};

static size_t begin_frame(struct cistern_buffer *out, enum frame_kind kind)
{
    size_t start = out->size;

    cistern_encode_number(out, kind, 4);
    cistern_encode_number(out, 0, 4);
    return start;
}

static void end_frame(struct cistern_snapshot_writer *writer, struct cistern_buffer *out,
                      size_t start)
{
    if (out->failed)
        return;
    uint32_t size = (uint32_t)(out->size - start - FRAME_HEADER_SIZE);

    memcpy(out->data + start + 4, &size, sizeof size);
    writer->checksum = cistern_seal(out, start, writer->checksum);
}

struct cistern_snapshot_writer *cistern_snapshot_writer_new(struct cistern_buffer *out,
                                                            const cistern_settings *settings,
                                                            cistern_text state)
{
    struct cistern_snapshot_writer *writer = calloc(1, sizeof *writer);

    if (!writer)
        return nullptr;
    cistern_buffer_append(out, magic, sizeof magic);
    cistern_encode_number(out, CISTERN_FORMAT_VERSION, 4);
    writer->checksum = CISTERN_FORMAT_VERSION;

    size_t start = begin_frame(out, HEAD);
    cistern_encode_settings(out, settings);
    cistern_buffer_append(out, state.data, state.size);
    end_frame(writer, out, start);
    return writer;
}

void cistern_snapshot_write_classifier(struct cistern_snapshot_writer *writer,
                                       struct cistern_buffer *out, cistern_text classifier)
{
    size_t start = begin_frame(out, CLASSIFIER);

    cistern_buffer_append(out, classifier.data, classifier.size);
    end_frame(writer, out, start);
}

void cistern_snapshot_write_item(struct cistern_snapshot_writer *writer, struct cistern_buffer *out,
                                 const cistern_item *item)
{
    size_t start = begin_frame(out, ITEM);

    cistern_encode_item(out, item);
    end_frame(writer, out, start);
    writer->count++;
}

void cistern_snapshot_write_end(struct cistern_snapshot_writer *writer, struct cistern_buffer *out)
{
    size_t start = begin_frame(out, END);

    cistern_encode_number(out, writer->count, 8);
    end_frame(writer, out, start);
}

void cistern_snapshot_writer_free(struct cistern_snapshot_writer *writer)
{
    free(writer);
}

/* ---- Reading ---- */

enum stage {
    AT_PREAMBLE,
    AT_FRAME,
    IN_FRAME,
    FINISHED,
    REFUSED
};

struct cistern_snapshot_reader {
    struct cistern_intake intake;
    enum stage stage;
    struct cistern_buffer pending; /* The preamble or the frame that is arriving. */
    struct cistern_charge charge;  /* For a large frame. */
    size_t wanted;                 /* The size at which `pending` is next looked at. */
    uint64_t offset;               /* Of `pending` in the stream. */
    uint64_t checksum, count;
};

static cistern_status altered(const struct cistern_snapshot_reader *reader, cistern_error *err)
{
    return cistern_fail(err, CISTERN_EINVAL,
                        "the snapshot is damaged or was altered, at or after byte %" PRIu64,
                        reader->offset);
}

static struct cistern_decoder pending_bytes(const struct cistern_snapshot_reader *reader)
{
    return (struct cistern_decoder){ .rest = { reader->pending.data, reader->pending.size } };
}

static void expect_frame(struct cistern_snapshot_reader *reader)
{
    reader->offset += reader->pending.size;
    if (reader->charge.bytes)
        cistern_buffer_free(&reader->pending);
    cistern_charge_set(&reader->charge, 0, nullptr);
    cistern_buffer_clear(&reader->pending);
    reader->stage = AT_FRAME;
    reader->wanted = FRAME_HEADER_SIZE;
}

static cistern_status read_preamble(struct cistern_snapshot_reader *reader, cistern_error *err)
{
    struct cistern_decoder in = pending_bytes(reader);
    cistern_text found = cistern_decode_bytes(&in, sizeof magic);
    uint64_t version = cistern_decode_number(&in, 4);

    if (!cistern_text_equal(found, (cistern_text){ magic, sizeof magic }))
        return cistern_fail(err, CISTERN_EINVAL, "this is not a Cistern snapshot");
    if (version > CISTERN_FORMAT_VERSION)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the snapshot has format %" PRIu64
                            ", which is newer than format %d of this version of Cistern",
                            version, CISTERN_FORMAT_VERSION);
    reader->checksum = version;
    expect_frame(reader);
    return CISTERN_OK;
}

static cistern_status read_frame_header(struct cistern_snapshot_reader *reader, cistern_error *err)
{
    struct cistern_decoder in = pending_bytes(reader);
    uint64_t kind = cistern_decode_number(&in, 4);
    size_t size = cistern_decode_number(&in, 4);
    bool in_place =
        reader->offset == PREAMBLE_SIZE ? kind == HEAD : kind >= ITEM && kind <= CLASSIFIER;

    if (!in_place || size > largest_payload[kind])
        return altered(reader, err);
    /* The size has passed no checksum yet. */
    if (size > UNCHARGED && cistern_charge_set(&reader->charge, size, nullptr) != CISTERN_OK)
        return cistern_fail(
            err, CISTERN_ENOMEM,
            "the snapshot states a part of %.1f MiB at byte %" PRIu64
            ", which does not fit in memory; it is damaged, or needs a higher max-memory",
            (double)size / 0x1p20, reader->offset);
    reader->stage = IN_FRAME;
    reader->wanted += size + CISTERN_CHECKSUM_SIZE;
    return CISTERN_OK;
}

static cistern_status read_head(struct cistern_snapshot_reader *reader, struct cistern_decoder in,
                                cistern_error *err)
{
    const struct cistern_loader *loader = &reader->intake.loader;
    cistern_settings settings = cistern_decode_settings(&in);
    cistern_text state = cistern_decode_bytes(&in, in.rest.size);

    return in.failed ? altered(reader, err) : loader->begin(loader->context, &settings, state, err);
}

static cistern_status read_classifier(struct cistern_snapshot_reader *reader,
                                      struct cistern_decoder in, cistern_error *err)
{
    const struct cistern_loader *loader = &reader->intake.loader;

    return reader->count || !in.rest.size ? altered(reader, err)
                                          : loader->learn(loader->context, in.rest, err);
}

static cistern_status read_item(struct cistern_snapshot_reader *reader, struct cistern_decoder in,
                                cistern_error *err)
{
    bool malformed;

    CISTERN_TRY(cistern_intake_add(&reader->intake, &malformed, 0, in.rest, err));
    reader->count++;
    return malformed ? altered(reader, err) : CISTERN_OK;
}

static cistern_status read_frame(struct cistern_snapshot_reader *reader, cistern_error *err)
{
    struct cistern_decoder in = pending_bytes(reader);

    if (!cistern_unseal(&in.rest, reader->checksum))
        return altered(reader, err);
    memcpy(&reader->checksum, in.rest.data + in.rest.size, sizeof reader->checksum);

    uint64_t kind = cistern_decode_number(&in, 4);
    cistern_decode_number(&in, 4);
    if (kind == END) {
        reader->stage = FINISHED;
        return cistern_decode_number(&in, 8) != reader->count || in.failed ? altered(reader, err)
                                                                           : CISTERN_OK;
    }
    CISTERN_TRY(kind == HEAD   ? read_head(reader, in, err)
                : kind == ITEM ? read_item(reader, in, err)
                               : read_classifier(reader, in, err));
    expect_frame(reader);
    return CISTERN_OK;
}

static cistern_status feed(struct cistern_snapshot_reader *reader, const char *bytes, size_t size,
                           cistern_error *err)
{
    while (size) {
        size_t taken = CISTERN_MIN(size, reader->wanted - reader->pending.size);

        if (reader->stage == FINISHED)
            return cistern_fail(err, CISTERN_EINVAL, "the snapshot has more bytes after its end");
        if (!cistern_buffer_append(&reader->pending, bytes, taken))
            return cistern_no_memory(err);
        bytes += taken;
        size -= taken;
        if (reader->pending.size < reader->wanted)
            break;
        CISTERN_TRY(reader->stage == AT_PREAMBLE ? read_preamble(reader, err)
                    : reader->stage == AT_FRAME  ? read_frame_header(reader, err)
                                                 : read_frame(reader, err));
    }
    return CISTERN_OK;
}

static cistern_status feed_end(struct cistern_snapshot_reader *reader, cistern_error *err)
{
    if (reader->stage == IN_FRAME)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the snapshot is cut short, or damaged at byte %" PRIu64
                            ": a part there states %zu bytes, but only %zu follow",
                            reader->offset, reader->wanted, reader->pending.size);
    if (reader->stage != FINISHED)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the snapshot is cut short: it stops after %" PRIu64 " bytes",
                            reader->offset + reader->pending.size);
    return cistern_intake_flush(&reader->intake, err);
}

static cistern_status check_not_refused(const struct cistern_snapshot_reader *reader,
                                        cistern_error *err)
{
    if (reader->stage == REFUSED)
        return cistern_fail(err, CISTERN_EINVAL, "an earlier part of the snapshot was refused");
    return CISTERN_OK;
}

/* A failure is final: items may have been lost with it. */
static cistern_status remember(struct cistern_snapshot_reader *reader, cistern_status status)
{
    if (status != CISTERN_OK)
        reader->stage = REFUSED;
    return status;
}

struct cistern_snapshot_reader *cistern_snapshot_reader_new(const struct cistern_loader *loader,
                                                            struct cistern_budget *budget)
{
    struct cistern_snapshot_reader *reader = calloc(1, sizeof *reader);

    if (reader) {
        reader->intake.loader = *loader;
        reader->charge.budget = budget;
        reader->wanted = PREAMBLE_SIZE;
    }
    return reader;
}

cistern_status cistern_snapshot_feed(struct cistern_snapshot_reader *reader, const void *bytes,
                                     size_t size, cistern_error *err)
{
    CISTERN_TRY(check_not_refused(reader, err));
    return remember(reader, feed(reader, bytes, size, err));
}

cistern_status cistern_snapshot_feed_end(struct cistern_snapshot_reader *reader, cistern_error *err)
{
    CISTERN_TRY(check_not_refused(reader, err));
    return remember(reader, feed_end(reader, err));
}

void cistern_snapshot_reader_free(struct cistern_snapshot_reader *reader)
{
    if (!reader)
        return;
    cistern_intake_free(&reader->intake);
    cistern_buffer_free(&reader->pending);
    cistern_charge_set(&reader->charge, 0, nullptr);
    free(reader);
}
