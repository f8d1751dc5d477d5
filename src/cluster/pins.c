#include "cluster/pins.h"

#include <stdlib.h>

static constexpr double PIN_SECONDS = 300.0;

struct cistern_pin {
    struct cistern_pin *next;
    uint64_t id;
    double used;
    struct cistern_collection *collection;
    struct cistern_view *view;
};

/* Takes out the pins with this id, and those not used since `oldest`. */
static void unpin(struct cluster_node *node, uint64_t id, double oldest)
{
    struct cistern_pin *taken = nullptr, *pin;

    pthread_mutex_lock(&node->lock);
    for (struct cistern_pin **link = &node->pins; (pin = *link);) {
        if (pin->id != id && pin->used >= oldest) {
            link = &pin->next;
            continue;
        }
        *link = pin->next;
        pin->next = taken;
        taken = pin;
    }
    pthread_mutex_unlock(&node->lock);
    for (; (pin = taken); free(pin)) {
        taken = pin->next;
        cistern_view_free(pin->view);
        cistern_collection_free(pin->collection);
    }
}

void cistern_unpin(struct cluster_node *node, uint64_t id)
{
    unpin(node, id, 0);
}

void cistern_unpin_idle(struct cluster_node *node, bool all)
{
    unpin(node, 0, all ? INFINITY : cistern_now() - PIN_SECONDS);
}

bool cistern_pin_find(struct cluster_node *node, struct cistern_collection **collection,
                      struct cistern_view **view, uint64_t id)
{
    pthread_mutex_lock(&node->lock);
    struct cistern_pin *pin = node->pins;
    while (pin && pin->id != id)
        pin = pin->next;
    if (pin) {
        pin->used = cistern_now();
        cistern_ref(&pin->collection->refs);
        *collection = pin->collection;
        *view = cistern_view_share(pin->view);
    }
    pthread_mutex_unlock(&node->lock);
    return pin != nullptr;
}

cistern_status cistern_pin_add(struct cluster_node *node, uint64_t id,
                               struct cistern_collection *collection, struct cistern_view *view,
                               cistern_error *err)
{
    struct cistern_pin *pin = malloc(sizeof *pin);

    if (!pin)
        return cistern_no_memory(err);
    cistern_ref(&collection->refs);
    pthread_mutex_lock(&node->lock);
    *pin =
        (struct cistern_pin){ node->pins, id, cistern_now(), collection, cistern_view_share(view) };
    node->pins = pin;
    pthread_mutex_unlock(&node->lock);
    return CISTERN_OK;
}
