/* SPDX-License-Identifier: BSD-2-Clause */
/* The runtime is the code that runs when a probe fires. It executes the probe's actions, keeps a
 * shadow stack for each thread, fiber and goroutine, and accumulates a calling-context tree in the
 * records of abi/records.h. It is freestanding C, and knows neither how a probe fires nor where
 * the records are stored. This header is its whole contract with an engine.
 *
 * An engine defines these macros, includes this header, defines the functions that it declares, and
 * compiles the headers of src/runtime/ into its own code:
 *
 *   LG_SUBPROGRAM       The specifiers of the runtime's out-of-line functions. The BPF verifier
 *                       checks each one separately, so each tests its pointer parameters for NULL.
 *   LG_LOOP(max_count, callback, context)
 *                       Calls callback(index, context) until it returns LG_LOOP_BREAK, at most
 *                       max_count times. Callbacks name all parameters, as BTF requires.
 *   LG_ATOMIC_COUNTERS  1 to add to call counts, times and statistics atomically. 0 requires that
 *                       only one thread at a time writes to a node or a statistics record. Pools
 *                       and drop counts are always updated atomically.
 *   LG_COUNTER_COUNT    The number of -e counters in use, which may be 0. It need not be a
 *                       constant.
 *
 * calls.h and stacks.h define the out-of-line functions, so exactly one translation unit includes
 * each. actions.h and threads.h define the entry points that are declared at the end of this file.
 */
#pragma once

#include "abi/records.h"

/* A call costs about as much as the body of these functions, so the common path of a hit makes
 * none. Loops and rare cases are in LG_SUBPROGRAM functions. */
#define LG_ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    LG_LOOP_CONTINUE,
    LG_LOOP_BREAK
};

/* Supplied by the engine: records. The engine owns them and zeroes them before their first use.
 * Each function returns NULL if its index is out of range. Index 0 must be in range. */

static inline struct lg_control *lg_get_control(void);
static inline struct lg_action *lg_get_action(uint32_t index);
static inline struct lg_function_record *lg_get_function(uint32_t index);
static inline struct lg_node_record *lg_get_node(uint32_t index);
static inline struct lg_frame *lg_get_frame(uint32_t index);
static inline struct lg_stack *lg_get_stack(uint32_t index);
static inline struct lg_stats_record *lg_get_stats(uint32_t index);
static inline struct lg_trace_record *lg_get_trace_record(uint32_t index);
/** Returns an element of the array that holds the free lists of all pools: see lg_pool. */
static inline uint64_t *lg_get_free_list_next(uint32_t index);

/* Supplied by the engine: the calling thread's clock, memory and signal stack. */

/** Returns CLOCK_MONOTONIC in nanoseconds. */
static inline uint64_t lg_read_clock_ns(void);

/**
 * Copies `size` bytes from `address` in the traced process. Must neither fault nor block.
 * @return true on success. On failure, `buffer` is zeroed.
 */
static inline bool lg_read_memory(void *buffer, uint32_t size, uint64_t address);

/** Returns false only if `address` is certainly unmapped. Called after a read of it has failed. */
static inline bool lg_may_be_mapped(uint64_t address);

struct lg_signal_stack {
    uint64_t start, size;
    bool auto_disarms; /* SS_AUTODISARM */
};

/** Returns what sigaltstack reports for the calling thread. The size is 0 if it is disabled. */
static inline struct lg_signal_stack lg_get_signal_stack(void);

/* Supplied by the engine: the map from keys to the shadow stacks of goroutines and parked fibers.
 * All threads share it. */

/** Returns the index of the stack that has `key`, or 0 if there is none. */
static inline uint32_t lg_stack_map_lookup(const struct lg_stack_key *key);
/** Adds or replaces the entry for `key`. Returns false if the map is full. */
static inline bool lg_stack_map_insert(const struct lg_stack_key *key, uint32_t stack_index);
static inline void lg_stack_map_delete(const struct lg_stack_key *key);

/* Supplied by the engine: the -e counters. These are called only if LG_COUNTER_COUNT is not 0. */

/** Sets thread->event.now_ns and the thread's current counter values, as of the same instant. */
static inline void lg_read_counters(struct lg_thread_record *thread);
/** Sets the counter values of a forked thread that has not run yet, as of its event.now_ns. */
static inline void lg_init_child_counters(struct lg_thread_record *child);
static inline struct lg_counter_values *lg_get_counter_values(uint32_t thread_index);
/* These three return an array of LG_COUNTER_COUNT elements. */
static inline struct lg_node_counter *lg_get_node_counters(uint32_t node_index);
static inline uint64_t *lg_get_frame_counters(uint32_t frame_index);
static inline uint64_t *lg_get_stack_counters(uint32_t stack_index);

/* Supplied by the engine: feature hooks, which may be empty. thread->event holds the time of the
 * hit, and the address and key of the action's frame. */

/** Called before an entry action opens a call of the function at `start_address`. */
static inline void lg_on_function_entry(struct lg_thread_record *thread,
                                        const struct lg_action *action, uint64_t start_address);

/**
 * Executes an action of kind LG_ACTION_LOAD or later, which the runtime does not handle itself.
 * @param action_index the index of `action`, as passed to lg_get_action
 * @param value the value of the operand, converted to action->operand_type
 */
static inline void lg_execute_feature_action(struct lg_thread_record *thread,
                                             const struct lg_action *action, uint32_t action_index,
                                             uint64_t value);

/* Called by the engine when a probe fires, once it has filled thread->registers (actions.h). */

/**
 * Selects the shadow stack that a hit belongs to, and stores its index in thread->stack.
 * @param action the first action of the probe
 * @return the stack, or NULL if the thread has none. That is counted as LG_DROP_THREAD.
 */
LG_ALWAYS_INLINE struct lg_stack *lg_select_stack(struct lg_thread_record *thread,
                                                  const struct lg_action *action);

/**
 * Executes the actions of one probe as one update of `stack`, and records the cost of the hit.
 * @param stack the result of lg_select_stack
 * @param action the probe's first action, whose index is `first_index`
 * @param action_count at most LG_MAX_ACTIONS
 */
LG_ALWAYS_INLINE void lg_execute_actions(struct lg_thread_record *thread, struct lg_stack *stack,
                                         const struct lg_control *control,
                                         const struct lg_action *action, uint32_t first_index,
                                         uint32_t action_count);

/* Called by the engine on thread creation, fork and signal delivery (threads.h). */

/**
 * Allocates the shadow stack and the root node of a zeroed thread record. The engine then publishes
 * the record by setting thread->process.
 */
LG_ALWAYS_INLINE void lg_init_thread(struct lg_thread_record *thread, uint32_t thread_index,
                                     uint32_t process_index);

/**
 * Copies the open frames of `parent` to `child`, which continues inside those calls after a fork.
 * The copies accumulate time, but do not count as calls.
 * @param child an initialized thread that has not run yet, or NULL
 */
LG_ALWAYS_INLINE void lg_handle_fork(const struct lg_thread_record *parent,
                                     struct lg_thread_record *child);

/** Reports that a signal handler is about to interrupt `thread` at stack pointer `sp`. */
LG_ALWAYS_INLINE void lg_handle_signal(const struct lg_thread_record *thread, uint64_t sp);
