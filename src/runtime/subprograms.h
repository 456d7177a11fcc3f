/* SPDX-License-Identifier: BSD-2-Clause */
/* The out-of-line functions that are called across translation units. */
#pragma once

#include "common.h"

/* calls.h and frames.h. Each function updates thread->stack, and takes the time and the frame's
 * key and address from thread->event. */

/* Opens a call. The event also holds the function, the action's flags and the return address.
 * Returns true if a frame was pushed. */
LG_SUBPROGRAM int lg_enter_function(struct lg_thread_record *thread);
/* Opens a call on top of the current frames, with the lg_frame_flag bits in `flags`. */
LG_SUBPROGRAM int lg_open_call(struct lg_thread_record *thread, uint32_t flags);
/* Ends the frame. It need not exist: the call may predate the probes, or be untraced. */
LG_SUBPROGRAM int lg_leave_function(struct lg_thread_record *thread);
/* Records that the frame makes its last call or a tail jump, to event.tail_target. `flags` holds
 * the corresponding lg_frame_flag bits. */
LG_SUBPROGRAM int lg_set_tail_target(struct lg_thread_record *thread, uint32_t flags);
/* Ends all frames whose key is at most the event's. */
LG_SUBPROGRAM int lg_unwind_frames(struct lg_thread_record *thread);
/* Sets LG_FRAME_EXIT_UNPROBED in the open frames of muted functions. */
LG_SUBPROGRAM int lg_mark_unprobed_frames(struct lg_thread_record *thread);
/* Pops the frames that ended unseen: those whose key is below `key_limit`, and those whose return
 * address was overwritten. They end at the previous event, so their times are lower bounds. Call
 * it before lg_advance_clock. */
LG_SUBPROGRAM int lg_pop_stale_frames(struct lg_thread_record *thread, uint64_t key_limit);
/* Accounts for the time since the previous event, and changes no frame. */
LG_SUBPROGRAM int lg_advance_clock(struct lg_thread_record *thread);

/* stacks.h */

/* Returns the index of an empty shadow stack, or 0 if the pool is exhausted. */
LG_SUBPROGRAM uint32_t lg_create_stack(uint32_t process_index, uint32_t thread_index);
/* Sets thread->stack and thread->goroutine_top, if the registers identify a goroutine. */
LG_SUBPROGRAM int lg_select_goroutine_stack(struct lg_thread_record *thread);
/* Handles a change of the stack pointer to `new_sp`, by unwinding or by switching shadow stacks.
 * `is_resumable` is true if the old stack pointer was saved. */
LG_SUBPROGRAM int lg_switch_stack(struct lg_thread_record *thread, uint64_t new_sp,
                                  uint32_t is_resumable);
/* Frees a stack if it has no open frame. Call it after the last write to the stack. */
LG_SUBPROGRAM int lg_free_stack_if_empty(uint32_t stack_index);
