/* SPDX-License-Identifier: BSD-2-Clause */
/* The records in the shared arrays. Probes write them. User space reads them through memory
 * mappings, and frees them once their thread or process has ended. Counts and times only
 * increase. */
#pragma once

#include "abi/action.h"
#include "abi/counters.h"
#include "abi/histogram.h"
#include "abi/pool.h"

#define LG_NAME_SIZE 16

enum lg_node_record_flag {
    LG_NODE_IN_USE = 1 << 0, /* set last, so that the other fields are valid */
    LG_NODE_IS_ROOT = 1 << 1,
    LG_NODE_IS_RECURSIVE = 1 << 2,
    /* The tree was full, so the node is in the edge table. `parent` is the calling function. */
    LG_NODE_IN_EDGE_TABLE = 1 << 3,
};

/* A node of the calling-context tree. The children of one node form a digital search tree on the
 * bits of their keys' hashes. */
struct lg_node_record {
    uint32_t flags;
    uint32_t root;
    uint32_t parent; /* of a root: its thread */
    uint32_t function;
    uint32_t children;
    uint32_t siblings[2];      /* of a root: [0] is its edge table */
    uint32_t unverified_exits; /* see lg_mark_unseen_exit; user space clears it */
    uint64_t return_address;
    uint64_t start_address; /* of the function; it determines the object's load address */
    uint64_t calls;
    uint64_t total_ns, self_ns;
    uint64_t raw_total_ns, raw_self_ns;
};
static_assert(sizeof(struct lg_node_record) == 88, "no hidden padding");

/* The result of a failed memory read. A probe cannot wait for a page fault, and a mapped page may
 * be absent: untouched, swapped out or being migrated. The value is even, is not a canonical
 * address, and is unlikely as data. */
constexpr uint64_t LG_UNREADABLE = UINT64_C(0x9d5c3a7e6b1f48c2);

enum lg_frame_flag {
    LG_FRAME_RECURSIVE = 1 << 0, /* its function already has an outer open frame */
    LG_FRAME_INHERITED = 1 << 1, /* copied from a fork's parent or an OpenMP master */
    LG_FRAME_MAKES_TAIL_CALLS = 1 << 2,
    LG_FRAME_EXIT_UNPROBED = 1 << 3,      /* no probe is certain to report its end */
    LG_FRAME_TAIL_JUMPED = 1 << 4,        /* it left by a jump to `tail_target` */
    LG_FRAME_THROUGH_SLOT = 1 << 5,       /* or to the address stored at `tail_target` */
    LG_FRAME_EXTERNAL_TAIL_CALL = 1 << 6, /* which is in another object */
    LG_FRAME_LAST_CALL = 1 << 7,          /* it ends with the frame whose key is `tail_target` */
    /* A call was counted under this frame while it may have returned. */
    LG_FRAME_MAY_BE_WRONG_CALLER = 1 << 8,
    /* With any of these, the call may have returned although its frame is on the shadow stack. */
    LG_FRAME_MAYBE_RETURNED = LG_FRAME_EXIT_UNPROBED | LG_FRAME_TAIL_JUMPED | LG_FRAME_LAST_CALL,
};

/* An open call. A frame key orders frames as addresses do, with deeper frames lower. Unlike an
 * address, it is unchanged when Go moves a stack, and keys on a signal stack are below all
 * others. */
struct lg_frame {
    uint64_t raw_start_ns; /* 0 unless open; written last, and cleared first */
    uint64_t start_ns;     /* on its stack's clock */
    uint64_t frame_key;
    uint64_t return_address;
    uint64_t tail_target;
    uint64_t open_functions; /* a Bloom filter of this frame's function and its callers */
    uint32_t flags;
    uint32_t function;
    uint32_t node; /* receives its self time and its callees; 0 if the pool was full */
    uint32_t caller_frame, callee_frame; /* the callee stays linked, for reuse by the next call */
    uint32_t nonrecursive_frame; /* the nearest non-recursive frame, from this one outward */
    uint32_t trace_number;       /* under --trace, the low bits of the call's number */
    uint32_t depth;
};
static_assert(sizeof(struct lg_frame) == 80, "no hidden padding");

/* The shadow stack of a thread, fiber or goroutine. Its clock excludes the probe overhead. */
struct lg_stack {
    uint64_t sequence; /* odd while a probe changes the stack */
    uint64_t clock_ns;
    uint64_t last_ns;            /* the monotonic time at which clock_ns was last advanced */
    int64_t pending_overhead_ns; /* the cost of probes since then */
    uint64_t key;                /* in the stack map, if parked or a goroutine's; otherwise 0 */
    uint32_t process;            /* 0 when not in use */
    uint32_t thread;             /* that runs on it; 0 if parked or a goroutine's */
    uint32_t bottom, top;
    uint32_t seen_mute_generation, padding;
};
static_assert(sizeof(struct lg_stack) == 64, "no hidden padding");

