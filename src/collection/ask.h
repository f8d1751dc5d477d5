/* The one search path: a query against every segment in scope. Search, dedup, pairs, groups and the
 * graph differ only in what they ask. */
#ifndef CISTERN_COLLECTION_ASK_H
#define CISTERN_COLLECTION_ASK_H

#include "collection/request.h"
#include "collection/results.h"

struct cistern_question {
    struct cistern_point point;
    cistern_match subject; /* If that is a row in scope, it is left out, */
    bool later_only;       /* and if this is set, so are all rows before it. */
    cistern_match *room;   /* For k matches. If NULL, they go on the shelf. */
    unsigned barren;       /* A part whose cistern_part_bit() is here is known to have no match. */
};

cistern_match cistern_match_at(const struct cistern_view *view, struct cistern_place place);
struct cistern_question cistern_question_about(const struct cistern_view *view,
                                               struct cistern_place place);

/* From a user's query: content, which then lives in the worker's arena, or an id. */
cistern_status cistern_question_from(struct cistern_question *out, struct cistern_worker *worker,
                                     const struct cistern_scope *scope, const cistern_item *query,
                                     cistern_error *err);

/* A request as it is carried out: a small scope is searched exactly. */
struct cistern_request cistern_request_within(const struct cistern_scope *scope,
                                              const struct cistern_request *request);

/* Whether every answer is likely to have k matches. Threads then need not queue at the shelf. */
bool cistern_answers_are_full(const struct cistern_scope *scope,
                              const struct cistern_request *request);

/* The rows of one part that may answer a question. False if there are none. */
bool cistern_question_target(struct cistern_target *out, const struct cistern_scope *scope,
                             size_t part, const struct cistern_question *question);

cistern_status cistern_ask(const struct cistern_scope *scope, cistern_answer *out,
                           struct cistern_shelf *shelf, struct cistern_worker *worker,
                           const struct cistern_request *request,
                           const struct cistern_question *question, cistern_error *err);

/* Calls `step` for each of [0, n), with a worker, on every core if there are many. */
typedef cistern_status cistern_step(void *context, struct cistern_worker *worker, size_t i,
                                    cistern_error *err);
cistern_status cistern_for_each(const struct cistern_scope *scope, size_t n, cistern_step *step,
                                void *context, const cistern_cancel *cancel, cistern_error *err);

#endif
