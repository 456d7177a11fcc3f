/* SPDX-License-Identifier: BSD-2-Clause */
/* The tree and callers views. */
#include "views.h"

#include <inttypes.h>
#include <string.h>

/* Fully expanded, the callers view has a row for each ancestor of each context. */
static constexpr uint32_t MAX_CALLER_ROWS = 300000;

static const struct {
    const char *name, *annotation;
} kinds[] = {
    [LG_NODE_CALL] = {"call", nullptr},
    [LG_NODE_RECURSION] = {"recursion", "recursive"},
    [LG_NODE_CONTEXT_LOST] = {"call", "its own callers were not kept"},
    [LG_NODE_SAMPLED] = {"sampled", "sampled"},
    [LG_NODE_INLINED] = {"inlined", "inlined"},
};

/* The most recent row at one depth. */
struct level {
    uint32_t flags, path_element;
    uint64_t total_ns; /* of this context or its nearest ancestor that is not a sampled frame */
};

struct traversal {
    struct lg_view_builder *builder;
    struct lg_tree *tree;
    const bool *shown; /* by context */
    uint32_t max_depth;
    bool top_down;
    struct level *levels;
};

/* Returns the time of `context` that is in none of its children. Under recursion, the sum of the
 * children can exceed the parent. */
static uint64_t compute_unaccounted_ns(const struct lg_tree *tree, const struct lg_context *context)
{
    const struct lg_context *contexts = tree->contexts.items;
    uint64_t remaining_ns = context->costs[LG_TOTAL_NS];
    for (uint32_t id = context->first_child; id != LG_NONE; id = contexts[id].next_sibling)
        remaining_ns -= LG_MIN(remaining_ns, lg_context_get_weight(&contexts[id], LG_TOTAL_NS));
    return LG_MAX(remaining_ns, context->costs[LG_SELF_NS]);
}

static const char *annotate_label(struct lg_view_builder *builder, const char *annotation)
{
    LG_AUTO_FREE char *label =
        lg_format_string("%s (%s)", builder->values[FIELD_LABEL].string, annotation);
    return lg_string_pool_intern(&builder->table->strings, label);
}

/* A row shows the costs of one function on its path. A missed call of any function on the path
 * makes the row inexact. */
static uint32_t compute_row_flags(const struct traversal *traversal,
                                  const struct lg_context *context, uint32_t function_flags)
{
    uint32_t parent_flags = traversal->levels[context->depth - 1].flags;
    return traversal->top_down || context->depth == 1
               ? lg_propagate_path_flags(function_flags, parent_flags)
               : lg_propagate_path_flags(parent_flags, function_flags);
}

static void add_context(const struct traversal *traversal, uint32_t id)
{
    struct lg_view_builder *builder = traversal->builder;
    union lg_cell *values = builder->values;
    const struct lg_context *context = &traversal->tree->contexts.items[id];
    const struct lg_context *parent = &traversal->tree->contexts.items[context->parent];
    bool lost = parent->kind == LG_NODE_CONTEXT_LOST;
    struct level *level = &traversal->levels[context->depth];
    level->flags =
        compute_row_flags(traversal, context, lg_builder_set_function(builder, context->function));
    level->path_element = lg_table_add_path_element(builder->table, level[-1].path_element,
                                                    values[FIELD_FUNCTION].string);
    struct lg_row row = {
        .flags = level->flags,
        .depth = context->depth - 1,
        .text_only = context->kind == LG_NODE_CONTEXT_LOST,
        .hide_zeros = context->kind != LG_NODE_CALL || lost,
    };
    bool has_traced_costs =
        !lg_is_sampled_kind(context->kind) || lg_has_costs(context->costs, LG_BASE_METRIC_COUNT);
    row.flags |= has_traced_costs ? 0 : LG_FUNCTION_SAMPLED;
    level->total_ns = has_traced_costs ? context->costs[LG_TOTAL_NS] : level[-1].total_ns;
    lg_builder_set_costs(builder, context->costs);
    values[FIELD_ID].number = context->node;
    values[FIELD_PATH].number = values[FIELD_CALLER_PATH].number = level->path_element;
    values[FIELD_PERCENT_OF_PARENT].real =
        has_traced_costs ? lg_compute_percent(context->costs[LG_TOTAL_NS], level[-1].total_ns)
                         : lg_compute_percent(context->costs[builder->samples_metric],
                                              parent->costs[builder->samples_metric]);
    values[FIELD_UNACCOUNTED].number = compute_unaccounted_ns(traversal->tree, context);
    values[FIELD_KIND].string = lost ? "context_lost" : kinds[context->kind].name;
    /* In a profile that has only samples, the annotation "sampled" is redundant. */
    bool is_default_kind = context->kind == LG_NODE_CALL ||
                           (context->kind == LG_NODE_SAMPLED &&
                            !lg_has_costs(builder->totals.costs, LG_BASE_METRIC_COUNT));
    if (!is_default_kind && builder->options->is_text_format)
        values[FIELD_LABEL].string = annotate_label(builder, kinds[context->kind].annotation);
    lg_builder_add_row(builder, row);
}

