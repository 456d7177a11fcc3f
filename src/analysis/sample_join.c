/* SPDX-License-Identifier: BSD-2-Clause */
/* Joins sampled stacks and traced calls into one top-down tree.
 *
 * A traced call records only its traced callers. It is inserted under the untraced frames that
 * samples show between it and its nearest traced caller. If samples disagree, it is inserted under
 * their common prefix. */
#include <stdlib.h>

#include "tree.h"

/* A sampled stack as a list of functions, independent of thread and call sites. Path 0 is empty. */
struct path {
    uint32_t parent, depth, function;
    enum lg_node_kind kind;
    uint32_t context;
    bool is_needed;
};

struct node_position {
    uint32_t path;   /* the node's path, or LG_NONE for a traced call that was never sampled */
    uint32_t anchor; /* sampled nodes: the nearest traced node, starting at the node's own frame */
    uint32_t parent_path; /* traced nodes: the path to insert the node under, or LG_NONE */
};

struct join {
    const struct lg_scope *scope;
    const struct lg_node *nodes;
    LG_VECTOR(struct path) paths;
    struct lg_hash_index path_index;
    struct node_position *positions; /* by node */
    struct lg_map frame_paths; /* by anchor and function: the common prefix of its frames' paths */
};

static uint32_t find_path(const struct join *join, uint32_t parent, uint32_t function,
                          enum lg_node_kind kind)
{
    struct lg_hash_lookup lookup =
        lg_hash_index_lookup(&join->path_index, lg_hash_pair(parent, function));
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        const struct path *existing = &join->paths.items[id];
        if (existing->parent == parent && existing->function == function && existing->kind == kind)
            return id;
    }
    return LG_NONE;
}

static uint32_t intern_path(struct join *join, uint32_t parent, const struct lg_node *node)
{
    uint32_t existing = find_path(join, parent, node->function, node->kind);
    if (existing != LG_NONE)
        return existing;
    lg_hash_index_add(&join->path_index, lg_hash_pair(parent, node->function), join->paths.count);
    struct path path = {parent, join->paths.items[parent].depth + 1, node->function, node->kind, 0,
                        false};
    return LG_PUSH(&join->paths, path);
}

/* Returns the longest common prefix of paths `a` and `b`, or `b` if `a` is LG_NONE. */
static uint32_t find_common_prefix(const struct join *join, uint32_t a, uint32_t b)
{
    const struct path *paths = join->paths.items;
    while (a != LG_NONE && a != b) {
        if (paths[a].depth > paths[b].depth)
            a = paths[a].parent;
        else
            b = paths[b].parent;
    }
    return b;
}

static uint32_t *get_frame_path(struct join *join, uint32_t anchor, uint32_t function)
{
    return lg_map_get_or_insert(&join->frame_paths, (uint64_t)anchor << 32 | function);
}

static void position_sampled_node(struct join *join, uint32_t id)
{
    const struct lg_node *node = &join->nodes[id];
    struct node_position parent = join->positions[node->parent], *position = &join->positions[id];
    *position = parent;
    if (node->kind == LG_NODE_LINE)
        return;
    position->path = intern_path(join, parent.path, node);
    if (node->kind == LG_NODE_INLINED)
        return;
    uint32_t traced_call = lg_profile_find_node(join->scope->profile, parent.anchor, node->function,
                                                node->site, LG_NODE_CALL);
    if (traced_call != LG_NONE) {
        position->anchor = traced_call;
        join->positions[traced_call].parent_path =
            find_common_prefix(join, join->positions[traced_call].parent_path, parent.path);
    }
    uint32_t *frame_path = get_frame_path(join, position->anchor, node->function);
    *frame_path = find_common_prefix(join, *frame_path, position->path);
}

