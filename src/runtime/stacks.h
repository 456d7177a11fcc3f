/* SPDX-License-Identifier: BSD-2-Clause */
/* The shadow stacks of fibers and goroutines. */
#pragma once

#include "frame_key.h"
#include "subprograms.h"

/* A parked stack's key is its stack pointer, shifted by this. The saved stack pointer differs from
 * the one at the switch by a few frames at most, so a lookup also tries the adjacent keys. */
#define LG_PARKED_KEY_SHIFT 8
/* A goroutine's key is the address of its g, with this bit set. */
constexpr uint64_t LG_GOROUTINE_KEY_BIT = UINT64_C(1) << 63;

LG_SUBPROGRAM uint32_t lg_create_stack(uint32_t process_index, uint32_t thread_index)
{
    uint32_t index = lg_pool_alloc(LG_POOL_STACKS);
    struct lg_stack *stack = index ? lg_get_stack(index) : nullptr;
    if (!stack) {
        lg_count_drop(LG_DROP_STACK);
        return 0;
    }
    stack->thread = thread_index;
    stack->key = 0;
    LG_BARRIER();
    stack->process = process_index;
    return index;
}

/* The stack keeps its spare frames. If the free list is contended, the stack stays allocated until
 * its process ends. */
LG_SUBPROGRAM int lg_free_stack_if_empty(uint32_t stack_index)
{
    struct lg_stack *stack = lg_get_stack(stack_index);
    if (!stack || stack->top)
        return 0;
    struct lg_control *control = lg_get_control();
    struct lg_pool *pool = control ? &control->pools[LG_POOL_STACKS] : nullptr;
    uint64_t *next = pool ? lg_get_free_list_next(pool->free_list_offset + stack_index) : nullptr;
    uint32_t process_index = stack->process;
    stack->process = 0;
    if (!next || !lg_pool_try_free(pool, stack_index, next))
        stack->process = process_index;
    return 0;
}

/* Detaches a stack from its thread, and adds it to the stack map under `key`. */
LG_SUBPROGRAM int lg_park_stack(uint32_t stack_index, uint64_t key)
{
    struct lg_stack *stack = lg_get_stack(stack_index);
    if (!stack)
        return 0;
    stack->thread = 0;
    stack->key = key;
    if (!lg_stack_map_insert(&(struct lg_stack_key){stack->process, key}, stack_index))
        lg_count_drop(LG_DROP_STACK);
    return 0;
}

/* Removes the stack with `key` from the stack map. Returns its index, or 0 if there is none. */
LG_SUBPROGRAM uint32_t lg_unpark_stack(uint32_t process_index, uint64_t key)
{
    struct lg_stack_key map_key = {process_index, key};
    uint32_t index = lg_stack_map_lookup(&map_key);
    if (index)
        lg_stack_map_delete(&map_key);
    return index;
}

/* A g starts with the bounds of its stack. Returns the upper bound if they contain the thread's
 * stack pointer, and otherwise 0. */
static uint64_t lg_read_goroutine_top(const struct lg_thread_record *thread, uint64_t goroutine,
                                      bool *is_unreadable)
{
    uint64_t bounds[2], sp = thread->registers[LG_SP];
    *is_unreadable = !lg_read_memory(bounds, sizeof(bounds), goroutine);
    return bounds[0] <= sp && sp < bounds[1] ? bounds[1] : 0;
}

LG_SUBPROGRAM int lg_select_goroutine_stack(struct lg_thread_record *thread)
{
    if (!thread)
        return 0;
    uint64_t goroutine = thread->registers[LG_GOROUTINE_REGISTER];
    bool is_unreadable, is_previous_unreadable = false;
    uint64_t top = lg_read_goroutine_top(thread, goroutine, &is_unreadable);
    if (!top && thread->goroutine) {
        /* Assembly code may overwrite the g register. It then runs on the previous goroutine. */
        top = lg_read_goroutine_top(thread, thread->goroutine, &is_previous_unreadable);
        goroutine = top ? thread->goroutine : goroutine;
    }
    if (!top) {
        if (is_previous_unreadable || (is_unreadable && lg_may_be_mapped(goroutine)))
            lg_count_drop(LG_DROP_READ);
        return 0;
    }
    if (goroutine != thread->goroutine) {
        uint64_t key = goroutine | LG_GOROUTINE_KEY_BIT;
        uint32_t index = lg_stack_map_lookup(&(struct lg_stack_key){thread->process, key});
        if (!index && (index = lg_create_stack(thread->process, 0)))
            lg_park_stack(index, key);
        thread->goroutine = index ? goroutine : 0;
        thread->goroutine_stack = index;
    }
    thread->goroutine_top = top;
    thread->stack = thread->goroutine_stack;
    return 0;
}

LG_SUBPROGRAM int lg_switch_stack(struct lg_thread_record *thread, uint64_t new_sp,
                                  uint32_t is_resumable)
{
    struct lg_stack *old_stack = thread ? lg_get_stack(thread->native_stack) : nullptr;
    if (!old_stack)
        return 0;
    uint64_t sp = thread->registers[LG_SP], key = new_sp >> LG_PARKED_KEY_SHIFT;
    uint32_t index = lg_unpark_stack(thread->process, key);
    index = index ? index : lg_unpark_stack(thread->process, key - 1);
    index = index ? index : lg_unpark_stack(thread->process, key + 1);
    lg_set_event_frame(thread, new_sp);
    bool is_outer_frame = thread->event.frame_key >= lg_get_frame_key(thread, sp);
    if (!index && is_outer_frame && (!is_resumable || key - (sp >> LG_PARKED_KEY_SHIFT) <= 1))
        return lg_unwind_frames(thread);
    if (!index && !old_stack->top)
        return 0;

    lg_advance_clock(thread);
    index = index ? index : lg_create_stack(thread->process, 0);
    struct lg_stack *new_stack = lg_get_stack(index);
    if (!new_stack || !index)
        return 0;
    new_stack->key = 0;
    new_stack->thread = thread->index;
    old_stack->thread = 0;
    if (old_stack->top)
        lg_park_stack(thread->native_stack, sp >> LG_PARKED_KEY_SHIFT);
    thread->native_stack = index;
    return 0;
}
