/* What a request says, in its URL or its JSON body. A parameter has one name and one meaning in
 * both places and on every route; a route lists the names that it takes. */
#ifndef CISTERN_SERVER_ARGUMENTS_H
#define CISTERN_SERVER_ARGUMENTS_H

#include "base/buffer.h"
#include "format/json.h"

enum output {
    OUTPUT_DEFAULT,
    OUTPUT_GROUPS,
    OUTPUT_PAIRS
};

/* What is absent is zero. Texts borrow from the request. */
struct arguments {
    struct cistern_json_fields fields; /* The route's names, and which have been seen. */

    cistern_item item; /* "id", "vector" and the like, outside any list. */
    cistern_item a, b;
    struct cistern_buffer items; /* Of cistern_item: "items" or "queries". */
    struct cistern_buffer ids;   /* Of cistern_text. */
    bool has_items, has_ids;

    cistern_search_options search;
    cistern_settings settings;
    const char *type, *metric, *shingle, *family, *against, *label;
    cistern_matrix_kind matrix;
    enum output output;
    unsigned include;
    uint32_t probes, samples, trees, depth;
    uint64_t first_id;
    bool has_include, has_first_id, explain, dry_run, replace;
};

static inline cistern_duplicate_options arguments_for_duplicates(const struct arguments *arguments)
{
    const cistern_search_options *search = &arguments->search;

    return (cistern_duplicate_options){ search->has_threshold, search->threshold, search->recall,
                                        search->filter, search->cancel };
}

struct request;

/* `query` is what follows the "?", which is decoded in place. */
cistern_status arguments_from_url(struct request *request, char *query);
cistern_status arguments_from_json(struct request *request, cistern_text body);

#endif
