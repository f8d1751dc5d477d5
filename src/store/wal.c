/* The layout is that of "The Write-Ahead Log" in SQLite's file format document.
 *
 * A frame's checksum continues the one before it, and SQLite continues from a commit frame only
 * once that is flushed. So a frame that continues a commit proves that all before it was once
 * whole. What failed transactions leave behind never does, though it has the same salt.
 *
 * The last commit has no such frame, so once it is flushed a receipt goes where the next will
 * start. SQLite ends the log there, since no page has the number 0. */
#include "store/wal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "store/database.h"

enum {
    RECEIPT_MARK = 0x74706372, /* "rcpt". */
    CHECKPOINT_FRAMES = 1024
};

/* Checksums are stored big-endian, but add up words in the order of the machine that wrote them. */
struct checksum {
    uint32_t first, second;
};

struct header {
    uint32_t words[4], salt[2];
    struct checksum checksum;
};

struct frame {
    uint32_t words[2]; /* The page's number; the store's size if the frame commits, or else 0. */
    uint32_t salt[2];
    struct checksum checksum;
    uint32_t page[CISTERN_PAGE_BYTES / sizeof(uint32_t)];
};

struct receipt {
    uint32_t words[2], salt[2];
};

static struct checksum add_up(struct checksum sum, const uint32_t *words, size_t size)
{
    for (size_t i = 0; i < size / sizeof *words; i += 2) {
        sum.first += words[i] + sum.second;
        sum.second += words[i + 1] + sum.first;
    }
    return sum;
}

static struct checksum swapped(struct checksum sum)
{
    return (struct checksum){ __builtin_bswap32(sum.first), __builtin_bswap32(sum.second) };
}

static bool is_stored_as(struct checksum sum, struct checksum stored)
{
    return sum.first == swapped(stored).first && sum.second == swapped(stored).second;
}

static bool header_is_sound(const struct header *header)
{
    struct checksum sum = add_up((struct checksum){}, header->words, sizeof header->words);

    return is_stored_as(add_up(sum, header->salt, sizeof header->salt), header->checksum);
}

static bool continues(const struct frame *frame, struct checksum before)
{
    struct checksum sum = add_up(swapped(before), frame->words, sizeof frame->words);

    return is_stored_as(add_up(sum, frame->page, sizeof frame->page), frame->checksum);
}

static bool is_receipt(const struct frame *frame, const struct header *header)
{
    return frame->words[0] == 0 && frame->words[1] == RECEIPT_MARK &&
           memcmp(frame->salt, header->salt, sizeof header->salt) == 0;
}

/* The offset of the first bad frame, if acknowledged commits lie behind it; or else -1. */
static off_t find_damage(int file)
{
    struct header header;
    struct frame frame;
    bool past_commit = false;

    if (read(file, &header, sizeof header) != sizeof header)
        return -1;
    off_t bad = header_is_sound(&header) ? -1 : 0;
    struct checksum before = header.checksum;

    for (off_t at = sizeof header;; at += sizeof frame) {
        ssize_t size = read(file, &frame, sizeof frame);

        if (size >= (ssize_t)sizeof(struct receipt) && is_receipt(&frame, &header))
            return bad;
        if (size != sizeof frame)
            return -1;
        if (bad == 0 && at == sizeof header)
            memcpy(header.salt, frame.salt, sizeof header.salt);

        bool sound =
            memcmp(frame.salt, header.salt, sizeof header.salt) == 0 && continues(&frame, before);
        if (sound && past_commit && bad >= 0)
            return bad;
        bad = sound || bad >= 0 ? bad : at;
        past_commit = frame.words[1] != 0;
        before = frame.checksum;
    }
}

cistern_status cistern_wal_check(const struct cistern_folder *folder, const char *name,
                                 cistern_error *err)
{
    int file = openat(folder->descriptor, name, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return errno == ENOENT ? CISTERN_OK : cistern_system_failure(errno, "open", name, err);

    /* A read that fails ends the search. SQLite reports it, if it is within the sound part. */
    off_t damage = find_damage(file);
    close(file);
    if (damage < 0)
        return CISTERN_OK;
    return cistern_fail(err, CISTERN_EDAMAGED,
                        "%s is damaged, and acknowledged writes lie behind the damage; to start "
                        "without them, copy the folder and run: truncate -s %lld %s/%s",
                        name, (long long)damage, folder->path, name);
}

/* The commit stands whatever fails here. The receipt is not flushed, as it only adds a check. */
static int after_commit(void *, sqlite3 *sqlite, const char *schema, int n_frames)
{
    struct receipt receipt = { { 0, RECEIPT_MARK } };
    sqlite3_int64 end =
        (sqlite3_int64)sizeof(struct header) + n_frames * (sqlite3_int64)sizeof(struct frame);
    sqlite3_file *log = nullptr;

    sqlite3_file_control(sqlite, schema, SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log->pMethods->xRead(log, receipt.salt, sizeof receipt.salt,
                             offsetof(struct header, salt)) == SQLITE_OK)
        log->pMethods->xWrite(log, &receipt, sizeof receipt, end);
    if (n_frames >= CHECKPOINT_FRAMES)
        sqlite3_wal_checkpoint(sqlite, schema);
    return SQLITE_OK;
}

void cistern_wal_tend(sqlite3 *sqlite)
{
    sqlite3_wal_hook(sqlite, after_commit, nullptr);
}
