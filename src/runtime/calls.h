/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens and ends calls. The caller sets thread->stack and thread->event first. */
#pragma once

#include "frames.h"
#include "tree.h"

static inline uint64_t lg_get_function_bit(uint32_t function)
{
    return UINT64_C(1) << (function * 0x9e3779b9U >> 26);
}

static long lg_visit_open_frame([[maybe_unused]] uint32_t iteration,
                                struct lg_thread_record **thread)
{
    struct lg_event *event = &(*thread)->event;
    const struct lg_frame *frame = event->cursor ? lg_get_frame(event->cursor) : nullptr;
    if (!frame || frame->function == event->function)
        return LG_LOOP_BREAK;
    const struct lg_frame *caller =
        frame->caller_frame ? lg_get_frame(frame->caller_frame) : nullptr;
    bool may_be_open = caller && caller->open_functions & lg_get_function_bit(event->function);
    event->cursor = may_be_open ? caller->nonrecursive_frame : 0;
    return LG_LOOP_CONTINUE;
}

/* Returns the index of the outermost open frame of the event's function, or 0. */
LG_SUBPROGRAM uint32_t lg_find_open_frame(struct lg_thread_record *thread)
{
    const struct lg_frame *top = thread ? lg_get_top_frame(lg_get_stack(thread->stack)) : nullptr;
    if (!top)
        return 0;
    thread->event.cursor = top->nonrecursive_frame;
    LG_LOOP(LG_MAX_DEPTH, lg_visit_open_frame, &thread);
    return thread->event.cursor;
}

LG_SUBPROGRAM uint32_t lg_alloc_frame(struct lg_thread_record *thread, uint32_t trace_number)
{
    struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    if (!stack)
        return 0;
    uint32_t index = lg_pool_alloc(LG_POOL_FRAMES);
    struct lg_frame *frame = index ? lg_get_frame(index) : nullptr, *top = lg_get_top_frame(stack);
    if (!frame) {
        lg_mark_time_lost(thread->event.function, LG_DROP_FRAME);
        lg_record_trace_exit(trace_number, thread->event.now_ns);
        return 0;
    }
    frame->caller_frame = stack->top;
    frame->depth = top ? top->depth + 1 : 0;
    if (top)
        top->callee_frame = index;
    else
        stack->bottom = index;
    return index;
}

LG_ALWAYS_INLINE bool lg_push_frame(struct lg_thread_record *thread, struct lg_stack *stack,
                                    const struct lg_frame *top, uint32_t node_index, uint32_t flags,
                                    uint32_t trace_number)
{
    const struct lg_event *event = &thread->event;
    uint32_t index = top ? top->callee_frame : stack->bottom;
    index = index ? index : lg_alloc_frame(thread, trace_number);
    struct lg_frame *frame = index ? lg_get_frame(index) : nullptr;
    if (!frame)
        return false;
    LG_IF_COUNTERS(lg_start_frame_counters(thread->stack, index));
    frame->start_ns = stack->clock_ns;
    frame->frame_key = event->frame_key;
    frame->return_address = event->return_address;
    frame->open_functions = (top ? top->open_functions : 0) | lg_get_function_bit(event->function);
    frame->flags = flags;
    frame->function = event->function;
    frame->node = node_index;
    frame->nonrecursive_frame = top && flags & LG_FRAME_RECURSIVE ? top->nonrecursive_frame : index;
    frame->trace_number = trace_number;
    LG_BARRIER();
    frame->raw_start_ns = stack->last_ns;
    stack->top = index;
    return true;
}

LG_SUBPROGRAM int lg_push_recursive_frame(struct lg_thread_record *thread, uint32_t open_index,
                                          uint32_t flags, uint32_t trace_number)
{
    struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    const struct lg_frame *top = lg_get_top_frame(stack), *outer = lg_get_frame(open_index);
    if (!top || !outer)
        return false;
    /* An unbounded chain of tail calls must not exhaust the frame pool. */
    if (top->frame_key == thread->event.frame_key && top->flags & LG_FRAME_RECURSIVE)
        lg_pop_frame(thread, true);
    return lg_push_frame(thread, stack, lg_get_top_frame(stack), outer->node,
                         flags | LG_FRAME_RECURSIVE, trace_number);
}

