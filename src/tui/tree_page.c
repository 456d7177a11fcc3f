/* SPDX-License-Identifier: BSD-2-Clause */
/* The top-down and bottom-up pages. Only the children of expanded nodes have lines. */
#include <stdlib.h>

#include "screen.h"

/* The ancestors of filter matches are expanded automatically, up to this many lines. */
static constexpr uint32_t MAX_AUTO_EXPANDED_LINES = 5000;

enum relevance {
    IRRELEVANT,
    MATCH_ANCESTOR,
    MATCH,
};

struct walk {
    struct lg_tui *tui;
    struct lg_tree *tree;
    uint8_t *relevance;            /* by context, in a filtered top-down tree; else NULL */
    lg_screen_line_vector pending; /* a stack of the lines still to add */
};

static bool is_top_down(struct lg_tui *tui)
{
    return lg_get_view_state(tui)->page == LG_PAGE_TOP_DOWN;
}

static struct lg_tree *get_displayed_tree(struct lg_tui *tui)
{
    return (is_top_down(tui) ? lg_cache_get_top_down : lg_cache_get_bottom_up)(&tui->cache);
}

/* Returns a hash of the call path, since context indices change at each update. */
static uint64_t make_line_key(uint64_t parent_key, const struct lg_context *context)
{
    /* A frame can be only sampled in one interval and probed in the next; its key must not change.
     */
    uint64_t path_element =
        (uint64_t)(context->kind == LG_NODE_SAMPLED ? LG_NODE_CALL : context->kind) << 32 |
        context->function;
    return (uint64_t)lg_hash_pair(parent_key, path_element) << 32 |
           lg_hash_pair(path_element, parent_key) | 1;
}

static uint8_t *compute_relevance(struct lg_tui *tui, const struct lg_tree *tree)
{
    uint32_t function_count = tui->cache.profile->functions.count;
    LG_AUTO_FREE bool *matches = LG_NEW(bool, function_count);
    for (uint32_t id = 0; id < function_count; id++)
        matches[id] = lg_matches_filter(tui, lg_cache_get_function_name(&tui->cache, id));
    uint8_t *relevance = LG_NEW(uint8_t, tree->contexts.count);
    for (uint32_t id = tree->contexts.count - 1; id != LG_TREE_ROOT; id--) {
        const struct lg_context *context = &tree->contexts.items[id];
        if (context->function != LG_NONE && matches[context->function])
            relevance[id] = MATCH;
        if (relevance[id])
            relevance[context->parent] = MATCH_ANCESTOR;
    }
    return relevance;
}

/* All descendants of a match are visible. */
static bool is_visible(struct walk *walk, const struct lg_screen_line *parent, uint32_t id)
{
    if (walk->relevance)
        return walk->relevance[id] || (parent && parent->style != LG_STYLE_DIM);
    uint32_t function = walk->tree->contexts.items[id].function;
    return parent ||
           lg_matches_filter(walk->tui, lg_cache_get_function_name(&walk->tui->cache, function));
}

static struct lg_screen_line make_line(struct walk *walk, const struct lg_screen_line *parent,
                                       uint32_t id)
{
    const struct lg_context *context = &walk->tree->contexts.items[id];
    struct lg_screen_line line =
        lg_make_costs_line(walk->tui, make_line_key(parent ? parent->key : 0, context),
                           context->function, context->costs);
    line.item = id;
    line.depth = context->depth - 1;
    if (parent) {
        line.parent = (uint32_t)(parent - walk->tui->lines.items);
        line.flags = is_top_down(walk->tui) ? lg_propagate_path_flags(line.flags, parent->flags)
                                            : lg_propagate_path_flags(parent->flags, line.flags);
    }
    if (walk->relevance && walk->relevance[id] == MATCH_ANCESTOR &&
        (!parent || parent->style == LG_STYLE_DIM))
        line.style = LG_STYLE_DIM;
    if (context->kind == LG_NODE_RECURSION || context->kind == LG_NODE_CONTEXT_LOST) {
        line.note = context->kind == LG_NODE_RECURSION ? "recursive" : "context lost";
        line.shows_only_calls = is_top_down(walk->tui);
        line.hides_costs = line.shows_only_calls && context->kind == LG_NODE_CONTEXT_LOST;
    }
    if (lg_is_sampled_kind(context->kind)) {
        bool has_calls = lg_has_costs(lg_cache_get_totals(&walk->tui->cache), LG_BASE_METRIC_COUNT);
        line.note = context->kind == LG_NODE_INLINED ? "inlined" : has_calls ? "sampled" : nullptr;
        line.flags |= lg_has_costs(context->costs, LG_BASE_METRIC_COUNT) ? 0 : LG_FUNCTION_SAMPLED;
    }
    return line;
}

