/* The snapshot format: a collection as one checksummed stream, the same on every store. */
#ifndef CISTERN_STORE_SNAPSHOT_H
#define CISTERN_STORE_SNAPSHOT_H

#include "base/buffer.h"
#include "base/memory.h"
#include "store/store.h"

struct cistern_snapshot_writer;

/* Each call appends to `out`, whose `failed` the caller checks. NULL if out of memory. */
struct cistern_snapshot_writer *cistern_snapshot_writer_new(struct cistern_buffer *out,
                                                            const cistern_settings *settings,
                                                            cistern_text state);
void cistern_snapshot_write_classifier(struct cistern_snapshot_writer *writer,
                                       struct cistern_buffer *out, cistern_text classifier);
void cistern_snapshot_write_item(struct cistern_snapshot_writer *writer, struct cistern_buffer *out,
                                 const cistern_item *item);
void cistern_snapshot_write_end(struct cistern_snapshot_writer *writer, struct cistern_buffer *out);
void cistern_snapshot_writer_free(struct cistern_snapshot_writer *writer);

struct cistern_snapshot_reader;

/* The loader is copied, and is given nothing that has not passed a checksum. A large frame
 * counts against the budget while it arrives. */
struct cistern_snapshot_reader *cistern_snapshot_reader_new(const struct cistern_loader *loader,
                                                            struct cistern_budget *budget);

/* Takes the stream in pieces of any size. A cut, altered or newer one is CISTERN_EINVAL. */
cistern_status cistern_snapshot_feed(struct cistern_snapshot_reader *reader, const void *bytes,
                                     size_t size, cistern_error *err);
cistern_status cistern_snapshot_feed_end(struct cistern_snapshot_reader *reader,
                                         cistern_error *err);
void cistern_snapshot_reader_free(struct cistern_snapshot_reader *reader);

#endif
