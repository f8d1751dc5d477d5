/* What the parts of a transaction share: amend.c runs it, and inquest.c decides its dedups. */
#ifndef CISTERN_CLUSTER_AMEND_H
#define CISTERN_CLUSTER_AMEND_H

#include "cluster/moment.h"

struct node_write {
    struct cistern_turn turn;
    struct cistern_amendment *amendment;
    cistern_status status;
    cistern_error error;
};

/* The writes from `first` up to, not including, `end`. */
struct write_group {
    struct cistern_collection *collection;
    struct node_write *first, *end;
    struct cistern_view *added; /* Its live rows are those to store. */
};

static inline struct node_write *cistern_next_write(const struct node_write *write)
{
    return (struct node_write *)write->turn.next;
}

/* Decides each dedup of the group in turn, and adds the rows that it keeps. */
cistern_reading cistern_hold_inquests;

#endif
