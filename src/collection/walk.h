/* A walk asks about each item of a scope in the order written, a block at a time on every core. It
 * is what a cursor is. */
#ifndef CISTERN_COLLECTION_WALK_H
#define CISTERN_COLLECTION_WALK_H

#include "collection/ask.h"

enum cistern_walk_kind {
    CISTERN_WALK_ITEMS,   /* Asks nothing. */
    CISTERN_WALK_GRAPH,   /* Each item against all others. */
    CISTERN_WALK_PAIRS,   /* Each item against later ones, or against another scope. */
    CISTERN_WALK_KEEPERS, /* Like pairs, but an item that has been matched is not asked about. */
    CISTERN_WALK_GROUPS   /* Like keepers, but nor is it given as a match again. */
};

/* A walk that is made elsewhere: across the shards of a cluster. */
struct cistern_relay {
    cistern_status (*next)(struct cistern_relay *relay, const cistern_answer **answer,
                           cistern_error *err);
    void (*end)(struct cistern_relay *relay);
    uint64_t done, total;
};

struct cistern_walk {
    enum cistern_walk_kind kind;
    struct cistern_scope scope;
    struct cistern_scope against; /* Where matches are sought, unless zeroed. */
    struct cistern_request request;
    cistern_cancel cancel;
    struct cistern_relay *relay; /* If set, there are no scopes. */
};

/* Takes over the scopes or the relay, even on failure. */
cistern_status cistern_cursor_new(cistern_cursor **out, struct cistern_walk *walk,
                                  cistern_error *err);

/* For keepers and groups, before the first answer: counts an item as matched already. */
void cistern_cursor_pass_over(cistern_cursor *cursor, struct cistern_place place);

#endif
