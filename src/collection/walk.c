/* Whether an item is a keeper depends on all before it, yet a block is asked in parallel. So each
 * answer at once marks its matches as suspect, and suspects are put off. The few that turn out to
 * be keepers after all are asked when their turn comes. A flood of m near-copies thus costs about
 * one search a thread, not m, and the result does not depend on timing. */
#include "collection/walk.h"

#include <stdlib.h>

#include "collection/offload.h"
#include "collection/screen.h"

enum {
    FIRST_BLOCK = 64,
    LARGEST_BLOCK = 49152,
    MOST_MATCHES_A_BLOCK = 1 << 19
};

enum mark {
    UNMATCHED,
    SUSPECT,
    MATCHED
};

struct slot {
    struct cistern_place place;
    bool asked;
    cistern_answer answer;
};

struct cistern_cursor {
    struct cistern_walk walk;
    struct cistern_place next; /* The first item not yet in a block. */
    uint64_t done;

    struct slot *block;
    size_t block_size, largest_block, n_slots, at;
    cistern_match *room;     /* In a graph: for k matches a slot. Or NULL. */
    atomic_size_t n_matches; /* Past the most, the rest of the block is put off too. */
    struct cistern_shelf shelf, late_shelf;

    atomic_uchar *marks; /* For keepers and groups: one for each row of each part. */
    struct {
        size_t first_mark;
        struct cistern_depth *screen;
    } parts[];
};

static atomic_uchar *mark_at(const cistern_cursor *cursor, struct cistern_place place)
{
    return &cursor->marks[cursor->parts[place.part].first_mark + place.row];
}

static atomic_uchar *mark_of(const cistern_cursor *cursor, const cistern_match *match)
{
    struct cistern_place place = { 0, (uint32_t)match->row };

    while (cursor->walk.scope.view->parts[place.part].segment->rows != match->rows)
        place.part++;
    return mark_at(cursor, place);
}

static enum mark read_mark(const cistern_cursor *cursor, struct cistern_place place)
{
    return cursor->marks ? atomic_load_explicit(mark_at(cursor, place), memory_order_relaxed)
                         : UNMATCHED;
}

void cistern_cursor_pass_over(cistern_cursor *cursor, struct cistern_place place)
{
    atomic_store_explicit(mark_at(cursor, place), MATCHED, memory_order_relaxed);
}

static const struct cistern_scope *searched(const cistern_cursor *cursor)
{
    return cursor->walk.against.view ? &cursor->walk.against : &cursor->walk.scope;
}

static struct cistern_question question_of(const cistern_cursor *cursor, const struct slot *slot)
{
    const struct cistern_walk *walk = &cursor->walk;
    struct cistern_question question = cistern_question_about(walk->scope.view, slot->place);

    question.later_only =
        walk->kind != CISTERN_WALK_GRAPH && searched(cursor)->view == walk->scope.view;
    question.barren = cistern_barren_parts(cursor->parts[slot->place.part].screen, slot->place.row);
    if (cursor->room)
        question.room = cursor->room + (size_t)(slot - cursor->block) * walk->request.k;
    return question;
}

static bool foresee_slot(void *context, struct cistern_question *out, struct cistern_worker *,
                         size_t i)
{
    const cistern_cursor *cursor = context;

    *out = question_of(cursor, &cursor->block[i]);
    return !cursor->block[i].asked && read_mark(cursor, cursor->block[i].place) == UNMATCHED;
}

static cistern_status ask_slot(cistern_cursor *cursor, struct slot *slot,
                               struct cistern_shelf *shelf, struct cistern_worker *worker,
                               cistern_error *err)
{
    struct cistern_question question = question_of(cursor, slot);

    CISTERN_TRY(cistern_ask(searched(cursor), &slot->answer, shelf, worker, &cursor->walk.request,
                            &question, err));
    slot->asked = true;
    return CISTERN_OK;
}

