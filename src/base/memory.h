/* Large flat arrays, and the budget that they count against. Safe from any thread. */
#ifndef CISTERN_BASE_MEMORY_H
#define CISTERN_BASE_MEMORY_H

#include <cistern.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* Holds memory that can be made again, and gives it up before any other use is refused. */
struct cistern_cache {
    LIST_ENTRY(cistern_cache) link;

    /* Frees a part, or gives false. May be called from any thread that takes from the budget. */
    bool (*shed)(struct cistern_cache *cache);
};

/* Start it zeroed but for the limit. */
struct cistern_budget {
    size_t limit;
    atomic_size_t used;
    atomic_size_t refusals;
    pthread_mutex_t lock; /* Guards the list, and is held while a cache sheds. */
    LIST_HEAD(, cistern_cache) caches;
};

/* NULL is a budget without a limit. */
cistern_status cistern_budget_take(struct cistern_budget *budget, size_t bytes, cistern_error *err);
void cistern_budget_give(struct cistern_budget *budget, size_t bytes);
void cistern_budget_add_cache(struct cistern_budget *budget, struct cistern_cache *cache);
void cistern_budget_remove_cache(struct cistern_budget *budget, struct cistern_cache *cache);

/* A running total that counts against a budget, for memory that is allocated elsewhere. */
struct cistern_charge {
    struct cistern_budget *budget;
    size_t bytes;
};

/* Lowering the total cannot fail. End by setting it to 0. */
cistern_status cistern_charge_set(struct cistern_charge *charge, size_t bytes, cistern_error *err);

/* Every array has this many readable bytes past its end, so vector loads may overshoot. */
enum {
    CISTERN_ARRAY_SLACK = 64
};

/* Zeroed, aligned to a cache line, and on huge pages if large. NULL means CISTERN_ENOMEM, which
 * `err` explains. Freeing a large array gives its memory back to the system at once. */
void *cistern_array_new(struct cistern_budget *budget, size_t count, size_t size,
                        cistern_error *err);

/* The same in an unnamed file in `folder`, outside any budget. */
cistern_status cistern_array_spill(void **out, const char *folder, size_t bytes,
                                   cistern_error *err);

/* Takes a spilled array's pages out of memory until they are next read, unless that was done a
 * moment ago. Other arrays are left alone. */
void cistern_array_evict(const void *array);

/* The bytes that cistern_array_new() was asked for. */
size_t cistern_array_size(const void *array);

/* The memory that the array holds. Accepts NULL, as does cistern_array_free(). */
size_t cistern_array_bytes(const void *array);
void cistern_array_free(void *array);

/* The arrays that one object owns, so that it need not list them to free or to weigh them. */
struct cistern_holdings {
    void *arrays[8];
    size_t n, bytes;
};

/* Returns the array, which may be NULL. */
void *cistern_hold(struct cistern_holdings *holdings, void *array);
void cistern_holdings_free(struct cistern_holdings *holdings);

#endif
