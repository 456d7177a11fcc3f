/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>
#include <string.h>

#include "analysis.h"

static constexpr size_t BLOCK_CAPACITY = 4096;

uint64_t *lg_cost_pool_add(struct lg_cost_pool *pool, const uint64_t *costs, size_t metric_count)
{
    if (pool->free_count < metric_count) {
        LG_PUSH(&pool->blocks, LG_NEW(uint64_t, BLOCK_CAPACITY));
        pool->free_count = BLOCK_CAPACITY;
    }
    uint64_t *array =
        pool->blocks.items[pool->blocks.count - 1] + (BLOCK_CAPACITY - pool->free_count);
    pool->free_count -= metric_count;
    return costs ? memcpy(array, costs, metric_count * sizeof(*costs)) : array;
}

void lg_cost_pool_clear(struct lg_cost_pool *pool)
{
    LG_FOR_EACH (block, &pool->blocks)
        free(*block);
    free(pool->blocks.items);
    *pool = (struct lg_cost_pool){};
}
