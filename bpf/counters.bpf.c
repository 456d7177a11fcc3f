/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a thread's -e counters at each hit and at each context switch. */
#include "engine.h"

/* The counters are read again if a context switch intervenes, or if reading takes this long. */
#define STALL_NS 50000
/* The verifier of Linux 6.1 rejects the code that clang generates for the equivalent loop. */
#define TRY_THREE_TIMES(attempt) (void)((attempt) || (attempt) || (attempt))

const volatile struct lg_counter_layout counter_layout = {};

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} perf_events SEC(".maps");

#define EACH_COUNTER(counter)                                                                      \
    for (uint32_t counter = 0; counter < counter_layout.count && counter < LG_MAX_COUNTERS;        \
         counter++)

/* Before Linux 6.2. */
struct mm_rss_stat___atomic {
    int64_t count[4];
};

struct mm_struct___atomic {
    struct mm_rss_stat___atomic rss_stat;
} __attribute__((preserve_access_index));

/* The kernel's own sum, of file, anonymous and shared pages. */
static int64_t get_resident_pages(const struct mm_struct *mm)
{
    if (bpf_core_field_exists(mm->rss_stat[0].count))
        return BPF_CORE_READ(mm, rss_stat[0].count) + BPF_CORE_READ(mm, rss_stat[1].count) +
               BPF_CORE_READ(mm, rss_stat[3].count);
    struct mm_rss_stat___atomic pages;
    bpf_core_read(&pages, sizeof(pages), &((const struct mm_struct___atomic *)mm)->rss_stat);
    return pages.count[0] + pages.count[1] + pages.count[3];
}

static uint64_t get_peak_pages(const struct task_struct *task)
{
    const struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!mm)
        return BPF_CORE_READ(task, signal, maxrss);
    int64_t resident = get_resident_pages(mm), high = (int64_t)BPF_CORE_READ(mm, hiwater_rss);
    return (uint64_t)(resident > high ? resident : high);
}

static uint64_t get_fault_count(const struct task_struct *task)
{
    return BPF_CORE_READ(task, min_flt) + BPF_CORE_READ(task, maj_flt);
}

/* Returns the bytes of peak growth to attribute to a thread. The peak is per process; its growth
 * goes to exactly one thread that was running and faulting meanwhile. */
__noinline uint64_t claim_peak_growth(uint32_t thread_index, uint64_t task_address)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    const struct lg_thread_record *thread = get_thread(thread_index);
    struct lg_thread_counters *counters = get_thread_counters(thread_index);
    uint64_t *claimed = thread ? get_process_peak(thread->process) : nullptr;
    if (!counters || !claimed)
        return 0;
    uint64_t peak = get_peak_pages(task), faults = get_fault_count(task);
    __sync_val_compare_and_swap(claimed, 0, peak);
    uint64_t seen = counters->peak_pages ? lg_compute_delta(counters->peak_pages, peak) : 0;
    uint64_t unclaimed = faults == counters->faults ? 0 : lg_compute_delta(*claimed, peak);
    uint64_t pages = seen < unclaimed ? seen : unclaimed;
    counters->peak_pages = peak;
    counters->faults = faults;
    if (pages)
        LG_ATOMIC_ADD(*claimed, pages);
    return pages * counter_layout.page_size;
}

/* Returns this CPU's count, or `fallback` if it cannot be read. */
__noinline uint64_t read_perf_event(uint32_t counter, uint64_t fallback)
{
    /* The verifier of Debian's Linux 6.12 rejects bpf_perf_event_read_value in a tracepoint. */
    uint32_t index = counter * counter_layout.cpu_count + bpf_get_smp_processor_id();
    int64_t count = (int64_t)bpf_perf_event_read(&perf_events, index);
    if (count >= 0)
        return (uint64_t)count;
    lg_count_drop(LG_DROP_PERF_READ);
    return fallback;
}

/* A hypervisor can preempt the CPU between the reads of the clock and of a perf event, which then
 * disagree. */
__noinline int was_stalled(uint64_t since_ns)
{
    EACH_COUNTER (counter)
        if (counter_layout.sources[counter] == LG_SOURCE_PERF_EVENT)
            return bpf_ktime_get_ns() - since_ns > STALL_NS;
    return false;
}

/* The thread must be on this CPU. claim_peak_growth is not reentrant, so a program that interrupts
 * a probe passes false for `with_peak`. */
