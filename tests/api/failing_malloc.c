#include "api/failing_malloc.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

/* Under the names that the linker's --wrap gives. */
#define WRAP(type, name, parameters)                                                               \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrapped_##name parameters __asm__("__wrap_" #name);                                       \
    type wrapped_##name parameters

static atomic_long countdown = -1;
static sqlite3_mem_methods sqlite_own;

/* The engine also frees what the C library allocated, so blocks are known by their address. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *live;
static size_t n_live;

static bool refuse(void)
{
    if (countdown <= 0 || atomic_fetch_sub(&countdown, 1) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

static int by_address(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void *note(void *block)
{
    pthread_mutex_lock(&lock);
    if (block && block != MAP_FAILED && !tfind(block, &live, by_address))
        n_live += tsearch(block, &live, by_address) != nullptr;
    pthread_mutex_unlock(&lock);
    return block;
}

static void *forget(void *block)
{
    pthread_mutex_lock(&lock);
    n_live -= tdelete(block, &live, by_address) != nullptr;
    pthread_mutex_unlock(&lock);
    return block;
}

WRAP(void *, malloc, (size_t size))
{
    return refuse() ? nullptr : note(real_malloc(size));
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return refuse() ? nullptr : note(real_calloc(count, size));
}

WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return refuse() ? nullptr : note(real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, (void *block, size_t size))
{
    return refuse() ? nullptr : note(real_realloc(forget(block), size));
}

WRAP(void, free, (void *block))
{
    real_free(forget(block));
}

WRAP(void *, mmap, (void *at, size_t size, int protection, int flags, int file, off_t offset))
{
    return refuse() ? MAP_FAILED : note(real_mmap(at, size, protection, flags, file, offset));
}

WRAP(int, munmap, (void *at, size_t size))
{
    return real_munmap(forget(at), size);
}

static void *sqlite_malloc(int size)
{
    return refuse() ? nullptr : sqlite_own.xMalloc(size);
}

static void *sqlite_realloc(void *block, int size)
{
    return refuse() ? nullptr : sqlite_own.xRealloc(block, size);
}

void watch_sqlite_allocations(void)
{
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_own);

    sqlite3_mem_methods failing = sqlite_own;
    failing.xMalloc = sqlite_malloc;
    failing.xRealloc = sqlite_realloc;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &failing);
}

void fail_allocation(size_t nth)
{
    countdown = (long)nth;
}

bool stop_failing(void)
{
    return atomic_exchange(&countdown, -1) <= 0;
}

size_t live_allocations(void)
{
    pthread_mutex_lock(&lock);
    size_t n = n_live;
    pthread_mutex_unlock(&lock);
    return n + (size_t)sqlite3_memory_used();
}
