/* SPDX-License-Identifier: BSD-2-Clause */
/* The arena: the shared memory in which probes keep their records (see abi/records.h).
 *
 * A target may be able to write every byte of it. So capacities are kept outside the arena, and
 * each function here accepts any index. */
#pragma once

#include "abi/records.h"
#include "base.h"

/* An array in a mappable file, such as a BPF array or a memfd. Its address range is reserved at
 * once and mapped as it is used, so pointers to elements stay valid. */
struct lg_shared_array {
    int fd; /* not owned */
    uint32_t capacity;
    size_t element_size, mapped_size, reserved_size;
    char *memory;
};

[[nodiscard]] struct lg_error *lg_shared_array_init(struct lg_shared_array *array, int fd,
                                                    uint32_t capacity, size_t element_size);
/* Accepts a zeroed array. */
void lg_shared_array_clear(struct lg_shared_array *array);
/* Maps at least the first `size` bytes. */
void lg_shared_array_extend(struct lg_shared_array *array, size_t size);

/* Returns element `index`, or element 0, which no pool allocates, if `index` is out of range. */
static inline void *lg_shared_array_get(struct lg_shared_array *array, uint32_t index)
{
    size_t offset = index < array->capacity ? index * array->element_size : 0;
    if (offset + array->element_size > array->mapped_size)
        lg_shared_array_extend(array, offset + array->element_size);
    return array->memory + offset;
}

enum lg_array_kind : uint8_t {
    /* The pooled arrays, in the order of lg_pool_kind. */
    LG_ARRAY_NODES,
    LG_ARRAY_FRAMES,
    LG_ARRAY_STACKS,
    LG_ARRAY_THREADS,
    LG_ARRAY_PROCESSES,
    LG_ARRAY_STATS,
    LG_ARRAY_FREE_LISTS,
    LG_ARRAY_ACTIONS,
    LG_ARRAY_HITS, /* by action, for the budget */
    LG_ARRAY_FUNCTIONS,
    LG_ARRAY_TRACE,
    LG_ARRAY_CONTROL,
    /* Parallel to the first five arrays. Each has one element unless counters are recorded. */
    LG_ARRAY_NODE_COUNTERS,
    LG_ARRAY_FRAME_COUNTERS,
    LG_ARRAY_STACK_COUNTERS,
    LG_ARRAY_THREAD_COUNTERS,
    LG_ARRAY_PROCESS_COUNTERS,
    LG_ARRAY_COUNT,
};

struct lg_arena {
    struct lg_shared_array arrays[LG_ARRAY_COUNT];
    struct lg_control *control;
    uint32_t action_count;
};

/* Sets `control` and the pools, once the engine has initialised `arrays`. */
void lg_arena_init_pools(struct lg_arena *arena);
void lg_arena_clear(struct lg_arena *arena);

static inline void *lg_arena_get(struct lg_arena *arena, enum lg_array_kind kind, uint32_t index)
{
    return lg_shared_array_get(&arena->arrays[kind], index);
}

/* Returns the highest index that `pool` has allocated, which is less than its array's capacity. */
uint32_t lg_arena_get_max_index(const struct lg_arena *arena, enum lg_pool_kind pool);
/* Returns the index of a zeroed record, or 0 if `pool` is exhausted. */
uint32_t lg_arena_allocate(struct lg_arena *arena, enum lg_pool_kind pool);
/* Zeroes record `index` and its counters, and returns it to `pool`. */
void lg_arena_free(struct lg_arena *arena, enum lg_pool_kind pool, uint32_t index);
/* Appends `count` actions, and stores the index of the first in `first_index`. */
[[nodiscard]] struct lg_error *lg_arena_add_actions(struct lg_arena *arena,
                                                    const struct lg_action *actions, uint32_t count,
                                                    uint32_t *first_index);

/* For a counter that only grows: adds `current - *previous` to `*sum`, and updates `*previous`. */
static inline void lg_add_delta(uint64_t *sum, uint64_t *previous, uint64_t current)
{
    if (current > *previous) {
        *sum += current - *previous;
        *previous = current;
    }
}

/* Appends zeroed items to a vector until `index` is valid. */
#define LG_GROW_TO_INDEX(vector, index)                                                            \
    while ((vector)->count <= (index))                                                             \
    LG_PUSH(vector, (typeof(*(vector)->items)){})
