/* SPDX-License-Identifier: BSD-2-Clause */
/* A lock-free allocator of array indices. Index 0 is never allocated, and means none. */
#pragma once

#include "abi/types.h"

enum lg_pool_kind {
    LG_POOL_NODES,
    LG_POOL_FRAMES,
    LG_POOL_STACKS,
    LG_POOL_THREADS,
    LG_POOL_PROCESSES,
    LG_POOL_STATS,
    LG_POOL_COUNT,
};

struct lg_pool {
    uint64_t free_head;  /* low half: the first free index; high half: a version, against ABA */
    uint64_t high_water; /* the highest index ever requested; it can exceed the capacity */
    uint64_t used;
    uint32_t capacity;
    uint32_t free_list_offset; /* index i's successor is free_lists[free_list_offset + i] */
};

static inline uint32_t lg_pool_alloc_new(struct lg_pool *pool)
{
    uint64_t index = __sync_fetch_and_add(&pool->high_water, 1) + 1;
    if (index > pool->capacity)
        return 0;
    LG_ATOMIC_ADD(pool->used, 1);
    return (uint32_t)index;
}

static inline bool lg_pool_replace_head(struct lg_pool *pool, uint64_t expected, uint32_t index)
{
    uint64_t next = ((expected >> 32) + 1) << 32 | index;
    return __sync_val_compare_and_swap(&pool->free_head, expected, next) == expected;
}

/* Pops the free list. `head` is a value read from `free_head`, and `next_slot` holds the successor
 * of its index. Returns the index, or 0 if `head` is stale. */
static inline uint32_t lg_pool_try_alloc(struct lg_pool *pool, uint64_t head,
                                         const uint64_t *next_slot)
{
    if (!(uint32_t)head || !lg_pool_replace_head(pool, head, (uint32_t)LG_SHARED(*next_slot)))
        return 0;
    LG_ATOMIC_ADD(pool->used, 1);
    return (uint32_t)head;
}

/* Pushes `index` onto the free list. `next_slot` receives its successor. Returns false if another
 * CPU changed the list meanwhile. */
static inline bool lg_pool_try_free(struct lg_pool *pool, uint32_t index, uint64_t *next_slot)
{
    uint64_t head = LG_SHARED(pool->free_head);
    LG_SHARED(*next_slot) = (uint32_t)head;
    if (!lg_pool_replace_head(pool, head, index))
        return false;
    LG_ATOMIC_ADD(pool->used, UINT64_MAX);
    return true;
}
