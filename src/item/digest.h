/* The border for items: checks one and turns it into a point. Nothing inside checks it again. */
#ifndef CISTERN_ITEM_DIGEST_H
#define CISTERN_ITEM_DIGEST_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "item/point.h"

/* Start it zeroed, but for `charge.budget` if it has one. One thread at a time. */
struct cistern_digester {
    struct cistern_arena arena; /* Holds what digests point to, until it is cleared. */
    struct cistern_buffer folded, places, tokens, spare; /* Scratch. */
    struct cistern_charge charge; /* Nothing for usual items, so they pass when memory is full. */
};

/* Ends the life of its digests. */
void cistern_digester_clear(struct cistern_digester *digester);
void cistern_digester_free(struct cistern_digester *digester);

struct cistern_digest {
    struct cistern_point point; /* `square` is left to the caller, who has the kernels. */

    /* What must be kept beside the point to give the item back. Text: as given. Set: the distinct
     * members in their first order. Sparse: the indices, ascending, as uint32_t. Dense: absent. */
    cistern_text source;
};

/* Checks the item's type and content, not its id or metadata. *out borrows from the item and from
 * the digester's arena. */
cistern_status cistern_digest(struct cistern_digester *digester, struct cistern_digest *out,
                              const struct cistern_shape *shape, const cistern_item *item,
                              cistern_error *err);

/* Calls `visit` with each member or shingle of a checked set or text, in order, repeats too.
 * Shorter shingles come before longer ones. A spelling has no NUL, and lives for that call. */
typedef void cistern_token_visitor(void *context, uint64_t token, cistern_text spelling);
cistern_status cistern_spell_tokens(struct cistern_digester *digester,
                                    const struct cistern_shape *shape, cistern_text source,
                                    cistern_token_visitor *visit, void *context,
                                    cistern_error *err);

cistern_status cistern_check_id(cistern_text id, cistern_error *err);

/* Checks type, dim, metric and shingle against each other, and fills in their defaults, spelling
 * the shingle in its one canonical way. */
cistern_status cistern_shape_of(struct cistern_shape *out, cistern_settings *settings,
                                cistern_error *err);

#endif
