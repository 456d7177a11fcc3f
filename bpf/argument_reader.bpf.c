/* SPDX-License-Identifier: BSD-2-Clause */
/* The argument reader: the uprobe programs tail-call it after the runtime has handled a hit. It is
 * loaded only for --mpi, --omp and --region. */
#include "parallel.h"

HASH(watched_programs, uint64_t, uint32_t, 0)

static __always_inline struct lg_frame_reference
get_entered_frame(const struct lg_thread_record *thread)
{
    const struct lg_stack *stack = lg_get_stack(thread->stack);
    const struct lg_frame *top = lg_get_top_frame(stack);
    if (!top || top->function != thread->event.function ||
        top->raw_start_ns != thread->event.now_ns)
        return (struct lg_frame_reference){};
    return (struct lg_frame_reference){top->raw_start_ns, stack->top, thread->stack};
}

static long select_argument(uint32_t index, struct lg_caller_record **context)
{
    struct lg_caller_record *caller = *context;
    /* The verifier loses a bound that was tested on a copy of the register. */
    uint64_t argument = index;
    __asm__ volatile("" : "+r"(argument));
    if (argument >= LG_ARG_KIND_COUNT)
        return LG_LOOP_BREAK;
    uint64_t position = caller->signature.argument_positions[argument];
    __asm__ volatile("" : "+r"(position));
    caller->arguments[argument] =
        position <= LG_MAX_ARGUMENTS ? caller->raw_arguments[position] : 0;
    return LG_LOOP_CONTINUE;
}

/* thread->event.frame_address cannot replace `frame_address`, as a later action of the hit has
 * overwritten it. */
__noinline int read_arguments(struct lg_caller_record *caller,
                              const struct lg_thread_record *thread, uint64_t frame_address)
{
    if (!caller || !thread)
        return 0;
    caller->raw_arguments[1] = thread->registers[LG_ARGUMENT_0];
    caller->raw_arguments[2] = thread->registers[LG_ARGUMENT_1];
    caller->raw_arguments[3] = thread->registers[LG_ARGUMENT_2];
    caller->raw_arguments[4] = thread->registers[LG_ARGUMENT_3];
    caller->raw_arguments[5] = thread->registers[LG_ARGUMENT_4];
    caller->raw_arguments[6] = thread->registers[LG_ARGUMENT_5];
#if LG_REGISTER_ARGUMENTS == 8
    caller->raw_arguments[7] = thread->registers[LG_ARGUMENT_6];
    caller->raw_arguments[8] = thread->registers[LG_ARGUMENT_7];
#endif
    if (caller->signature.flags & LG_SIGNATURE_STACK_ARGUMENTS &&
        bpf_probe_read_user(&caller->raw_arguments[LG_REGISTER_ARGUMENTS + 1],
                            (LG_MAX_ARGUMENTS - LG_REGISTER_ARGUMENTS) * sizeof(uint64_t),
                            (const void *)(frame_address + LG_CALL_PUSHES)))
        lg_count_drop(LG_DROP_READ);
    struct lg_caller_record *context = caller;
    bpf_loop(LG_ARG_KIND_COUNT, select_argument, &context, 0);
    return 0;
}

/* A region begins with a call of one function, and ends when a call of another returns. */
__noinline int update_region(struct lg_region_record *region, const struct lg_thread_record *thread,
                             uint32_t starts, uint32_t stops)
{
    const struct lg_stack *stack = thread ? lg_get_stack(thread->stack) : nullptr;
    if (!region || !stack)
        return false;
    bool ends = region->stop.frame && !is_frame_open(&region->stop);
    for (int pass = 0; pass < 2; pass++) {
        if (ends) {
            if (stack->clock_ns > region->start_ns)
                region->total_ns += stack->clock_ns - region->start_ns;
            region->raw_start_ns = region->stop.frame = 0;
        }
        if (pass)
            break;
        if (starts && !region->raw_start_ns) {
            region->calls++;
            region->start_ns = stack->clock_ns;
            region->raw_start_ns = thread->event.now_ns;
        }
        ends = stops && region->raw_start_ns && !region->stop.frame;
        if (ends)
            region->stop = get_entered_frame(thread);
        ends = ends && !region->stop.frame;
    }
    return region->stop.frame != 0;
}

