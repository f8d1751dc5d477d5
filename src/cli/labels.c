/* Keys, and the texts that stand for them in a command's output. */
#include "cli/labels.h"

#include <stdlib.h>

#include "base/error.h"
#include "format/json_write.h"

enum {
    KEY_BITS = 6
};

struct entry {
    uint64_t number;
    size_t end; /* Of its text, which begins where the one before ends. */
};

void cli_write_key(char *out, uint64_t number)
{
    for (size_t i = CLI_KEY_SIZE; i-- > 0; number >>= KEY_BITS)
        out[i] = (char)('0' + number % (1 << KEY_BITS));
}

uint64_t cli_key_number(cistern_text key)
{
    uint64_t number = 0;

    for (size_t i = 0; i < key.size; i++)
        number = number << KEY_BITS | (uint64_t)(key.data[i] - '0');
    return number;
}

void cli_labels_free(struct cli_labels *labels)
{
    cistern_buffer_free(&labels->texts);
    cistern_buffer_free(&labels->index);
}

cistern_status cli_labels_add(struct cli_labels *labels, uint64_t number, cistern_text text,
                              cistern_error *err)
{
    struct entry entry = { number, labels->texts.size + text.size };

    if (text.data && (!cistern_buffer_append(&labels->texts, text.data, text.size) ||
                      !cistern_buffer_append(&labels->index, &entry, sizeof entry)))
        return cistern_no_memory(err);
    return CISTERN_OK;
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t x = ((const struct entry *)a)->number, y = ((const struct entry *)b)->number;

    return (x > y) - (x < y);
}

cistern_text cli_labels_find(const struct cli_labels *labels, uint64_t number)
{
    const struct entry *entries = (const struct entry *)(void *)labels->index.data,
                       *found = nullptr;
    size_t n = labels->index.size / sizeof *entries;

    if (number < n && entries[number].number == number) /* As when every record has one. */
        found = &entries[number];
    else if (n > 0)
        found = bsearch(&(struct entry){ number }, entries, n, sizeof *entries, compare_entries);
    if (!found)
        return (cistern_text){};

    size_t start = found == entries ? 0 : found[-1].end;
    return (cistern_text){ labels->texts.data + start, found->end - start };
}

cistern_text cli_record_id(struct cistern_buffer *scratch, const struct cli_source *source,
                           uint64_t number, cistern_text id)
{
    if (id.data)
        return id;
    const struct cli_file *file = cli_source_file(source, number);

    scratch->size = 0;
    cistern_write_raw(scratch, file->label);
    cistern_write_raw(scratch, ":");
    cistern_write_integer(scratch, number - file->first + 1);
    return (cistern_text){ scratch->data, scratch->size };
}
