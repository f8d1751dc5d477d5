/* Searches one query at a time, and walks graphs, from C, so that Python's calls are no part of
 * Cistern's time. */

#include <cistern.h>
#include <stdlib.h>
#include <string.h>

typedef typeof(cistern_search) search_function;
typedef typeof(cistern_results_free) free_function;
typedef typeof(cistern_next) next_function;

cistern_status search_singly(search_function *search, free_function *free_results, cistern *db,
                             const char *name, const cistern_item *queries, size_t n,
                             const cistern_search_options *options, cistern_error *err);
cistern_status drain_graph(next_function *next, cistern_cursor *cursor, int64_t *found, size_t step,
                           size_t k, cistern_error *err);

/* The functions are arguments because the harness chooses the library at run time. */
cistern_status search_singly(search_function *search, free_function *free_results, cistern *db,
                             const char *name, const cistern_item *queries, size_t n,
                             const cistern_search_options *options, cistern_error *err)
{
    for (size_t i = 0; i < n; i++) {
        cistern_results *results;
        cistern_status status = search(db, &results, name, &queries[i], 1, options, err);

        if (status)
            return status;
        free_results(results);
    }
    return CISTERN_OK;
}

static int64_t row_of(cistern_text id)
{
    char digits[24] = "";

    return strtoll(memcpy(digits, id.data, id.size), nullptr, 10);
}

/* Writes the neighbours of every `step`-th row, `k` apart. */
cistern_status drain_graph(next_function *next, cistern_cursor *cursor, int64_t *found, size_t step,
                           size_t k, cistern_error *err)
{
    for (size_t row = 0;; row++) {
        const cistern_answer *answer;
        cistern_status status = next(cursor, &answer, err);

        if (status || !answer)
            return status;
        for (size_t i = 0; row % step == 0 && i < answer->n_matches; i++)
            found[row / step * k + i] = row_of(answer->matches[i].id);
    }
}
