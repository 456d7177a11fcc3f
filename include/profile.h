/* SPDX-License-Identifier: BSD-2-Clause */
/* The profile data model: what was measured, independent of how it was captured.
 *
 * Live and saved data use the same model. A profile only grows: items are appended and keep
 * their index, and costs increase, so a reader computes an interval by subtraction. The
 * exception is the final snapshot of a thread, which lowers a time if an open call is found to
 * have ended earlier.
 *
 * Fields may be read directly. Add items with the functions below, which reuse an item with the
 * same key and store a copy of each string, escaped by lg_escape_unprintable. No string is NULL.
 * A uint32_t field that is named after an item (`object`, `function`, `node`) is an index into
 * the vector of those items. */
#pragma once

#include "abi/histogram.h"
#include "base.h"
#include "profile_blocks.h"

/* An executable or library. */
struct lg_object {
    const char *path;
    const char *build_id; /* hexadecimal, or empty */
};

enum lg_function_flag {
    /* Selected and probed. Without this flag the function may only contain a call site. */
    LG_FUNCTION_PROBED = 1 << 0,
    /* Counted but without an exit probe: its time is part of its caller's self time. */
    LG_FUNCTION_UNTIMED = 1 << 1,
    /* Some calls may be missing: the count is a lower bound, and so are the times. */
    LG_FUNCTION_CALLS_INEXACT = 1 << 2,
    /* The end of some calls was not seen: the times are lower bounds. */
    LG_FUNCTION_TIME_INEXACT = 1 << 3,
    /* Selected, but it could not be probed; `remark` says why. */
    LG_FUNCTION_SKIPPED = 1 << 4,
    /* The probe overhead subtracted from its total time exceeds the remaining total or CPU time,
     * so the calibration error is significant. */
    LG_FUNCTION_TIME_ROUGH = 1 << 5,
    /* Its exit was not observed, so calls attributed to it may have been made after it ended. */
    LG_FUNCTION_CALLEES_UNCERTAIN = 1 << 6,
    /* Seen in samples and not probed, so its call count and times are unknown. */
    LG_FUNCTION_SAMPLED = 1 << 8,
    /* Exists only inlined into other functions, which have its self samples. */
    LG_FUNCTION_INLINED = 1 << 9,
    /* The outlined body of an OpenMP parallel region. */
    LG_FUNCTION_PARALLEL = 1 << 12,
};

/* Set in the address of a function or site that has no ELF address: an inlined function, a
 * kernel function or a source line. The other bits are derived from its name. */
#define LG_SYNTHETIC_ADDRESS (UINT64_C(1) << 52)

/* Names of the placeholder functions in a sampled stack. */
#define LG_UNKNOWN_NAME "[unknown]"
#define LG_TRUNCATED_NAME "[truncated]"
#define LG_ENTRY_NAME "[entry]"
#define LG_SIGNAL_NAME "[signal]"

/* Key: object and address. */
struct lg_function {
    uint32_t object;
    uint32_t flags;     /* enum lg_function_flag */
    uint64_t address;   /* virtual address in the ELF file */
    const char *name;   /* demangled; two functions may share one */
    const char *symbol; /* the ELF symbol name */
    const char *file;   /* or empty */
    const char *remark; /* a note for the user that explains the flags, or empty */
    uint32_t line;      /* or 0 */
    uint32_t stats;     /* index into `stats`, or LG_NONE */
};

/* A call site. Key: function and address. */
struct lg_site {
    uint32_t function; /* contains the call instruction; may be unprobed */
    uint32_t line;
    uint64_t address; /* the return address, as a virtual address in the ELF file */
    const char *file;
};

/* A thread, with its own calling-context tree. An exec starts a new one. A `tid` of 0 marks an
 * aggregate of many threads, which bounds the size of the profile. */
struct lg_thread {
    uint32_t pid, tid;
    const char *process_name;
    const char *name;
    uint32_t root; /* its root node */
    uint32_t rank; /* in MPI_COMM_WORLD */
    bool is_rank;
};

