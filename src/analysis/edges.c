/* SPDX-License-Identifier: BSD-2-Clause */
#include "analysis.h"

#include <stdlib.h>

/* An edge is a physical call, so an inlined frame or a line resolves to the frame that contains its
 * code. */
static const struct lg_node *find_physical_frame(const struct lg_profile *profile,
                                                 const struct lg_node *node)
{
    while (node->kind == LG_NODE_INLINED || node->kind == LG_NODE_LINE)
        node = &profile->nodes.items[node->parent];
    return node;
}

static struct lg_edge make_edge(const struct lg_profile *profile, const struct lg_node *node,
                                bool by_site)
{
    node = find_physical_frame(profile, node);
    struct lg_edge edge = {
        .caller = find_physical_frame(profile, &profile->nodes.items[node->parent])->function,
        .callee = node->function,
        .site = by_site ? node->site : LG_NONE,
    };
    edge.outermost = by_site && edge.caller == LG_NONE;
    if (edge.caller == LG_NONE && node->site != LG_NONE)
        edge.caller = profile->sites.items[node->site].function;
    return edge;
}

static uint32_t intern_edge(struct lg_edges *edges, struct lg_hash_index *index,
                            struct lg_edge edge, size_t metric_count)
{
    uint32_t hash = lg_hash_pair((uint64_t)edge.caller << 32 | edge.callee, edge.site);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(index, hash);
    for (uint32_t id; edges->items && (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        const struct lg_edge *existing = &edges->items[id];
        if (existing->caller == edge.caller && existing->callee == edge.callee &&
            existing->site == edge.site && existing->outermost == edge.outermost)
            return id;
    }
    lg_hash_index_add(index, hash, edges->count);
    edge.costs = lg_cost_pool_add(&edges->pool, nullptr, metric_count);
    return LG_PUSH(edges, edge);
}

struct lg_edges *lg_edges_create(const struct lg_scope *scope, bool by_site)
{
    const struct lg_profile *profile = scope->profile;
    struct lg_edges *edges = LG_NEW(struct lg_edges, 1);
    struct lg_hash_index index = {};
    size_t metric_count = profile->metrics.count;
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint64_t costs[LG_MAX_METRICS];
        if (node->function == LG_NONE || node->kind == LG_NODE_INLINED ||
            !lg_scope_read_costs(scope, id, costs) || !lg_has_costs(costs, metric_count))
            continue;
        uint32_t edge = intern_edge(edges, &index, make_edge(profile, node, by_site), metric_count);
        lg_add_costs(edges->items[edge].costs, costs, metric_count);
    }
    lg_hash_index_clear(&index);
    return edges;
}

void lg_edges_destroy(struct lg_edges *edges)
{
    if (!edges)
        return;
    lg_cost_pool_clear(&edges->pool);
    free(edges->items);
    free(edges);
}
