/* What building an index needs around it. All borrowed. */
#ifndef CISTERN_TABLE_WORKSHOP_H
#define CISTERN_TABLE_WORKSHOP_H

#include "base/error.h"
#include "base/memory.h"
#include "base/team.h"
#include "simd/search.h"

struct cistern_workshop {
    const struct cistern_search_kernels *kernels;
    struct cistern_team *team;
    struct cistern_budget *budget;
    const char *spill; /* As in cistern_options. */
};

/* Sets `array` to `count` zeroed elements. False means CISTERN_ENOMEM, which `err` explains. */
#define CISTERN_NEW_ARRAY(shop, array, count, err)                                                 \
    (((array) = cistern_array_new((shop)->budget, count, sizeof *(array), err)) != nullptr)

/* The same for a member of `owner`, whose `holdings` then own it. */
#define CISTERN_HOLD_ARRAY(shop, owner, member, count, err)                                        \
    (((owner)->member = cistern_hold(                                                              \
          &(owner)->holdings,                                                                      \
          cistern_array_new((shop)->budget, count, sizeof *(owner)->member, err))) != nullptr)

/* Zeroed bytes for `holdings` to own, in a file if the workshop spills. NULL on failure, now or
 * before: see *status. */
static inline void *cistern_hold_content(const struct cistern_workshop *shop,
                                         struct cistern_holdings *holdings, cistern_status *status,
                                         size_t bytes, cistern_error *err)
{
    void *array = nullptr;

    if (*status != CISTERN_OK)
        return nullptr;
    /* Small runs are soon merged away, and a file for each would cost more than it saves. */
    if (shop->spill && bytes >= 128 << 10) {
        *status = cistern_array_spill(&array, shop->spill, bytes, err);
    } else {
        array = cistern_array_new(shop->budget, bytes, 1, err);
        *status = array ? CISTERN_OK : CISTERN_ENOMEM;
    }
    return cistern_hold(holdings, array);
}

#endif