/* An index into a profile's `metrics`, and into any array of costs. Every profile starts with
 * the base metrics, followed by two for each recorded measure, in the order of addition. */
enum lg_metric {
    LG_CALLS,
    LG_TOTAL_NS, /* wall time, minus the calibrated probe overhead */
    LG_SELF_NS,
    LG_RAW_TOTAL_NS, /* wall time, uncorrected */
    LG_RAW_SELF_NS,
    LG_BASE_METRIC_COUNT,
    LG_MAX_METRICS = LG_BASE_METRIC_COUNT + 2 * 20, /* the limit for one profile */
};

/* Determines how a value is formatted, and which of its function's flags qualify its accuracy.
 * The numbers are stored in files. */
enum lg_unit {
    LG_UNIT_CALLS,
    LG_UNIT_NS,
    LG_UNIT_EVENTS, /* this and the next two are read at entry and exit, and flagged like times */
    LG_UNIT_BYTES,
    LG_UNIT_MICROJOULES, /* always an estimate */
    LG_UNIT_SAMPLES,     /* independent of the probes, so never flagged */
    LG_UNIT_COUNT,
};

/* An optional quantity that is recorded for each node. It defines two consecutive metrics:
 * inclusive, then self. Files store this description, so a reader needs no prior knowledge of a
 * measure. */
struct lg_measure {
    const char *name, *self_name; /* column names in lower_snake_case; must stay stable */
    const char *heading;          /* short column heading for text output */
    const char *summary;
    enum lg_unit unit;
};

/* To add a measure, add a row to lg_measures. Perf counters are described when they are opened. */
enum lg_measure_id {
    LG_SAMPLES,
    LG_CPU_NS,
    LG_BLOCKED_NS,
    LG_RUNQUEUE_NS,
    LG_ALLOCATIONS,
    LG_ALLOCATED_BYTES,
    LG_FREED_BYTES,
    LG_PEAK_GROWTH_BYTES,
    LG_ENERGY_UJ,
    LG_SENT_BYTES,
    LG_RECEIVED_BYTES,
    LG_MEASURE_COUNT,
};

extern const struct lg_measure lg_measures[LG_MEASURE_COUNT];

/* Describes a metric to the store, the reports, the exporters and the TUI. */
struct lg_metric_info {
    const char *name;    /* its column in files and reports */
    const char *heading; /* NULL omits the metric from text output */
    const char *summary;
    enum lg_unit unit;
    bool inclusive;      /* includes the callees' cost */
    enum lg_metric self; /* the corresponding metric without the callees' cost */
};

enum lg_node_kind {
    /* A thread's root: no parent, function or cost. Its total is the sum of its children's. */
    LG_NODE_ROOT,
    /* A call in its context. `calls` can be 0, for a frame that a forked child inherited. */
    LG_NODE_CALL,
    /* A recursive call: one to a function that is already on the stack. It has a count but no
     * time and no children. Its self time and callees are attributed to the node of the outer
     * call, so that function totals do not count recursion twice. Hence a total can differ from
     * self plus children. */
    LG_NODE_RECURSION,
    /* A placeholder for a caller whose context was dropped because the tree was full. It is a
     * child of the root and has no cost. The totals of its children are already included in
     * other nodes, so they do not add to the root's. */
    LG_NODE_CONTEXT_LOST,
    /* The remaining kinds have samples and no other cost, and so do their descendants. This one
     * is a frame of a sampled stack. Recursive frames are kept, but only a function's outermost
     * frame has its total, so that totals add up. */
    LG_NODE_SAMPLED,
    /* Like LG_NODE_SAMPLED, for a function that was inlined into its parent. */
    LG_NODE_INLINED,
    /* The parent's self samples at one source line, given by `site`. It is not a call:
     * `function` is the function that contains the code, regardless of inlining. */
    LG_NODE_LINE,
};

static inline bool lg_is_sampled_kind(enum lg_node_kind kind)
{
    return kind >= LG_NODE_SAMPLED;
}

