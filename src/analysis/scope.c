/* SPDX-License-Identifier: BSD-2-Clause */
#include "analysis.h"

#include <stdlib.h>

struct lg_snapshot *lg_snapshot_create(const struct lg_profile *profile)
{
    struct lg_snapshot *snapshot = LG_NEW(struct lg_snapshot, 1);
    snapshot->node_count = profile->nodes.count;
    snapshot->metric_count = profile->metrics.count;
    snapshot->costs =
        lg_reallocate(nullptr, snapshot->node_count, snapshot->metric_count * sizeof(uint64_t));
    for (uint32_t node = 0; node < snapshot->node_count; node++)
        lg_profile_read_costs(profile, node,
                              &snapshot->costs[(size_t)node * snapshot->metric_count]);
    return snapshot;
}

void lg_snapshot_destroy(struct lg_snapshot *snapshot)
{
    if (!snapshot)
        return;
    free(snapshot->costs);
    free(snapshot);
}

bool lg_scope_has_thread(const struct lg_scope *scope, uint32_t thread)
{
    const struct lg_thread *owner = &scope->profile->threads.items[thread];
    if (scope->filter_by_rank && (!owner->is_rank || owner->rank != scope->rank))
        return false;
    return (!scope->pid || scope->pid == owner->pid) && (!scope->tid || scope->tid == owner->tid);
}

static uint64_t get_snapshot_cost(const struct lg_snapshot *snapshot, size_t node, size_t metric)
{
    return metric < snapshot->metric_count ? snapshot->costs[node * snapshot->metric_count + metric]
                                           : 0;
}

bool lg_scope_read_costs(const struct lg_scope *scope, uint32_t node,
                         uint64_t costs[LG_MAX_METRICS])
{
    const struct lg_node *source = &scope->profile->nodes.items[node];
    if ((scope->until && node >= scope->until->node_count) ||
        !lg_scope_has_thread(scope, source->thread))
        return false;
    size_t metric_count = scope->profile->metrics.count;
    if (!scope->until)
        lg_profile_read_costs(scope->profile, node, costs);
    for (size_t metric = 0; scope->until && metric < metric_count; metric++)
        costs[metric] = get_snapshot_cost(scope->until, node, metric);
    if (scope->since && node < scope->since->node_count)
        for (size_t metric = 0; metric < metric_count; metric++)
            costs[metric] -= LG_MIN(costs[metric], get_snapshot_cost(scope->since, node, metric));
    return true;
}
