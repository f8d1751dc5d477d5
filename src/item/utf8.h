/* Reading UTF-8, most of which is ASCII. */
#ifndef CISTERN_ITEM_UTF8_H
#define CISTERN_ITEM_UTF8_H

#include <cistern.h>
#include <endian.h>
#include <string.h>
#include <utf8proc.h>

#define CISTERN_EACH_BYTE(byte) (0x0101010101010101UL * (byte))

/* Eight bytes, the first one lowest. */
static inline uint64_t cistern_load_8(const char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* The first byte from `at` on that is not ASCII, or the size. */
static inline size_t cistern_skip_ascii(cistern_text text, size_t at)
{
    for (; at + 8 <= text.size; at += 8)
        if (cistern_load_8(text.data + at) & CISTERN_EACH_BYTE(0x80))
            break;
    if (at + 8 > text.size && text.size >= 8 &&
        !(cistern_load_8(text.data + text.size - 8) & CISTERN_EACH_BYTE(0x80)))
        return text.size;
    while (at < text.size && !(text.data[at] & 0x80))
        at++;
    return at;
}

/* Gives the code point at *at and moves past it; or gives -1 and stays, if it is not UTF-8. */
static inline int32_t cistern_next_code(cistern_text text, size_t *at)
{
    int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data + *at,
                                             (utf8proc_ssize_t)(text.size - *at), &code);

    if (size <= 0)
        return -1;
    *at += (size_t)size;
    return code;
}

static inline bool cistern_is_utf8(cistern_text text)
{
    for (size_t at = 0; (at = cistern_skip_ascii(text, at)) < text.size;)
        if (cistern_next_code(text, &at) < 0)
            return false;
    return true;
}

#endif