__noinline int poll_counters(uint32_t thread_index, uint64_t task_address, uint32_t with_peak)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    struct lg_thread_counters *counters = get_thread_counters(thread_index);
    if (!counters)
        return 0;
    EACH_COUNTER (counter) {
        uint64_t *value = &counters->polled[counter], offset = counters->offsets[counter];
        uint32_t source = counter_layout.sources[counter];
        if (source == LG_SOURCE_PEAK_GROWTH && with_peak)
            *value += claim_peak_growth(thread_index, task_address);
        else if (source == LG_SOURCE_FAULTS)
            *value = get_fault_count(task);
        else if (source == LG_SOURCE_MINOR_FAULTS)
            *value = BPF_CORE_READ(task, min_flt);
        else if (source == LG_SOURCE_MAJOR_FAULTS)
            *value = BPF_CORE_READ(task, maj_flt);
        else if (source == LG_SOURCE_SWITCHES)
            *value = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
        else if (source == LG_SOURCE_MIGRATIONS)
            *value = BPF_CORE_READ(task, se.nr_migrations);
        else if (source == LG_SOURCE_PERF_EVENT)
            *value = offset + read_perf_event(counter, *value - offset);
    }
    return 0;
}

__noinline int update_counter_values(struct lg_thread_record *thread)
{
    struct lg_thread_counters *counters = thread ? get_thread_counters(thread->index) : nullptr;
    if (!counters)
        return 0;
    EACH_COUNTER (counter) {
        uint32_t source = counter_layout.sources[counter];
        if (source <= LG_SOURCE_RUNQUEUE)
            counters->values.current[counter] = lg_scheduler_times_read(
                &counters->scheduler_times, source, thread->event.now_ns, thread->overhead_ns);
        else if (source >= LG_SOURCE_PEAK_GROWTH)
            counters->values.current[counter] = counters->polled[counter];
    }
    return 0;
}

/* Goroutine switches are not probed, so the costs around one belong to no known call. */
static void discard_deltas_across_goroutines(const struct lg_thread_record *thread,
                                             struct lg_thread_counters *counters)
{
    uint32_t goroutine_stack = thread->goroutine_top ? thread->stack : 0;
    if (goroutine_stack == counters->goroutine_stack)
        return;
    counters->goroutine_stack = goroutine_stack;
    lg_count_drop(LG_DROP_GOROUTINE_COSTS);
    EACH_COUNTER (counter)
        counters->values.accounted[counter] = counters->values.current[counter];
}

/* Returns true, and counts a drop, if the switch to the current thread was missed. */
static bool check_missed_switch(const struct lg_thread_counters *counters)
{
    const struct lg_control *control =
        LG_SHARED(counters->scheduler_times.state) == LG_RUNNING ? nullptr : lg_get_control();
    if (!control || !control->counting)
        return false;
    lg_count_drop(LG_DROP_SWITCH);
    return true;
}

/* Each try_ function returns true if all its values are from the same instant. */
static __always_inline bool try_read_at_hit(struct lg_thread_record *thread,
                                            const struct lg_thread_counters *counters)
{
    uint64_t sequence = LG_SHARED(counters->sequence);
    thread->event.now_ns = bpf_ktime_get_ns();
    poll_counters(thread->index, bpf_get_current_task(), true);
    update_counter_values(thread);
    return sequence == LG_SHARED(counters->sequence) && !was_stalled(thread->event.now_ns);
}

__noinline int read_counters(struct lg_thread_record *thread)
{
    struct lg_thread_counters *counters = thread ? get_thread_counters(thread->index) : nullptr;
    if (!counters || !counter_layout.count)
        return 0;
    check_missed_switch(counters);
    LG_SHARED(counters->in_probe) = true;
    TRY_THREE_TIMES(try_read_at_hit(thread, counters));
    LG_SHARED(counters->in_probe) = false;
    discard_deltas_across_goroutines(thread, counters);
    return 0;
}

static void begin_update(struct lg_thread_counters *counters)
{
    LG_SHARED(counters->sequence) = counters->sequence + 1;
    LG_BARRIER();
}

static void end_update(struct lg_thread_counters *counters)
{
    LG_BARRIER();
    LG_SHARED(counters->sequence) = counters->sequence + 1;
}

__noinline int init_child_counters(struct lg_thread_record *child)
{
    struct lg_thread_counters *counters = child ? get_thread_counters(child->index) : nullptr;
    if (!counters || !counter_layout.count)
        return 0;
    lg_scheduler_times_set_state(&counters->scheduler_times, LG_RUNNABLE, child->event.now_ns);
    return update_counter_values(child);
}

/* Returns 0 while counting is off, so that the last drain sees the values at the stop. */
static __always_inline uint32_t find_counted_thread_index(const struct task_struct *task)
{
    const struct lg_control *control = lg_get_control();
    const struct lg_thread_record *thread =
        control && control->counting ? find_thread(task) : nullptr;
    return thread ? thread->index : 0;
}

static __always_inline struct lg_thread_counters *
find_thread_counters(const struct task_struct *task)
{
    uint32_t index = find_counted_thread_index(task);
    return index ? get_thread_counters(index) : nullptr;
}

