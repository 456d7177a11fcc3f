/* SPDX-License-Identifier: BSD-2-Clause */
/* Construction, sorting and traversal, for both kinds of tree. */
#include "tree.h"

#include <stdlib.h>

struct lg_tree *lg_tree_create(const uint64_t *root_costs, uint32_t metric_count)
{
    struct lg_tree *tree = LG_NEW(struct lg_tree, 1);
    struct lg_context root = {LG_NONE, LG_NONE,      LG_NONE, LG_NONE, 0,
                              LG_NONE, LG_NODE_ROOT, nullptr, 0};
    root.costs = lg_cost_pool_add(&tree->pool, root_costs, metric_count);
    tree->metric_count = metric_count;
    tree->samples_metric = LG_NONE;
    LG_PUSH(&tree->contexts, root);
    return tree;
}

static void destroy_inversion(struct lg_inversion *inversion)
{
    if (!inversion)
        return;
    free(inversion->cursors);
    free(inversion->first_cursor.items);
    free(inversion->latest_context);
    free(inversion);
}

void lg_tree_destroy(struct lg_tree *tree)
{
    if (!tree)
        return;
    destroy_inversion(tree->inversion);
    lg_cost_pool_clear(&tree->pool);
    free(tree->outermost_samples);
    free(tree->contexts.items);
    free(tree);
}

uint32_t lg_tree_add_child(struct lg_tree *tree, uint32_t parent, uint32_t function,
                           enum lg_node_kind kind)
{
    struct lg_context *parent_context = &tree->contexts.items[parent];
    struct lg_context child = {parent,
                               LG_NONE,
                               parent_context->first_child,
                               function,
                               parent_context->depth + 1,
                               LG_NONE,
                               kind,
                               nullptr,
                               0};
    child.costs = lg_cost_pool_add(&tree->pool, nullptr, tree->metric_count);
    parent_context->first_child = tree->contexts.count;
    return LG_PUSH(&tree->contexts, child);
}

uint32_t lg_tree_intern_child(struct lg_tree *tree, struct lg_hash_index *index, uint32_t parent,
                              uint32_t function, enum lg_node_kind kind)
{
    uint32_t hash = lg_hash_pair(parent, function);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        struct lg_context *existing = &tree->contexts.items[id];
        if (existing->parent != parent || existing->function != function)
            continue;
        if (existing->kind == LG_NODE_SAMPLED && kind == LG_NODE_CALL)
            existing->kind = kind;
        if (existing->kind == kind)
            return id;
    }
    lg_hash_index_add(index, hash, tree->contexts.count);
    return lg_tree_add_child(tree, parent, function, kind);
}

struct sort_key {
    uint64_t cost, secondary_cost;
    uint32_t context;
};

static int compare_ascending_cost(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    int order = a->cost != b->cost ? LG_COMPARE(a->cost, b->cost)
                                   : LG_COMPARE(a->secondary_cost, b->secondary_cost);
    return order ? order : LG_COMPARE(b->context, a->context);
}

/* Reads the contexts in memory order, which is much faster than following the links of a large
 * tree. */
void lg_tree_sort(struct lg_tree *tree, enum lg_metric metric)
{
    struct lg_context *contexts = tree->contexts.items;
    uint32_t count = tree->contexts.count;
    LG_AUTO_FREE uint32_t *starts = LG_NEW(uint32_t, (size_t)count + 1);
    for (uint32_t id = 1; id < count; id++)
        starts[contexts[id].parent]++;
    for (uint32_t id = 1; id <= count; id++)
        starts[id] += starts[id - 1];
    LG_AUTO_FREE struct sort_key *children = LG_NEW(struct sort_key, count);
    enum lg_metric secondary_metric = tree->samples_metric == LG_NONE  ? metric
                                      : metric == tree->samples_metric ? LG_TOTAL_NS
                                                                       : tree->samples_metric;
    for (uint32_t id = 1; id < count; id++)
        children[--starts[contexts[id].parent]] =
            (struct sort_key){lg_context_get_weight(&contexts[id], metric),
                              lg_context_get_weight(&contexts[id], secondary_metric), id};
    for (uint32_t id = 0; id < count; id++) {
        struct sort_key *first = children + starts[id], *end = children + starts[id + 1];
        lg_sort(first, (size_t)(end - first), sizeof(*first), compare_ascending_cost);
        uint32_t next = LG_NONE;
        for (; first < end; next = first++->context)
            contexts[first->context].next_sibling = next;
        contexts[id].first_child = next;
    }
}

uint32_t lg_tree_get_next(const struct lg_tree *tree, uint32_t context, bool descend)
{
    const struct lg_context *contexts = tree->contexts.items;
    if (descend && contexts[context].first_child != LG_NONE)
        return contexts[context].first_child;
    for (; context != LG_NONE; context = contexts[context].parent)
        if (contexts[context].next_sibling != LG_NONE)
            return contexts[context].next_sibling;
    return LG_NONE;
}

uint64_t *lg_tree_sum_subtrees(const struct lg_tree *tree, enum lg_metric metric)
{
    uint64_t *sums = LG_NEW(uint64_t, tree->contexts.count);
    for (uint32_t id = tree->contexts.count - 1; id != LG_TREE_ROOT; id--) {
        sums[id] += tree->contexts.items[id].costs[metric];
        sums[tree->contexts.items[id].parent] += sums[id];
    }
    return sums;
}
