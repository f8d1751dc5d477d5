/* A sliding window over a file. It drives inflate() itself, because gzread() silently drops
 * whatever follows a gzip member and is not another. */
#include "format/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/error.h"
#include "base/temporary.h"
#include "base/util.h"

enum {
    READ_SIZE = 128 << 10,
    GZIP_ONLY = 16 /* As inflateInit2() is told. */
};

static const cistern_text gzip_magic = CISTERN_TEXT_OF("\x1f\x8b");

/* ---- Bytes ---- */

/* These two append some bytes, or none at the end. */
static cistern_status read_stored(int fd, struct cistern_buffer *out, cistern_error *err)
{
    char *room = cistern_buffer_room(out, READ_SIZE);

    if (!room)
        return cistern_no_memory(err);
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
    if (got < 0)
        return cistern_fail(err, CISTERN_EIO, "cannot read: %s", strerror(errno));
    out->size += (size_t)got;
    return CISTERN_OK;
}

static cistern_status read_gzipped(struct cistern_input *input, struct cistern_buffer *out,
                                   cistern_error *err)
{
    z_stream *gzip = &input->gzip; /* Its total_in is zero between members. */
    int code = Z_OK;

    gzip->avail_out = READ_SIZE;
    gzip->next_out = cistern_buffer_room(out, READ_SIZE);
    while (gzip->next_out && gzip->avail_out == READ_SIZE && code == Z_OK) {
        if (gzip->avail_in == 0) {
            cistern_buffer_clear(&input->packed);
            CISTERN_TRY(read_stored(input->fd, &input->packed, err));
            gzip->next_in = (Bytef *)input->packed.data;
            gzip->avail_in = (uInt)input->packed.size;
        }
        if (gzip->total_in == 0 && gzip->avail_in == 0)
            return CISTERN_OK;
        if (gzip->total_in == 0 && *gzip->next_in == 0) { /* Padding, as on a tape. */
            gzip->next_in++;
            gzip->avail_in--;
        } else if ((code = inflate(gzip, Z_NO_FLUSH)) == Z_STREAM_END) {
            code = inflateReset(gzip);
        }
    }
    if (!gzip->next_out || code == Z_MEM_ERROR)
        return cistern_no_memory(err);
    out->size += READ_SIZE - gzip->avail_out;
    if (gzip->avail_out < READ_SIZE) /* A failure will repeat, once these bytes are used. */
        return CISTERN_OK;
    return cistern_fail(err, CISTERN_EINVAL, "the gzip data is %s",
                        gzip->total_in <= gzip_magic.size ? "followed by bytes that are not gzip"
                        : code == Z_BUF_ERROR             ? "cut short"
                                                          : "damaged");
}

/* Tells from the first bytes whether the file is gzipped. */
static cistern_status start_reading(struct cistern_input *input, cistern_error *err)
{
    cistern_text first;

    CISTERN_TRY(cistern_input_peek(input, &first, gzip_magic.size, err));
    input->gzipped = cistern_text_starts(first, gzip_magic);
    if (!input->gzipped)
        return CISTERN_OK;
    input->packed = input->window;
    input->window = (struct cistern_buffer){};
    input->gzip.next_in = (Bytef *)input->packed.data;
    input->gzip.avail_in = (uInt)input->packed.size;
    return inflateInit2(&input->gzip, GZIP_ONLY + MAX_WBITS) == Z_OK ? CISTERN_OK
                                                                     : cistern_no_memory(err);
}

cistern_status cistern_input_open(struct cistern_input *input, int fd, cistern_error *err)
{
    struct stat facts;

    *input = (struct cistern_input){ fd, lseek(fd, 0, SEEK_CUR), .line_end = '\n' };
    input->regular = fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode);
    return start_reading(input, err);
}

static void stop_reading(struct cistern_input *input)
{
    if (input->gzipped)
        inflateEnd(&input->gzip);
    cistern_buffer_free(&input->packed);
    cistern_buffer_free(&input->window);
}

void cistern_input_close(struct cistern_input *input)
{
    stop_reading(input);
    close(input->fd);
}

static cistern_status read_more(struct cistern_input *input, cistern_error *err)
{
    struct cistern_buffer *window = &input->window;

    if (input->start > 0) {
        window->size -= input->start;
        memmove(window->data, window->data + input->start, window->size);
        input->start = 0;
    }
    size_t before = window->size;
    CISTERN_TRY(input->gzipped ? read_gzipped(input, window, err)
                               : read_stored(input->fd, window, err));
    input->ended = window->size == before;
    return CISTERN_OK;
}

cistern_status cistern_input_peek(struct cistern_input *input, cistern_text *out, size_t wanted,
                                  cistern_error *err)
{
    while (input->window.size - input->start < wanted && !input->ended)
        CISTERN_TRY(read_more(input, err));
    *out = (cistern_text){ input->window.data + input->start, input->window.size - input->start };
    return CISTERN_OK;
}

cistern_text cistern_input_take(struct cistern_input *input, struct cistern_place place)
{
    input->start += place.bytes;
    input->lines_taken += place.lines;
    return (cistern_text){ input->window.data + input->start - place.bytes, place.bytes };
}

uint64_t cistern_input_position(const struct cistern_input *input)
{
    off_t offset = input->regular ? lseek(input->fd, 0, SEEK_CUR) : 0;

    return offset > 0 ? (uint64_t)offset : 0;
}

/* ---- Lines ---- */

