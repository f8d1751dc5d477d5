/* Any text is refused or gives ascending fingerprints, which are just those of its spelt shingles.
 * The first byte chooses the shingle. */
#include <stdlib.h>

#include "base/util.h"
#include "item/digest.h"
#include "item/utf8.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct tally {
    struct cistern_point point;
    bool *spelt;
};

static void tick_off(void *context, uint64_t token, cistern_text spelling)
{
    struct tally *tally = context;
    size_t at = 0;

    while (at < tally->point.n && tally->point.tokens[at] != token)
        at++;
    if (at == tally->point.n || !spelling.size || !cistern_is_utf8(spelling) ||
        memchr(spelling.data, 0, spelling.size))
        abort();
    tally->spelt[at] = true;
}

static void check_tokens(struct cistern_digester *digester, const struct cistern_shape *shape,
                         struct cistern_digest digest)
{
    struct tally tally = { digest.point, calloc(digest.point.n, sizeof(bool)) };

    if (cistern_spell_tokens(digester, shape, digest.source, tick_off, &tally, nullptr) !=
        CISTERN_OK)
        abort();
    for (size_t i = 0; i < digest.point.n; i++)
        if (!tally.spelt[i] || (i && digest.point.tokens[i - 1] >= digest.point.tokens[i]))
            abort();
    free(tally.spelt);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct cistern_shingle shingles[] = {
        { false, 1, 2 }, { false, 1, 1 }, { false, 3, 3 }, { false, 2, 9 },
        { true, 1, 1 },  { true, 3, 3 },  { true, 8, 8 },  { true, 32, 32 },
    };

    if (size == 0)
        return 0;

    struct cistern_shape shape = { CISTERN_TEXT, CISTERN_JACCARD, 0,
                                   shingles[data[0] % CISTERN_COUNT(shingles)] };
    cistern_item item = { .type = CISTERN_TEXT, .content = { (const char *)data + 1, size - 1 } };
    struct cistern_digester digester = {};
    struct cistern_digest digest;
    bool taken = cistern_digest(&digester, &digest, &shape, &item, nullptr) == CISTERN_OK;

    if (taken != (cistern_is_utf8(item.content) && !cistern_is_blank(item.content)))
        abort();
    if (taken)
        check_tokens(&digester, &shape, digest);
    cistern_digester_free(&digester);
    return 0;
}
