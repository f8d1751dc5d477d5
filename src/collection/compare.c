/* Why two items match: their score, and for sets and text the tokens on each side. */
#include <stdlib.h>

#include "collection/ask.h"

struct side {
    struct cistern_question question;
    cistern_text source;
    const struct cistern_point *other;
    uint64_t *spelt;                /* A bitset by token, so that each is given once. */
    struct cistern_buffer *in_both; /* May be NULL. */
    struct cistern_buffer alone;
};

static void sort_token(void *context, uint64_t token, cistern_text spelling)
{
    struct side *side = context;
    const struct cistern_point *own = &side->question.point, *other = side->other;
    size_t at = cistern_find_token(own->tokens, own->n, token);
    size_t there = cistern_find_token(other->tokens, other->n, token);
    struct cistern_buffer *list =
        there < other->n && other->tokens[there] == token ? side->in_both : &side->alone;

    if (!list || cistern_bit(side->spelt, at))
        return;
    cistern_bit_set(side->spelt, at);
    cistern_buffer_append(list, spelling.data, spelling.size);
    cistern_buffer_append(list, "", 1);
}

static cistern_status spell(struct side *side, struct cistern_worker *worker,
                            const struct cistern_scope *scope, cistern_error *err)
{
    side->spelt = cistern_array_new(
        &scope->db->budget, cistern_bitset_words(side->question.point.n), sizeof(uint64_t), err);
    if (!side->spelt)
        return CISTERN_ENOMEM;
    cistern_status status =
        cistern_spell_tokens(&worker->digester, &scope->shape, side->source, sort_token, side, err);
    cistern_array_free(side->spelt);
    return status;
}

struct comparing {
    struct cistern_scope scope;
    struct cistern_request request;
    const cistern_item *items[2];
    struct side sides[2];
    struct cistern_buffer shared;
    cistern_comparison *result;
};

static cistern_status assemble(struct comparing *comparing, double score, bool spelt,
                               cistern_error *err)
{
    const struct cistern_buffer *lists[] = { &comparing->shared, &comparing->sides[0].alone,
                                             &comparing->sides[1].alone };
    bool failed = lists[0]->failed || lists[1]->failed || lists[2]->failed;
    cistern_comparison *result =
        failed ? nullptr
               : malloc(sizeof *result + lists[0]->size + lists[1]->size + lists[2]->size);

    if (!result)
        return cistern_no_memory(err);
    *result = (cistern_comparison){ .score = score };

    cistern_text *texts[] = { &result->shared, &result->only_a, &result->only_b };
    char *at = (char *)(result + 1);
    for (size_t i = 0; spelt && i < CISTERN_COUNT(lists); i++) {
        *texts[i] = (cistern_text){ at, lists[i]->size };
        at = lists[i]->size ? mempcpy(at, lists[i]->data, lists[i]->size) : at;
    }
    comparing->result = result;
    return CISTERN_OK;
}

static cistern_status compare(void *context, struct cistern_worker *worker, size_t,
                              cistern_error *err)
{
    struct comparing *comparing = context;
    struct side *sides = comparing->sides;
    const struct cistern_scorer *scorer = &comparing->request.scorer;
    bool spelt =
        comparing->scope.shape.type == CISTERN_SET || comparing->scope.shape.type == CISTERN_TEXT;

    for (size_t i = 0; i < 2; i++) {
        const cistern_item *item = comparing->items[i];

        CISTERN_TRY(cistern_blame(
            err, cistern_question_from(&sides[i].question, worker, &comparing->scope, item, err),
            i));
        sides[i].source =
            item->type ? item->content : cistern_match_item(&sides[i].question.subject).content;
        sides[i].other = &sides[1 - i].question.point;
    }
    sides[0].in_both = &comparing->shared;
    for (size_t i = 0; spelt && i < 2; i++)
        CISTERN_TRY(spell(&sides[i], worker, &comparing->scope, err));

    double merit = cistern_merit(scorer, &sides[0].question.point, &sides[1].question.point);
    return assemble(comparing, cistern_merit_of(scorer->metric, merit), spelt, err);
}

cistern_status cistern_compare(cistern *db, cistern_comparison **out, const char *name,
                               const cistern_item *a, const cistern_item *b, cistern_error *err)
{
    struct comparing comparing = { .items = { a, b } };

    CISTERN_TRY(cistern_open_search(db, &comparing.scope, &comparing.request, name,
                                    (cistern_item[]){ *a, *b }, 2, nullptr, err));
    cistern_status status =
        cistern_for_each(&comparing.scope, 1, compare, &comparing, nullptr, err);
    if (status == CISTERN_OK)
        *out = comparing.result;
    cistern_buffer_free(&comparing.shared);
    cistern_buffer_free(&comparing.sides[0].alone);
    cistern_buffer_free(&comparing.sides[1].alone);
    cistern_scope_close(&comparing.scope);
    return status;
}
