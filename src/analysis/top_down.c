/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds the top-down tree from the nodes of a profile. */
#include "tree.h"

/* Returns, by node, whether the node or a descendant has a cost. The caller frees the array. */
static bool *find_nodes_with_costs(const struct lg_scope *scope)
{
    const struct lg_profile *profile = scope->profile;
    bool *has_cost = LG_NEW(bool, profile->nodes.count);
    for (uint32_t id = profile->nodes.count; id--;) {
        uint32_t parent = profile->nodes.items[id].parent;
        uint64_t costs[LG_MAX_METRICS];
        has_cost[id] = has_cost[id] || (lg_scope_read_costs(scope, id, costs) &&
                                        lg_has_costs(costs, profile->metrics.count));
        if (has_cost[id] && parent != LG_NONE)
            has_cost[parent] = true;
    }
    return has_cost;
}

struct lg_tree *lg_tree_create_top_down(const struct lg_scope *scope)
{
    const struct lg_profile *profile = scope->profile;
    struct lg_costs totals = lg_compute_root_totals(scope);
    struct lg_tree *tree = lg_tree_create(totals.costs, profile->metrics.count);
    LG_AUTO_FREE bool *has_cost = find_nodes_with_costs(scope);
    /* Zero-initialized, so the root node of every thread maps to LG_TREE_ROOT. */
    LG_AUTO_FREE uint32_t *node_contexts = LG_NEW(uint32_t, profile->nodes.count);
    struct lg_hash_index index = {};
    tree->samples_metric = lg_profile_find_samples_metric(profile);
    LG_AUTO_FREE uint32_t *joined = tree->samples_metric == LG_NONE
                                        ? nullptr
                                        : lg_tree_join_samples(tree, &index, scope, has_cost);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint64_t costs[LG_MAX_METRICS];
        if (node->kind == LG_NODE_ROOT || !has_cost[id] || !lg_scope_read_costs(scope, id, costs))
            continue;
        uint32_t parent_context =
            joined && joined[id] != LG_NONE ? joined[id] : node_contexts[node->parent];
        node_contexts[id] =
            joined && lg_is_sampled_kind(node->kind)
                ? parent_context
                : lg_tree_intern_child(tree, &index, parent_context, node->function, node->kind);
        struct lg_context *context = &tree->contexts.items[node_contexts[id]];
        context->node = LG_MIN(context->node, id);
        lg_add_costs(context->costs, costs, tree->metric_count);
    }
    lg_hash_index_clear(&index);
    if (joined)
        lg_tree_nest_samples(tree);
    return tree;
}
