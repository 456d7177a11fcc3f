/* SPDX-License-Identifier: BSD-2-Clause */
/* Carries the records of single calls into the profile: statistics, and the timeline. */
#include <string.h>

#include "state.h"

static_assert(LG_MAX_SLOW_CALLS == LG_SLOW_RECORDS, "the profile keeps what the probes do");

static uint64_t get_run_time_ns(const struct lg_collector *collector, uint64_t raw_ns)
{
    return raw_ns > collector->config.scope->start_ns ? raw_ns - collector->config.scope->start_ns
                                                      : 0;
}

/* A call's node may have been recycled since, so one that is known already keeps its profile node.
 */
static void update_slowest(struct lg_collector *collector, const struct lg_stats_record *current,
                           struct lg_slow_call *known)
{
    struct lg_slow_call calls[LG_MAX_SLOW_CALLS] = {};
    for (size_t i = 0; i < LG_MAX_SLOW_CALLS && current->slowest[i].duration_ns; i++) {
        calls[i] = (struct lg_slow_call){
            current->slowest[i].duration_ns,
            get_run_time_ns(collector, current->slowest[i].raw_start_ns), LG_NONE};
        for (size_t k = 0; k < LG_MAX_SLOW_CALLS; k++)
            if (known[k].duration_ns == calls[i].duration_ns &&
                known[k].start_ns == calls[i].start_ns)
                calls[i].node = known[k].node;
        if (calls[i].node == LG_NONE)
            calls[i].node = lg_collector_intern_node(collector, (uint32_t)current->slowest[i].node);
        if (calls[i].node == LG_NONE)
            return;
    }
    memcpy(known, calls, sizeof(calls));
}

/* Sums may wrap around; their differences are still right. */
static void add_deltas(struct lg_stats *stats, const struct lg_stats_record *current,
                       const struct lg_stats_record *previous)
{
    const double split = 1 << LG_SQUARE_SPLIT;
    for (size_t bucket = 0; bucket < LG_BUCKET_COUNT; bucket++) {
        uint32_t calls = current->buckets[bucket] - previous->buckets[bucket];
        stats->buckets[bucket] += calls;
        stats->calls += calls;
    }
    stats->sum_ns += current->sum_ns - previous->sum_ns;
    stats->sum_of_squares +=
        (double)(current->low_squares - previous->low_squares) +
        (double)(current->products - previous->products) * 2 * split +
        (double)(current->high_squares - previous->high_squares) * split * split;
    stats->min_ns = current->inverted_min_ns ? ~current->inverted_min_ns : 0;
    stats->max_ns = current->max_ns;
}

void drain_stats(struct lg_collector *collector)
{
    for (uint32_t id = LG_FIRST_FUNCTION_ID;
         id < lg_registry_get_functions(collector->config.registry)->count; id++) {
        const struct lg_function_record *function = get_record(collector, LG_ARRAY_FUNCTIONS, id);
        uint32_t index = LG_SHARED(function->stats);
        if (!index || index >= collector->config.arena->arrays[LG_ARRAY_STATS].capacity)
            continue;
        LG_GROW_TO_INDEX(&collector->stats, index);
        struct lg_stats_record *previous = &collector->stats.items[index];
        const struct lg_stats_record *shared = get_record(collector, LG_ARRAY_STATS, index);
        if (memcmp(shared, previous, sizeof(*previous)) == 0)
            continue;
        uint64_t sequence = LG_SHARED(shared->slow_sequence);
        LG_BARRIER();
        struct lg_stats_record current = *shared;
        LG_BARRIER();
        struct lg_stats *stats = lg_profile_add_stats(
            collector->config.profile,
            lg_registry_get_functions(collector->config.registry)->items[id].profile_index);
        add_deltas(stats, &current, previous);
        if (sequence % 2 == 0 && sequence == LG_SHARED(shared->slow_sequence))
            update_slowest(collector, &current, stats->slowest);
        else
            current.slow_sequence = 1;
        *previous = current;
    }
}

/* The numbers of the calls that are in the trace array. */
struct call_range {
    uint64_t first, end;
};

static struct call_range get_kept_calls(const struct lg_collector *collector)
{
    const struct lg_capture_options *options = collector->config.options;
    uint64_t count = LG_SHARED(collector->config.arena->control->traced_calls);
    uint64_t kept_count = LG_MIN(count, options->trace_calls);
    uint64_t first = options->trace_keeps_last ? count - kept_count + 1 : 1;
    return (struct call_range){first, first + kept_count};
}

/* Copies the record of call `number`, and returns whether its `slot` still holds that call. */
static bool read_traced_call(const struct lg_collector *collector, uint64_t number, uint32_t *slot,
                             struct lg_trace_record *record)
{
    *slot = (uint32_t)number % collector->config.options->trace_calls;
    const struct lg_trace_record *shared = get_record(collector, LG_ARRAY_TRACE, *slot);
    bool is_current = LG_SHARED(shared->number) == (uint32_t)number;
    LG_BARRIER();
    *record = *shared;
    LG_BARRIER();
    return is_current;
}

static void copy_trace(struct lg_collector *collector, struct call_range calls)
{
    struct lg_profile *profile = collector->config.profile;
    struct lg_registry *registry = collector->config.registry;
    for (uint64_t number = calls.first; number < calls.end; number++) {
        uint32_t slot;
        struct lg_trace_record record;
        if (!read_traced_call(collector, number, &slot, &record) ||
            slot >= collector->trace_threads.count || !collector->trace_threads.items[slot] ||
            !lg_registry_get_function(registry, record.function))
            continue;
        uint32_t thread = collector->trace_threads.items[slot] - 1;
        uint64_t thread_end_ns = collector->thread_end_ns.items[thread], end_ns = record.raw_end_ns;
        if (!end_ns)
            end_ns = thread_end_ns ? LG_MIN(thread_end_ns, collector->now_ns) : collector->now_ns;
        LG_PUSH(&profile->trace,
                (struct lg_traced_call){get_run_time_ns(collector, record.raw_start_ns),
                                        LG_MAX(end_ns, record.raw_start_ns) - record.raw_start_ns,
                                        lg_registry_intern_function(registry, record.function),
                                        thread, record.stack, record.depth, !record.raw_end_ns});
    }
    lg_record_loss(registry, LG_LOSS_CALLS_NOT_IN_TRACE,
                   collector->config.arena->control->traced_calls - profile->trace.count);
}

/* Each drain interns the new calls' threads, before their records are freed. */
void drain_trace(struct lg_collector *collector)
{
    struct call_range calls = get_kept_calls(collector);
    uint64_t number = LG_MAX(calls.first, collector->next_call_number);
    for (collector->next_call_number = calls.end; number < calls.end; number++) {
        uint32_t slot;
        struct lg_trace_record record;
        uint32_t root = read_traced_call(collector, number, &slot, &record)
                            ? lg_collector_intern_node(collector, record.root)
                            : LG_NONE;
        LG_GROW_TO_INDEX(&collector->trace_threads, slot);
        if (root == LG_NONE)
            collector->next_call_number = LG_MIN(collector->next_call_number, number);
        if (root != LG_NONE || collector->config.options->trace_keeps_last)
            collector->trace_threads.items[slot] =
                root == LG_NONE ? 0 : collector->config.profile->nodes.items[root].thread + 1;
    }
    if (collector->is_final)
        copy_trace(collector, calls);
}
