/* SPDX-License-Identifier: BSD-2-Clause */
/* Helpers that all parts of the runtime use. */
#pragma once

#include "runtime.h"

#if LG_ATOMIC_COUNTERS
#define LG_ACCUMULATE(field, amount) LG_ATOMIC_ADD(field, amount)
#else
#define LG_ACCUMULATE(field, amount) ((void)(LG_SHARED(field) = (field) + (amount)))
#endif

static inline void lg_count_drop(enum lg_drop reason)
{
    struct lg_control *control = lg_get_control();
    if (control)
        LG_ATOMIC_ADD(control->drops[reason], 1);
}

/* Returns the word at `address` in the traced process, or LG_UNREADABLE. */
LG_ALWAYS_INLINE uint64_t lg_read_word(uint64_t address)
{
    uint64_t word;
    return lg_read_memory(&word, sizeof(word), address) ? word : LG_UNREADABLE;
}

static inline struct lg_frame *lg_get_top_frame(const struct lg_stack *stack)
{
    return stack && stack->top ? lg_get_frame(stack->top) : nullptr;
}

/* Returns 0 if the pool is exhausted. Inlined, as older verifiers allow only 8 nested calls. */
LG_ALWAYS_INLINE uint32_t lg_pool_alloc(enum lg_pool_kind kind)
{
    struct lg_control *control = lg_get_control();
    if (!control)
        return 0;
    struct lg_pool *pool = &control->pools[kind];
    for (int attempt = 0; attempt < 4; attempt++) {
        uint64_t head = LG_SHARED(pool->free_head);
        uint64_t *next = (uint32_t)head
                             ? lg_get_free_list_next(pool->free_list_offset + (uint32_t)head)
                             : nullptr;
        if (!next)
            break;
        if (lg_pool_try_alloc(pool, head, next))
            return (uint32_t)head;
    }
    return lg_pool_alloc_new(pool);
}
