/* Parallel loops on one OpenMP team.
 *
 * libgomp gives every calling thread a team of its own, which would swamp a server. So one
 * long-lived thread owns the team and helps whichever loops are running. The caller works on its
 * own loop meanwhile, so it never waits behind another's. */
#ifndef CISTERN_BASE_TEAM_H
#define CISTERN_BASE_TEAM_H

#include <cistern.h>
#include <stdatomic.h>

struct cistern_team;

/* `threads` counts the caller. A `background` team gives way to every other thread. */
cistern_status cistern_team_new(struct cistern_team **out, unsigned threads, bool background,
                                cistern_error *err);
void cistern_team_free(struct cistern_team *team);

/* NULL is a team of the caller alone, here and below. */
unsigned cistern_team_size(const struct cistern_team *team);

/* Makes the loops that are running, and all later ones, fail with CISTERN_ECANCELLED. */
void cistern_team_cancel(struct cistern_team *team);

/* Makes loops fail likewise once *stop is set; NULL ends that. Only for a team with one caller. */
void cistern_team_heed(struct cistern_team *team, const atomic_bool *stop);

/* Does [begin, end): one grain, or less at the end. `err` is never NULL. */
typedef cistern_status cistern_loop_body(void *context, size_t begin, size_t end,
                                         cistern_error *err);

/* Runs `body` over [0, n). Of several failures it reports the earliest, as a plain loop would. */
cistern_status cistern_parallel(struct cistern_team *team, size_t n, size_t grain,
                                cistern_loop_body *body, void *context, cistern_error *err);

/* Makes the calling thread give way to others. */
void cistern_lower_priority(void);

#endif
