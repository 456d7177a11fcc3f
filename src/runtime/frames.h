/* SPDX-License-Identifier: BSD-2-Clause */
/* Advances a shadow stack's clock, and ends its frames. */
#pragma once

#include "counters.h"
#include "durations.h"
#include "return_address.h"
#include "subprograms.h"

#define LG_MAX_DEPTH (1 << 22)
/* Frame keys that differ by this much are not in the same stack mapping. */
constexpr uint64_t LG_MAX_STACK_BYTES = UINT64_C(1) << 32;

static inline void lg_mark_time_lost(uint32_t function_index, enum lg_drop reason)
{
    struct lg_function_record *function = lg_get_function(function_index);
    if (function)
        function->lost_time = true;
    lg_count_drop(reason);
}

static inline void lg_mark_call_lost(uint32_t function_index)
{
    struct lg_function_record *function = lg_get_function(function_index);
    if (function)
        function->lost_calls = true;
    lg_count_drop(LG_DROP_CALL);
}

/* Adds the time since the previous event, minus the probe overhead, to the stack's clock and to the
 * self time of `top`. */
LG_ALWAYS_INLINE void lg_account_elapsed_time(struct lg_thread_record *thread,
                                              struct lg_stack *stack, const struct lg_frame *top)
{
    LG_IF_COUNTERS(lg_account_counters(thread, top ? top->node : 0));
    if (thread->event.now_ns <= stack->last_ns)
        return;
    uint64_t raw_ns = thread->event.now_ns - stack->last_ns;
    uint64_t ns = lg_subtract_overhead(raw_ns, stack->pending_overhead_ns);
    stack->clock_ns += ns;
    stack->last_ns = thread->event.now_ns;
    stack->pending_overhead_ns = 0;
    struct lg_node_record *node = top && top->node ? lg_get_node(top->node) : nullptr;
    if (node) {
        LG_ACCUMULATE(node->self_ns, ns);
        LG_ACCUMULATE(node->raw_self_ns, raw_ns);
    }
}

LG_SUBPROGRAM int lg_advance_clock(struct lg_thread_record *thread)
{
    struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    if (stack)
        lg_account_elapsed_time(thread, stack, lg_get_top_frame(stack));
    return 0;
}

/* Ends `frame`, the innermost one, at the stack's current time. `is_exit_seen` is false if the call
 * really ended at some unknown time. */
LG_ALWAYS_INLINE void lg_end_frame(const struct lg_thread_record *thread, struct lg_stack *stack,
                                   struct lg_frame *frame, bool is_exit_seen)
{
    uint64_t raw_start_ns = frame->raw_start_ns, ns = stack->clock_ns - frame->start_ns;
    LG_SHARED(frame->raw_start_ns) = 0;
    LG_BARRIER();
    stack->top = frame->caller_frame;
    if (frame->trace_number)
        lg_record_trace_exit(frame->trace_number, stack->last_ns);
    if (!is_exit_seen) {
        struct lg_function_record *function = lg_get_function(frame->function);
        lg_count_drop(LG_DROP_EXIT);
        struct lg_node_record *marked_node = lg_get_node(frame->node);
        if (function && marked_node)
            lg_mark_unseen_exit(frame->flags, function, marked_node);
    }
    struct lg_node_record *node = frame->node ? lg_get_node(frame->node) : nullptr;
    if (!node || frame->flags & LG_FRAME_RECURSIVE)
        return;
    LG_IF_COUNTERS(lg_stop_frame_counters(thread->stack, frame->nonrecursive_frame, frame->node));
    LG_ACCUMULATE(node->total_ns, ns);
    LG_ACCUMULATE(node->raw_total_ns, stack->last_ns - raw_start_ns);
    if (is_exit_seen && !(frame->flags & LG_FRAME_INHERITED))
        lg_record_duration(frame->function, ns, raw_start_ns, frame->node);
}

LG_SUBPROGRAM int lg_pop_frame(struct lg_thread_record *thread, uint32_t is_exit_seen)
{
    struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    struct lg_frame *frame = lg_get_top_frame(stack);
    if (frame)
        lg_end_frame(thread, stack, frame, is_exit_seen);
    return 0;
}

/* After a call has returned, the next call at the same depth overwrites its return address. */
static inline bool lg_is_return_overwritten(const struct lg_thread_record *thread,
                                            const struct lg_frame *frame)
{
    uint64_t distance = frame->frame_key - thread->event.frame_key;
    if (distance >= LG_MAX_STACK_BYTES)
        return false;
    enum lg_slot_state slot = lg_get_slot_state(
        thread, frame->return_address,
        lg_read_saved_return_address(thread, thread->event.frame_address + distance,
                                     frame->return_address));
    if (slot != LG_SLOT_UNREADABLE)
        return slot == LG_SLOT_REUSED;
    /* The end of an LG_FRAME_LAST_CALL frame will be seen, and the event itself decides for a frame
     * with the event's key. For any other frame, the result is a guess. */
    bool may_have_returned =
        distance && frame->flags & (LG_FRAME_EXIT_UNPROBED | LG_FRAME_TAIL_JUMPED);
    if (may_have_returned)
        lg_count_drop(LG_DROP_READ);
    return may_have_returned;
}

