/* SPDX-License-Identifier: BSD-2-Clause */
/* The collector's private state, and the steps of a drain. */
#pragma once

#include "collect.h"

struct node_state {
    uint32_t profile_index_plus_one; /* 0 until the node is interned */
    uint32_t visited_drain;          /* the last drain that tried to intern it */
    bool was_read;
    uint64_t current[LG_BASE_METRIC_COUNT]; /* in this drain, with the open calls' time so far */
    uint64_t added[LG_BASE_METRIC_COUNT];   /* to the profile */
};

struct thread_state {
    uint32_t profile_index_plus_one;
    bool is_finished;
    uint64_t hits, stepped_hits, overhead_ns;
};

struct lg_collector {
    struct lg_collector_config config;
    uint32_t counter_count; /* from config.counters */
    uint32_t drain_count;
    uint64_t now_ns;
    bool is_final;
    /* Valid stacks share no frame, so a drain needs few visits to each. The limit ends a cycle. */
    uint64_t remaining_frame_visits;
    /* By record. */
    LG_VECTOR(struct node_state) nodes;
    LG_VECTOR(struct thread_state) threads;
    LG_VECTOR(bool) finished_processes;
    LG_VECTOR(struct lg_stats_record) stats; /* as last read */
    /* By node, and then by counter. */
    LG_VECTOR(struct lg_node_counter) current_counters, added_counters;
    lg_u64_vector open_until_ns;     /* by function id: the last drain that found a call open */
    lg_u64_vector thread_end_ns;     /* by the profile's thread; 0 while it runs */
    struct lg_map aggregate_threads; /* by rank or name: the threads that stand for many */
    uint64_t next_call_number;       /* in the trace */
    lg_u32_vector trace_threads;     /* by trace slot: the profile's thread plus 1 */
    uint64_t drops[LG_DROP_REASON_COUNT];
};

static inline void *get_record(const struct lg_collector *collector, enum lg_array_kind kind,
                               uint32_t index)
{
    return lg_arena_get(collector->config.arena, kind, index);
}

/* Returns a copy, so that a value cannot change between its check and its use. */
static inline struct lg_node_record read_node(const struct lg_collector *collector, uint32_t index)
{
    const struct lg_node_record *shared = get_record(collector, LG_ARRAY_NODES, index);
    /* The other fields are valid once the flags are set. */
    uint32_t flags = LG_SHARED(shared->flags);
    LG_BARRIER();
    struct lg_node_record node = *shared;
    LG_BARRIER();
    node.flags = flags;
    return node;
}

/* A root's `parent` is its thread's record. */
static inline uint32_t get_node_thread(const struct lg_collector *collector,
                                       const struct lg_node_record *node)
{
    const struct lg_node_record *root =
        get_record(collector, LG_ARRAY_NODES, LG_SHARED(node->root));
    return LG_SHARED(root->parent);
}

static inline bool consume_frame_visit(struct lg_collector *collector)
{
    if (!collector->remaining_frame_visits)
        return false;
    collector->remaining_frame_visits--;
    return true;
}

/* reclaim.c: the first before anything is read, and the last after. */
void find_finished(struct lg_collector *collector);
bool is_stack_finished(const struct lg_collector *collector, const struct lg_stack *stack);
void free_finished(struct lg_collector *collector);

/* counters.c: each does for the counters what its caller does for time. */
struct stack_counters {
    uint64_t at_last_event[LG_MAX_COUNTERS];
    uint64_t pending[LG_MAX_COUNTERS]; /* what the stack's thread has added since */
};

void read_node_counters(struct lg_collector *collector, uint32_t max_index);
void read_stack_counters(struct lg_collector *collector, uint32_t index, uint64_t end_ns,
                         struct stack_counters *result);
void add_open_counters(struct lg_collector *collector, const struct stack_counters *stack,
                       uint32_t frame_index, const struct lg_frame *frame, bool is_surely_open);
void add_pending_counters(struct lg_collector *collector, const struct stack_counters *stack,
                          uint32_t node);
void add_counters_to_profile(struct lg_collector *collector, uint32_t node, uint32_t profile_index);
void reset_node_counters(struct lg_collector *collector, uint32_t node);

/* nodes.c */
void read_nodes(struct lg_collector *collector);
void add_nodes_to_profile(struct lg_collector *collector);
/* Returns the object that holds the call instruction of `node`, and stores the address of its last
 * byte in `vaddr`. Returns nullptr if it is unknown. */
struct lg_code_object *find_call_site(const struct lg_collector *collector,
                                      const struct lg_node_record *node, uint64_t *vaddr);

/* open_calls.c: call between read_nodes and add_nodes_to_profile. */
void add_open_calls(struct lg_collector *collector);

/* callers.c: call after add_open_calls. */
void mark_uncertain_callers(struct lg_collector *collector);

/* single_calls.c */
void drain_stats(struct lg_collector *collector);
void drain_trace(struct lg_collector *collector);
