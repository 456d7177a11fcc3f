/* SPDX-License-Identifier: BSD-2-Clause */
/* Carries the per-call counters into the profile, beside the times. */
#include <string.h>

#include "state.h"

static constexpr int MAX_READ_ATTEMPTS = 64;

static struct lg_node_counter *get_current_counters(struct lg_collector *collector, uint32_t node)
{
    size_t first = (size_t)node * collector->counter_count;
    return node && first < collector->current_counters.count
               ? &collector->current_counters.items[first]
               : nullptr;
}

void read_node_counters(struct lg_collector *collector, uint32_t max_index)
{
    if (!collector->counter_count)
        return;
    LG_GROW_TO_INDEX(&collector->current_counters, (max_index + 1) * collector->counter_count - 1);
    LG_GROW_TO_INDEX(&collector->added_counters, collector->current_counters.count - 1);
    for (uint32_t node = 1; node <= max_index; node++) {
        const struct lg_node_counter *shared = get_record(collector, LG_ARRAY_NODE_COUNTERS, node);
        struct lg_node_counter *current = get_current_counters(collector, node);
        for (uint32_t counter = 0; counter < collector->counter_count; counter++)
            current[counter] = (struct lg_node_counter){LG_SHARED(shared[counter].total),
                                                        LG_SHARED(shared[counter].self)};
    }
}

static bool read_thread_counters(const struct lg_thread_counters *shared,
                                 struct lg_thread_counters *copy)
{
    for (int attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
        uint64_t sequence = LG_SHARED(shared->sequence);
        LG_BARRIER();
        *copy = *shared;
        LG_BARRIER();
        if (sequence % 2 == 0 && sequence == LG_SHARED(shared->sequence))
            return true;
    }
    return false;
}

void read_stack_counters(struct lg_collector *collector, uint32_t index, uint64_t end_ns,
                         struct stack_counters *result)
{
    const struct lg_counter_layout *layout = &collector->config.counters->layout;
    const struct lg_stack *stack = get_record(collector, LG_ARRAY_STACKS, index);
    uint32_t thread_index = LG_SHARED(stack->thread);
    *result = (struct stack_counters){};
    memcpy(result->at_last_event, get_record(collector, LG_ARRAY_STACK_COUNTERS, index),
           layout->count * sizeof(uint64_t));
    struct lg_thread_counters counters;
    if (!thread_index || end_ns < LG_SHARED(stack->last_ns) ||
        !read_thread_counters(get_record(collector, LG_ARRAY_THREAD_COUNTERS, thread_index),
                              &counters) ||
        counters.goroutine_stack)
        return;
    const struct lg_thread_record *thread = get_record(collector, LG_ARRAY_THREADS, thread_index);
    for (uint32_t counter = 0; counter < layout->count; counter++) {
        uint64_t value =
            layout->sources[counter] <= LG_SOURCE_RUNQUEUE
                ? lg_scheduler_times_read(&counters.scheduler_times, layout->sources[counter],
                                          end_ns, thread->overhead_ns)
                : LG_MAX(counters.polled[counter], counters.values.current[counter]);
        result->pending[counter] = lg_compute_delta(counters.values.accounted[counter], value);
    }
}

void add_open_counters(struct lg_collector *collector, const struct stack_counters *stack,
                       uint32_t frame_index, const struct lg_frame *frame, bool is_surely_open)
{
    uint32_t count = collector->counter_count;
    struct lg_node_counter *current = get_current_counters(collector, frame->node);
    if (!current)
        return;
    uint64_t start_values[LG_MAX_COUNTERS];
    memcpy(start_values, get_record(collector, LG_ARRAY_FRAME_COUNTERS, frame_index),
           count * sizeof(*start_values));
    LG_BARRIER();
    const struct lg_frame *shared = get_record(collector, LG_ARRAY_FRAMES, frame_index);
    if (LG_SHARED(shared->raw_start_ns) != frame->raw_start_ns)
        return;
    for (uint32_t counter = 0; counter < count; counter++)
        current[counter].total += lg_compute_delta(
            start_values[counter],
            stack->at_last_event[counter] + (is_surely_open ? stack->pending[counter] : 0));
}

void add_pending_counters(struct lg_collector *collector, const struct stack_counters *stack,
                          uint32_t node)
{
    struct lg_node_counter *current = get_current_counters(collector, node);
    for (uint32_t counter = 0; current && counter < collector->counter_count; counter++)
        current[counter].self += stack->pending[counter];
}

void add_counters_to_profile(struct lg_collector *collector, uint32_t node, uint32_t profile_index)
{
    const struct lg_node_counter *current = get_current_counters(collector, node);
    for (uint32_t counter = 0; current && counter < collector->counter_count; counter++) {
        struct lg_node_counter *added =
            &collector->added_counters.items[node * collector->counter_count + counter];
        enum lg_metric total = collector->config.counters->metrics[counter];
        lg_add_delta(lg_profile_get_cost_pointer(collector->config.profile, profile_index, total),
                     &added->total, current[counter].total);
        lg_add_delta(
            lg_profile_get_cost_pointer(collector->config.profile, profile_index, total + 1),
            &added->self, current[counter].self);
    }
}

void reset_node_counters(struct lg_collector *collector, uint32_t node)
{
    for (uint32_t counter = 0;
         get_current_counters(collector, node) && counter < collector->counter_count; counter++)
        collector->added_counters.items[node * collector->counter_count + counter] =
            (struct lg_node_counter){};
}
