/* Searches one query at a time from C, so that Python's calls are no part of Cistern's time. */

#include <cistern.h>

typedef __typeof__(cistern_search) search_function;
typedef __typeof__(cistern_results_free) free_function;

cistern_status search_singly(search_function *search, free_function *free_results, cistern *db,
                             const char *name, const cistern_item *queries, size_t n,
                             const cistern_search_options *options, cistern_error *err);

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
