/* The scanner accepts what jansson does and no more, and an item that it reads is written as text
 * that reads back the same. */
#include <jansson.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/json_write.h"
#include "support/item_from_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare_with_jansson(cistern_text text, struct cistern_arena *arena)
{
    cistern_error err = { "" };
    struct cistern_json json = cistern_json_begin(text, arena, &err);
    json_error_t error;
    json_t *tree =
        json_loadb(json.at, (size_t)(json.end - json.at), JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);

    cistern_json_skip(&json);
    bool accepted = cistern_json_end(&json) == CISTERN_OK;

    /* Each has limits that the other has not, and jansson passes over a NUL after a number. */
    if (accepted && !tree && json_error_code(&error) != json_error_numeric_overflow &&
        json_error_code(&error) != json_error_null_byte_in_key)
        abort();
    if (!accepted && tree && !strstr(err.message, "nests") && !memchr(text.data, 0, text.size))
        abort();
    json_decref(tree);
}

static void check_round_trip(cistern_text text, struct cistern_arena *arena)
{
    struct cistern_buffer first = {}, second = {};
    cistern_item item;

    if (item_from_json(&item, text, arena, nullptr) != CISTERN_OK)
        return;
    for (size_t i = 0; i < item.n_values; i++)
        if (!__builtin_isfinite(item.values[i])) /* From base64. The engine refuses it. */
            return;
    cistern_write_item(&first, &item);
    cistern_text written = { first.data, first.size };
    if (memchr(written.data, '\n', written.size) ||
        item_from_json(&item, written, arena, nullptr) != CISTERN_OK)
        abort();
    cistern_write_item(&second, &item);
    if (!cistern_text_equal(written, (cistern_text){ second.data, second.size }))
        abort();
    cistern_buffer_free(&first);
    cistern_buffer_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cistern_text text = { (const char *)data, size };
    struct cistern_arena arena = {};

    compare_with_jansson(text, &arena);
    check_round_trip(text, &arena);
    cistern_arena_free(&arena);
    return 0;
}