/* A caller-callee edge in its calling context. A parent has a lower index than its children. The
 * sum of all self times equals the sum of the roots' totals. Key: parent, function, site and
 * kind. */
struct lg_node {
    uint32_t parent;
    uint32_t function;
    uint32_t site; /* or LG_NONE */
    uint32_t thread;
    enum lg_node_kind kind;
    uint64_t costs[LG_BASE_METRIC_COUNT]; /* for other metrics, see lg_profile_read_costs */
};

#define LG_MAX_SLOW_CALLS 4

struct lg_slow_call {
    uint64_t duration_ns; /* 0 in an unused entry */
    uint64_t start_ns;    /* since the run's start */
    uint32_t node;
};

/* Duration statistics of a function's completed, non-recursive calls, over all threads. */
struct lg_stats {
    uint64_t calls;
    uint64_t sum_ns;
    double sum_of_squares;
    uint64_t min_ns, max_ns;
    uint64_t buckets[LG_BUCKET_COUNT];
    struct lg_slow_call slowest[LG_MAX_SLOW_CALLS]; /* unordered */
};

/* A call recorded by --trace. Times are uncorrected, so that the calls of a stack nest. */
struct lg_traced_call {
    uint64_t start_ns; /* since the run's start */
    uint64_t duration_ns;
    uint32_t function;
    uint32_t thread;
    uint32_t stack; /* 0 for the thread's own stack, else the number of a fiber or goroutine */
    uint32_t depth; /* 0 for the outermost */
    bool open;      /* it had not returned, and the duration is its time so far */
};

/* A count of data that was dropped, skipped or estimated. Key: name. */
struct lg_loss {
    const char *name;        /* lower_snake_case */
    const char *explanation; /* the effect on the results, and how to avoid it */
    uint64_t count;
};

/* One process of an MPI job. Key: rank. */
struct lg_rank {
    uint32_t rank;
    uint32_t world_size; /* 0 if the launcher did not provide it */
    uint32_t pid;
    const char *host;
    uint64_t duration_ns; /* how long it was recorded */
    uint64_t end_unix_ns; /* 0 while it runs */
};

/* Message counts of a node that is an MPI call. Byte counts are measures. Key: node. */
struct lg_transfer {
    uint32_t node;
    uint64_t sends, receives; /* of known size */
    uint64_t unsized;         /* of unknown size, excluding point-to-point receives */
    uint64_t posted;          /* all point-to-point receives */
    uint64_t resolved;        /* those whose size was determined, or that were cancelled */
    uint64_t late_ns;         /* time in a collective before the last rank arrived */
};

/* Point-to-point messages, as observed at the sender. Key: sender and receiver. */
struct lg_traffic {
    uint32_t sender;
    uint32_t receiver; /* LG_MAX_RANKS if it is not known */
    uint64_t messages, bytes;
    uint64_t unsized; /* messages of unknown size, not included in `bytes` */
};

/* The intervals from a start function to a stop function (--region). Key: name and thread. */
struct lg_region {
    const char *name;
    uint32_t thread;
    uint64_t calls, total_ns;
    uint32_t flags; /* LG_FUNCTION_TIME_INEXACT if a start had no stop */
};

/* A loss that a merge adds: these ranks' recordings did not observe all other ranks, so late_ns
 * is a lower bound. */
#define LG_LOSS_RANKS_RECORDED_APART "ranks_recorded_apart"

#define LG_MAX_RANKS (1U << 24)

/* The MPI and --region data of a profile. */
struct lg_job {
    LG_VECTOR(struct lg_rank) ranks;
    LG_VECTOR(struct lg_transfer) transfers;
    LG_VECTOR(struct lg_traffic) traffic;
    LG_VECTOR(struct lg_region) regions;
    /* Private. */
    struct lg_map rank_indices, transfer_indices, traffic_indices, region_indices;
};

