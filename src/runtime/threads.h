/* SPDX-License-Identifier: BSD-2-Clause */
/* Thread creation, frame inheritance and signal delivery. */
#pragma once

#include "frame_key.h"
#include "subprograms.h"

#define LG_MAX_FORKED_FRAMES (1 << 20)

LG_ALWAYS_INLINE void lg_init_thread(struct lg_thread_record *thread, uint32_t thread_index,
                                     uint32_t process_index)
{
    thread->index = thread_index;
    thread->native_stack = thread->initial_stack = lg_create_stack(process_index, thread_index);
    thread->root = lg_pool_alloc(LG_POOL_NODES);
    struct lg_node_record *root = thread->root ? lg_get_node(thread->root) : nullptr;
    if (root) {
        root->root = thread->root;
        root->parent = thread_index;
        root->flags = LG_NODE_IN_USE | LG_NODE_IS_ROOT;
    }
}

/* Copies a range of another thread's open frames onto the current stack of `thread`. */
struct lg_frame_copy {
    struct lg_thread_record *thread;
    uint32_t next_frame, last_frame;
    bool keeps_keys; /* if false, every copy gets the frame key in thread->event */
};

/* An LG_LOOP callback. */
static inline long lg_inherit_next_frame([[maybe_unused]] uint32_t iteration,
                                         struct lg_frame_copy *copy)
{
    uint32_t index = copy->next_frame, flags = LG_FRAME_INHERITED;
    const struct lg_frame *frame = lg_get_frame(index);
    const struct lg_node_record *node = frame ? lg_get_node(frame->node) : nullptr;
    if (!node)
        return LG_LOOP_BREAK;
    struct lg_event *event = &copy->thread->event;
    if (copy->keeps_keys) {
        event->frame_key = frame->frame_key;
        flags |= frame->flags & LG_FRAME_MAYBE_RETURNED ? LG_FRAME_EXIT_UNPROBED : 0;
    }
    event->return_address = frame->return_address;
    event->start_address = node->start_address;
    event->function = frame->function;
    event->flags = 0;
    copy->next_frame = frame->callee_frame;
    lg_open_call(copy->thread, flags);
    return index == copy->last_frame ? LG_LOOP_BREAK : LG_LOOP_CONTINUE;
}

LG_ALWAYS_INLINE void lg_handle_fork(const struct lg_thread_record *parent,
                                     struct lg_thread_record *child)
{
    const struct lg_stack *stack = lg_get_stack(parent->native_stack);
    if (!stack || !stack->top || !child || !child->native_stack)
        return;
    child->stack = child->native_stack;
    child->trampoline = parent->trampoline;
    child->event.now_ns = lg_read_clock_ns();
    if (LG_COUNTER_COUNT)
        lg_init_child_counters(child);
    lg_advance_clock(child);
    struct lg_frame_copy copy = {child, stack->bottom, stack->top, true};
    LG_LOOP(LG_MAX_FORKED_FRAMES, lg_inherit_next_frame, &copy);
}

/* A handler's frames are below the open ones, so they would not overwrite the return address of a
 * call that has ended unseen. The interrupted stack pointer shows whether it has ended. */
LG_ALWAYS_INLINE void lg_handle_signal(const struct lg_thread_record *thread, uint64_t sp)
{
    struct lg_frame *top = lg_get_top_frame(lg_get_stack(thread->native_stack));
    if (top && top->flags & LG_FRAME_MAYBE_RETURNED &&
        lg_get_native_frame_key(thread, sp) > top->frame_key)
        top->return_address = 0;
}