__noinline int update_regions(struct lg_caller_record *caller,
                              const struct lg_thread_record *thread, uint32_t starts,
                              uint32_t stops)
{
    if (!caller || !thread)
        return 0;
    caller->has_stopping_region = false;
#pragma clang loop unroll(full)
    for (int i = 0; i < LG_MAX_REGIONS; i++)
        caller->has_stopping_region |=
            (uint32_t)update_region(&caller->regions[i], thread, starts >> i & 1, stops >> i & 1);
    return 0;
}

__noinline int open_team(const struct lg_thread_record *thread, uint32_t body_position)
{
    if (!thread)
        return 0;
    struct lg_frame_reference frame = get_entered_frame(thread);
    uint64_t first = thread->registers[LG_ARGUMENT_0], third = thread->registers[LG_ARGUMENT_2];
    struct lg_team_key key = {thread->process, body_position == 1 ? first : third};
    if (frame.frame && bpf_map_update_elem(&teams, &key, &frame, BPF_ANY))
        lg_count_drop(LG_DROP_OMP_TEAM);
    return 0;
}

/* Returns true if an MPI call began or ended. Calls that the library makes to itself are
 * ignored. */
static __always_inline bool update_mpi_call(struct lg_caller_record *caller,
                                            const struct lg_thread_record *thread,
                                            const struct lg_mpi_signature *signature)
{
    if (caller->call.frame && is_frame_open(&caller->call))
        return false;
    bool has_ended = caller->call.frame;
    /* If the end is detected only at the next entry, the call's results are no longer readable. */
    if (has_ended && !thread->event.function)
        end_mpi_call(caller, thread->event.now_ns);
    caller->call.frame = 0;
    if (signature->kind == LG_OPERATION_NONE || signature->kind == LG_OPERATION_OMP_FORK)
        return has_ended;
    caller->call = get_entered_frame(thread);
    const struct lg_frame *frame = lg_get_frame(caller->call.frame);
    if (!caller->call.frame || !frame)
        return has_ended;
    caller->process = thread->process;
    caller->thread = thread->index;
    caller->function = frame->function;
    /* A completion's bytes belong to the call that posted the request. */
    caller->node = signature->kind == LG_OPERATION_COMPLETE
                       ? frame->node
                       : find_counter_index(caller->call.frame);
    caller->signature = *signature;
    read_arguments(caller, thread, frame->frame_key);
    begin_mpi_call(caller);
    return true;
}

static __always_inline int handle_hit(struct lg_thread_record *thread)
{
    struct lg_caller_record *caller = thread ? get_caller(thread->index) : nullptr;
    struct lg_stack *stack = caller ? lg_get_stack(thread->stack) : nullptr;
    const struct lg_mpi_signature *signature =
        stack ? get_signature(thread->event.function) : nullptr;
    if (!signature)
        return 0;
    uint64_t start_ns = signature->kind || caller->call.frame ? bpf_ktime_get_ns() : 0;
    if (signature->starts_regions || signature->stops_regions || caller->has_stopping_region)
        update_regions(caller, thread, signature->starts_regions, signature->stops_regions);
    if (signature->kind == LG_OPERATION_OMP_FORK)
        open_team(thread, signature->argument_positions[LG_ARG_BUFFER]);
    /* The calibrated probe cost does not include this work. */
    if (update_mpi_call(caller, thread, signature)) {
        uint64_t spent_ns = bpf_ktime_get_ns() - start_ns;
        stack->pending_overhead_ns += (int64_t)spent_ns;
        thread->overhead_ns += spent_ns;
    }
    /* Only an entry sets it again. */
    thread->event.function = 0;
    return 0;
}

/* The tail call never executes: see tail_call_argument_reader. */
static __always_inline void prevent_private_stack(struct pt_regs *registers)
{
    if (!lg_get_control())
        bpf_tail_call(registers, &argument_reader_programs, 0);
}

SEC("uprobe")
int run_argument_reader(struct pt_regs *registers)
{
    prevent_private_stack(registers);
    handle_hit(find_thread(bpf_get_current_task_btf()));
    return 0;
}

/* Under -b, wakes user space to look for new ranks. */
SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_watched_exec, const struct task_struct *task)
{
    uint64_t inode = BPF_CORE_READ(task, mm, exe_file, f_inode, i_ino);
    uint32_t *was_executed = bpf_map_lookup_elem(&watched_programs, &inode);
    if (was_executed) {
        *was_executed = true;
        wake_user_space();
    }
    return 0;
}