static void position_traced_node(struct join *join, uint32_t id)
{
    const struct lg_node *node = &join->nodes[id];
    struct node_position *position = &join->positions[id];
    uint32_t base = join->positions[node->parent].path;
    /* A call that was too short to be sampled still has a call site, whose function may have been
     * sampled. */
    if (position->parent_path == LG_NONE && node->site != LG_NONE)
        position->parent_path = *get_frame_path(
            join, node->parent, join->scope->profile->sites.items[node->site].function);
    if (base == LG_NONE || position->parent_path == LG_NONE ||
        find_common_prefix(join, base, position->parent_path) != base)
        position->parent_path = base;
    position->path = position->parent_path == LG_NONE || node->kind != LG_NODE_CALL
                         ? LG_NONE
                         : find_path(join, position->parent_path, node->function, LG_NODE_SAMPLED);
}

static void position_nodes(struct join *join, const bool *has_cost)
{
    uint32_t count =
        join->scope->until ? join->scope->until->node_count : join->scope->profile->nodes.count;
    for (uint32_t id = 0; id < join->scope->profile->nodes.count; id++)
        join->positions[id] = (struct node_position){0, id, LG_NONE};
    for (uint32_t id = 0; id < count; id++)
        if (lg_is_sampled_kind(join->nodes[id].kind) &&
            lg_scope_has_thread(join->scope, join->nodes[id].thread))
            position_sampled_node(join, id);
    for (uint32_t id = 0; id < count; id++) {
        if (!has_cost[id] || join->nodes[id].kind == LG_NODE_ROOT)
            continue;
        bool is_sampled = lg_is_sampled_kind(join->nodes[id].kind);
        if (!is_sampled)
            position_traced_node(join, id);
        uint32_t path = is_sampled ? join->positions[id].path : join->positions[id].parent_path;
        for (; path && path != LG_NONE && !join->paths.items[path].is_needed;
             path = join->paths.items[path].parent)
            join->paths.items[path].is_needed = true;
    }
}

uint32_t *lg_tree_join_samples(struct lg_tree *tree, struct lg_hash_index *index,
                               const struct lg_scope *scope, const bool *has_cost)
{
    uint32_t count = scope->profile->nodes.count;
    LG_AUTO_FREE struct node_position *positions = LG_NEW(struct node_position, count);
    struct join join = {
        .scope = scope, .nodes = scope->profile->nodes.items, .positions = positions};
    LG_PUSH(&join.paths, (struct path){.parent = LG_NONE, .context = LG_TREE_ROOT});
    position_nodes(&join, has_cost);
    LG_FOR_EACH (path, &join.paths)
        if (path->is_needed)
            path->context = lg_tree_intern_child(
                tree, index, join.paths.items[path->parent].context, path->function, path->kind);
    uint32_t *contexts = LG_NEW(uint32_t, count);
    for (uint32_t id = 0; id < count; id++) {
        uint32_t path = lg_is_sampled_kind(join.nodes[id].kind) ? positions[id].path
                                                                : positions[id].parent_path;
        contexts[id] = path == LG_NONE ? LG_NONE : join.paths.items[path].context;
    }
    free(join.paths.items);
    lg_hash_index_clear(&join.path_index);
    lg_map_clear(&join.frame_paths);
    return contexts;
}

void lg_tree_nest_samples(struct lg_tree *tree)
{
    struct lg_context *contexts = tree->contexts.items;
    LG_AUTO_FREE uint64_t *sums = lg_tree_sum_subtrees(tree, tree->samples_metric + 1);
    tree->outermost_samples = LG_NEW(uint64_t, tree->contexts.count);
    for (uint32_t id = tree->contexts.count - 1; id != LG_TREE_ROOT; id--) {
        struct lg_context *context = &contexts[id];
        tree->outermost_samples[id] = context->costs[tree->samples_metric];
        context->costs[tree->samples_metric] = sums[id];
        if (lg_is_sampled_kind(contexts[context->parent].kind))
            contexts[context->parent].descendant_ns += lg_context_get_weight(context, LG_TOTAL_NS);
    }
}
