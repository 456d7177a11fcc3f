/* SPDX-License-Identifier: BSD-2-Clause */
/* Helpers for both kinds of diff. */
#pragma once

#include <math.h>

#include "builder.h"

enum side : uint8_t {
    OLD,
    NEW,
    SIDE_COUNT
};

/* Returns NAN if `old` is 0 and `new` is not. */
static inline double lg_compute_growth_percent(uint64_t old, uint64_t new)
{
    if (!old)
        return new ? NAN : 0;
    return 100 * ((double)new - (double)old) / (double)old;
}

/* Any growth from 0 exceeds the limit. */
static inline bool lg_exceeds_limit(uint64_t old, uint64_t new, struct lg_diff_limit limit)
{
    return old ? lg_compute_growth_percent(old, new) > limit.percent : new > 0;
}

static inline uint64_t compute_distance(uint64_t a, uint64_t b)
{
    return LG_MAX(a, b) - LG_MIN(a, b);
}
