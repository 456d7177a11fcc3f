/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates and ends the records of traced processes and threads. */
#include "engine.h"

#include "runtime/threads.h"

#define MAX_NAMESPACE_DEPTH 33
#define MAX_CGROUP_DEPTH 64
#define SIGNAL_GROUP_EXIT 4

/* Returns the PID of a kernel `struct pid` in livegrind's namespace, or 0 if it has none there. */
__noinline uint32_t get_visible_pid(uint64_t pid_address)
{
    const struct pid *pid = (const struct pid *)pid_address;
    const struct lg_control *control = lg_get_control();
    uint32_t levels = BPF_CORE_READ(pid, level);
    const char *entry = (const char *)pid + bpf_core_field_offset(struct pid, numbers);
    for (uint32_t level = 0; control && level <= levels && level < MAX_NAMESPACE_DEPTH; level++) {
        const struct upid *number = (const void *)(entry + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == control->pid_namespace)
            return (uint32_t)BPF_CORE_READ(number, nr);
    }
    return 0;
}

static uint32_t get_task_pid(const struct task_struct *task)
{
    return get_visible_pid((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

static uint32_t find_process(uint32_t pid)
{
    const uint32_t *index = bpf_map_lookup_elem(&process_of_pid, &pid);
    return index ? *index : 0;
}

__noinline uint32_t create_process(uint32_t pid, uint32_t origin, uint32_t parent_index)
{
    uint32_t index = lg_pool_alloc(LG_POOL_PROCESSES);
    struct lg_process_record *process = index ? get_process(index) : nullptr;
    const struct lg_process_record *parent = get_process(parent_index);
    if (!process || !parent) {
        lg_count_drop(LG_DROP_PROCESS);
        return 0;
    }
    process->pid = pid;
    process->parent = parent_index;
    process->can_ptrace_stop = parent->can_ptrace_stop;
    const struct task_struct *task = bpf_get_current_task_btf();
    BPF_CORE_READ_STR_INTO(&process->name, task, group_leader, comm);
    /* Two threads can race to register a process. The redundant record ends immediately. */
    uint64_t mode = origin == LG_ORIGIN_FIRST_HIT ? BPF_NOEXIST : BPF_ANY;
    if (bpf_map_update_elem(&process_of_pid, &pid, &index, mode))
        process->ended_ns = bpf_ktime_get_ns();
    LG_BARRIER();
    process->origin = origin;
    wake_user_space();
    return find_process(pid);
}

__noinline uint32_t create_thread(uint64_t task_address, uint32_t process_index)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    uint32_t index = lg_pool_alloc(LG_POOL_THREADS);
    struct lg_thread_record *thread = index ? get_thread(index) : nullptr;
    if (!thread) {
        lg_count_drop(LG_DROP_THREAD);
        return 0;
    }
    struct lg_process_record *process = get_process(process_index);
    if (process && !process->name[0])
        BPF_CORE_READ_STR_INTO(&process->name, task, group_leader, comm);
    thread->tid = get_visible_pid((uint64_t)BPF_CORE_READ(task, thread_pid));
    BPF_CORE_READ_STR_INTO(&thread->name, task, comm);
    lg_init_thread(thread, index, process_index);
    /* A sample can interrupt this and register the thread first. This record then ends
     * immediately. */
    if (bpf_map_update_elem(&thread_of_task, &task_address, &index, BPF_NOEXIST))
        thread->ended_ns = bpf_ktime_get_ns();
    LG_BARRIER();
    thread->process = process_index;
    const struct lg_thread_record *winner = find_thread(task);
    if (!winner)
        lg_count_drop(LG_DROP_THREAD);
    return winner ? winner->index : 0;
}

static bool is_in_cgroup(uint64_t id)
{
    for (int level = 0; level < MAX_CGROUP_DEPTH; level++) {
        uint64_t ancestor = bpf_get_current_ancestor_cgroup_id(level);
        if (ancestor == id || !ancestor)
            return ancestor == id;
    }
    return false;
}

/* Returns true in the helper process that makes blocking system calls for livegrind. */
static bool is_syscall_helper(uint32_t livegrind_pid)
{
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
    return !BPF_CORE_READ(task, exit_signal) &&
           get_task_pid(BPF_CORE_READ(task, real_parent)) == livegrind_pid;
}

__noinline int is_eligible(uint32_t pid)
{
    const struct lg_control *control = lg_get_control();
    return control && pid && pid != control->livegrind_pid &&
           (!control->cgroup_id || is_in_cgroup(control->cgroup_id)) &&
           !is_syscall_helper(control->livegrind_pid);
}

static uint32_t get_current_process(bool traces_all_processes)
{
    uint32_t pid = get_task_pid((const struct task_struct *)bpf_get_current_task());
    uint32_t index = find_process(pid);
    return !index && traces_all_processes && is_eligible(pid)
               ? create_process(pid, LG_ORIGIN_FIRST_HIT, 0)
               : index;
}

__noinline uint32_t register_sampled_thread(uint32_t traces_all_processes)
{
    uint32_t process_index = get_current_process(traces_all_processes);
    return process_index ? create_thread(bpf_get_current_task(), process_index) : 0;
}

__noinline uint32_t register_current_thread(void)
{
    struct lg_control *control = lg_get_control();
    uint32_t process_index = get_current_process(control && control->traces_all_processes);
    if (process_index)
        return create_thread(bpf_get_current_task(), process_index);
    if (control && !control->saw_untraced_process) {
        control->saw_untraced_process = true;
        wake_user_space();
    }
    return 0;
}

__noinline int notify_mapping_change(uint32_t process_index)
{
    struct lg_process_record *process = get_process(process_index);
    if (process && can_stop_thread(process)) {
        LG_ATOMIC_ADD(process->stop_requests, 1);
        bpf_send_signal_thread(SIGURG);
    } else {
        wake_user_space();
    }
    return 0;
}

SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, const struct task_struct *parent, const struct task_struct *child)
{
    const struct lg_control *control = lg_get_control();
    if (!control || !control->follow_children ||
        BPF_CORE_READ(child, tgid) == BPF_CORE_READ(parent, tgid))
        return 0;
    uint32_t parent_index = find_process(get_task_pid(parent));
    uint32_t index =
        parent_index ? create_process(get_task_pid(child), LG_ORIGIN_FORK, parent_index) : 0;
    const struct lg_thread_record *thread = index ? find_thread(parent) : nullptr;
    if (thread && lg_get_top_frame(lg_get_stack(thread->native_stack)))
        lg_handle_fork(thread, get_thread(create_thread((uint64_t)child, index)));
    return 0;
}

/* User space accounts for the frames that are still open, up to `ended_ns`. */
static void end_thread(const struct task_struct *task, uint64_t now_ns)
{
    struct lg_thread_record *thread = find_thread(task);
    if (!thread)
        return;
    if (LG_COUNTER_COUNT)
        poll_current_thread(LG_RUNNING);
    uint64_t key = (uint64_t)task;
    bpf_map_delete_elem(&thread_of_task, &key);
    LG_BARRIER();
    thread->ended_ns = now_ns;
    const struct lg_control *control = lg_get_control();
    const struct lg_pool *pool = control ? &control->pools[LG_POOL_THREADS] : nullptr;
    if (pool && pool->used > pool->capacity / 2)
        wake_user_space();
}

static void end_process(uint32_t index, uint64_t now_ns)
{
    struct lg_process_record *process = get_process(index);
    LG_BARRIER();
    if (process)
        process->ended_ns = now_ns;
    wake_user_space();
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, const struct task_struct *task, int old_tid)
{
    uint32_t pid = get_task_pid(task), index = find_process(pid);
    if (!index)
        return 0;
    uint64_t now_ns = bpf_ktime_get_ns();
    end_thread(task, now_ns);
    struct lg_process_record *old = get_process(index);
    if (old && old_tid != BPF_CORE_READ(task, pid))
        old->leader_exited = true;
    if (!create_process(pid, LG_ORIGIN_EXEC, index))
        bpf_map_delete_elem(&process_of_pid, &pid);
    end_process(index, now_ns);
    return 0;
}

/* If the thread group leader exits before the other threads, user space must inspect the process
 * again. */
static void handle_leader_exit(const struct task_struct *task)
{
    if (task != BPF_CORE_READ(task, group_leader) ||
        BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT ||
        BPF_CORE_READ(task, signal, group_exec_task))
        return;
    uint32_t index = find_process(get_task_pid(task));
    struct lg_process_record *process = index ? get_process(index) : nullptr;
    if (!process)
        return;
    process->leader_exited = true;
    LG_ATOMIC_ADD(process->mapping_generation, 1);
    wake_user_space();
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit, const struct task_struct *task)
{
    uint64_t now_ns = bpf_ktime_get_ns();
    end_thread(task, now_ns);
    if (BPF_CORE_READ(task, signal, live.counter)) {
        handle_leader_exit(task);
        return 0;
    }
    uint32_t pid = get_task_pid(task), index = find_process(pid);
    if (index && !bpf_map_delete_elem(&process_of_pid, &pid))
        end_process(index, now_ns);
    return 0;
}

SEC("raw_tp/signal_deliver")
int BPF_PROG(on_signal)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct lg_thread_record *thread = find_thread(task);
    uint64_t sp;
    if (thread &&
        !bpf_probe_read_kernel(&sp, sizeof(sp), (const uint64_t *)bpf_task_pt_regs(task) + LG_SP))
        lg_handle_signal(thread, sp);
    return 0;
}

SEC("raw_tp/task_rename")
int BPF_PROG(on_rename, const struct task_struct *task, const char *name)
{
    /* The name that exec sets belongs to the next record. */
    struct lg_thread_record *thread = find_thread(task);
    if (thread && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        bpf_probe_read_kernel_str(thread->name, sizeof(thread->name), name);
    return 0;
}
