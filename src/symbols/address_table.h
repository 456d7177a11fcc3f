/* SPDX-License-Identifier: BSD-2-Clause */
/* Sorting and searching arrays whose items begin with a 64-bit address. */
#pragma once

#include "base.h"

/* Stable sort in O(count) time. `size` is the size of one item. */
void lg_sort_by_address(void *items, uint32_t count, size_t size);
/* Returns the number of items whose address is at most `address`. */
uint32_t lg_find_upper_bound(const void *items, uint32_t count, size_t size, uint64_t address);

#define SORT_BY_ADDRESS(vector)                                                                    \
    lg_sort_by_address((vector)->items, (vector)->count, sizeof(*(vector)->items))
/* The last item whose address is at most `address`, or NULL. */
#define FIND_FLOOR_IN_ARRAY(items, count, address)                                                 \
    ({                                                                                             \
        uint32_t item_bound = lg_find_upper_bound(items, count, sizeof(*(items)), address);        \
        item_bound ? &(items)[item_bound - 1] : nullptr;                                           \
    })
#define FIND_FLOOR(vector, address) FIND_FLOOR_IN_ARRAY((vector)->items, (vector)->count, address)
