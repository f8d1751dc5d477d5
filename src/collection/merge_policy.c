#include "collection/merge_policy.h"

enum {
    SMALL_BYTES = 2 << 20, /* The most that a writer merges, in a millisecond or two. */
    MOST_BACKLOG = 16,     /* Larger segments, past which writers help the background thread. */
    UNREAD_A_BACKLOG = 8,  /* Segments that no search has read, and that count as one of those. */

    /* Merging spilled rows copies their files, and for a while doubles the memory that they need.
     */
    MOST_SPILLED_BYTES = 96 << 20
};

struct policy {
    double later_share; /* A part merges with later ones that have this share of its rows. */
    double dead_share;  /* Past this, a part is rewritten alone. */
    size_t least_to_finish;
    enum cistern_grade grade;
    size_t most_bytes; /* 0: as much as memory allows. */
};

static const struct policy policies[] = {
    [CISTERN_MERGE_TIDY] = { 2, 0.5, SIZE_MAX, CISTERN_QUICK, SMALL_BYTES },
    [CISTERN_MERGE_BUSY] = { 3, 0.5, CISTERN_WORTH_FINISHING, CISTERN_FINISHED },
    [CISTERN_MERGE_QUIET] = { 1.0 / 32, 1.0 / 8, 0, CISTERN_FINISHED },
    [CISTERN_MERGE_THOROUGH] = { 0, 0, 0, CISTERN_FINISHED },
};
static const struct policy *const busy = &policies[CISTERN_MERGE_BUSY];
static const struct policy unread = { 48, 0.5, SIZE_MAX, CISTERN_PASSING };

/* The memory that merging a part takes: its live rows again, their indexes, and room to sort. */
static size_t merge_bytes(const struct cistern_part *part)
{
    const struct cistern_segment *segment = part->segment;
    const struct cistern_rows *rows = segment->rows;
    const struct cistern_postings *postings =
        segment->postings || !segment->tables ? segment->postings : segment->tables->crowd;
    size_t bytes = segment->bytes + (postings ? 16 * postings->n_entries : 0);

    if (segment->grade == CISTERN_UNINDEXED)
        bytes += bytes / 2 + 32 * rows->n_tokens;
    return bytes / rows->n * part->n_live;
}

static bool due_alone(const struct cistern_part *part, const struct policy *policy, double now)
{
    const struct cistern_segment *segment = part->segment;
    /* While writes go on, a new segment may soon be merged anyway. */
    bool settled = policy != busy || now - segment->born > 5 * CISTERN_PAUSE_SECONDS;

    return (double)(segment->rows->n - part->n_live) >
               policy->dead_share * (double)segment->rows->n ||
           (segment->grade != CISTERN_FINISHED && part->n_live >= policy->least_to_finish &&
            settled);
}

static size_t most_merge_bytes(const cistern *db, const struct policy *policy)
{
    /* The cap keeps a segment's rows and tokens well within 32 bits. */
    size_t most = CISTERN_MIN(db->budget.limit / 4, (size_t)16 << 30);

    most = policy->most_bytes ? CISTERN_MIN(most, policy->most_bytes) : most;
    return db->spill ? CISTERN_MIN(most, MOST_SPILLED_BYTES) : most;
}

bool cistern_choose_merge(struct cistern_merge_job *job,
                          const struct cistern_collection *collection, size_t n_parts,
                          enum cistern_merge_policy which)
{
    const struct policy *usual = &policies[which];
    size_t most = most_merge_bytes(collection->db, usual);
    const struct cistern_part *parts = collection->view->parts;
    double now = cistern_now();

    for (size_t begin = 0, end; begin < n_parts; begin++) {
        size_t bytes = merge_bytes(&parts[begin]), later = 0;

        if (parts[begin].segment->claimed || (usual->most_bytes && bytes > most))
            continue;
        for (end = begin + 1; end < n_parts && !parts[end].segment->claimed; end++) {
            if ((bytes += merge_bytes(&parts[end])) > most)
                break;
            later += parts[end].n_live;
        }
        /* An index that nobody reads is wasted, if a larger merge will replace it. */
        const struct policy *policy =
            usual == busy && !parts[begin].segment->read && bytes <= most ? &unread : usual;

        if ((double)later < policy->later_share * (double)parts[begin].n_live)
            end = begin + 1;
        *job = (struct cistern_merge_job){ { collection->view, begin, end }, policy->grade };
        if (end - begin > 1 || due_alone(&parts[begin], policy, now))
            return true;
    }
    return false;
}

bool cistern_merges_lag(const struct cistern_view *view)
{
    size_t n = 0;

    for (size_t i = 0; i < view->n_parts; i++) {
        const struct cistern_segment *segment = view->parts[i].segment;

        if (!segment->claimed && segment->bytes > SMALL_BYTES / 4)
            n += segment->read ? UNREAD_A_BACKLOG : 1;
    }
    return n / UNREAD_A_BACKLOG > MOST_BACKLOG;
}
