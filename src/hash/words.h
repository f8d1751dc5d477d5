/* Little-endian 32-bit words, of which saved models are made. */
#ifndef CISTERN_HASH_WORDS_H
#define CISTERN_HASH_WORDS_H

#include <cistern.h>
#include <endian.h>

#include "base/buffer.h"

/* `words` is an array of `n` floats or 32-bit integers. */
static inline void cistern_put_words(struct cistern_buffer *out, const void *words, size_t n)
{
    char *room = cistern_buffer_extend(out, n * sizeof(uint32_t));

    for (size_t i = 0; room && i < n; i++) {
        uint32_t word;

        memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
        word = htole32(word);
        memcpy(room + i * sizeof word, &word, sizeof word);
    }
}

/* Takes them from the front of `in`. False if it is too short. */
static inline bool cistern_take_words(void *words, cistern_text *in, size_t n)
{
    uint32_t word;

    if (in->size / sizeof word < n)
        return false;
    for (size_t i = 0; i < n; i++, in->data += sizeof word, in->size -= sizeof word) {
        memcpy(&word, in->data, sizeof word);
        word = le32toh(word);
        memcpy((char *)words + i * sizeof word, &word, sizeof word);
    }
    return true;
}

#endif