/* Metadata of the recording. */
struct lg_run {
    const char *command;
    const char *host;
    uint32_t pid;
    uint32_t runs; /* more than 1 after a merge */
    uint64_t start_unix_ns;
    uint64_t duration_ns;
    uint64_t overhead_ns; /* the calibrated cost of all probe hits, over all threads */
    uint64_t probe_hits;
    uint64_t stepped_hits;    /* hits for which the kernel single-stepped the instruction */
    uint64_t probe_samples;   /* samples taken inside a probe; not in any node */
    uint32_t sample_hz;       /* 0 without samples, or after a merge of several rates */
    bool samples_are_primary; /* samples are the default metric and sort key */
    bool complete;            /* false in a checkpoint of a running or killed recording */
};

struct lg_profile {
    struct lg_run run;
    LG_VECTOR(struct lg_object) objects;
    LG_VECTOR(struct lg_function) functions;
    LG_VECTOR(struct lg_site) sites;
    LG_VECTOR(struct lg_thread) threads;
    LG_VECTOR(struct lg_node) nodes;
    LG_VECTOR(struct lg_stats) stats;
    /* In order of entry. Unlike the other vectors it is replaced, once, when the run ends. */
    LG_VECTOR(struct lg_traced_call) trace;
    LG_VECTOR(struct lg_loss) losses;
    struct lg_block_profile block_profile;
    LG_VECTOR(struct lg_measure) measures;
    LG_VECTOR(struct lg_metric_info) metrics;
    struct lg_job job;
    /* The inclusive metric that exporters draw and that the TUI starts with. Not stored. */
    enum lg_metric selected_metric;

    /* Private. */
    lg_u64_vector
        measure_costs[LG_MAX_METRICS - LG_BASE_METRIC_COUNT]; /* by node; missing elements are 0 */
    struct lg_string_pool strings;
    struct lg_hash_index object_index, function_index, site_index;
    LG_VECTOR(struct lg_hash_index) node_indexes; /* one per thread, for cache locality */
};

/* Returns an empty profile, which the caller destroys. */
struct lg_profile *lg_profile_create(void);
void lg_profile_destroy(struct lg_profile *profile);
LG_DEFINE_GUARD(lg_profile)

/* Returns an escaped copy of `string`, owned by the profile. Returns "" for NULL. */
const char *lg_profile_intern_string(struct lg_profile *profile, const char *string);

/* The functions that add an item and return uint32_t return its index. */

uint32_t lg_profile_add_object(struct lg_profile *profile, struct lg_object object);
/* If the function exists, adds `function.flags` to its flags. `function.stats` is ignored. */
uint32_t lg_profile_add_function(struct lg_profile *profile, struct lg_function function);
uint32_t lg_profile_add_site(struct lg_profile *profile, struct lg_site site);
/* Always adds a new thread and its root node. `thread.root` is ignored. */
uint32_t lg_profile_add_thread(struct lg_profile *profile, struct lg_thread thread);
uint32_t lg_profile_add_node(struct lg_profile *profile, uint32_t parent, uint32_t function,
                             uint32_t site, enum lg_node_kind kind);
/* Returns the index of the node, or LG_NONE if it does not exist. */
uint32_t lg_profile_find_node(const struct lg_profile *profile, uint32_t parent, uint32_t function,
                              uint32_t site, enum lg_node_kind kind);
/* Returns the statistics of `function`, adding them if absent. Valid until the next call. */
struct lg_stats *lg_profile_add_stats(struct lg_profile *profile, uint32_t function);
/* Adds `loss.count` to the loss of that name. Does nothing if the count is 0. */
void lg_profile_add_loss(struct lg_profile *profile, struct lg_loss loss);

/**
 * Adds a measure, or finds the one with the same name. May be called at any time.
 * @return Its inclusive metric, which its self metric follows; or LG_NONE if the profile has
 *     LG_MAX_METRICS metrics already, or a name conflicts with another metric.
 */
