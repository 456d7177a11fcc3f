/* SPDX-License-Identifier: BSD-2-Clause */
/* An OpenMP worker continues inside the calls of the thread that opened its region. */
#include "parallel.h"

#include "runtime/threads.h"

#define MAX_COPIED_FRAMES (1 << 23) /* bpf_loop's maximum */

/* All copies get the body's frame key, like a chain of tail calls, so they end with it. The
 * originals do not change meanwhile: their thread cannot leave the region before its workers do. */
__hidden __noinline int join_team(struct lg_thread_record *thread, uint64_t body_address)
{
    const struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    const struct lg_frame *bottom = stack && stack->top ? lg_get_frame(stack->bottom) : nullptr;
    /* The previous region may have ended by a jump to code without probes. */
    if (bottom && bottom->flags & LG_FRAME_INHERITED)
        lg_pop_stale_frames(thread, thread->event.frame_key + 1);
    if (!stack || stack->top)
        return 0;
    const struct lg_frame_reference *master_frame =
        bpf_map_lookup_elem(&teams, &(struct lg_team_key){thread->process, body_address});
    const struct lg_stack *master_stack =
        master_frame ? lg_get_stack(master_frame->stack) : nullptr;
    if (!master_stack || !is_frame_open(master_frame))
        return 0;
    lg_advance_clock(thread);
    struct lg_frame_copy copy = {thread, master_stack->bottom, master_frame->frame, false};
    LG_LOOP(MAX_COPIED_FRAMES, lg_inherit_next_frame, &copy);
    struct lg_frame *top = lg_get_top_frame(stack);
    if (top)
        top->return_address = lg_read_entry_return_address(thread);
    return 0;
}