static cistern_status ask_early(void *context, struct cistern_worker *worker, size_t i,
                                cistern_error *err)
{
    cistern_cursor *cursor = context;
    struct slot *slot = &cursor->block[i];

    if (slot->asked || read_mark(cursor, slot->place) != UNMATCHED ||
        atomic_load(&cursor->n_matches) > MOST_MATCHES_A_BLOCK)
        return CISTERN_OK;
    CISTERN_TRY(ask_slot(cursor, slot, &cursor->shelf, worker, err));
    if (slot->answer.n_matches && !cursor->room)
        atomic_fetch_add(&cursor->n_matches, slot->answer.n_matches);
    for (size_t m = 0; cursor->marks && m < slot->answer.n_matches; m++)
        atomic_compare_exchange_strong(mark_of(cursor, &slot->answer.matches[m]),
                                       &(unsigned char){ UNMATCHED }, SUSPECT);
    return CISTERN_OK;
}

static cistern_status ask_late(void *context, struct cistern_worker *worker, size_t,
                               cistern_error *err)
{
    cistern_cursor *cursor = context;

    cistern_shelf_clear(&cursor->late_shelf);
    CISTERN_TRY(cistern_check_cancel(&cursor->walk.cancel, err));
    return ask_slot(cursor, &cursor->block[cursor->at], &cursor->late_shelf, worker, err);
}

static struct slot new_slot(const cistern_cursor *cursor, struct cistern_place place)
{
    if (cursor->walk.kind != CISTERN_WALK_ITEMS &&
        !cistern_screened_out(cursor->parts[place.part].screen, place.row))
        return (struct slot){ place };
    return (struct slot){ place, true,
                          cistern_empty_answer(cistern_match_at(cursor->walk.scope.view, place)) };
}

/* Leaves no slots at the end of the walk. */
static cistern_status next_block(cistern_cursor *cursor, cistern_error *err)
{
    const struct cistern_walk *walk = &cursor->walk;
    bool flooded = atomic_exchange(&cursor->n_matches, 0) > MOST_MATCHES_A_BLOCK;

    cursor->block_size = flooded ? cursor->block_size / 2 : 2 * cursor->block_size;
    cursor->block_size =
        CISTERN_MAX(CISTERN_MIN(cursor->block_size, cursor->largest_block), FIRST_BLOCK);
    cursor->at = cursor->n_slots = 0;
    cistern_shelf_clear(&cursor->shelf);
    for (; cursor->n_slots < cursor->block_size && cistern_scope_seek(&walk->scope, &cursor->next);
         cursor->next.row++)
        cursor->block[cursor->n_slots++] = new_slot(cursor, cursor->next);
    if (walk->kind == CISTERN_WALK_ITEMS)
        return CISTERN_OK;
    return cistern_ask_each(&(struct cistern_questions){ searched(cursor), &walk->request,
                                                         cursor->n_slots, foresee_slot, ask_early,
                                                         cursor, &walk->cancel },
                            err);
}

static void claim_matches(const cistern_cursor *cursor, cistern_answer *answer)
{
    cistern_match *matches = (cistern_match *)answer->matches;
    size_t kept = 0;

    for (size_t i = 0; i < answer->n_matches; i++) {
        bool taken = atomic_exchange(mark_of(cursor, &matches[i]), MATCHED) == MATCHED;

        if (!taken || cursor->walk.kind != CISTERN_WALK_GROUPS)
            matches[kept++] = matches[i];
    }
    answer->n_matches = kept;
}

/* Finishes the slot whose turn it is. *answer is NULL if it has nothing to show. */
static cistern_status settle(cistern_cursor *cursor, const cistern_answer **answer,
                             cistern_error *err)
{
    struct slot *slot = &cursor->block[cursor->at];
    enum cistern_walk_kind kind = cursor->walk.kind;

    *answer = nullptr;
    if (read_mark(cursor, slot->place) == MATCHED)
        return CISTERN_OK;
    if (!slot->asked)
        CISTERN_TRY(cistern_for_each(searched(cursor), 1, ask_late, cursor, nullptr, err));
    if (cursor->marks)
        claim_matches(cursor, &slot->answer);
    if (slot->answer.n_matches || kind == CISTERN_WALK_ITEMS || kind == CISTERN_WALK_GRAPH)
        *answer = &slot->answer;
    return CISTERN_OK;
}

