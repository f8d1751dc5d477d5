/* For the tests of JSON: a text that is one item and nothing more. */
#ifndef CISTERN_TESTS_ITEM_FROM_JSON_H
#define CISTERN_TESTS_ITEM_FROM_JSON_H

#include "format/json_item.h"

static inline cistern_status item_from_json(cistern_item *out, cistern_text text,
                                            struct cistern_arena *arena, cistern_error *err)
{
    struct cistern_json json = cistern_json_begin(text, arena, err);

    *out = cistern_json_item(&json);
    return cistern_json_end(&json);
}

#endif
