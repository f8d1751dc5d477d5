/* Verdicts from the nearest items that have a label. Each has one vote, and the nearer wins a tie.
 */
#include <stdlib.h>

#include "collection/labels.h"
#include "collection/verdicts.h"

enum {
    GRAIN = 64
};

struct election {
    const struct cistern_hearing *hearing;
    const cistern_answer *answers;
    cistern_verdict *verdicts;
};

struct ballot {
    cistern_text label;
    size_t nearest, count;
};

static int by_nearness(const struct ballot *a, const struct ballot *b)
{
    return (a->nearest > b->nearest) - (a->nearest < b->nearest);
}

static int by_label(const void *left, const void *right)
{
    const struct ballot *a = left, *b = right;
    int order = cistern_label_compare(a->label, b->label);

    return order ? order : by_nearness(a, b);
}

static int by_count(const void *left, const void *right)
{
    const struct ballot *a = left, *b = right;

    return a->count == b->count ? by_nearness(a, b) : a->count < b->count ? 1 : -1;
}

/* Leaves one ballot for each label, the winner first. Returns how many. */
static size_t tally(struct ballot *ballots, size_t n)
{
    size_t kept = 0;

    qsort(ballots, n, sizeof *ballots, by_label);
    for (size_t i = 0; i < n; i++) {
        if (kept && cistern_label_compare(ballots[kept - 1].label, ballots[i].label) == 0)
            ballots[kept - 1].count++;
        else
            ballots[kept++] = ballots[i];
    }
    qsort(ballots, kept, sizeof *ballots, by_count);
    return kept;
}

static cistern_status declare(cistern_verdict *out, struct cistern_shelf *shelf,
                              struct ballot *ballots, size_t n_cast, cistern_error *err)
{
    size_t n = tally(ballots, n_cast), bytes = n * sizeof(cistern_vote);

    for (size_t i = 0; i < n; i++)
        bytes += ballots[i].label.size;
    cistern_vote *votes = cistern_shelf_take(shelf, bytes, err);
    if (!votes)
        return CISTERN_ENOMEM;

    char *text = (char *)(votes + n);
    for (size_t i = 0; i < n; i++) {
        cistern_text label = ballots[i].label;

        votes[i] =
            (cistern_vote){ { text, label.size }, (double)ballots[i].count / (double)n_cast };
        text = mempcpy(text, label.data, label.size);
    }
    *out = (cistern_verdict){ votes, n };
    return CISTERN_OK;
}

static cistern_status elect(const struct election *election, struct cistern_arena *arena, size_t i,
                            cistern_error *err)
{
    const cistern_answer *answer = &election->answers[i];
    struct ballot *ballots = cistern_arena_take(arena, (answer->n_matches + 1) * sizeof *ballots);
    size_t n = 0;

    if (!ballots)
        return cistern_no_memory(err);
    for (size_t place = 0; place < answer->n_matches; place++) {
        cistern_text metadata = cistern_match_item(&answer->matches[place]).metadata, label;

        CISTERN_TRY(cistern_label_of(&label, arena, metadata, election->hearing->label, err));
        if (label.data)
            ballots[n++] = (struct ballot){ label, place, 1 };
    }
    return declare(&election->verdicts[i], &election->hearing->out->shelf, ballots, n, err);
}

static cistern_status elect_some(void *context, size_t begin, size_t end, cistern_error *err)
{
    struct cistern_arena arena = {};
    cistern_status status = CISTERN_OK;

    for (size_t i = begin; i < end && status == CISTERN_OK; i++) {
        status = elect(context, &arena, i, err);
        cistern_arena_clear(&arena);
    }
    cistern_arena_free(&arena);
    return status;
}

cistern_status cistern_ask_neighbours(const struct cistern_hearing *hearing, size_t begin,
                                      size_t end, cistern_error *err)
{
    cistern_search_options options = hearing->options;
    struct cistern_buffer filter = {};
    cistern_results *found = nullptr;
    size_t n = end - begin;
    cistern_status status = cistern_labelled_filter(&filter, options.filter, hearing->label, err);

    options.filter = (cistern_text){ filter.data, filter.size };
    if (status == CISTERN_OK)
        status = cistern_search(hearing->db, &found, hearing->name,
                                n ? hearing->queries + begin : nullptr, n, &options, err);
    if (status == CISTERN_OK && n) {
        struct election election = { hearing, found->answers, hearing->out->verdicts + begin };

        hearing->out->public.device = found->answers[0].device;
        status = cistern_parallel(hearing->db->team, n, GRAIN, elect_some, &election, err);
    }
    cistern_results_free(found);
    cistern_buffer_free(&filter);
    return status;
}