static inline uint64_t lg_subtract_overhead(uint64_t raw_ns, int64_t overhead_ns)
{
    if (overhead_ns <= 0)
        return raw_ns;
    return raw_ns > (uint64_t)overhead_ns ? raw_ns - (uint64_t)overhead_ns : 0;
}

struct lg_stack_key {
    uint64_t process;
    uint64_t key;
};

/* The parameters of the runtime's functions, followed by their scratch variables. */
struct lg_event {
    uint64_t now_ns;
    uint64_t frame_key;
    uint64_t frame_address; /* from which `frame_key` was computed */
    uint64_t return_address;
    uint64_t start_address;
    uint64_t tail_target;
    uint32_t function;
    uint32_t flags; /* the action's */

    uint64_t key_limit, ended_frame_key;
    uint64_t hash;
    uint32_t cursor, previous;
    uint32_t key_parent, key_flags;
};

#define LG_NODE_CACHE_SIZE 32

struct lg_thread_record {
    uint32_t process; /* 0 when not in use; set last */
    uint32_t index;
    uint32_t tid;
    uint32_t root;
    uint32_t stack;         /* the stack of the current event */
    uint32_t native_stack;  /* the stack for all code but Go's */
    uint32_t initial_stack; /* the native stack before any fiber switch */
    uint32_t padding;
    uint64_t ended_ns;
    uint64_t hits, stepped_hits, overhead_ns;
    char name[LG_NAME_SIZE];

    /* Probes can be preempted, so their scratch space is per thread and not per CPU. */
    struct lg_event event;
    uint64_t registers[LG_REGISTER_COUNT + 1];
    uint64_t trampoline; /* the return address under another tracer's uretprobe */
    uint64_t signal_stack_start, signal_stack_size;
    uint64_t goroutine, goroutine_top;
    uint32_t goroutine_stack;
    uint32_t signal_stack_auto_disarms;
    uint64_t last_cookie;
    /* The CPU time and the overhead, as last reported to the budget. */
    uint64_t reported_cpu_ns, reported_overhead_ns;
    uint32_t node_cache[LG_NODE_CACHE_SIZE];

    uint32_t sample_root, sample_epoch;
    uint64_t sample_period; /* of the one perf event whose samples are accepted */
};
static_assert(sizeof(struct lg_thread_record) == 400 + 8 * LG_REGISTER_COUNT, "no hidden padding");

enum lg_process_origin {
    LG_ORIGIN_NONE, /* not in use */
    LG_ORIGIN_USER_SPACE,
    LG_ORIGIN_FORK,
    LG_ORIGIN_EXEC,
    LG_ORIGIN_FIRST_HIT,
};

/* A process from one exec to the next. */
struct lg_process_record {
    uint32_t origin; /* set last */
    uint32_t pid;
    uint32_t parent;             /* the record that it came from by fork or exec */
    uint32_t mapping_generation; /* incremented when its mappings must be read again */
    uint32_t linker_notifications, padding;
    uint32_t can_ptrace_stop;
    uint32_t stop_requests; /* ptrace stops that probes have requested */
    uint32_t missed_stops;  /* linker notifications that could not stop the thread */
    uint32_t leader_exited; /* on its own, or because another thread called exec */
    uint64_t ended_ns;
    uint64_t code_size; /* in pages, when the sampler last read its mappings */
    char name[LG_NAME_SIZE];
};
static_assert(sizeof(struct lg_process_record) == 72, "no hidden padding");

struct lg_function_record {
    uint32_t stats;
    uint32_t size, padding;
    uint8_t lost_calls, lost_time; /* set, and never cleared */
    uint8_t is_muted;
    uint8_t has_uncertain_callees; /* set, and never cleared */
};

/* Returns a frame's `flags`, with LG_FRAME_EXIT_UNPROBED added if `function` is muted. */
static inline uint32_t lg_get_effective_frame_flags(uint32_t flags,
                                                    const struct lg_function_record *function)
{
    return function->is_muted ? flags | LG_FRAME_EXIT_UNPROBED : flags;
}

/* Marks a frame that ended unseen. If calls were counted under it while it may have returned, user
 * space checks its call site. Calls under a muted function are already marked. */
