#include "base/combiner.h"

#include <stddef.h>

void cistern_combiner_init(struct cistern_combiner *combiner)
{
    *combiner = (struct cistern_combiner){ .running = false };
    pthread_mutex_init(&combiner->lock, nullptr);
    pthread_cond_init(&combiner->step_ended, nullptr);
}

void cistern_combiner_destroy(struct cistern_combiner *combiner)
{
    pthread_cond_destroy(&combiner->step_ended);
    pthread_mutex_destroy(&combiner->lock);
}

/* Called, and returns, with the lock held. */
static void lead(struct cistern_combiner *combiner, cistern_combined_step *step, void *context)
{
    struct cistern_turn *turns = combiner->first;

    combiner->first = combiner->last = nullptr;
    combiner->running = true;
    pthread_mutex_unlock(&combiner->lock);
    step(context, turns);
    pthread_mutex_lock(&combiner->lock);
    for (struct cistern_turn *turn = turns; turn; turn = turn->next)
        turn->done = true;
    combiner->running = false;
    pthread_cond_broadcast(&combiner->step_ended);
}

void cistern_combine(struct cistern_combiner *combiner, struct cistern_turn *turn,
                     cistern_combined_step *step, void *context)
{
    *turn = (struct cistern_turn){ .done = false };
    pthread_mutex_lock(&combiner->lock);
    *(combiner->last ? &combiner->last->next : &combiner->first) = turn;
    combiner->last = turn;
    while (combiner->running && !turn->done)
        pthread_cond_wait(&combiner->step_ended, &combiner->lock);
    if (!turn->done)
        lead(combiner, step, context);
    pthread_mutex_unlock(&combiner->lock);
}