cistern_status cistern_next(cistern_cursor *cursor, const cistern_answer **answer,
                            cistern_error *err)
{
    const cistern_answer *found = nullptr;

    if (cursor->walk.relay)
        return cursor->walk.relay->next(cursor->walk.relay, answer, err);
    for (; !found; cursor->at++, cursor->done++) {
        if (cursor->at == cursor->n_slots)
            CISTERN_TRY(next_block(cursor, err));
        if (cursor->n_slots == 0)
            break;
        CISTERN_TRY(settle(cursor, &found, err));
    }
    *answer = found;
    return CISTERN_OK;
}

void cistern_progress(const cistern_cursor *cursor, uint64_t *done, uint64_t *total)
{
    const struct cistern_relay *relay = cursor->walk.relay;

    *done = relay ? relay->done : cursor->done;
    *total = relay ? relay->total : cursor->walk.scope.count;
}

/* Without the room, a graph's matches go on the shelf like any others. */
static void plan_blocks(cistern_cursor *cursor)
{
    const struct cistern_walk *walk = &cursor->walk;
    size_t k = walk->request.k;

    /* With nothing to search for, a block need only stay in the cache. */
    cursor->largest_block = walk->kind == CISTERN_WALK_ITEMS ? FIRST_BLOCK : LARGEST_BLOCK;
    if (walk->kind != CISTERN_WALK_GRAPH ||
        !cistern_answers_are_full(searched(cursor), &walk->request))
        return;
    cursor->largest_block = CISTERN_MIN(LARGEST_BLOCK, MOST_MATCHES_A_BLOCK / k);
    cursor->room = cistern_array_new(&walk->scope.db->budget,
                                     CISTERN_MIN(walk->scope.count, cursor->largest_block) * k,
                                     sizeof *cursor->room, nullptr);
}

static cistern_status equip(cistern_cursor *cursor, cistern_error *err)
{
    const struct cistern_scope *scope = &cursor->walk.scope;
    size_t n_rows = 0;

    cistern_shelf_init(&cursor->shelf, scope->db);
    cistern_shelf_init(&cursor->late_shelf, scope->db);

    for (size_t i = 0; i < scope->view->n_parts; i++) {
        CISTERN_TRY(cistern_screen(&cursor->parts[i].screen, scope->view->parts[i].segment,
                                   searched(cursor), &cursor->walk.request, err));
        cursor->parts[i].first_mark = n_rows;
        n_rows += scope->view->parts[i].segment->rows->n;
    }

    plan_blocks(cursor);
    cursor->block =
        cistern_array_new(&scope->db->budget, CISTERN_MIN(scope->count, cursor->largest_block),
                          sizeof *cursor->block, err);
    if (!cursor->block)
        return CISTERN_ENOMEM;
    if (cursor->walk.kind >= CISTERN_WALK_KEEPERS &&
        !(cursor->marks =
              cistern_array_new(&scope->db->budget, n_rows, sizeof *cursor->marks, err)))
        return CISTERN_ENOMEM;
    return CISTERN_OK;
}

static size_t n_parts_of(const struct cistern_walk *walk)
{
    return walk->relay ? 0 : walk->scope.view->n_parts;
}

static void close_walk(struct cistern_walk *walk)
{
    if (walk->relay)
        walk->relay->end(walk->relay);
    cistern_scope_close(&walk->scope);
    cistern_scope_close(&walk->against);
}

cistern_status cistern_cursor_new(cistern_cursor **out, struct cistern_walk *walk,
                                  cistern_error *err)
{
    cistern_cursor *cursor = calloc(1, sizeof *cursor + n_parts_of(walk) * sizeof *cursor->parts);

    if (!cursor) {
        close_walk(walk);
        return cistern_no_memory(err);
    }
    cursor->walk = *walk;
    cistern_status status = walk->relay ? CISTERN_OK : equip(cursor, err);
    if (status == CISTERN_OK)
        *out = cursor;
    else
        cistern_cursor_free(cursor);
    return status;
}

void cistern_cursor_free(cistern_cursor *cursor)
{
    if (!cursor)
        return;
    for (size_t i = 0; i < n_parts_of(&cursor->walk); i++)
        cistern_array_free(cursor->parts[i].screen);
    cistern_array_free(cursor->marks);
    cistern_array_free(cursor->block);
    cistern_array_free(cursor->room);
    cistern_shelf_clear(&cursor->shelf);
    cistern_shelf_clear(&cursor->late_shelf);
    close_walk(&cursor->walk);
    free(cursor);
}