LG_ALWAYS_INLINE bool lg_begin_call(struct lg_thread_record *thread, struct lg_stack *stack,
                                    const struct lg_frame *top, uint32_t flags)
{
    const struct lg_event *event = &thread->event;
    bool may_be_open = top && top->open_functions & lg_get_function_bit(event->function);
    uint32_t open_index = may_be_open ? lg_find_open_frame(thread) : 0;
    uint32_t index = lg_find_call_node(thread, top, open_index), trace_number = 0;
    if (!(flags & LG_FRAME_INHERITED)) {
        struct lg_node_record *node = index ? lg_get_node(index) : nullptr;
        const struct lg_control *control = lg_get_control();
        if (node)
            LG_ACCUMULATE(node->calls, 1);
        else
            lg_mark_call_lost(event->function);
        if (control && control->trace_capacity)
            trace_number = lg_record_trace_entry(thread, top ? top->depth + 1 : 0);
    }
    if (event->flags & LG_UNTIMED)
        return false;
    return open_index ? lg_push_recursive_frame(thread, open_index, flags, trace_number)
                      : lg_push_frame(thread, stack, top, index, flags, trace_number);
}

LG_SUBPROGRAM int lg_open_call(struct lg_thread_record *thread, uint32_t flags)
{
    struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    return stack && lg_begin_call(thread, stack, lg_get_top_frame(stack), flags);
}

/* For an entry with the same frame key as `top`: returns true if `top` jumped to it, and false if
 * it is a new call after `top` returned. */
static inline bool lg_is_entered_by_jump(const struct lg_thread_record *thread,
                                         const struct lg_frame *top)
{
    const struct lg_event *event = &thread->event;
    enum lg_slot_state slot = lg_get_slot_state(thread, top->return_address, event->return_address);
    if (event->flags & LG_AT_CALL || slot == LG_SLOT_REUSED)
        return false;
    if (top->flags & LG_FRAME_TAIL_JUMPED) {
        bool indirect = top->flags & LG_FRAME_THROUGH_SLOT;
        uint64_t target = indirect ? lg_read_word(top->tail_target) : top->tail_target;
        if (target != LG_UNREADABLE)
            return event->start_address == target;
        lg_count_drop(LG_DROP_READ);
        return top->function != event->function;
    }
    if (!(top->flags & LG_FRAME_EXIT_UNPROBED))
        return !(top->flags & LG_FRAME_LAST_CALL);
    bool may_have_jumped =
        top->flags & LG_FRAME_MAKES_TAIL_CALLS && top->function != event->function;
    if (may_have_jumped && slot == LG_SLOT_UNREADABLE)
        lg_count_drop(LG_DROP_READ);
    return may_have_jumped;
}

#define LG_MAX_TAIL_CALL_CHAIN 4
#define LG_MAX_CALL_SITE_DISTANCE 4096

/* Returns true if the event's call instruction is in the function of `frame`. */
static inline bool lg_is_called_by(const struct lg_event *event, const struct lg_frame *frame)
{
    const struct lg_node_record *node = lg_get_node(frame->node);
    const struct lg_function_record *function = lg_get_function(frame->function);
    return node && function && event->return_address - node->start_address <= function->size;
}

/* A caller that pushes arguments can leave the return address of an ended call intact. Returns true
 * if the new call comes from the caller of `top`, which shows that `top` has ended. */
static inline bool lg_is_called_by_outer_frame(const struct lg_event *event,
                                               const struct lg_frame *top)
{
    /* `top` jumped to another object, so code near its call site belongs to its caller. */
    if (top->flags & LG_FRAME_EXTERNAL_TAIL_CALL &&
        event->return_address - top->return_address + LG_MAX_CALL_SITE_DISTANCE <
            2 * LG_MAX_CALL_SITE_DISTANCE)
        return true;
    const struct lg_frame *caller = top;
    for (int i = 0; i < LG_MAX_TAIL_CALL_CHAIN && caller && caller->frame_key == top->frame_key;
         i++)
        caller = caller->caller_frame ? lg_get_frame(caller->caller_frame) : nullptr;
    if (!caller || caller->frame_key == top->frame_key || caller->function == top->function)
        return false;
    return lg_is_called_by(event, caller);
}

