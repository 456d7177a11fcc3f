/* SPDX-License-Identifier: BSD-2-Clause */
/* The bottom-up tree, expanded lazily.
 *
 * Each top-down context has one cursor, which walks from it towards the root. An unexpanded
 * bottom-up context holds the cursors that followed its path. Expanding it advances each of them by
 * one level and moves it to the matching child. So the additional memory is one cursor for each
 * top-down context. */
#include "tree.h"

static void advance_cursor(struct lg_tree *tree, uint32_t parent, uint32_t origin)
{
    struct lg_inversion *inversion = tree->inversion;
    const struct lg_context *sources = inversion->top_down->contexts.items;
    struct ancestor_cursor *cursor = &inversion->cursors[origin];
    uint32_t function = sources[cursor->position].function;
    if (function == LG_NONE)
        return;
    uint32_t *child = &inversion->latest_context[function];
    enum lg_node_kind kind = sources[cursor->position].kind;
    if (tree->contexts.items[*child].parent != parent) {
        *child = lg_tree_add_child(tree, parent, function, kind);
        LG_PUSH(&inversion->first_cursor, LG_NONE);
    }
    struct lg_context *context = &tree->contexts.items[*child];
    if (!lg_is_sampled_kind(kind))
        context->kind = LG_NODE_CALL;
    lg_add_costs(context->costs, sources[origin].costs, tree->metric_count);
    /* Count each sample of a recursive function once. */
    if (tree->samples_metric != LG_NONE)
        context->costs[tree->samples_metric] += inversion->top_down->outermost_samples[origin] -
                                                sources[origin].costs[tree->samples_metric];
    cursor->position = sources[cursor->position].parent;
    if (sources[cursor->position].function == LG_NONE)
        return;
    cursor->next = inversion->first_cursor.items[*child];
    inversion->first_cursor.items[*child] = origin;
}

struct lg_tree *lg_tree_create_bottom_up(const struct lg_tree *top_down)
{
    const struct lg_context *sources = top_down->contexts.items;
    uint32_t function_count = 0;
    for (uint32_t id = 1; id < top_down->contexts.count; id++)
        function_count = LG_MAX(function_count, sources[id].function + 1);
    struct lg_tree *tree = lg_tree_create(sources[LG_TREE_ROOT].costs, top_down->metric_count);
    tree->samples_metric = top_down->samples_metric;
    tree->inversion = LG_NEW(struct lg_inversion, 1);
    *tree->inversion = (struct lg_inversion){
        .top_down = top_down,
        .cursors = LG_NEW(struct ancestor_cursor, top_down->contexts.count),
        .latest_context = LG_NEW(uint32_t, function_count),
    };
    LG_PUSH(&tree->inversion->first_cursor, LG_NONE);
    for (uint32_t origin = 1; origin < top_down->contexts.count; origin++) {
        tree->inversion->cursors[origin].position = origin;
        if (lg_has_costs(sources[origin].costs, tree->metric_count))
            advance_cursor(tree, LG_TREE_ROOT, origin);
    }
    return tree;
}

uint32_t lg_tree_expand(struct lg_tree *tree, uint32_t context)
{
    struct lg_inversion *inversion = tree->inversion;
    for (uint32_t origin;
         inversion && (origin = inversion->first_cursor.items[context]) != LG_NONE;) {
        inversion->first_cursor.items[context] = inversion->cursors[origin].next;
        advance_cursor(tree, context, origin);
    }
    return tree->contexts.items[context].first_child;
}

bool lg_tree_has_children(const struct lg_tree *tree, uint32_t context)
{
    return tree->contexts.items[context].first_child != LG_NONE ||
           (tree->inversion && tree->inversion->first_cursor.items[context] != LG_NONE);
}
