/* SPDX-License-Identifier: BSD-2-Clause */
/* Latency buckets: four for each power of two, so a bucket is at most 25% wide. */
#pragma once

#include "abi/types.h"

/* The last bucket holds every duration from 7 << 34 ns (two minutes) up. */
#define LG_BUCKET_COUNT 144

static inline uint32_t lg_get_bucket_index(uint64_t ns)
{
    /* A binary search for the shift, as BPF has no count-leading-zeros instruction. */
    uint64_t shift = 0;
    for (uint64_t step = 32; step; step /= 2)
        shift += step & (uint64_t)(-(int64_t)(ns >> (shift + step) >> 2) >> 63);
    uint64_t bucket = shift * 4 + (ns >> shift);
    return bucket < LG_BUCKET_COUNT ? (uint32_t)bucket : LG_BUCKET_COUNT - 1;
}

/* Returns the minimum duration in `bucket`. */
static inline uint64_t lg_get_bucket_floor_ns(uint32_t bucket)
{
    return bucket < 4 ? bucket : (uint64_t)(4 + bucket % 4) << (bucket / 4 - 1);
}