static void queue_children(struct walk *walk, const struct lg_screen_line *parent)
{
    uint32_t first = walk->pending.count;
    for (uint32_t id = lg_tree_expand(walk->tree, parent ? parent->item : LG_TREE_ROOT);
         id != LG_NONE; id = walk->tree->contexts.items[id].next_sibling)
        if (is_visible(walk, parent, id))
            LG_PUSH(&walk->pending, make_line(walk, parent, id));
    if (first == walk->pending.count)
        return;
    struct lg_screen_line *low = &walk->pending.items[first];
    struct lg_screen_line *high = &walk->pending.items[walk->pending.count - 1];
    lg_sort_lines(walk->tui, low, walk->pending.count - first);
    for (; low < high; low++, high--) {
        struct lg_screen_line swapped = *low;
        *low = *high;
        *high = swapped;
    }
}

static enum lg_expansion get_expansion(const struct walk *walk, const struct lg_screen_line *line)
{
    const struct lg_tui *tui = walk->tui;
    if (!lg_tree_has_children(walk->tree, line->item))
        return LG_EXPANSION_LEAF;
    uint32_t chosen = lg_map_get(&tui->expansions[tui->tab], line->key);
    if (chosen != LG_NONE)
        return (enum lg_expansion)chosen;
    /* Sampled frames are expanded if they have probed calls below them. */
    bool leads_to_match =
        line->style == LG_STYLE_DIM || walk->tree->contexts.items[line->item].descendant_ns;
    return leads_to_match && tui->lines.count < MAX_AUTO_EXPANDED_LINES ? LG_EXPANDED
                                                                        : LG_COLLAPSED;
}

void lg_build_tree_page(struct lg_tui *tui)
{
    struct walk walk = {.tui = tui, .tree = get_displayed_tree(tui)};
    if (*tui->filter && is_top_down(tui))
        walk.relevance = compute_relevance(tui, walk.tree);
    queue_children(&walk, nullptr);
    while (walk.pending.count) {
        struct lg_screen_line line = walk.pending.items[--walk.pending.count];
        line.expansion = get_expansion(&walk, &line);
        uint32_t index = LG_PUSH(&tui->lines, line);
        if (line.expansion == LG_EXPANDED)
            queue_children(&walk, &tui->lines.items[index]);
    }
    free(walk.relevance);
    free(walk.pending.items);
}

/* Returns the child of `parent` with the highest cost in `metric`, or LG_NONE. */
static uint32_t find_hottest_child(struct lg_tree *tree, uint32_t parent, enum lg_metric metric)
{
    uint32_t hottest = lg_tree_expand(tree, parent);
    const struct lg_context *contexts = tree->contexts.items;
    for (uint32_t id = hottest; id != LG_NONE; id = contexts[id].next_sibling)
        if (lg_context_get_weight(&contexts[id], metric) >
            lg_context_get_weight(&contexts[hottest], metric))
            hottest = id;
    return hottest;
}

void lg_expand_hot_path(struct lg_tui *tui, const struct lg_screen_line *line,
                        bool should_select_leaf)
{
    if (!line || line->expansion < LG_COLLAPSED)
        return;
    struct lg_view_state *state = lg_get_view_state(tui);
    struct lg_tree *tree = get_displayed_tree(tui);
    /* Top-down, the path must follow the inclusive metric. Bottom-up, every metric is divided among
     * the callers. */
    enum lg_metric metric = is_top_down(tui) ? lg_get_displayed_metric(tui)
                                             : lg_get_column_metric(tui, state->sort_column);
    uint64_t key = line->key;
    for (uint32_t id = line->item; (id = find_hottest_child(tree, id, metric)) != LG_NONE;) {
        *lg_map_get_or_insert(&tui->expansions[tui->tab], key) = LG_EXPANDED;
        key = make_line_key(key, &tree->contexts.items[id]);
    }
    state->key = should_select_leaf ? key : line->key;
    tui->needs_rebuild = true;
}