static inline void lg_mark_unseen_exit(uint32_t flags, struct lg_function_record *function,
                                       struct lg_node_record *node)
{
    function->lost_time = true;
    if (!(flags & LG_FRAME_MAY_BE_WRONG_CALLER) || function->is_muted || !node->function)
        return;
    /* A recursive call has the node, and so the call site, of the outermost call. */
    if (flags & LG_FRAME_RECURSIVE)
        function->has_uncertain_callees = true;
    LG_ATOMIC_ADD(node->unverified_exits, 1);
}

#define LG_SLOW_RECORDS 4

struct lg_slow_record {
    uint64_t duration_ns;
    uint64_t raw_start_ns;
    uint64_t node;
};

/* With a duration as high * 2^16 + low, its square needs no more than 64-bit sums. */
#define LG_SQUARE_SPLIT 16

struct lg_stats_record {
    uint64_t sum_ns;
    uint64_t low_squares, products, high_squares;
    uint64_t inverted_min_ns, max_ns;
    uint64_t slow_sequence; /* odd while a probe changes `slowest` */
    struct lg_slow_record slowest[LG_SLOW_RECORDS];
    uint32_t buckets[LG_BUCKET_COUNT];
};

struct lg_trace_record {
    uint64_t raw_start_ns;
    uint64_t raw_end_ns; /* 0 while open */
    uint32_t number;     /* the low bits of the call's number; the first is 1 */
    uint32_t function;
    uint32_t root;
    uint32_t stack; /* 0 unless the process has fibers or goroutines */
    uint32_t depth;
    uint32_t padding;
};

enum lg_drop {
    LG_DROP_CONTEXT, /* counted in the edge table */
    LG_DROP_CALL,    /* not counted at all */
    LG_DROP_FRAME,
    LG_DROP_EXIT,
    LG_DROP_CALL_SITE,
    LG_DROP_READ, /* a memory read failed, so a value was guessed or omitted */
    LG_DROP_THREAD,
    LG_DROP_PROCESS,
    LG_DROP_STACK,
    LG_DROP_STATS,
    LG_DROP_CALL_PATH,
    LG_DROP_PERF_READ,
    LG_DROP_SWITCH,
    LG_DROP_GOROUTINE_COSTS,
    LG_DROP_ALLOCATION,
    LG_DROP_BLOCK_SIZE,
    LG_DROP_BLOCK_COUNTER,
    LG_DROP_BLOCK_TRACE, /* counted, but missing from the block trace */
    LG_DROP_MPI_MESSAGE,
    LG_DROP_MPI_ARRIVAL,
    LG_DROP_OMP_TEAM,
    LG_DROP_REASON_COUNT,
};

/* The cost of a hit, from one probe's clock read to the next probe's. */
struct lg_probe_costs {
    int32_t emulated_ns, stepped_ns;
};

/* Wakes an idle budget when the probe overhead exceeds the share that the target's CPU time allows.
 * Updates from several threads may be lost, which is harmless: the budget then recomputes the
 * overhead. */
struct lg_overhead_trigger {
    int64_t excess_ns;
    int64_t limit_ns;                /* 0 if disarmed; cleared when it triggers */
    uint64_t cpu_ns_per_overhead_ns; /* the CPU time that allows 1 ns of overhead */
};

struct lg_control {
    uint32_t counting; /* starts and stops all probes together */
    uint32_t follow_children;
    uint32_t traces_all_processes; /* any process that hits a probe becomes traced */
    uint32_t livegrind_pid;
    uint64_t pid_namespace; /* livegrind's, as an inode number */
    uint64_t cgroup_id;     /* if not 0, only processes in or below it are traced */
    struct lg_probe_costs costs;
    uint32_t tree_capacity; /* the rest of the node pool is reserved for edge tables */
    uint32_t trace_capacity;
    uint32_t trace_keeps_last;
    uint32_t saw_untraced_process; /* a process that is not traced has hit a probe */
    uint32_t has_budget;
    uint32_t mute_generation;       /* incremented when functions are muted */
    uint32_t has_argument_reader;   /* see abi/parallel.h */
    uint32_t has_resume_tracepoint; /* on_sched_resume is attached */
    uint32_t padding[14]; /* keeps the next fields off the cache line that every hit reads */
    uint64_t traced_calls;
    uint64_t cpu_ns; /* under a budget: the CPU time of the threads that hit probes */
    struct lg_overhead_trigger overhead_trigger;
    uint64_t drops[LG_DROP_REASON_COUNT];
    struct lg_pool pools[LG_POOL_COUNT];
};
