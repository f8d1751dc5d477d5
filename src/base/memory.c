#include "base/memory.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/temporary.h"
#include "base/util.h"

enum {
    LINE = 64,
    LEAST_MAPPED = 256 << 10,
    HUGE_PAGE = 2 << 20
};

/* Each one interrupts every core, and few pages can be read in less time. */
static constexpr double SECONDS_BETWEEN_EVICTIONS = 0.005;

enum home {
    HEAP,
    MAPPED,
    SPILLED
};

/* Sits in the cache line before the array. If that is spilled, the time of its last eviction
 * follows. */
struct header {
    struct cistern_budget *budget;
    void *base;
    size_t bytes;
    enum home home;
};

static bool try_to_take(struct cistern_budget *budget, size_t bytes)
{
    size_t used = atomic_load(&budget->used);

    while (bytes <= budget->limit - used)
        if (atomic_compare_exchange_weak(&budget->used, &used, used + bytes))
            return true;
    return false;
}

static bool take_from_caches(struct cistern_budget *budget, size_t bytes)
{
    pthread_mutex_lock(&budget->lock);
    bool taken = try_to_take(budget, bytes);

    for (bool any = bytes <= budget->limit; any && !taken;) {
        any = false;
        for (struct cistern_cache *cache = LIST_FIRST(&budget->caches); cache && !taken;
             cache = LIST_NEXT(cache, link)) {
            any |= cache->shed(cache);
            taken = try_to_take(budget, bytes);
        }
    }
    pthread_mutex_unlock(&budget->lock);
    return taken;
}

cistern_status cistern_budget_take(struct cistern_budget *budget, size_t bytes, cistern_error *err)
{
    if (!budget || try_to_take(budget, bytes) || take_from_caches(budget, bytes))
        return CISTERN_OK;
    atomic_fetch_add(&budget->refusals, 1);
    return cistern_fail(err, CISTERN_ENOMEM,
                        "this needs %.1f MiB more memory, but %.1f MiB of the %.1f MiB "
                        "allowed are in use; delete items or raise max-memory",
                        (double)bytes / 0x1p20, (double)atomic_load(&budget->used) / 0x1p20,
                        (double)budget->limit / 0x1p20);
}

void cistern_budget_give(struct cistern_budget *budget, size_t bytes)
{
    if (budget)
        atomic_fetch_sub(&budget->used, bytes);
}

void cistern_budget_add_cache(struct cistern_budget *budget, struct cistern_cache *cache)
{
    if (!budget)
        return;
    pthread_mutex_lock(&budget->lock);
    LIST_INSERT_HEAD(&budget->caches, cache, link);
    pthread_mutex_unlock(&budget->lock);
}

void cistern_budget_remove_cache(struct cistern_budget *budget, struct cistern_cache *cache)
{
    if (!budget)
        return;
    pthread_mutex_lock(&budget->lock);
    LIST_REMOVE(cache, link);
    pthread_mutex_unlock(&budget->lock);
}

cistern_status cistern_charge_set(struct cistern_charge *charge, size_t bytes, cistern_error *err)
{
    if (bytes > charge->bytes)
        CISTERN_TRY(cistern_budget_take(charge->budget, bytes - charge->bytes, err));
    else if (bytes < charge->bytes)
        cistern_budget_give(charge->budget, charge->bytes - bytes);
    charge->bytes = bytes;
    return CISTERN_OK;
}

static const struct header *header_of(const void *array)
{
    return (const struct header *)((const char *)array - LINE);
}

static void *array_at(struct header header)
{
    char *start = header.base;

    start += -(uintptr_t)start % LINE;
    assert(start);
    memcpy(start, &header, sizeof header);
    return start + LINE;
}

static size_t with_margins(size_t bytes)
{
    return LINE + LINE + bytes + CISTERN_ARRAY_SLACK;
}

static void *map_memory(size_t bytes)
{
    void *base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (base == MAP_FAILED)
        return nullptr;
    /* Searches read at random, and on small pages most reads would miss the TLB. */
    if (bytes >= HUGE_PAGE)
        madvise(base, bytes, MADV_HUGEPAGE);
    return base;
}

void *cistern_array_new(struct cistern_budget *budget, size_t count, size_t size,
                        cistern_error *err)
{
    struct header header = { .budget = budget };
    bool possible = !size || count <= SIZE_MAX / 4 / size;

    header.bytes = possible ? with_margins(count * size) : SIZE_MAX / 4;
    if (cistern_budget_take(budget, header.bytes, err) != CISTERN_OK)
        return nullptr;
    header.home = header.bytes < LEAST_MAPPED ? HEAP : MAPPED;
    header.base = header.home == HEAP ? calloc(1, header.bytes) : map_memory(header.bytes);
    if (!header.base) {
        cistern_budget_give(budget, header.bytes);
        cistern_error_set(err, "out of memory");
        return nullptr;
    }
    return array_at(header);
}

/* Gives 0 or an errno. The blocks are claimed first: a full disk must not become a SIGBUS. */
static int map_file(struct header *header, const char *folder)
{
    int file = cistern_unnamed_file(folder);

    if (file < 0)
        return errno;

    int failure = posix_fallocate(file, 0, (off_t)header->bytes);
    if (!failure) {
        header->base = mmap(nullptr, header->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        failure = header->base == MAP_FAILED ? errno : 0;
    }
    close(file);
    return failure;
}

cistern_status cistern_array_spill(void **out, const char *folder, size_t bytes, cistern_error *err)
{
    struct header header = { .bytes = with_margins(bytes), .home = SPILLED };
    int failure = map_file(&header, folder);

    if (failure || !header.base)
        return cistern_fail(err, failure == ENOSPC ? CISTERN_EFULL : CISTERN_EIO,
                            "cannot write a temporary file in %s: %s", folder, strerror(failure));
    *out = array_at(header);
    return CISTERN_OK;
}

void cistern_array_evict(const void *array)
{
    if (!array || header_of(array)->home != SPILLED)
        return;
    const struct header *header = header_of(array);
    _Atomic double *evicted_at = (_Atomic double *)(header + 1);
    double now = cistern_now();
    size_t kept = (size_t)sysconf(_SC_PAGESIZE); /* The header is read often. */

    if (header->bytes <= kept || now - *evicted_at < SECONDS_BETWEEN_EVICTIONS)
        return;
    *evicted_at = now;
    madvise((char *)header->base + kept, header->bytes - kept, MADV_DONTNEED);
}

size_t cistern_array_size(const void *array)
{
    return header_of(array)->bytes - with_margins(0);
}

size_t cistern_array_bytes(const void *array)
{
    return array && header_of(array)->home != SPILLED ? header_of(array)->bytes : 0;
}

void cistern_array_free(void *array)
{
    if (!array)
        return;
    struct header header = *header_of(array);

    if (header.home == HEAP)
        free(header.base);
    else
        munmap(header.base, header.bytes);
    cistern_budget_give(header.budget, header.bytes);
}

void *cistern_hold(struct cistern_holdings *holdings, void *array)
{
    assert(holdings->n < CISTERN_COUNT(holdings->arrays));
    holdings->bytes += cistern_array_bytes(array);
    return holdings->arrays[holdings->n++] = array;
}

void cistern_holdings_free(struct cistern_holdings *holdings)
{
    while (holdings->n)
        cistern_array_free(holdings->arrays[--holdings->n]);
}
