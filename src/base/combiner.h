/* Lets concurrent callers share one expensive step, such as a flush to disk. Whoever finds no step
 * running does it for everyone who is waiting. */
#ifndef CISTERN_BASE_COMBINER_H
#define CISTERN_BASE_COMBINER_H

#include <pthread.h>

/* The first member of the caller's own request. */
struct cistern_turn {
    struct cistern_turn *next;
    bool done;
};

struct cistern_combiner {
    pthread_mutex_t lock;
    pthread_cond_t step_ended;
    struct cistern_turn *first, *last;
    bool running;
};

/* Serves the list of turns, which is in order of arrival. Steps never overlap. */
typedef void cistern_combined_step(void *context, struct cistern_turn *turns);

void cistern_combiner_init(struct cistern_combiner *combiner);
void cistern_combiner_destroy(struct cistern_combiner *combiner);

/* Returns once some caller's step has served `turn`. All callers pass the same step. */
void cistern_combine(struct cistern_combiner *combiner, struct cistern_turn *turn,
                     cistern_combined_step *step, void *context);

#endif
