/* The ids that an import has seen, as 128-bit hashes. Start it zeroed. */
#ifndef CISTERN_CLI_ID_SET_H
#define CISTERN_CLI_ID_SET_H

#include <cistern.h>
#include <xxhash.h>

struct cli_id_set {
    XXH128_hash_t *slots; /* Open addressing. A free one is zero. */
    size_t n, capacity;
};

/* CISTERN_EINVAL if the id is there already. */
cistern_status cli_id_set_add(struct cli_id_set *set, cistern_text id, cistern_error *err);
void cli_id_set_free(struct cli_id_set *set);

#endif