/* Excludes what this CPU counted while the thread was not running on it. */
__noinline int rebase_counters(struct lg_thread_counters *counters, uint64_t task_address)
{
    if (!counters)
        return 0;
    EACH_COUNTER (counter) {
        if (counter_layout.sources[counter] == LG_SOURCE_PERF_EVENT)
            counters->offsets[counter] = counters->polled[counter] - read_perf_event(counter, 0);
        else if (counter_layout.sources[counter] == LG_SOURCE_PEAK_GROWTH)
            counters->peak_pages = get_peak_pages((const struct task_struct *)task_address);
    }
    return 0;
}

static __always_inline bool try_rebase(struct lg_thread_counters *counters,
                                       const struct task_struct *task, uint64_t *now_ns)
{
    *now_ns = bpf_ktime_get_ns();
    rebase_counters(counters, (uint64_t)task);
    return !was_stalled(*now_ns);
}

static void start_running(struct lg_thread_counters *counters, const struct task_struct *task)
{
    uint64_t now_ns;
    TRY_THREE_TIMES(try_rebase(counters, task, &now_ns));
    lg_scheduler_times_set_state(&counters->scheduler_times, LG_RUNNING, now_ns);
}

/* The clock is always read before the counters, so the delay between the reads cancels out. */
static __always_inline bool try_poll(uint32_t index, const struct task_struct *task, bool with_peak,
                                     uint64_t *now_ns)
{
    *now_ns = bpf_ktime_get_ns();
    poll_counters(index, (uint64_t)task, with_peak);
    return !was_stalled(*now_ns);
}

/* run_delay is the kernel's own sum of a thread's waits for a CPU, in kernels that keep one. A wait
 * is added to it only after the sched_switch tracepoint. */
static bool has_run_delay(const struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info.run_delay);
}

__noinline int poll_current_thread(uint32_t next_state)
{
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
    uint32_t index = counter_layout.count ? find_counted_thread_index(task) : 0;
    struct lg_thread_counters *counters = index ? get_thread_counters(index) : nullptr;
    if (!counters)
        return 0;
    begin_update(counters);
    if (check_missed_switch(counters))
        start_running(counters, task);
    uint64_t now_ns;
    TRY_THREE_TIMES(try_poll(index, task, !counters->in_probe, &now_ns));
    lg_scheduler_times_set_state(&counters->scheduler_times, next_state, now_ns);
    if (next_state == LG_BLOCKED && has_run_delay(task))
        counters->run_delay_ns = BPF_CORE_READ(task, sched_info.run_delay);
    end_update(counters);
    return 0;
}

static void handle_switch_in(const struct task_struct *task, bool is_running)
{
    struct lg_thread_counters *counters = find_thread_counters(task);
    if (!counters)
        return;
    begin_update(counters);
    if (counters->scheduler_times.state == LG_BLOCKED && is_running && has_run_delay(task))
        lg_scheduler_times_infer_wakeup(&counters->scheduler_times, bpf_ktime_get_ns(),
                                        BPF_CORE_READ(task, sched_info.run_delay) -
                                            counters->run_delay_ns);
    else if (counters->scheduler_times.state == LG_BLOCKED)
        lg_count_drop(LG_DROP_SWITCH);
    start_running(counters, task);
    end_update(counters);
}

SEC("?raw_tp/sched_switch")
int BPF_PROG(on_sched_switch, bool preempted, const struct task_struct *previous,
             const struct task_struct *next)
{
    poll_current_thread(preempted || !BPF_CORE_READ(previous, __state) ? LG_RUNNABLE : LG_BLOCKED);
    const struct lg_control *control = lg_get_control();
    if (control && !control->has_resume_tracepoint)
        handle_switch_in(next, false);
    return 0;
}

/* The switch to a thread and its wakeup are events of the task that ran before it, and some kernels
 * do not report them all. This tracepoint fires in the thread itself, but not every kernel has
 * it. */
SEC("?raw_tp/sched_exit_tp")
int BPF_PROG(on_sched_resume, bool has_switched)
{
    if (has_switched)
        handle_switch_in((const struct task_struct *)bpf_get_current_task(), true);
    return 0;
}

SEC("?raw_tp/sched_wakeup")
int BPF_PROG(on_sched_wakeup, const struct task_struct *task)
{
    struct lg_thread_counters *counters = find_thread_counters(task);
    if (!counters || counters->scheduler_times.state != LG_BLOCKED)
        return 0;
    begin_update(counters);
    lg_scheduler_times_set_state(&counters->scheduler_times, LG_RUNNABLE, bpf_ktime_get_ns());
    end_update(counters);
    return 0;
}

/* User space runs this on each CPU, for threads that neither hit a probe nor yield the CPU. It can
 * interrupt before or within on_sched_resume, and then has nothing to poll. */
SEC("?raw_tp")
int on_counter_poll(void)
{
    const struct lg_thread_counters *counters =
        find_thread_counters((const struct task_struct *)bpf_get_current_task());
    if (counters && counters->scheduler_times.state == LG_RUNNING && counters->sequence % 2 == 0)
        poll_current_thread(LG_RUNNING);
    return 0;
}
