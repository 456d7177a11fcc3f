/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps of a drain, and the totals that belong to no node. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

static constexpr uint64_t MAX_VISITS_PER_FRAME = 4;

struct lg_collector *lg_collector_create(const struct lg_collector_config *config)
{
    struct lg_collector *collector = LG_NEW(struct lg_collector, 1);
    *collector = (struct lg_collector){.config = *config,
                                       .counter_count = config->counters->layout.count,
                                       .drain_count = 1,
                                       .next_call_number = 1};
    return collector;
}

void lg_collector_destroy(struct lg_collector *collector)
{
    if (!collector)
        return;
    free(collector->nodes.items);
    free(collector->threads.items);
    free(collector->finished_processes.items);
    free(collector->stats.items);
    free(collector->current_counters.items);
    free(collector->added_counters.items);
    free(collector->open_until_ns.items);
    free(collector->thread_end_ns.items);
    free(collector->trace_threads.items);
    lg_map_clear(&collector->aggregate_threads);
    free(collector);
}

struct lg_drain lg_collector_get_drain(const struct lg_collector *collector)
{
    return (struct lg_drain){collector->now_ns, collector->is_final, collector->nodes.count,
                             collector->threads.count, collector->finished_processes.count};
}

static void drain_threads(struct lg_collector *collector)
{
    struct lg_run *run = &collector->config.profile->run;
    for (uint32_t index = 1; index < collector->threads.count; index++) {
        struct thread_state *state = &collector->threads.items[index];
        const struct lg_thread_record *record = get_record(collector, LG_ARRAY_THREADS, index);
        lg_add_delta(&run->probe_hits, &state->hits, LG_SHARED(record->hits));
        lg_add_delta(&run->stepped_hits, &state->stepped_hits, LG_SHARED(record->stepped_hits));
        lg_add_delta(&run->overhead_ns, &state->overhead_ns, LG_SHARED(record->overhead_ns));
        struct lg_thread *thread =
            state->profile_index_plus_one
                ? &collector->config.profile->threads.items[state->profile_index_plus_one - 1]
                : nullptr;
        if (!thread || !thread->tid)
            continue;
        collector->thread_end_ns.items[state->profile_index_plus_one - 1] = record->ended_ns;
        char name[LG_NAME_SIZE + 1] = "";
        memcpy(name, record->name, LG_NAME_SIZE);
        if (strcmp(name, thread->name) != 0)
            thread->name = lg_profile_intern_string(collector->config.profile, name);
    }
}

static void drain_losses(struct lg_collector *collector)
{
    for (enum lg_drop drop = 0; drop < LG_DROP_REASON_COUNT; drop++) {
        uint64_t count = 0;
        lg_add_delta(&count, &collector->drops[drop],
                     LG_SHARED(collector->config.arena->control->drops[drop]));
        if (drop == LG_DROP_THREAD || drop == LG_DROP_PROCESS || drop == LG_DROP_STACK)
            lg_record_missed_calls(collector->config.registry, nullptr, (enum lg_loss_kind)drop,
                                   count);
        else
            lg_record_loss(collector->config.registry, (enum lg_loss_kind)drop, count);
    }
    for (uint32_t id = LG_FIRST_FUNCTION_ID;
         id < lg_registry_get_functions(collector->config.registry)->count; id++) {
        const struct lg_function_record *record = get_record(collector, LG_ARRAY_FUNCTIONS, id);
        if (record->lost_calls || record->lost_time)
            collector->config.profile->functions
                .items
                    [lg_registry_get_functions(collector->config.registry)->items[id].profile_index]
                .flags |= record->lost_calls ? LG_FUNCTION_CALLS_INEXACT : LG_FUNCTION_TIME_INEXACT;
    }
}

/* Probes cost CPU time, so the subtracted cost is compared with cpu_ns where that is recorded. Time
 * off the CPU would hide that most of cpu_ns is calibration error. */
static void mark_rough_times(struct lg_profile *profile)
{
    LG_AUTO_FREE int64_t *surplus_ns = LG_NEW(int64_t, profile->functions.count);
    enum lg_metric cpu = lg_profile_find_metric(profile, lg_measures[LG_CPU_NS].name);
    for (uint32_t index = 0; index < profile->nodes.count; index++) {
        const struct lg_node *node = &profile->nodes.items[index];
        uint64_t remaining_ns =
            *lg_profile_get_cost_pointer(profile, index, cpu == LG_NONE ? LG_TOTAL_NS : cpu);
        if (node->function != LG_NONE)
            surplus_ns[node->function] +=
                (int64_t)(node->costs[LG_RAW_TOTAL_NS] - node->costs[LG_TOTAL_NS] - remaining_ns);
    }
    for (uint32_t index = 0; index < profile->functions.count; index++) {
        uint32_t *flags = &profile->functions.items[index].flags;
        *flags = (*flags & ~(uint32_t)LG_FUNCTION_TIME_ROUGH) |
                 (surplus_ns[index] > 0 ? LG_FUNCTION_TIME_ROUGH : 0);
    }
}

void lg_collector_begin_drain(struct lg_collector *collector)
{
    const struct lg_collector_config *config = &collector->config;
    collector->drain_count++;
    collector->is_final = config->scope->stop_ns;
    collector->now_ns = collector->is_final ? config->scope->stop_ns : lg_get_monotonic_ns();
    collector->remaining_frame_visits =
        MAX_VISITS_PER_FRAME * config->arena->arrays[LG_ARRAY_FRAMES].capacity;
    find_finished(collector);
    /* A call that ends between these two is missed in this drain, rather than counted twice. */
    read_nodes(collector);
    add_open_calls(collector);
    add_nodes_to_profile(collector);
}

void lg_collector_end_drain(struct lg_collector *collector)
{
    drain_stats(collector);
    drain_threads(collector);
    drain_trace(collector);
    mark_uncertain_callers(collector);
    drain_losses(collector);
    mark_rough_times(collector->config.profile);
    if (!collector->is_final)
        free_finished(collector);
    collector->config.profile->run.duration_ns =
        collector->now_ns - collector->config.scope->start_ns;
}
