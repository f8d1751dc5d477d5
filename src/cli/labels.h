/* How the commands that store nothing tell their records apart.
 *
 * The engine knows a record by a key: its number, in a few characters that sort as numbers do. So
 * users' ids may repeat, ties come in input order, and FILE:ROW costs no memory. */
#ifndef CISTERN_CLI_LABELS_H
#define CISTERN_CLI_LABELS_H

#include "cli/source.h"

enum {
    CLI_KEY_SIZE = 6 /* Of 6 bits each, for more records than any machine can index. */
};

void cli_write_key(char *out, uint64_t number);
uint64_t cli_key_number(cistern_text key);

/* A text for some of a source's records. Start it zeroed. */
struct cli_labels {
    struct cistern_buffer texts;
    struct cistern_buffer index;
};

void cli_labels_free(struct cli_labels *labels);

/* Numbers must ascend. An absent text adds nothing. */
cistern_status cli_labels_add(struct cli_labels *labels, uint64_t number, cistern_text text,
                              cistern_error *err);

/* Absent if the record has none. It lives until the next is added. */
cistern_text cli_labels_find(const struct cli_labels *labels, uint64_t number);

/* `id` if present, else FILE:ROW, which lives in `scratch`. */
cistern_text cli_record_id(struct cistern_buffer *scratch, const struct cli_source *source,
                           uint64_t number, cistern_text id);

#endif
