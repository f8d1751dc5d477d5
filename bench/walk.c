/* Walks a cursor from C, so that Python's calls are no part of Cistern's time. */

#include <cistern.h>
#include <math.h>
#include <time.h>

typedef typeof(cistern_next) next_function;
typedef typeof(cistern_match_item) item_function;
typedef typeof(cistern_progress) progress_function;

cistern_status walk_for(next_function *next, item_function *item_of, progress_function *progress,
                        cistern_cursor *cursor, double *share, double seconds, cistern_error *err);

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Gives the share of the whole walk's time that it took. Answers are found a block at a time, and
 * counted later, so the true pace is the best one seen. */
cistern_status walk_for(next_function *next, item_function *item_of, progress_function *progress,
                        cistern_cursor *cursor, double *share, double seconds, cistern_error *err)
{
    double start = now(), pace = 0;

    for (size_t i = 1;; i++) {
        const cistern_answer *answer;
        cistern_status status = next(cursor, &answer, err);
        uint64_t done, total;

        *share = 1;
        if (status || !answer)
            return status;
        item_of(&answer->subject);
        if (i % 16)
            continue;
        double elapsed = now() - start;

        progress(cursor, &done, &total);
        if (elapsed > seconds / 4)
            pace = fmax(pace, (double)done / (double)total / elapsed);
        if (elapsed > seconds) {
            *share = pace * elapsed;
            return CISTERN_OK;
        }
    }
}
