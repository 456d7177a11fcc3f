/* SPDX-License-Identifier: BSD-2-Clause */
/* Executes the actions of a probe. */
#pragma once

#include "frame_key.h"
#include "return_address.h"
#include "subprograms.h"

LG_ALWAYS_INLINE uint64_t lg_get_register(const struct lg_thread_record *thread, uint64_t number)
{
    return number < LG_REGISTER_COUNT ? thread->registers[number] : 0;
}

/* Returns the value of a register operand, or the address of a memory operand. */
LG_ALWAYS_INLINE uint64_t lg_evaluate_operand(const struct lg_thread_record *thread,
                                              struct lg_operand operand)
{
    return lg_get_register(thread, operand.base) + (uint64_t)operand.displacement +
           (lg_get_register(thread, operand.index) << (operand.shift & 3));
}

LG_ALWAYS_INLINE void lg_execute_entry(struct lg_thread_record *thread,
                                       const struct lg_action *action)
{
    struct lg_event *event = &thread->event;
    uint64_t ip = thread->registers[LG_IP];
    lg_on_function_entry(thread, action, ip + (uint64_t)action->start_offset);
    event->function = action->function;
    event->flags = action->flags;
    event->start_address = ip + (uint64_t)action->start_offset;
    event->return_address =
        action->flags & LG_AT_CALL ? ip + LG_CALL_LENGTH : lg_read_entry_return_address(thread);
    lg_enter_function(thread);
}

LG_ALWAYS_INLINE void lg_execute_tail_jump(struct lg_thread_record *thread,
                                           const struct lg_action *action, uint64_t target)
{
    uint32_t flags =
        action->flags & LG_THROUGH_SLOT ? LG_FRAME_THROUGH_SLOT | LG_FRAME_EXTERNAL_TAIL_CALL : 0;
    /* The jump is about to fault the page in, so the target can be read later. */
    if (target == LG_UNREADABLE) {
        target = lg_evaluate_operand(thread, action->operand);
        flags = LG_FRAME_THROUGH_SLOT;
    }
    thread->event.tail_target = target;
    lg_set_tail_target(thread, LG_FRAME_TAIL_JUMPED | flags);
}

/* If inlined, it would be verified for each iteration of the calling loop, which doubles the load
 * time. */
LG_SUBPROGRAM int lg_execute_action(struct lg_thread_record *thread, uint32_t action_index)
{
    const struct lg_action *action = lg_get_action(action_index);
    if (!thread || !action || !lg_evaluate_condition(action->condition, thread->registers))
        return 0;
    uint64_t value = lg_evaluate_operand(thread, action->operand), sp = thread->registers[LG_SP];
    if (action->operand.in_memory) {
        value = lg_read_word(value);
        if (value == LG_UNREADABLE && action->kind != LG_ACTION_TAIL_JUMP) {
            lg_count_drop(LG_DROP_READ);
            if (action->kind != LG_ACTION_SWITCH && action->kind != LG_ACTION_UNWIND)
                return 0;
            /* No stack is parked at 0, so the thread continues on a new one. */
            value = 0;
        }
    }
    lg_set_event_frame(thread, action->kind == LG_ACTION_TAIL_JUMP ? sp : value);
    switch (action->kind) {
    case LG_ACTION_ENTER:
    case LG_ACTION_ENTER_CALLEE:
        lg_execute_entry(thread, action);
        break;
    case LG_ACTION_LAST_CALL:
        thread->event.tail_target = lg_get_frame_key(thread, sp - LG_CALL_PUSHES);
        lg_set_tail_target(thread, LG_FRAME_LAST_CALL);
        break;
    case LG_ACTION_TAIL_JUMP:
        lg_execute_tail_jump(thread, action, value);
        break;
    case LG_ACTION_RETURNED:
    case LG_ACTION_LEAVE:
        lg_leave_function(thread);
        break;
    case LG_ACTION_UNWIND:
    case LG_ACTION_SWITCH:
        lg_switch_stack(thread, value, action->kind == LG_ACTION_SWITCH);
        break;
    default:
        lg_execute_feature_action(thread, action, action_index,
                                  lg_convert_operand(value, action->operand_type));
        break;
    }
    return 0;
}

LG_ALWAYS_INLINE struct lg_stack *lg_select_stack(struct lg_thread_record *thread,
                                                  const struct lg_action *action)
{
    thread->stack = thread->native_stack;
    thread->goroutine_top = 0;
    /* With SS_AUTODISARM, the signal stack reads as disabled exactly while it is in use. */
    struct lg_signal_stack signal_stack = lg_get_signal_stack();
    if (signal_stack.size || !thread->signal_stack_auto_disarms) {
        thread->signal_stack_auto_disarms = signal_stack.auto_disarms;
        thread->signal_stack_start = signal_stack.start;
        thread->signal_stack_size = signal_stack.size;
    }
    if (action->flags & LG_GOROUTINE)
        lg_select_goroutine_stack(thread);
    struct lg_stack *stack = thread->stack ? lg_get_stack(thread->stack) : nullptr;
    if (!stack)
        lg_count_drop(LG_DROP_THREAD);
    return stack;
}

/* The clock is read while the sequence count is odd, so a reader never accounts for time past an
 * event that it has not seen. */
LG_ALWAYS_INLINE void lg_begin_event(struct lg_thread_record *thread, struct lg_stack *stack)
{
    LG_SHARED(stack->sequence) = stack->sequence | 1;
    LG_BARRIER();
    if (LG_COUNTER_COUNT)
        lg_read_counters(thread);
    else
        thread->event.now_ns = lg_read_clock_ns();
}

LG_ALWAYS_INLINE void lg_end_event(struct lg_thread_record *thread, struct lg_stack *stack,
                                   int64_t cost_ns)
{
    stack->pending_overhead_ns += cost_ns;
    LG_BARRIER();
    LG_SHARED(stack->sequence) = stack->sequence + 1;
    thread->overhead_ns += (uint64_t)cost_ns;
}

LG_ALWAYS_INLINE void lg_execute_actions(struct lg_thread_record *thread, struct lg_stack *stack,
                                         const struct lg_control *control,
                                         const struct lg_action *action, uint32_t first_index,
                                         uint32_t action_count)
{
    uint32_t native_stack = thread->native_stack;
    lg_begin_event(thread, stack);
    if (stack->seen_mute_generation != control->mute_generation) {
        stack->seen_mute_generation = control->mute_generation;
        lg_mark_unprobed_frames(thread);
    }
#pragma GCC unroll 1
    for (uint32_t i = 0; i < LG_MAX_ACTIONS; i++) {
        /* Otherwise clang removes the constant bound, the only one that Linux 6.1 can verify. */
        uint32_t count = action_count;
        __asm__ volatile("" : "+r"(count));
        if (i >= count)
            break;
        lg_execute_action(thread, first_index + i);
    }
    bool is_stepped = action->flags & LG_SINGLE_STEPPED;
    lg_end_event(thread, stack,
                 is_stepped ? control->costs.stepped_ns : control->costs.emulated_ns);
    thread->hits++;
    thread->stepped_hits += is_stepped;
    if (thread->native_stack != native_stack)
        lg_free_stack_if_empty(native_stack);
}
