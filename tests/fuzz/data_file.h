/* What the fuzzers of data files share. A file is read with each option that changes the path. */
#ifndef CISTERN_TESTS_FUZZ_DATA_FILE_H
#define CISTERN_TESTS_FUZZ_DATA_FILE_H

#include "base/util.h"
#include "format/json.h"
#include "support/records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever was read must come out as UTF-8 and as JSON, but for the depth that the wrapping adds.
 */
static inline void check_items(const struct reading *reading)
{
    struct cistern_arena arena = {};
    cistern_error err;
    struct cistern_json json =
        cistern_json_begin(cistern_text_of(reading->items.data), &arena, &err);

    for (uint64_t i = 0; i < reading->n; i++)
        cistern_json_skip(&json);
    assert(cistern_json_end(&json) == CISTERN_OK || strstr(err.message, "nests"));
    cistern_arena_free(&arena);
}

static inline void fuzz_data_file(const char *name, const uint8_t *data, size_t size)
{
    static const struct cistern_read_options choices[] = {
        { .metadata = true },
        { .field = "name", .id_field = "key" },
        { .field = "name", .field_optional = true, .type = CISTERN_SET },
        { .type = CISTERN_DENSE },
        { .type = CISTERN_SPARSE },
    };

    for (size_t i = 0; i < CISTERN_COUNT(choices); i++) {
        int fd = file_holding((cistern_text){ (const char *)data, size });
        struct reading reading = read_records(fd, name, &choices[i]);

        assert(reading.status == CISTERN_OK ||
               strncmp(reading.err.message, name, strlen(name)) == 0);
        assert(reading.status == CISTERN_OK || reading.status == CISTERN_EINVAL);
        check_items(&reading);
        free_reading(&reading);
    }
}

#endif