static void add_unaccounted_row(const struct traversal *traversal, uint32_t id)
{
    struct lg_view_builder *builder = traversal->builder;
    const struct lg_context *context = &traversal->tree->contexts.items[id];
    const struct lg_row *last = &builder->table->rows.items[builder->table->rows.count - 1];
    bool shows_children = last->depth >= context->depth;
    if (!traversal->top_down || !builder->options->is_text_format || !shows_children ||
        !context->costs[LG_TOTAL_NS])
        return;
    uint64_t costs[LG_MAX_METRICS] = {[LG_TOTAL_NS] =
                                          compute_unaccounted_ns(traversal->tree, context)};
    memset(builder->values, 0, sizeof(builder->values));
    lg_builder_set_costs(builder, costs);
    builder->values[FIELD_PERCENT_OF_PARENT].real =
        lg_compute_percent(costs[LG_TOTAL_NS], context->costs[LG_TOTAL_NS]);
    builder->values[FIELD_LABEL].string = "Unaccounted";
    lg_builder_add_row(builder, (struct lg_row){.flags = traversal->levels[context->depth].flags,
                                                .depth = context->depth,
                                                .text_only = true,
                                                .hide_zeros = true});
}

static void add_rows(struct traversal *traversal)
{
    const struct lg_context *contexts = traversal->tree->contexts.items;
    LG_AUTO_FREE struct level *levels = LG_NEW(struct level, traversal->tree->contexts.count);
    levels[0] = (struct level){0, LG_NONE, contexts[LG_TREE_ROOT].costs[LG_TOTAL_NS]};
    traversal->levels = levels;
    const char *order = lg_builder_get_sort_column(traversal->builder, true);
    lg_tree_sort(traversal->tree, lg_profile_find_metric(traversal->builder->profile, order));
    if (traversal->builder->options->reverse)
        traversal->builder->default_sort = order;
    for (uint32_t current = contexts[LG_TREE_ROOT].first_child, next; current != LG_NONE;
         current = next) {
        if (traversal->shown[current])
            add_context(traversal, current);
        next = lg_tree_get_next(traversal->tree, current,
                                traversal->shown[current] &&
                                    contexts[current].depth < traversal->max_depth);
        uint32_t parent = next == LG_NONE ? LG_TREE_ROOT : contexts[next].parent;
        for (; current != parent; current = contexts[current].parent)
            if (traversal->shown[current])
                add_unaccounted_row(traversal, current);
    }
}

/* Returns, by context, whether it is on a path through a selected function and reaches the
 * threshold. The caller frees the array. */
