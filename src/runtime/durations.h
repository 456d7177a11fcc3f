/* SPDX-License-Identifier: BSD-2-Clause */
/* Records individual calls: duration statistics for each function, and --trace records. */
#pragma once

#include "common.h"

static inline void lg_update_maximum(uint64_t *field, uint64_t value)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        uint64_t old = LG_SHARED(*field);
        if (old >= value || __sync_val_compare_and_swap(field, old, value) == old)
            return;
    }
}

LG_SUBPROGRAM int lg_record_extreme_duration(uint32_t stats_index, uint64_t ns,
                                             uint64_t raw_start_ns, uint32_t node_index)
{
    struct lg_stats_record *stats = lg_get_stats(stats_index);
    if (!stats)
        return 0;
    lg_update_maximum(&stats->inverted_min_ns, ~ns);
    lg_update_maximum(&stats->max_ns, ns);
    /* A probe cannot block, so if another thread is updating the list, this call is left out. */
    struct lg_slow_record call = {ns, raw_start_ns, node_index};
    uint64_t sequence = LG_SHARED(stats->slow_sequence) & ~UINT64_C(1);
    if (__sync_val_compare_and_swap(&stats->slow_sequence, sequence, sequence + 1) != sequence)
        return 0;
    /* Inserts the call into the list, which is in descending order, and discards the last entry. */
    for (int i = 0; i < LG_SLOW_RECORDS; i++) {
        struct lg_slow_record stored = stats->slowest[i];
        if (call.duration_ns > stored.duration_ns) {
            stats->slowest[i] = call;
            call = stored;
        }
    }
    LG_BARRIER();
    LG_ATOMIC_ADD(stats->slow_sequence, 1);
    return 0;
}

LG_SUBPROGRAM uint32_t lg_create_stats(uint32_t function_index)
{
    struct lg_function_record *function = lg_get_function(function_index);
    uint32_t index = lg_pool_alloc(LG_POOL_STATS);
    if (!function || !index)
        return 0;
    uint32_t existing_index = __sync_val_compare_and_swap(&function->stats, 0, index);
    return existing_index ? existing_index : index;
}

LG_ALWAYS_INLINE void lg_record_duration(uint32_t function_index, uint64_t ns,
                                         uint64_t raw_start_ns, uint32_t node_index)
{
    struct lg_function_record *function = lg_get_function(function_index);
    if (!function)
        return;
    uint32_t index = function->stats ? function->stats : lg_create_stats(function_index);
    struct lg_stats_record *stats = index ? lg_get_stats(index) : nullptr;
    if (!stats) {
        lg_count_drop(LG_DROP_STATS);
        return;
    }
    uint64_t low = ns & ((1 << LG_SQUARE_SPLIT) - 1), high = ns >> LG_SQUARE_SPLIT;
    LG_ACCUMULATE(stats->sum_ns, ns);
    LG_ACCUMULATE(stats->low_squares, low * low);
    if (high) {
        LG_ACCUMULATE(stats->products, low * high);
        LG_ACCUMULATE(stats->high_squares, high * high);
    }
    /* The verifier loses the bound that lg_get_bucket_index applies, unless the test is
     * repeated. */
    uint64_t bucket = lg_get_bucket_index(ns);
    __asm__ volatile("" : "+r"(bucket));
    if (bucket < LG_BUCKET_COUNT)
        LG_ACCUMULATE(stats->buckets[bucket], 1);
    if (~ns > stats->inverted_min_ns || ns > stats->slowest[LG_SLOW_RECORDS - 1].duration_ns)
        lg_record_extreme_duration(index, ns, raw_start_ns, node_index);
}

static inline struct lg_trace_record *lg_get_trace_slot(uint32_t number)
{
    const struct lg_control *control = lg_get_control();
    uint32_t capacity = control ? control->trace_capacity : 0;
    return capacity ? lg_get_trace_record(number % capacity) : nullptr;
}

/* Returns the call's number, or 0 if the call is not recorded. */
LG_SUBPROGRAM uint32_t lg_record_trace_entry(struct lg_thread_record *thread, uint32_t depth)
{
    struct lg_control *control = lg_get_control();
    if (!thread || !control)
        return 0;
    uint64_t number = __sync_fetch_and_add(&control->traced_calls, 1) + 1;
    struct lg_trace_record *record = lg_get_trace_slot((uint32_t)number);
    if (!record || (number > control->trace_capacity && !control->trace_keeps_last))
        return 0;
    const struct lg_event *event = &thread->event;
    *record = (struct lg_trace_record){
        .raw_start_ns = event->now_ns,
        .raw_end_ns = event->flags & LG_UNTIMED ? event->now_ns : 0,
        .number = (uint32_t)number,
        .function = event->function,
        .root = thread->root,
        .stack = thread->stack == thread->initial_stack ? 0 : thread->stack,
        .depth = depth,
    };
    return (uint32_t)number;
}

LG_SUBPROGRAM int lg_record_trace_exit(uint32_t number, uint64_t raw_end_ns)
{
    struct lg_trace_record *record = number ? lg_get_trace_slot(number) : nullptr;
    if (record && record->number == number)
        record->raw_end_ns = raw_end_ns;
    return 0;
}
