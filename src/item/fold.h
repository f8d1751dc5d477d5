/* Text in the form that shingles are cut from: NFKC, case-folded, with spaces between its words. */
#ifndef CISTERN_ITEM_FOLD_H
#define CISTERN_ITEM_FOLD_H

#include <cistern.h>

#include "base/buffer.h"

enum {
    CISTERN_FOLD_PADDING = 80 /* Spaces that follow folded text, so that readers may overshoot. */
};

enum cistern_keep {
    CISTERN_KEEP_WORDS,
    CISTERN_KEEP_VISIBLE /* Punctuation and symbols too. */
};

/* Replaces what `out` holds. Runs of spaces stand for all that is not kept, and there is no NUL.
 * Refuses text that is not UTF-8, or that grows to twice the limit of an item. */
cistern_status cistern_fold(struct cistern_buffer *out, cistern_text text, enum cistern_keep keep,
                            cistern_error *err);

/* The most that text of this size folds to. */
size_t cistern_most_folded(size_t size);

/* Whether a folded word is a character of a script that is written without spaces. */
bool cistern_is_spaceless(cistern_text word);

#endif
