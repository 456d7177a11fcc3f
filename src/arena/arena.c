/* SPDX-License-Identifier: BSD-2-Clause */
/* Maps the arena's arrays, and allocates and frees its records. */
#include "arena.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A free list operation fails only if another CPU changes the list meanwhile. A target that does so
 * without end must not stall livegrind. */
static constexpr int MAX_ATTEMPTS = 4096;

static size_t round_up_to_pages(size_t size)
{
    size_t page_size = (size_t)getpagesize();
    return (size + page_size - 1) / page_size * page_size;
}

struct lg_error *lg_shared_array_init(struct lg_shared_array *array, int fd, uint32_t capacity,
                                      size_t element_size)
{
    size_t size = round_up_to_pages(capacity * element_size);
    void *memory =
        mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return lg_error_create_errno(errno, "cannot reserve %zu bytes for a shared array", size);
    *array = (struct lg_shared_array){fd, capacity, element_size, 0, size, memory};
    return nullptr;
}

void lg_shared_array_clear(struct lg_shared_array *array)
{
    if (array->memory)
        munmap(array->memory, array->reserved_size);
}

void lg_shared_array_extend(struct lg_shared_array *array, size_t size)
{
    size = LG_MIN(round_up_to_pages(size + size / 2), array->reserved_size);
    if (mmap(array->memory + array->mapped_size, size - array->mapped_size, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED, array->fd, (off_t)array->mapped_size) == MAP_FAILED)
        lg_exit_out_of_memory();
    array->mapped_size = size;
}

/* The pools' free lists follow each other in LG_ARRAY_FREE_LISTS. */
static uint32_t get_free_list_start(const struct lg_arena *arena, enum lg_pool_kind pool)
{
    uint32_t start = 0;
    for (enum lg_pool_kind earlier = 0; earlier < pool; earlier++)
        start += arena->arrays[earlier].capacity;
    return start;
}

static uint64_t *get_free_list_next(struct lg_arena *arena, enum lg_pool_kind pool, uint32_t index)
{
    return lg_arena_get(arena, LG_ARRAY_FREE_LISTS, get_free_list_start(arena, pool) + index);
}

void lg_arena_init_pools(struct lg_arena *arena)
{
    arena->control = lg_arena_get(arena, LG_ARRAY_CONTROL, 0);
    for (enum lg_pool_kind pool = 0; pool < LG_POOL_COUNT; pool++)
        arena->control->pools[pool] =
            (struct lg_pool){.capacity = arena->arrays[pool].capacity - 1,
                             .free_list_offset = get_free_list_start(arena, pool)};
}

void lg_arena_clear(struct lg_arena *arena)
{
    for (int kind = 0; kind < LG_ARRAY_COUNT; kind++)
        lg_shared_array_clear(&arena->arrays[kind]);
}

uint32_t lg_arena_get_max_index(const struct lg_arena *arena, enum lg_pool_kind pool)
{
    uint64_t index = LG_SHARED(arena->control->pools[pool].high_water);
    return (uint32_t)LG_MIN(index, arena->arrays[pool].capacity - 1);
}

uint32_t lg_arena_allocate(struct lg_arena *arena, enum lg_pool_kind pool)
{
    struct lg_pool *shared = &arena->control->pools[pool];
    uint32_t index = 0;
    for (int attempt = 0; !index && attempt < MAX_ATTEMPTS; attempt++) {
        uint64_t head = LG_SHARED(shared->free_head);
        if (!(uint32_t)head)
            break;
        index = lg_pool_try_alloc(shared, head, get_free_list_next(arena, pool, (uint32_t)head));
    }
    index = index ? index : lg_pool_alloc_new(shared);
    return index < arena->arrays[pool].capacity ? index : 0;
}

static void zero_element(struct lg_arena *arena, enum lg_array_kind kind, uint32_t index)
{
    if (index < arena->arrays[kind].capacity)
        memset(lg_arena_get(arena, kind, index), 0, arena->arrays[kind].element_size);
}

void lg_arena_free(struct lg_arena *arena, enum lg_pool_kind pool, uint32_t index)
{
    if (!index || index >= arena->arrays[pool].capacity)
        return;
    zero_element(arena, (enum lg_array_kind)pool, index);
    if (pool <= LG_POOL_PROCESSES)
        zero_element(arena, (enum lg_array_kind)(LG_ARRAY_NODE_COUNTERS + (int)pool), index);
    uint64_t *next = get_free_list_next(arena, pool, index);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++)
        if (lg_pool_try_free(&arena->control->pools[pool], index, next))
            return;
}

struct lg_error *lg_arena_add_actions(struct lg_arena *arena, const struct lg_action *actions,
                                      uint32_t count, uint32_t *first_index)
{
    uint32_t capacity = arena->arrays[LG_ARRAY_ACTIONS].capacity;
    if (count > capacity - arena->action_count)
        return lg_error_set_hint(
            lg_error_create("the selection needs more than %u probe actions", capacity),
            "select fewer functions, or raise --max-probes");
    *first_index = arena->action_count;
    for (uint32_t i = 0; i < count; i++)
        *(struct lg_action *)lg_arena_get(arena, LG_ARRAY_ACTIONS, arena->action_count++) =
            actions[i];
    return nullptr;
}
