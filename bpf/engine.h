/* SPDX-License-Identifier: BSD-2-Clause */
/* The uprobe engine's side of runtime.h, and the functions that its BPF files share. */
#pragma once

#include "maps.h"

extern const volatile struct lg_counter_layout counter_layout;

#define LG_SUBPROGRAM __noinline
#define LG_LOOP(max_count, callback, context) bpf_loop(max_count, callback, context, 0)
/* Fibers move open nodes between threads, and all threads share a function's statistics. */
#define LG_ATOMIC_COUNTERS 1
#define LG_COUNTER_COUNT counter_layout.count

#include "runtime/return_address.h"
#include "runtime/subprograms.h"

/* tasks.bpf.c */

/* Creates a record for the current thread if its process is traced. Returns its index, or 0. */
uint32_t register_current_thread(void);
/* The same for a sampled thread. With `traces_all_processes`, it also registers the process. */
uint32_t register_sampled_thread(uint32_t traces_all_processes);
/* Wakes user space and, if possible, stops the current thread until user space resumes it. */
int notify_mapping_change(uint32_t process_index);

#define SIGURG 23

static __always_inline bool can_stop_thread(const struct lg_process_record *process)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    return process->can_ptrace_stop && task->ptrace && !(task->blocked.sig[0] >> (SIGURG - 1) & 1);
}

/* deferred_samples.bpf.c */

/* Sends the thread's stack to user space, which finds the untraced callers of its outermost
 * call. */
__hidden int send_callers(const struct lg_thread_record *thread);

/* counters.bpf.c: call these only if LG_COUNTER_COUNT is not 0. */

/* See lg_read_counters. */
int read_counters(struct lg_thread_record *thread);
/* See lg_init_child_counters. */
int init_child_counters(struct lg_thread_record *child);
int poll_current_thread(uint32_t next_state);

/* allocators.bpf.c */

int enter_allocator(struct lg_thread_record *thread, uint32_t signature);
int leave_allocator(struct lg_thread_record *thread, uint64_t result);

/* omp_teams.bpf.c */

/* Copies the frames of the thread that opened a parallel region to a worker that enters it. */
__hidden int join_team(struct lg_thread_record *thread, uint64_t body_address);

/* Holds the argument reader, if it is loaded. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} argument_reader_programs __weak SEC(".maps");

/* Does not return if the argument reader is loaded.
 *
 * From Linux 6.13, a program with a large stack keeps it in per-CPU memory, and a uprobe program
 * that preempts another would share it. A program with a tail call is exempt. */
static __always_inline void tail_call_argument_reader(struct pt_regs *registers)
{
    const struct lg_control *control = lg_get_control();
    if (control && control->has_argument_reader)
        bpf_tail_call(registers, &argument_reader_programs, 0);
}

static __always_inline struct lg_thread_record *find_thread(const struct task_struct *task)
{
    uint64_t key = (uint64_t)task;
    const uint32_t *index = bpf_map_lookup_elem(&thread_of_task, &key);
    return index ? get_thread(*index) : nullptr;
}

/* The functions of runtime.h that maps.h does not define, and that several files need. */

#define SS_AUTODISARM (1U << 31)

static __always_inline struct lg_control *lg_get_control(void)
{
    return get_control_record(0);
}

static __always_inline uint64_t lg_read_clock_ns(void)
{
    return bpf_ktime_get_ns();
}

static __always_inline bool lg_read_memory(void *buffer, uint32_t size, uint64_t address)
{
    return !bpf_probe_read_user(buffer, size, (const void *)address);
}

static __always_inline struct lg_signal_stack lg_get_signal_stack(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    return (struct lg_signal_stack){task->sas_ss_sp, task->sas_ss_size,
                                    task->sas_ss_flags & SS_AUTODISARM};
}

static __always_inline struct lg_counter_values *lg_get_counter_values(uint32_t thread_index)
{
    return (struct lg_counter_values *)get_thread_counters(thread_index);
}

static __always_inline void lg_read_counters(struct lg_thread_record *thread)
{
    read_counters(thread);
}

static __always_inline void lg_init_child_counters(struct lg_thread_record *child)
{
    init_child_counters(child);
}