/* What people pass in place of text, by how it begins. */
static const struct {
    cistern_text magic;
    const char *advice;
} not_text[] = {
    { CISTERN_TEXT_OF("\xff\xfe"), "UTF-16; save it as UTF-8" },
    { CISTERN_TEXT_OF("\xfe\xff"), "UTF-16; save it as UTF-8" },
    { CISTERN_TEXT_OF("PK\x03\x04"), "a workbook or a zip archive; save or unpack it as CSV" },
    { CISTERN_TEXT_OF("\xd0\xcf\x11\xe0"), "an Excel workbook; save it as CSV UTF-8" },
    { CISTERN_TEXT_OF("PAR1\x15"), "Parquet; convert it to JSONL or CSV" },
    { CISTERN_TEXT_OF("\x28\xb5\x2f\xfd"), "compressed with zstd; pipe it through zstdcat" },
    { CISTERN_TEXT_OF("\3757zXZ"), "compressed with xz; pipe it through xzcat" },
    { CISTERN_TEXT_OF("BZh91AY"), "compressed with bzip2; pipe it through bzcat" },
};

/* The window, up to and with the first `end` from `from` on; or all that is left, or too much. */
static cistern_status peek_through(struct cistern_input *input, cistern_text *out, size_t from,
                                   char end, cistern_error *err)
{
    for (;; from = out->size) {
        CISTERN_TRY(cistern_input_peek(input, out, from + 1, err));

        const char *found = memchr(out->data + from, end, out->size - from);
        if (found)
            out->size = (size_t)(found + 1 - out->data);
        if (found || input->ended || out->size > CISTERN_MAX_RECORD_BYTES)
            return CISTERN_OK;
    }
}

cistern_status cistern_input_begin_text(struct cistern_input *input, cistern_error *err)
{
    cistern_text first;

    CISTERN_TRY(peek_through(input, &first, 0, '\n', err));
    for (size_t i = 0; i < CISTERN_COUNT(not_text); i++)
        if (cistern_text_starts(first, not_text[i].magic))
            return cistern_fail(err, CISTERN_EINVAL, "the file is %s", not_text[i].advice);
    if (memchr(first.data, '\0', CISTERN_MIN(first.size, 2)))
        return cistern_fail(err, CISTERN_EINVAL, "the file is UTF-16 or binary; save it as UTF-8");

    if (first.size && first.data[first.size - 1] != '\n' && memchr(first.data, '\r', first.size))
        input->line_end = '\r';
    if (cistern_text_starts(first, cistern_text_of(CISTERN_BOM))) {
        input->has_bom = true;
        cistern_input_take(input, (struct cistern_place){ strlen(CISTERN_BOM) });
    }
    return CISTERN_OK;
}

/* ASCII goes by a word at a time. */
size_t cistern_utf8_span(cistern_text text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    size_t at = 0;

    while (at < text.size) {
        uint64_t word = UINT64_MAX;
        utf8proc_int32_t code;
        utf8proc_ssize_t size = 1;

        if (text.size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        if (!(word & 0x8080808080808080))
            size = sizeof word;
        else if (bytes[at] >= 0x80)
            size = utf8proc_iterate(bytes + at, (utf8proc_ssize_t)(text.size - at), &code);
        if (size <= 0)
            break;
        at += (size_t)size;
    }
    return at;
}

cistern_status cistern_input_line(struct cistern_input *input, cistern_text *out,
                                  struct cistern_place *place, cistern_error *err)
{
    cistern_text seen;

    input->line = input->lines_taken + place->lines + 1;
    CISTERN_TRY(peek_through(input, &seen, place->bytes, input->line_end, err));
    if (seen.size > CISTERN_MAX_RECORD_BYTES)
        return cistern_fail(err, CISTERN_EINVAL, "the record passes the limit of %d MiB",
                            CISTERN_MAX_RECORD_BYTES >> 20);
    *out = (cistern_text){};
    if (seen.size == place->bytes)
        return CISTERN_OK;

    cistern_text line = { seen.data + place->bytes, seen.size - place->bytes };
    while (line.size && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
        line.size--;
    size_t valid = cistern_utf8_span(line);
    if (valid < line.size)
        return cistern_fail(err, CISTERN_EINVAL,
                            "byte %zu is not UTF-8; save the file as UTF-8 (in a spreadsheet, "
                            "\"CSV UTF-8\"), or convert it with iconv",
                            valid + 1);
    *place = (struct cistern_place){ seen.size, place->lines + 1 };
    *out = line;
    return CISTERN_OK;
}

/* ---- Reading twice ---- */

static cistern_status copy_rest(struct cistern_input *input, int fd, cistern_error *err)
{
    for (cistern_text rest;;) {
        CISTERN_TRY(cistern_input_peek(input, &rest, 1, err));
        if (rest.size == 0)
            return lseek(fd, 0, SEEK_SET) == 0 ? CISTERN_OK : cistern_fail_temporary(err);

        ssize_t written = write(fd, rest.data, rest.size);
        if (written < 0)
            return cistern_fail_temporary(err);
        cistern_input_take(input, (struct cistern_place){ (size_t)written });
    }
}

cistern_status cistern_input_retain(struct cistern_input *input, cistern_error *err)
{
    int fd;

    if (input->regular)
        return CISTERN_OK;
    CISTERN_TRY(cistern_temporary_file(&fd, err));

    cistern_status status = copy_rest(input, fd, err);
    if (status != CISTERN_OK) {
        close(fd);
        return status;
    }
    cistern_input_close(input);
    return cistern_input_open(input, fd, err);
}

cistern_status cistern_input_rewind(struct cistern_input *input, cistern_error *err)
{
    if (lseek(input->fd, input->origin, SEEK_SET) < 0)
        return cistern_fail(err, CISTERN_EIO, "cannot read it again: %s", strerror(errno));
    stop_reading(input);
    return cistern_input_open(input, input->fd, err);
}
