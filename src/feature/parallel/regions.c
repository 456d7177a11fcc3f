/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds the counts and times of --region to the profile. */
#include <string.h>

#include "parallel.h"

/* Returns the current value of the thread's clock, which excludes the probes' overhead. */
static uint64_t read_thread_clock(struct parallel *parallel, const struct lg_thread_record *thread)
{
    const struct lg_stack *stack =
        lg_arena_get(parallel->context->arena, LG_ARRAY_STACKS, thread->native_stack);
    uint64_t last_ns = LG_SHARED(stack->last_ns);
    return LG_SHARED(stack->clock_ns) +
           (LG_MAX(clamp_end_time(parallel, thread->ended_ns), last_ns) - last_ns);
}

/* An open region counts with its time so far. If its thread ends before the stop function is
 * called, that time is subtracted again, as it measures the rest of the thread. */
static void drain_thread_regions(struct parallel *parallel, uint32_t index, uint32_t profile_thread,
                                 const struct lg_caller_record *caller)
{
    const struct lg_feature_context *context = parallel->context;
    const struct lg_thread_record *thread = lg_arena_get(context->arena, LG_ARRAY_THREADS, index);
    struct thread_regions *drained = &parallel->regions.items[index];
    bool is_final = lg_collector_get_drain(context->collector).is_final ||
                    lg_collector_is_thread_finished(context->collector, index);
    for (uint32_t i = 0; i < parallel->options->regions.count; i++) {
        const struct lg_region_record *record = &caller->regions[i];
        uint64_t total_ns = LG_SHARED(record->total_ns);
        uint64_t clock_ns = read_thread_clock(parallel, thread);
        bool is_open = LG_SHARED(record->raw_start_ns);
        bool is_unfinished = is_final && is_open && !LG_SHARED(record->stop.frame);
        bool is_abandoned = is_unfinished && thread->ended_ns;
        if (is_open && !is_abandoned)
            total_ns += clock_ns - LG_MIN(clock_ns, LG_SHARED(record->start_ns));
        struct lg_region region = {.name = parallel->options->regions.items[i].name,
                                   .thread = profile_thread,
                                   .flags = is_unfinished ? LG_FUNCTION_TIME_INEXACT : 0};
        lg_add_delta(&region.calls, &drained->calls[i], LG_SHARED(record->calls));
        if (is_abandoned)
            region.total_ns = total_ns - drained->total_ns[i]; /* modulo 2^64 */
        else
            lg_add_delta(&region.total_ns, &drained->total_ns[i], total_ns);
        lg_record_loss(context->registry, LG_LOSS_UNFINISHED_REGIONS, is_unfinished);
        if (drained->calls[i])
            lg_profile_add_region(context->profile, region);
    }
}

void parallel_drain_regions(struct parallel *parallel)
{
    const struct lg_collector *collector = parallel->context->collector;
    uint32_t thread_count = lg_collector_get_drain(collector).thread_count;
    for (uint32_t index = 1; index < thread_count; index++) {
        LG_GROW_TO_INDEX(&parallel->regions, index);
        struct lg_caller_record *caller = lg_shared_array_get(&parallel->reader.callers, index);
        uint32_t profile_thread = lg_collector_find_thread(collector, index);
        if (profile_thread != LG_NONE)
            drain_thread_regions(parallel, index, profile_thread, caller);
        if (lg_collector_is_thread_finished(collector, index)) {
            memset(caller, 0, sizeof(*caller));
            parallel->regions.items[index] = (struct thread_regions){};
        }
    }
}
