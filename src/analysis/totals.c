/* SPDX-License-Identifier: BSD-2-Clause */
#include "analysis.h"

struct lg_costs *lg_compute_thread_totals(const struct lg_scope *scope)
{
    const struct lg_profile *profile = scope->profile;
    struct lg_costs *totals = LG_NEW(struct lg_costs, profile->threads.count);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint64_t costs[LG_MAX_METRICS];
        if (node->kind == LG_NODE_ROOT || !lg_scope_read_costs(scope, id, costs))
            continue;
        bool outermost = node->parent == profile->threads.items[node->thread].root;
        for (size_t metric = 0; metric < profile->metrics.count; metric++)
            if (outermost || !profile->metrics.items[metric].inclusive)
                totals[node->thread].costs[metric] += costs[metric];
    }
    return totals;
}

uint32_t *lg_compute_thread_flags(const struct lg_profile *profile)
{
    uint32_t *flags = LG_NEW(uint32_t, profile->threads.count);
    LG_FOR_EACH (node, &profile->nodes)
        if (node->function != LG_NONE)
            flags[node->thread] = lg_accumulate_flags(
                flags[node->thread], profile->functions.items[node->function].flags);
    return flags;
}

struct lg_costs lg_compute_root_totals(const struct lg_scope *scope)
{
    LG_AUTO_FREE struct lg_costs *threads = lg_compute_thread_totals(scope);
    struct lg_costs total = {};
    for (uint32_t thread = 0; thread < scope->profile->threads.count; thread++)
        lg_add_costs(total.costs, threads[thread].costs, scope->profile->metrics.count);
    return total;
}

struct lg_costs *lg_compute_function_totals(const struct lg_scope *scope)
{
    const struct lg_profile *profile = scope->profile;
    struct lg_costs *totals = LG_NEW(struct lg_costs, profile->functions.count);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        uint32_t function = profile->nodes.items[id].function;
        uint64_t costs[LG_MAX_METRICS];
        if (function != LG_NONE && lg_scope_read_costs(scope, id, costs))
            lg_add_costs(totals[function].costs, costs, profile->metrics.count);
    }
    return totals;
}
