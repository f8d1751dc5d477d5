/* Ids: checks those that users give, and makes the missing ones. */
#include <errno.h>
#include <sys/random.h>

#include "base/error.h"
#include "item/digest.h"
#include "item/utf8.h"

cistern_status cistern_check_id(cistern_text id, cistern_error *err)
{
    if (!id.data || !id.size)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the id is empty; it needs at least one character");
    if (id.size > CISTERN_MAX_ID_BYTES)
        return cistern_fail(err, CISTERN_EINVAL,
                            "an id may have at most %d bytes, but \"%.*s...\" has %zu",
                            CISTERN_MAX_ID_BYTES, CISTERN_QUOTE(id), id.size);
    if (memchr(id.data, 0, id.size) || !cistern_is_utf8(id))
        return cistern_fail(err, CISTERN_EINVAL, "the id \"%.*s\" must be UTF-8, without a NUL",
                            CISTERN_QUOTE(id));
    return CISTERN_OK;
}

/* The random bytes go to the second half of `out`, which their hex digits then overtake. */
cistern_status cistern_generate_ids(char *out, size_t n, cistern_error *err)
{
    size_t n_bytes = n * CISTERN_GENERATED_ID_SIZE / 2;

    for (size_t filled = 0; filled < n_bytes;) {
        ssize_t got = getrandom(out + n_bytes + filled, n_bytes - filled, 0);

        if (got < 0 && errno != EINTR)
            return cistern_fail(err, CISTERN_EIO, "cannot get random ids: %s", strerror(errno));
        filled += got > 0 ? (size_t)got : 0;
    }
    for (size_t i = 0; i < n_bytes; i++) {
        uint8_t byte = (uint8_t)out[n_bytes + i];

        out[2 * i] = "0123456789abcdef"[byte >> 4];
        out[2 * i + 1] = "0123456789abcdef"[byte & 15];
    }
    return CISTERN_OK;
}