/* Handles an entry that has the innermost frame's key, or is below a frame that may have returned.
 * Returns true if it is a loop back to the function's entry, and so not a call. */
LG_SUBPROGRAM int lg_classify_entry(struct lg_thread_record *thread)
{
    struct lg_frame *top = thread ? lg_get_top_frame(lg_get_stack(thread->stack)) : nullptr;
    if (!top)
        return false;
    struct lg_event *event = &thread->event;
    bool is_deeper = top->frame_key != event->frame_key;
    if (is_deeper || !lg_is_entered_by_jump(thread, top)) {
        if (!is_deeper || lg_is_called_by_outer_frame(event, top))
            lg_pop_stale_frames(thread, top->frame_key + 1);
        else if (!lg_is_called_by(event, top))
            top->flags |= LG_FRAME_MAY_BE_WRONG_CALLER;
        return false;
    }
    top->flags &= ~(uint32_t)LG_FRAME_MAYBE_RETURNED;
    event->return_address = top->return_address;
    return event->flags & LG_LOOPS_TO_ENTRY && top->function == event->function;
}

LG_SUBPROGRAM int lg_enter_function(struct lg_thread_record *thread)
{
    struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    if (!stack)
        return false;
    const struct lg_event *event = &thread->event;
    uint32_t flags = (event->flags & LG_MAKES_TAIL_CALLS ? LG_FRAME_MAKES_TAIL_CALLS : 0) |
                     (event->flags & LG_EXITS_UNKNOWN ? LG_FRAME_EXIT_UNPROBED : 0);
    const struct lg_frame *top = lg_get_live_top_frame(thread, stack);
    if (top && (top->frame_key == event->frame_key ||
                top->flags & (LG_FRAME_TAIL_JUMPED | LG_FRAME_EXIT_UNPROBED))) {
        if (lg_classify_entry(thread))
            return false;
        top = lg_get_top_frame(stack);
    }
    if (event->return_address == LG_UNREADABLE)
        lg_count_drop(LG_DROP_CALL_SITE);
    lg_account_elapsed_time(thread, stack, top);
    bool pushed = lg_begin_call(thread, stack, top, flags);
    if (event->flags & LG_UNTIMED)
        lg_end_remaining_frames(thread, top);
    return pushed;
}

/* An exit probe also fires for untraced calls. One below a frame that may have ended does not show
 * that the frame is still open, so it must not add to that frame's time. */
LG_ALWAYS_INLINE bool lg_is_below_unconfirmed_frame(const struct lg_thread_record *thread,
                                                    const struct lg_frame *top)
{
    return top && top->flags & (LG_FRAME_EXIT_UNPROBED | LG_FRAME_TAIL_JUMPED) &&
           top->frame_key > thread->event.frame_key;
}

LG_SUBPROGRAM int lg_leave_function(struct lg_thread_record *thread)
{
    struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    if (!stack)
        return 0;
    struct lg_frame *top = lg_get_live_top_frame(thread, stack);
    if (lg_is_below_unconfirmed_frame(thread, top))
        return 0;
    lg_account_elapsed_time(thread, stack, top);
    if (top && top->frame_key == thread->event.frame_key)
        lg_end_frame(thread, stack, top, true);
    lg_end_remaining_frames(thread, lg_get_top_frame(stack));
    return 0;
}

LG_SUBPROGRAM int lg_set_tail_target(struct lg_thread_record *thread, uint32_t flags)
{
    if (!thread)
        return 0;
    lg_pop_stale_frames(thread, thread->event.frame_key);
    struct lg_frame *top = lg_get_top_frame(lg_get_stack(thread->stack));
    if (lg_is_below_unconfirmed_frame(thread, top))
        return 0;
    lg_advance_clock(thread);
    if (top && top->frame_key == thread->event.frame_key) {
        top->flags &= ~(uint32_t)(LG_FRAME_MAYBE_RETURNED | LG_FRAME_THROUGH_SLOT |
                                  LG_FRAME_EXTERNAL_TAIL_CALL);
        top->flags |= flags;
        top->tail_target = thread->event.tail_target;
    }
    return 0;
}
