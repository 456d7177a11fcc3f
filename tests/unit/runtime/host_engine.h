/* SPDX-License-Identifier: BSD-2-Clause */
/* An engine for the runtime on the host, with a simulated clock and address space. The including
 * file defines LG_ATOMIC_COUNTERS. */
#pragma once

#include <string.h>

#include "unit.h"

#define LG_COUNTER_COUNT 2
#define LG_SUBPROGRAM [[maybe_unused]] static
#define LG_LOOP(max_count, callback, context)                                                      \
    for (uint32_t iteration = 0;                                                                   \
         iteration < (max_count) && callback(iteration, context) == LG_LOOP_CONTINUE; iteration++)

#include "runtime/actions.h"
#include "runtime/calls.h"
#include "runtime/stacks.h"
#include "runtime/threads.h"

#define FUNCTION_COUNT 6
#define RECORD_COUNT 8192
#define STACK_COUNT 8
#define THREAD_COUNT 3
#define MEMORY_SIZE 0x100000

static struct {
    struct lg_control control;
    struct lg_action actions[THREAD_COUNT];
    struct lg_function_record functions[FUNCTION_COUNT];
    struct lg_stats_record stats[FUNCTION_COUNT + 1];
    struct lg_node_record nodes[RECORD_COUNT];
    struct lg_frame frames[RECORD_COUNT];
    struct lg_stack stacks[STACK_COUNT];
    uint64_t free_list[STACK_COUNT];             /* the runtime frees only stacks */
    struct lg_stack_key stack_keys[STACK_COUNT]; /* the stack map, by stack index */
    struct lg_thread_record threads[THREAD_COUNT];
    struct lg_counter_values counter_values[THREAD_COUNT];
    struct lg_node_counter node_totals[RECORD_COUNT][LG_COUNTER_COUNT];
    uint64_t frame_starts[RECORD_COUNT][LG_COUNTER_COUNT];
    uint64_t stack_totals[STACK_COUNT][LG_COUNTER_COUNT];

    uint64_t now_ns;
    uint64_t memory[MEMORY_SIZE / sizeof(uint64_t)];
    bool is_memory_absent;
    struct lg_signal_stack signal_stack;
    uint64_t last_feature_value;
} engine;

#define GET_ELEMENT(array, index) ((index) < LG_ARRAY_SIZE(array) ? &(array)[index] : nullptr)
#define DEFINE_ACCESSOR(type, name, array)                                                         \
    static inline type *name(uint32_t index)                                                       \
    {                                                                                              \
        return (type *)GET_ELEMENT(engine.array, index);                                           \
    }

DEFINE_ACCESSOR(struct lg_action, lg_get_action, actions)
DEFINE_ACCESSOR(struct lg_function_record, lg_get_function, functions)
DEFINE_ACCESSOR(struct lg_stats_record, lg_get_stats, stats)
DEFINE_ACCESSOR(struct lg_node_record, lg_get_node, nodes)
DEFINE_ACCESSOR(struct lg_frame, lg_get_frame, frames)
DEFINE_ACCESSOR(struct lg_stack, lg_get_stack, stacks)
DEFINE_ACCESSOR(uint64_t, lg_get_free_list_next, free_list)
DEFINE_ACCESSOR(struct lg_counter_values, lg_get_counter_values, counter_values)
DEFINE_ACCESSOR(struct lg_node_counter, lg_get_node_counters, node_totals)
DEFINE_ACCESSOR(uint64_t, lg_get_frame_counters, frame_starts)
DEFINE_ACCESSOR(uint64_t, lg_get_stack_counters, stack_totals)

static inline struct lg_control *lg_get_control(void)
{
    return &engine.control;
}

static inline struct lg_trace_record *lg_get_trace_record(uint32_t)
{
    return nullptr;
}

static inline uint64_t lg_read_clock_ns(void)
{
    return engine.now_ns;
}

static inline bool lg_may_be_mapped(uint64_t address)
{
    return address < MEMORY_SIZE;
}

static inline bool lg_read_memory(void *buffer, uint32_t size, uint64_t address)
{
    if (engine.is_memory_absent || address > MEMORY_SIZE - size) {
        memset(buffer, 0, size);
        return false;
    }
    memcpy(buffer, (const char *)engine.memory + address, size);
    return true;
}

static inline struct lg_signal_stack lg_get_signal_stack(void)
{
    return engine.signal_stack;
}

static inline uint32_t lg_stack_map_lookup(const struct lg_stack_key *key)
{
    for (uint32_t index = 1; index < STACK_COUNT; index++)
        if (memcmp(&engine.stack_keys[index], key, sizeof(*key)) == 0)
            return index;
    return 0;
}

static inline void lg_stack_map_delete(const struct lg_stack_key *key)
{
    engine.stack_keys[lg_stack_map_lookup(key)] = (struct lg_stack_key){};
}

static inline bool lg_stack_map_insert(const struct lg_stack_key *key, uint32_t stack_index)
{
    lg_stack_map_delete(key);
    engine.stack_keys[stack_index] = *key;
    return true;
}

/* Tests set the counter values directly. */
static inline void lg_read_counters(struct lg_thread_record *thread)
{
    thread->event.now_ns = engine.now_ns;
}

static inline void lg_init_child_counters(struct lg_thread_record *)
{
}

static inline void lg_on_function_entry(struct lg_thread_record *, const struct lg_action *,
                                        uint64_t)
{
}

static inline void lg_execute_feature_action(struct lg_thread_record *, const struct lg_action *,
                                             uint32_t, uint64_t value)
{
    engine.last_feature_value = value;
}

static void write_word(uint64_t address, uint64_t value)
{
    engine.memory[address / sizeof(uint64_t)] = value;
}

/* Each thread is in a process of its own. */
static struct lg_thread_record *create_thread(uint32_t index)
{
    struct lg_thread_record *thread = &engine.threads[index];
    lg_init_thread(thread, index, index);
    thread->process = index;
    thread->stack = thread->native_stack;
    return thread;
}

/* Clears all records, and returns thread 1. */
static struct lg_thread_record *reset_engine(uint32_t tree_capacity)
{
    memset(&engine, 0, sizeof(engine));
    engine.control.tree_capacity = tree_capacity;
    engine.control.pools[LG_POOL_NODES].capacity = RECORD_COUNT - 1;
    engine.control.pools[LG_POOL_FRAMES].capacity = RECORD_COUNT - 1;
    engine.control.pools[LG_POOL_STACKS].capacity = STACK_COUNT - 1;
    engine.control.pools[LG_POOL_STATS].capacity = FUNCTION_COUNT;
    return create_thread(1);
}