static long lg_pop_top_if_stale([[maybe_unused]] uint32_t iteration,
                                struct lg_thread_record **thread)
{
    struct lg_event *event = &(*thread)->event;
    struct lg_frame *top = lg_get_top_frame(lg_get_stack((*thread)->stack));
    if (!top)
        return LG_LOOP_BREAK;
    if (top->frame_key >= event->key_limit) {
        if (!(top->flags & LG_FRAME_MAYBE_RETURNED))
            return LG_LOOP_BREAK;
        /* The last callee has been popped, so this frame may or may not have ended too. */
        if (top->flags & LG_FRAME_LAST_CALL && top->tail_target <= event->ended_frame_key)
            top->flags = (top->flags & ~(uint32_t)LG_FRAME_LAST_CALL) | LG_FRAME_EXIT_UNPROBED;
        if (!lg_is_return_overwritten(*thread, top))
            return LG_LOOP_BREAK;
        event->key_limit = top->frame_key + 1;
    }
    event->ended_frame_key = top->frame_key;
    lg_pop_frame(*thread, false);
    return LG_LOOP_CONTINUE;
}

LG_SUBPROGRAM int lg_pop_stale_frames(struct lg_thread_record *thread, uint64_t key_limit)
{
    if (!thread)
        return 0;
    thread->event.key_limit = key_limit;
    thread->event.ended_frame_key = 0;
    LG_LOOP(LG_MAX_DEPTH, lg_pop_top_if_stale, &thread);
    return 0;
}

/* Pops the stale frames, and returns the innermost remaining one, or NULL. */
LG_ALWAYS_INLINE struct lg_frame *lg_get_live_top_frame(struct lg_thread_record *thread,
                                                        const struct lg_stack *stack)
{
    struct lg_frame *top = lg_get_top_frame(stack);
    if (!top ||
        (top->frame_key >= thread->event.frame_key && !(top->flags & LG_FRAME_MAYBE_RETURNED)))
        return top;
    lg_pop_stale_frames(thread, thread->event.frame_key);
    return lg_get_top_frame(stack);
}

static long lg_pop_top_if_ended([[maybe_unused]] uint32_t iteration,
                                struct lg_thread_record **thread)
{
    struct lg_event *event = &(*thread)->event;
    const struct lg_frame *top = lg_get_top_frame(lg_get_stack((*thread)->stack));
    if (!top)
        return LG_LOOP_BREAK;
    if (top->flags & LG_FRAME_LAST_CALL && top->tail_target == event->key_limit)
        event->key_limit = top->frame_key;
    if (top->frame_key > event->key_limit)
        return LG_LOOP_BREAK;
    lg_pop_frame(*thread, true);
    return LG_LOOP_CONTINUE;
}

/* Ends the frames that have the event's key, which form a chain of tail calls, and each caller for
 * which that was the last call. */
LG_SUBPROGRAM int lg_end_tail_call_chain(struct lg_thread_record *thread)
{
    if (!thread)
        return 0;
    thread->event.key_limit = thread->event.frame_key;
    LG_LOOP(LG_MAX_DEPTH, lg_pop_top_if_ended, &thread);
    return 0;
}

LG_ALWAYS_INLINE void lg_end_remaining_frames(struct lg_thread_record *thread,
                                              const struct lg_frame *top)
{
    if (top && (top->frame_key <= thread->event.frame_key || top->flags & LG_FRAME_LAST_CALL))
        lg_end_tail_call_chain(thread);
}

static long lg_pop_top_if_unwound([[maybe_unused]] uint32_t iteration,
                                  struct lg_thread_record **thread)
{
    struct lg_frame *top = lg_get_top_frame(lg_get_stack((*thread)->stack));
    if (!top)
        return LG_LOOP_BREAK;
    if (top->frame_key > (*thread)->event.frame_key) {
        top->flags &= ~(uint32_t)LG_FRAME_LAST_CALL;
        return LG_LOOP_BREAK;
    }
    lg_pop_frame(*thread, !(top->flags & (LG_FRAME_EXIT_UNPROBED | LG_FRAME_TAIL_JUMPED)));
    return LG_LOOP_CONTINUE;
}

LG_SUBPROGRAM int lg_unwind_frames(struct lg_thread_record *thread)
{
    if (!thread)
        return 0;
    lg_advance_clock(thread);
    LG_LOOP(LG_MAX_DEPTH, lg_pop_top_if_unwound, &thread);
    return 0;
}

static long lg_mark_next_frame([[maybe_unused]] uint32_t iteration,
                               struct lg_thread_record **thread)
{
    struct lg_event *event = &(*thread)->event;
    struct lg_frame *frame = event->cursor ? lg_get_frame(event->cursor) : nullptr;
    const struct lg_function_record *function = frame ? lg_get_function(frame->function) : nullptr;
    if (!function)
        return LG_LOOP_BREAK;
    frame->flags = lg_get_effective_frame_flags(frame->flags, function);
    event->cursor = frame->caller_frame;
    return LG_LOOP_CONTINUE;
}

LG_SUBPROGRAM int lg_mark_unprobed_frames(struct lg_thread_record *thread)
{
    const struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    if (!stack)
        return 0;
    thread->event.cursor = stack->top;
    LG_LOOP(LG_MAX_DEPTH, lg_mark_next_frame, &thread);
    return 0;
}