static bool *select_contexts(struct lg_view_builder *builder, const struct lg_tree *tree)
{
    const struct lg_context *contexts = tree->contexts.items;
    bool *shown = LG_NEW(bool, tree->contexts.count);
    for (uint32_t id = 1; id < tree->contexts.count; id++)
        shown[id] = builder->selected[contexts[id].function] || shown[contexts[id].parent];
    for (uint32_t id = tree->contexts.count - 1; id != LG_TREE_ROOT; id--) {
        shown[id] = shown[id] && (contexts[id].kind == LG_NODE_CONTEXT_LOST ||
                                  lg_builder_filter_by_costs(builder, contexts[id].costs));
        shown[contexts[id].parent] |= shown[id];
    }
    return shown;
}

struct lg_error *lg_build_tree_view(struct lg_view_builder *builder)
{
    SELECT_FIELDS(builder, FIELD_PATH, FIELD_PERCENT_OF_PARENT, FIELD_COSTS, FIELD_UNACCOUNTED,
                  FRAME_FIELDS, FIELD_KIND, ACCURACY_FIELDS);
    lg_builder_hide_field(builder, FIELD_SELF_SAMPLES_PERCENT);
    if (builder->options->tid)
        SELECT_FIELDS(builder, FIELD_ID, FIELD_OBJECT, FIELD_OFFSET);
    SELECT_FIELDS(builder, FIELD_LABEL);
    LG_AUTO(lg_tree) tree = lg_tree_create_top_down(&builder->scope);
    LG_AUTO_FREE bool *shown = select_contexts(builder, tree);
    uint32_t depth = builder->options->depth;
    add_rows(&(struct traversal){builder, tree, shown, depth ? depth : LG_NONE, true, nullptr});
    return nullptr;
}

/* Expands `tree` level by level, and sets `*shown` to an array by context that the caller frees.
 * Returns the maximum depth to show. */
static uint32_t expand_callers(struct lg_view_builder *builder, struct lg_tree *tree, bool **shown)
{
    uint32_t level_start = 1, row_count = 0;
    *shown = LG_NEW(bool, 1);
    for (uint32_t depth = 1;; depth++) {
        uint32_t level_end = tree->contexts.count;
        *shown = lg_reallocate(*shown, level_end, sizeof(**shown));
        for (uint32_t id = level_start; id < level_end; id++) {
            const struct lg_context *context = &tree->contexts.items[id];
            (*shown)[id] = (depth > 1 || builder->selected[context->function]) &&
                           lg_builder_filter_by_costs(builder, context->costs);
            row_count += (*shown)[id];
        }
        if (level_start == level_end || depth == builder->options->depth)
            return depth;
        if (!builder->options->depth && depth > 2 && row_count > MAX_CALLER_ROWS) {
            LG_AUTO_FREE char *note = lg_format_string("Callers beyond depth %" PRIu32
                                                       " are left out, as there are so many: "
                                                       "give --function, --threshold or --depth.",
                                                       depth - 1);
            lg_table_add_note(builder->table, note);
            return depth - 1;
        }
        for (uint32_t id = level_start; id < level_end; id++)
            if ((*shown)[id])
                lg_tree_expand(tree, id);
        level_start = level_end;
    }
}

struct lg_error *lg_build_callers_view(struct lg_view_builder *builder)
{
    SELECT_FIELDS(builder, FIELD_CALLER_PATH, FIELD_PERCENT_OF_PARENT, FIELD_COSTS, FRAME_FIELDS,
                  ACCURACY_FIELDS, FIELD_LABEL);
    LG_AUTO(lg_tree) top_down = lg_tree_create_top_down(&builder->scope);
    LG_AUTO(lg_tree) tree = lg_tree_create_bottom_up(top_down);
    LG_AUTO_FREE bool *shown = nullptr;
    uint32_t depth = expand_callers(builder, tree, &shown);
    add_rows(&(struct traversal){builder, tree, shown, depth, false, nullptr});
    return nullptr;
}
