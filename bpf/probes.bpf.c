/* SPDX-License-Identifier: BSD-2-Clause */
/* The uprobe programs. They find a hit's thread and actions, and call the runtime. */
#include "block_profile.h"
#include "engine.h"

#include "runtime/actions.h"

/* A thread reports its overhead to the budget when that has grown by this much. */
#define REPORT_THRESHOLD_NS 100000

/* Set in a run that samples. In any other, the verifier removes the code that it guards. */
const volatile bool sends_callers;
/* The same for --omp. */
const volatile bool follows_teams;

static __always_inline void lg_on_function_entry(struct lg_thread_record *thread,
                                                 const struct lg_action *action,
                                                 uint64_t start_address)
{
    if (follows_teams && action->flags & LG_JOINS_TEAM)
        join_team(thread, start_address);
}

static __always_inline void lg_execute_feature_action(struct lg_thread_record *thread,
                                                      const struct lg_action *action,
                                                      uint32_t action_index, uint64_t value)
{
    if (counter_layout.tracks_allocations && action->kind == LG_ACTION_ENTER_ALLOCATOR)
        enter_allocator(thread, action->allocator_signature);
    else if (counter_layout.tracks_allocations && action->kind == LG_ACTION_LEAVE_ALLOCATOR)
        leave_allocator(thread, lg_get_register(thread, action->result_register));
    else if (has_profiling_actions)
        execute_profiling_action(thread, action, action_index, value);
}

static __always_inline void handle_linker_event(const struct lg_thread_record *thread,
                                                bool is_notification)
{
    struct lg_process_record *process = get_process(thread->process);
    if (!process || !(is_notification || can_stop_thread(process)))
        return;
    if (!can_stop_thread(process))
        LG_ATOMIC_ADD(process->missed_stops, 1);
    LG_ATOMIC_ADD(process->linker_notifications, is_notification);
    LG_ATOMIC_ADD(process->mapping_generation, 1);
    notify_mapping_change(thread->process);
}

static __always_inline void update_overhead_trigger(struct lg_overhead_trigger *trigger,
                                                    int64_t cost_ns, uint64_t cpu_ns)
{
    int64_t limit_ns = LG_SHARED(trigger->limit_ns);
    if (!limit_ns)
        return;
    int64_t excess_ns =
        trigger->excess_ns + cost_ns - (int64_t)(cpu_ns / trigger->cpu_ns_per_overhead_ns);
    trigger->excess_ns = excess_ns > 0 ? excess_ns : 0;
    if (excess_ns > limit_ns) {
        trigger->limit_ns = 0;
        wake_user_space();
    }
}

/* Counts the hit, and reports the thread's CPU time and overhead. The kernel updates the CPU time
 * once a tick, so the shared sums are seldom written. */
__noinline int report_to_budget(struct lg_thread_record *thread, uint32_t first_action)
{
    struct lg_control *control = lg_get_control();
    uint64_t *count = get_hit_count(first_action);
    if (!thread || !control || !count)
        return 0;
    LG_ATOMIC_ADD(*count, 1);
    uint64_t total_cpu_ns =
        ((const struct task_struct *)bpf_get_current_task_btf())->se.sum_exec_runtime;
    int64_t cost_ns = (int64_t)(thread->overhead_ns - thread->reported_overhead_ns);
    if (total_cpu_ns == thread->reported_cpu_ns && cost_ns < REPORT_THRESHOLD_NS)
        return 0;
    uint64_t cpu_ns = thread->reported_cpu_ns ? total_cpu_ns - thread->reported_cpu_ns : 0;
    LG_ATOMIC_ADD(control->cpu_ns, cpu_ns);
    update_overhead_trigger(&control->overhead_trigger, cost_ns, cpu_ns);
    thread->reported_cpu_ns = total_cpu_ns;
    thread->reported_overhead_ns = thread->overhead_ns;
    return 0;
}

/* Inlined, as the verifier allows only 8 nested calls. */
static __always_inline void run_probe(struct lg_thread_record *thread, uint64_t cookie)
{
    const struct lg_control *control = lg_get_control();
    uint32_t first = lg_get_cookie_first_action(cookie);
    const struct lg_action *action = lg_get_action(first);
    if (!control || !action)
        return;
    if (action->kind == LG_ACTION_LOAD || action->kind == LG_ACTION_MAP)
        handle_linker_event(thread, action->kind == LG_ACTION_LOAD);
    if (control->has_budget)
        report_to_budget(thread, first);
    if (!control->counting)
        return;
    struct lg_stack *stack = lg_select_stack(thread, action);
    if (!stack)
        return;
    /* A new outermost node shows as growth of the pool. Growth that another thread caused only
     * sends an unnecessary stack. */
    uint64_t node_count = sends_callers && !stack->top ? control->pools[LG_POOL_NODES].used : 0;
    lg_execute_actions(thread, stack, control, action, first, lg_get_cookie_action_count(cookie));
    if (sends_callers && node_count && LG_SHARED(control->pools[LG_POOL_NODES].used) > node_count)
        send_callers(thread);
}

static __always_inline void handle_hit(struct pt_regs *registers, uint64_t cookie)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct lg_thread_record *thread = find_thread(task);
    if (!thread)
        thread = get_thread(register_current_thread());
    if (!thread || !thread->process)
        return;
    uint64_t last = thread->last_cookie;
    thread->last_cookie = cookie;
    if ((uint32_t)cookie == (uint32_t)last &&
        lg_get_cookie_generation(cookie) < lg_get_cookie_generation(last))
        return;
    if (!thread->trampoline)
        thread->trampoline = task->mm->uprobes_state.xol_area->vaddr & LG_CODE_ADDRESS_MASK;
    /* The verifier allows only constant offsets into the context. */
#pragma clang loop unroll(full)
    for (int i = 0; i < LG_REGISTER_COUNT; i++)
        thread->registers[i] = ((const volatile uint64_t *)registers)[i];
    run_probe(thread, cookie);
}

/* Linux 6.6 and later. */
SEC("uprobe")
int on_uprobe_multi(struct pt_regs *registers)
{
    handle_hit(registers, bpf_get_attach_cookie(registers));
    tail_call_argument_reader(registers);
    return 0;
}

/* Before Linux 6.6, the probes of one trace event share a cookie. The kernel stores the probe that
 * fired in utask->vaddr, for its own argument fetcher. */
SEC("uprobe")
int on_uprobe_event(struct pt_regs *registers)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct uprobe_dispatch_data *dispatch = (const void *)task->utask->vaddr;
    struct lg_probe_key key = {bpf_get_attach_cookie(registers),
                               BPF_CORE_READ(dispatch, tu, offset)};
    const uint64_t *cookie = bpf_map_lookup_elem(&cookie_of_probe, &key);
    if (cookie)
        handle_hit(registers, *cookie);
    tail_call_argument_reader(registers);
    return 0;
}
