#include "support/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLUSTERS = 40,
    WORDS_A_PLACE = 2000
};

struct sources {
    uint64_t cluster, family, own;
};

static struct sources sources_of(uint64_t number)
{
    uint64_t family = number / SAMPLE_FAMILY;

    return (struct sources){ family % CLUSTERS * 3, family * 3 + 1, number * 3 + 2 };
}

/* Integers scaled by a power of two, so that every machine makes the same floats. */
static void make_values(struct sample *sample, struct sources from)
{
    for (size_t i = 0; i < SAMPLE_DIM; i++) {
        int sum = (int)random_below(&from.cluster, 2001) + (int)random_below(&from.family, 2001) +
                  (int)random_below(&from.own, 401) - 2200;

        sample->values[i] = (float)(2 * sum + 1) / 2048;
    }
}

static void make_tokens(struct sample *sample, struct sources from)
{
    sample->n_tokens = SAMPLE_TOKENS - random_below(&from.family, 5);
    for (size_t i = 0; i < sample->n_tokens; i++) {
        size_t common = random_below(&from.cluster, WORDS_A_PLACE);
        size_t shared = random_below(&from.family, WORDS_A_PLACE);
        size_t own = random_below(&from.own, WORDS_A_PLACE);
        size_t word = random_below(&from.family, 3) ? shared : common;

        word = random_below(&from.own, 12) ? word : own;
        sample->tokens[i] = (uint32_t)(i * WORDS_A_PLACE + word);
    }
}

static cistern_text spell_tokens(struct sample *sample, cistern_type type)
{
    size_t size = 0;

    for (size_t i = 0; i < sample->n_tokens; i++) {
        size += (size_t)snprintf(sample->content + size, 8, "w%05" PRIu32, sample->tokens[i]);
        sample->content[size++] = type == CISTERN_SET ? '\0' : ' ';
    }
    return (cistern_text){ sample->content, size };
}

cistern_text sample_id(char out[SAMPLE_ID_SIZE], uint64_t id)
{
    return (cistern_text){ out, (size_t)snprintf(out, SAMPLE_ID_SIZE, "i%" PRIu64, id) };
}

cistern_item sample_item(struct sample *sample, cistern_type type, uint64_t id, uint64_t number)
{
    cistern_item item = { .type = type, .metadata = { sample->metadata } };

    item.id = sample_id(sample->id, id);
    item.metadata.size = (size_t)snprintf(sample->metadata, sizeof sample->metadata,
                                          "{\"n\":%" PRIu64 ",\"group\":%" PRIu64 "}", number,
                                          number % SAMPLE_GROUPS);
    make_tokens(sample, sources_of(number));
    if (type == CISTERN_SET || type == CISTERN_TEXT) {
        item.content = spell_tokens(sample, type);
        return item;
    }
    make_values(sample, sources_of(number));
    item.values = sample->values;
    item.n_values = type == CISTERN_DENSE ? SAMPLE_DIM : sample->n_tokens;
    item.indices = type == CISTERN_SPARSE ? sample->tokens : nullptr;
    return item;
}

static uint64_t number_after(cistern_text text, const char *prefix)
{
    uint64_t number = 0;
    size_t at = strlen(prefix);

    if (text.size <= at || memcmp(text.data, prefix, at) != 0)
        fail_with("\"%.*s\" is not from a sample", (int)text.size, text.size ? text.data : "");
    for (; at < text.size && text.data[at] != ','; at++)
        number = number * 10 + (uint64_t)(text.data[at] - '0');
    return number;
}

uint64_t sample_id_of(cistern_text id)
{
    return number_after(id, "i");
}

uint64_t sample_number_of(const cistern_item *item)
{
    return number_after(item->metadata, "{\"n\":");
}

static void assert_same_text(cistern_text found, cistern_text expected)
{
    assert_int_equal(found.size, expected.size);
    assert_memory_equal(found.data, expected.data, found.size);
}

void assert_sample(const cistern_item *item)
{
    struct sample sample;
    cistern_item expected =
        sample_item(&sample, item->type, sample_id_of(item->id), sample_number_of(item));

    assert_same_text(item->id, expected.id);
    assert_same_text(item->metadata, expected.metadata);
    if (!expected.values) {
        assert_same_text(item->content, expected.content);
        return;
    }
    assert_int_equal(item->n_values, expected.n_values);
    assert_memory_equal(item->values, expected.values, item->n_values * sizeof(float));
    if (expected.indices)
        assert_memory_equal(item->indices, expected.indices, item->n_values * sizeof(uint32_t));
}