enum lg_metric lg_profile_add_measure(struct lg_profile *profile, struct lg_measure measure);
/* Returns the metric called `name`, such as "self_samples", or LG_NONE if it was not recorded. */
enum lg_metric lg_profile_find_metric(const struct lg_profile *profile, const char *name);
/* Returns the inclusive sample metric, or LG_NONE if there are no samples. */
enum lg_metric lg_profile_find_samples_metric(const struct lg_profile *profile);
/* Sets `selected_metric` to the metric with this name or heading. Does nothing if `name` is
 * NULL. */
[[nodiscard]] struct lg_error *lg_profile_select_metric(struct lg_profile *profile,
                                                        const char *name);
/* Returns a pointer to one cost of `node`, valid until the next call or the next added node. */
uint64_t *lg_profile_get_cost_pointer(struct lg_profile *profile, uint32_t node,
                                      enum lg_metric metric);
/* Copies the costs of `node` to `costs`, which has one element for each metric of the profile. */
void lg_profile_read_costs(const struct lg_profile *profile, uint32_t node, uint64_t *costs);
/* Adds `costs`, which has one element for each metric of the profile, to those of `node`. */
void lg_profile_add_costs(struct lg_profile *profile, uint32_t node, const uint64_t *costs);

/* These add the item, or accumulate its counts and times into the item with the same key. */
void lg_profile_add_rank(struct lg_profile *profile, struct lg_rank rank);
void lg_profile_add_transfer(struct lg_profile *profile, struct lg_transfer transfer);
void lg_profile_add_traffic(struct lg_profile *profile, struct lg_traffic traffic);
void lg_profile_add_region(struct lg_profile *profile, struct lg_region region);
/* Returns the profile's record of `rank`, or NULL. */
const struct lg_rank *lg_profile_find_rank(const struct lg_profile *profile, uint32_t rank);
/* Adds the counts and the time of `transfer` to `sum`. */
void lg_transfer_add(struct lg_transfer *sum, const struct lg_transfer *transfer);
/**
 * Extracts one rank from the profile of an MPI job.
 * @param rank An element of `job->job.ranks`.
 * @return A new profile, which the caller destroys. It omits the data that is not kept per thread:
 *     `stats` and `block_profile`.
 */
struct lg_profile *lg_profile_extract_rank(const struct lg_profile *job,
                                           const struct lg_rank *rank);

/* Merging
 *
 * Runs are added one at a time, and their nodes one by one, so that only the nodes of the sum
 * are held in memory. For each run, call the functions from lg_merge_begin_run to
 * lg_merge_add_block_profile in order, as lg_store_merge does. */

struct lg_merge;

/**
 * Creates an empty merge.
 * @param keep_threads If false, threads with the same name and process name are combined. Threads
 *     of different ranks never are.
 * @return The merge, which the caller destroys.
 */
struct lg_merge *lg_merge_create(bool keep_threads);
void lg_merge_destroy(struct lg_merge *merge);
LG_DEFINE_GUARD(lg_merge)

/* Adds the run metadata, objects, functions, sites and measures of `profile`. */
void lg_merge_begin_run(struct lg_merge *merge, const struct lg_profile *profile);
/* Call one of these for each of the run's nodes, in index order. `costs` has one element for
 * each of the run's metrics. */
void lg_merge_add_root(struct lg_merge *merge, const struct lg_thread *thread);
void lg_merge_add_node(struct lg_merge *merge, const struct lg_node *node, const uint64_t *costs);
/* Adds the statistics, job data and losses of `profile`. */
void lg_merge_end_run(struct lg_merge *merge, const struct lg_profile *profile);
/* Adds the blocks, paths and values of `profile`. Fails if they are from a different build than
 * those of an earlier run. */
[[nodiscard]] struct lg_error *lg_merge_add_block_profile(struct lg_merge *merge,
                                                          const struct lg_profile *profile);
/**
 * Completes the merge. Nothing may be added afterwards.
 * @param average Whether to divide the costs by the number of runs.
 * @return The merged profile, which `merge` owns.
 */
const struct lg_profile *lg_merge_finish(struct lg_merge *merge, bool average);
