/* SPDX-License-Identifier: BSD-2-Clause */
/* The flat view by object or by source file. */
#include "views.h"

#include <string.h>

struct group {
    const char *name;
    uint64_t costs[LG_MAX_METRICS];
    uint32_t function_count, flags;
    uint32_t stack_depth; /* the number of its contexts on the current traversal path */
};

/* Returns the group of each function, or LG_NONE. `groups` needs one element for each function. The
 * caller frees the array. */
static uint32_t *assign_groups(const struct lg_view_builder *builder, bool by_file,
                               struct group *groups)
{
    const struct lg_profile *profile = builder->profile;
    LG_AUTO_FREE struct lg_costs *totals = lg_compute_function_totals(&builder->scope);
    uint32_t *function_groups = LG_NEW(uint32_t, profile->functions.count);
    struct lg_string_pool keys = {};
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct lg_function *function = &profile->functions.items[id];
        const char *key = by_file ? function->file : profile->objects.items[function->object].path;
        function_groups[id] = LG_NONE;
        if (!builder->selected[id] || !lg_has_costs(totals[id].costs, profile->metrics.count))
            continue;
        struct group *group = &groups[function_groups[id] = lg_string_pool_intern_id(&keys, key)];
        group->name = !*key ? "[unknown]" : by_file ? key : lg_get_base_name(key);
        group->function_count++;
        group->flags = lg_accumulate_flags(group->flags, function->flags);
        for (size_t metric = 0; metric < profile->metrics.count; metric++)
            group->costs[metric] +=
                profile->metrics.items[metric].inclusive ? 0 : totals[id].costs[metric];
    }
    lg_string_pool_clear(&keys);
    return function_groups;
}

/* Returns LG_NONE for a sampled frame unless `metric` is samples, the only cost that such a frame
 * has. */
static uint32_t get_context_group(const struct lg_tree *tree, uint32_t context,
                                  enum lg_metric metric, const uint32_t *function_groups)
{
    const struct lg_context *frame = &tree->contexts.items[context];
    return lg_is_sampled_kind(frame->kind) && metric != tree->samples_metric
               ? LG_NONE
               : function_groups[frame->function];
}

/* A group's inclusive cost is the sum of the self costs under its outermost contexts. Summing their
 * inclusive costs instead could count folded recursion twice. If the two differ, the result is a
 * lower bound. */
static void add_inclusive_costs(const struct lg_tree *tree, enum lg_metric metric,
                                enum lg_metric self, const uint32_t *function_groups,
                                struct group *groups)
{
    const struct lg_context *contexts = tree->contexts.items;
    LG_AUTO_FREE uint64_t *sums = lg_tree_sum_subtrees(tree, self);
    for (uint32_t current = LG_TREE_ROOT, next; current != LG_NONE; current = next) {
        next = lg_tree_get_next(tree, current, true);
        uint32_t parent = next == LG_NONE ? LG_TREE_ROOT : contexts[next].parent;
        for (; current != parent; current = contexts[current].parent)
            if (get_context_group(tree, current, metric, function_groups) != LG_NONE)
                groups[function_groups[contexts[current].function]].stack_depth--;
        if (next == LG_NONE || get_context_group(tree, next, metric, function_groups) == LG_NONE)
            continue;
        struct group *group = &groups[function_groups[contexts[next].function]];
        if (group->stack_depth++)
            continue;
        group->costs[metric] += sums[next];
        if (sums[next] != contexts[next].costs[metric])
            group->flags |= LG_FUNCTION_TIME_INEXACT;
    }
}

/* An untimed function's time is attributed to its caller, which makes a group inexact only if the
 * caller is in another group. */
static void flag_untimed_callees(const struct lg_profile *profile, const struct lg_tree *tree,
                                 const uint32_t *function_groups, struct group *groups)
{
    for (uint32_t id = 1; id < tree->contexts.count; id++) {
        uint32_t callee = tree->contexts.items[id].function, group = function_groups[callee];
        uint32_t caller = tree->contexts.items[tree->contexts.items[id].parent].function;
        if (group != LG_NONE && !lg_is_sampled_kind(tree->contexts.items[id].kind) &&
            !lg_is_timed(profile->functions.items[callee].flags) &&
            (caller == LG_NONE || function_groups[caller] != group))
            groups[group].flags |= LG_FUNCTION_TIME_INEXACT;
    }
}

struct lg_error *lg_build_groups_view(struct lg_view_builder *builder)
{
    bool by_file = strcmp(builder->options->group, "file") == 0;
    if (!by_file && strcmp(builder->options->group, "object") != 0)
        return lg_error_set_hint(
            lg_error_create_usage("the flat view cannot group by '%s'", builder->options->group),
            "choose function, object or file");
    if (builder->options->status_mask)
        return lg_error_set_hint(
            lg_error_create_usage("--group %s includes only functions that ran",
                                  builder->options->group),
            "omit --group to list functions that never ran or were skipped");
    enum field name = by_file ? FIELD_GROUP_FILE : FIELD_OBJECT;
    SELECT_FIELDS(builder, FIELD_COSTS, FIELD_TOTAL_PERCENT, FIELD_SELF_PERCENT, FRAME_FIELDS,
                  FIELD_FUNCTIONS, FIELD_EXACT, FIELD_TIME_EXACT, name);
    builder->default_sort = lg_builder_get_sort_column(builder, false);
    uint32_t capacity = builder->profile->functions.count;
    LG_AUTO_FREE struct group *groups = LG_NEW(struct group, capacity);
    LG_AUTO_FREE uint32_t *function_groups = assign_groups(builder, by_file, groups);
    LG_AUTO(lg_tree) tree = lg_tree_create_top_down(&builder->scope);
    flag_untimed_callees(builder->profile, tree, function_groups, groups);
    for (enum lg_metric metric = 0; metric < tree->metric_count; metric++)
        if (builder->profile->metrics.items[metric].inclusive)
            add_inclusive_costs(tree, metric, builder->profile->metrics.items[metric].self,
                                function_groups, groups);
    for (const struct group *group = groups; group < groups + capacity && group->name; group++) {
        if (!lg_builder_filter_by_costs(builder, group->costs))
            continue;
        lg_builder_set_costs(builder, group->costs);
        builder->values[name].string = group->name;
        builder->values[FIELD_FUNCTIONS].number = group->function_count;
        lg_builder_add_row(builder, (struct lg_row){.flags = group->flags});
    }
    return nullptr;
}
