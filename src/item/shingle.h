/* Cuts text into shingles, and gives each a 64-bit fingerprint. */
#ifndef CISTERN_ITEM_SHINGLE_H
#define CISTERN_ITEM_SHINGLE_H

#include "item/digest.h"

enum {
    CISTERN_MAX_SHINGLE = 32,        /* Words or characters in one. */
    CISTERN_MAX_SHINGLE_LENGTHS = 8, /* In a range such as word:1-2. */
    CISTERN_MAX_SHINGLES = 1 << 24   /* In one text. The default gives fewer for any ASCII item. */
};

/* Leaves at least one fingerprint in the digester's `tokens`, unsorted and with repeats. Calls
 * `visit`, unless it is NULL, with each. Refuses blank text. */
cistern_status cistern_cut_shingles(struct cistern_digester *digester,
                                    struct cistern_shingle shingle, cistern_text text,
                                    cistern_token_visitor *visit, void *context,
                                    cistern_error *err);

#endif
