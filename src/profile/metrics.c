/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static const struct lg_metric_info base_metrics[LG_BASE_METRIC_COUNT] = {
    [LG_CALLS] = {"calls", "calls", "calls", LG_UNIT_CALLS, false, LG_CALLS},
    [LG_TOTAL_NS] = {"total_ns", "total", "time", LG_UNIT_NS, true, LG_SELF_NS},
    [LG_SELF_NS] = {"self_ns", "self", "time", LG_UNIT_NS, false, LG_SELF_NS},
    [LG_RAW_TOTAL_NS] = {"raw_total_ns", nullptr, "raw time", LG_UNIT_NS, true, LG_RAW_SELF_NS},
    [LG_RAW_SELF_NS] = {"raw_self_ns", nullptr, "raw time", LG_UNIT_NS, false, LG_RAW_SELF_NS},
};

const struct lg_measure lg_measures[LG_MEASURE_COUNT] = {
    [LG_SAMPLES] = {"total_samples", "self_samples", "samples", "stack samples", LG_UNIT_SAMPLES},
    [LG_CPU_NS] = {"cpu_ns", "self_cpu_ns", "cpu", "time on a CPU", LG_UNIT_NS},
    [LG_BLOCKED_NS] = {"blocked_ns", "self_blocked_ns", "blocked", "time asleep or stopped",
                       LG_UNIT_NS},
    [LG_RUNQUEUE_NS] = {"runqueue_ns", "self_runqueue_ns", "runqueue", "time waiting for a CPU",
                        LG_UNIT_NS},
    [LG_ALLOCATIONS] = {"allocations", "self_allocations", "allocs", "heap allocations",
                        LG_UNIT_EVENTS},
    [LG_ALLOCATED_BYTES] = {"allocated_bytes", "self_allocated_bytes", "allocated",
                            "heap bytes allocated", LG_UNIT_BYTES},
    [LG_FREED_BYTES] = {"freed_bytes", "self_freed_bytes", "freed", "heap bytes freed",
                        LG_UNIT_BYTES},
    [LG_PEAK_GROWTH_BYTES] = {"peak_growth_bytes", "self_peak_growth_bytes", "peak",
                              "growth of peak resident memory", LG_UNIT_BYTES},
    [LG_ENERGY_UJ] = {"energy_uj", "self_energy_uj", "energy", "estimated energy",
                      LG_UNIT_MICROJOULES},
    [LG_SENT_BYTES] = {"sent_bytes", "self_sent_bytes", "sent", "bytes sent by MPI", LG_UNIT_BYTES},
    [LG_RECEIVED_BYTES] = {"received_bytes", "self_received_bytes", "received",
                           "bytes received by MPI", LG_UNIT_BYTES},
};

void lg_metrics_init(struct lg_profile *profile)
{
    for (size_t metric = 0; metric < LG_BASE_METRIC_COUNT; metric++)
        LG_PUSH(&profile->metrics, base_metrics[metric]);
    profile->selected_metric = LG_TOTAL_NS;
}

void lg_metrics_clear(struct lg_profile *profile)
{
    free(profile->measures.items);
    free(profile->metrics.items);
    for (size_t i = 0; i < LG_ARRAY_SIZE(profile->measure_costs); i++)
        free(profile->measure_costs[i].items);
}

enum lg_metric lg_profile_find_metric(const struct lg_profile *profile, const char *name)
{
    for (enum lg_metric metric = 0; metric < profile->metrics.count; metric++)
        if (strcmp(profile->metrics.items[metric].name, name) == 0)
            return metric;
    return LG_NONE;
}

enum lg_metric lg_profile_find_samples_metric(const struct lg_profile *profile)
{
    enum lg_metric total = lg_profile_find_metric(profile, lg_measures[LG_SAMPLES].name);
    return total != LG_NONE && profile->metrics.items[total].inclusive ? total : LG_NONE;
}

struct lg_error *lg_profile_select_metric(struct lg_profile *profile, const char *name)
{
    if (!name)
        return nullptr;
    LG_AUTO_FREE char *choices = lg_copy_string("");
    for (enum lg_metric total = LG_TOTAL_NS; total < profile->metrics.count; total += 2) {
        const struct lg_metric_info *info = &profile->metrics.items[total];
        if (!strcmp(name, info->name) || !strcmp(name, info[1].name) ||
            (info->heading && !strcmp(name, info->heading))) {
            profile->selected_metric = total;
            return nullptr;
        }
        LG_AUTO_FREE char *previous_choices = choices;
        choices = lg_format_string("%s %s", previous_choices, info->name);
    }
    return lg_error_set_hint(lg_error_create_usage("this run has no metric '%s'", name),
                             "record it with -e, or choose from:%s", choices);
}

enum lg_metric lg_profile_add_measure(struct lg_profile *profile, struct lg_measure measure)
{
    enum lg_metric total = lg_profile_find_metric(profile, measure.name);
    if (total != LG_NONE)
        return profile->metrics.items[total].inclusive ? total : LG_NONE;
    if (profile->metrics.count == LG_MAX_METRICS ||
        lg_profile_find_metric(profile, measure.self_name) != LG_NONE)
        return LG_NONE;
    measure.name = lg_profile_intern_string(profile, measure.name);
    measure.self_name = lg_profile_intern_string(profile, measure.self_name);
    measure.heading = lg_profile_intern_string(profile, measure.heading);
    measure.summary = lg_profile_intern_string(profile, measure.summary);
    LG_PUSH(&profile->measures, measure);

    total = profile->metrics.count;
    struct lg_metric_info info = {measure.name, measure.heading, measure.summary, measure.unit,
                                  true,         total + 1};
    LG_PUSH(&profile->metrics, info);
    LG_AUTO_FREE char *self_heading = lg_format_string("self %s", measure.heading);
    info.name = measure.self_name;
    info.heading = lg_profile_intern_string(profile, self_heading);
    info.inclusive = false;
    LG_PUSH(&profile->metrics, info);
    if (profile->run.samples_are_primary && total == lg_profile_find_samples_metric(profile))
        profile->selected_metric = total;
    return total;
}

uint64_t *lg_profile_get_cost_pointer(struct lg_profile *profile, uint32_t node,
                                      enum lg_metric metric)
{
    if (metric < LG_BASE_METRIC_COUNT)
        return &profile->nodes.items[node].costs[metric];
    lg_u64_vector *costs = &profile->measure_costs[metric - LG_BASE_METRIC_COUNT];
    while (costs->count <= node)
        LG_PUSH(costs, 0);
    return &costs->items[node];
}

void lg_profile_read_costs(const struct lg_profile *profile, uint32_t node, uint64_t *costs)
{
    memcpy(costs, profile->nodes.items[node].costs, sizeof(profile->nodes.items->costs));
    for (size_t metric = LG_BASE_METRIC_COUNT; metric < profile->metrics.count; metric++) {
        const lg_u64_vector *measure_costs = &profile->measure_costs[metric - LG_BASE_METRIC_COUNT];
        costs[metric] = node < measure_costs->count ? measure_costs->items[node] : 0;
    }
}

void lg_profile_add_costs(struct lg_profile *profile, uint32_t node, const uint64_t *costs)
{
    for (enum lg_metric metric = 0; metric < profile->metrics.count; metric++)
        if (costs[metric])
            *lg_profile_get_cost_pointer(profile, node, metric) += costs[metric];
}
