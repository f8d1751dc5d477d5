/* A read sees one version of a collection on every shard, and no older one than was last
 * acknowledged. It reads the head, and asks for exactly that version. If a shard has moved on, the
 * read starts again, and in the end keeps writers out until every shard has it. */
#ifndef CISTERN_CLUSTER_MOMENT_H
#define CISTERN_CLUSTER_MOMENT_H

#include "cluster/node.h"

struct cistern_moment {
    struct cluster_node *node;
    struct cistern_head head;
    cistern_cancel cancel;
    uint64_t turn; /* Picks the replicas. */

    struct cistern_visit *writing; /* The write that this read is for, or NULL. */
    struct cistern_visit *holding; /* What keeps writers out, or NULL. */
    uint64_t pin;                  /* Not 0 once shards have been asked to keep the version. */
    bool pinned;                   /* All do. */
    bool moved_on;                 /* Why the last step failed. */
};

struct cistern_moment cistern_moment_at(struct cluster_node *node, const struct cistern_head *head,
                                        cistern_cancel cancel);

/* It may run several times. To keep the moment, it pins it, copies it and zeroes its `pin`. */
typedef cistern_status cistern_reading(struct cistern_moment *moment, void *context,
                                       cistern_error *err);
cistern_status cistern_look(struct cluster_node *node, const char *name, cistern_cancel cancel,
                            cistern_reading *reading, void *context, cistern_error *err);

/* Fails, as collection/cluster.h says, unless the head is that of the collection. */
cistern_status cistern_check_head(struct cistern_collection *collection,
                                  const struct cistern_head *head, cistern_error *err);

/* Begins a visit that sees the moment. End it whether or not this succeeds. */
cistern_status cistern_moment_visit(struct cistern_moment *moment, struct cistern_visit *visit,
                                    enum cistern_purpose purpose, cistern_error *err);

/* The selected rows at the moment, in a view for the caller to free. */
cistern_status cistern_moment_gather(struct cistern_moment *moment, struct cistern_view **out,
                                     struct cistern_collection *collection,
                                     struct cistern_selection selection, cistern_error *err);

/* Puts in *view's place a draft that also has the segment. Either may be NULL. */
cistern_status cistern_lengthen(struct cistern_view **view, struct cistern_segment *segment,
                                cistern_error *err);

/* Starts a selection, and gives its next page in a new view without indexes. */
cistern_status cistern_gather_select(struct cistern_visit *visit,
                                     struct cistern_collection *collection,
                                     struct cistern_selection selection, cistern_error *err);
cistern_status cistern_gather_page(struct cistern_visit *visit, struct cistern_view **out,
                                   struct cistern_collection *collection, cistern_error *err);

/* All of a selection, in a new view. */
cistern_status cistern_gather(struct cistern_visit *visit, struct cistern_view **out,
                              struct cistern_collection *collection,
                              struct cistern_selection selection, cistern_error *err);

#endif
