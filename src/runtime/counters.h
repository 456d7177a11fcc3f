/* SPDX-License-Identifier: BSD-2-Clause */
/* Accounts for the -e counters at the same points as for a stack's clock. */
#pragma once

#include "common.h"

/* Adds the thread's counter deltas since the previous event to its stack, and to the self values of
 * `node_index` unless that is 0. */
LG_SUBPROGRAM int lg_account_counters(struct lg_thread_record *thread, uint32_t node_index)
{
    struct lg_counter_values *values = thread ? lg_get_counter_values(thread->index) : nullptr;
    uint64_t *totals = values ? lg_get_stack_counters(thread->stack) : nullptr;
    struct lg_node_counter *node_counters = lg_get_node_counters(node_index);
    uint32_t count = LG_COUNTER_COUNT;
    for (uint32_t counter = 0;
         totals && node_counters && counter < count && counter < LG_MAX_COUNTERS; counter++) {
        uint64_t delta = lg_compute_delta(values->accounted[counter], values->current[counter]);
        values->accounted[counter] = values->current[counter];
        totals[counter] += delta;
        if (delta && node_index)
            LG_ACCUMULATE(node_counters[counter].self, delta);
    }
    return 0;
}

LG_SUBPROGRAM int lg_start_frame_counters(uint32_t stack, uint32_t frame)
{
    const uint64_t *totals = lg_get_stack_counters(stack);
    uint64_t *starts = lg_get_frame_counters(frame);
    uint32_t count = LG_COUNTER_COUNT;
    for (uint32_t counter = 0; totals && starts && counter < count && counter < LG_MAX_COUNTERS;
         counter++)
        starts[counter] = totals[counter];
    return 0;
}

LG_SUBPROGRAM int lg_stop_frame_counters(uint32_t stack, uint32_t frame, uint32_t node_index)
{
    const uint64_t *totals = lg_get_stack_counters(stack), *starts = lg_get_frame_counters(frame);
    struct lg_node_counter *node_counters =
        totals && starts ? lg_get_node_counters(node_index) : nullptr;
    uint32_t count = LG_COUNTER_COUNT;
    for (uint32_t counter = 0; node_counters && counter < count && counter < LG_MAX_COUNTERS;
         counter++)
        LG_ACCUMULATE(node_counters[counter].total, totals[counter] - starts[counter]);
    return 0;
}

#define LG_IF_COUNTERS(call) (LG_COUNTER_COUNT ? (void)(call) : (void)0)
