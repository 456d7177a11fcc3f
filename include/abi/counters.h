/* SPDX-License-Identifier: BSD-2-Clause */
/* Counters: the costs other than wall time, which -e selects. Each is a monotonic per-thread value,
 * which the runtime accounts for as it does the clock. The values of nodes, frames and stacks are
 * in arrays parallel to those records, sized for the counters in use. */
#pragma once

#include "abi/types.h"

#define LG_MAX_COUNTERS 16

enum lg_counter_source {
    /* Computed from scheduler events. */
    LG_SOURCE_CPU,
    LG_SOURCE_BLOCKED,
    LG_SOURCE_RUNQUEUE,
    /* Incremented by the probes on allocators. */
    LG_SOURCE_ALLOCATIONS,
    LG_SOURCE_ALLOCATED,
    LG_SOURCE_FREED,
    /* Polled. */
    LG_SOURCE_PEAK_GROWTH,
    LG_SOURCE_FAULTS,
    LG_SOURCE_MINOR_FAULTS,
    LG_SOURCE_MAJOR_FAULTS,
    LG_SOURCE_SWITCHES,
    LG_SOURCE_MIGRATIONS,
    LG_SOURCE_PERF_EVENT, /* a perf event on each CPU */
};

/* Constant once the programs are loaded, so that the verifier removes unused code. */
struct lg_counter_layout {
    uint32_t count;
    uint32_t cpu_count, page_size;
    uint32_t tracks_allocations;
    uint32_t allocations_index; /* of LG_SOURCE_ALLOCATIONS; the next two sources follow it */
    uint32_t sources[LG_MAX_COUNTERS];
};

struct lg_node_counter {
    uint64_t total, self;
};

/* A thread's counter values, as the runtime reads them. */
struct lg_counter_values {
    uint64_t current[LG_MAX_COUNTERS];
    uint64_t accounted[LG_MAX_COUNTERS]; /* the values up to which costs have been added to nodes */
};

/* Returns to - from, or 0 if that is negative. A value can decrease slightly, as the probe overhead
 * that is subtracted from it is an estimate. */
static inline uint64_t lg_compute_delta(uint64_t from, uint64_t to)
{
    return (int64_t)(to - from) > 0 ? to - from : 0;
}

enum lg_run_state {
    LG_RUNNING,
    LG_RUNNABLE,
    LG_BLOCKED,
};

struct lg_scheduler_times {
    uint64_t state, since_ns;
    uint64_t blocked_ns, runqueue_ns; /* up to `since_ns` */
};

/* Returns the value of LG_SOURCE_CPU, LG_SOURCE_BLOCKED or LG_SOURCE_RUNQUEUE at `now_ns`. */
static inline uint64_t lg_scheduler_times_read(const struct lg_scheduler_times *times,
                                               uint32_t source, uint64_t now_ns,
                                               uint64_t overhead_ns)
{
    uint64_t in_state_ns = lg_compute_delta(times->since_ns, now_ns);
    uint64_t blocked_ns = times->blocked_ns + (times->state == LG_BLOCKED ? in_state_ns : 0);
    uint64_t runqueue_ns = times->runqueue_ns + (times->state == LG_RUNNABLE ? in_state_ns : 0);
    if (source == LG_SOURCE_CPU)
        return now_ns - blocked_ns - runqueue_ns - overhead_ns;
    return source == LG_SOURCE_BLOCKED ? blocked_ns : runqueue_ns;
}

static inline void lg_scheduler_times_set_state(struct lg_scheduler_times *times,
                                                enum lg_run_state state, uint64_t now_ns)
{
    times->blocked_ns = lg_scheduler_times_read(times, LG_SOURCE_BLOCKED, now_ns, 0);
    times->runqueue_ns = lg_scheduler_times_read(times, LG_SOURCE_RUNQUEUE, now_ns, 0);
    times->state = state;
    times->since_ns = now_ns;
}

/* Records a missed wakeup that, by the kernel's run_delay, happened `queued_ns` before `now_ns`. */
static inline void lg_scheduler_times_infer_wakeup(struct lg_scheduler_times *times,
                                                   uint64_t now_ns, uint64_t queued_ns)
{
    bool is_after_sleep = queued_ns < lg_compute_delta(times->since_ns, now_ns);
    lg_scheduler_times_set_state(times, LG_RUNNABLE,
                                 is_after_sleep ? now_ns - queued_ns : times->since_ns);
}

/* The outermost call into an allocator, between its entry and its return. */
struct lg_allocator_call {
    uint64_t address; /* of its frame; 0 if there is no such call */
    uint64_t frame_key;
    uint64_t return_address;
    uint64_t entry_address;
    uint64_t size;
    uint64_t result_slot;         /* where posix_memalign stores the block; otherwise 0 */
    uint64_t old_block, old_size; /* what realloc frees if it succeeds */
};

struct lg_heap_block_key {
    uint64_t process;
    uint64_t address;
};

struct lg_thread_counters {
    struct lg_counter_values values; /* only the thread's own probes write these */
    uint64_t sequence; /* odd while a scheduler program updates the following fields */
    struct lg_scheduler_times scheduler_times;
    uint64_t run_delay_ns; /* the kernel's, when the thread last blocked */
    uint64_t polled[LG_MAX_COUNTERS];
    uint64_t offsets[LG_MAX_COUNTERS]; /* from the CPU's counter to the thread's */
    uint64_t peak_pages, faults;       /* when the peak was last read */
    uint32_t in_probe;
    uint32_t goroutine_stack; /* of the last hit, or 0 */
    struct lg_allocator_call allocator_call;
    uint64_t last_freed;
};
static_assert(sizeof(struct lg_thread_counters) == 656, "no hidden padding");
