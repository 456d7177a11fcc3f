/* SPDX-License-Identifier: BSD-2-Clause */
#include "views.h"

#include <math.h>
#include <string.h>

struct depth_sum {
    double weighted;
    uint64_t calls;
};

/* Returns the call-weighted depth sums by function. Outermost calls have depth 1; calls whose
 * context was lost are excluded. */
static struct depth_sum *sum_depths(const struct lg_scope *scope)
{
    const struct lg_profile *profile = scope->profile;
    struct depth_sum *sums = LG_NEW(struct depth_sum, profile->functions.count);
    LG_AUTO_FREE uint32_t *depths = LG_NEW(uint32_t, profile->nodes.count);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint64_t costs[LG_MAX_METRICS];
        if (node->kind == LG_NODE_ROOT)
            continue;
        bool lost = node->kind == LG_NODE_CONTEXT_LOST || depths[node->parent] == LG_NONE;
        depths[id] = lost ? LG_NONE : depths[node->parent] + 1;
        if (lost || !lg_scope_read_costs(scope, id, costs))
            continue;
        sums[node->function].weighted += (double)costs[LG_CALLS] * depths[id];
        sums[node->function].calls += costs[LG_CALLS];
    }
    return sums;
}

/* Returns an lg_execution_status, or 0 for a function that is known only because it contains a call
 * site. */
static uint32_t get_execution_status(uint32_t flags, bool ran)
{
    if (ran)
        return LG_EXECUTION_RAN;
    if (flags & LG_FUNCTION_SKIPPED)
        return LG_EXECUTION_SKIPPED;
    return flags & LG_FUNCTION_PROBED ? LG_EXECUTION_NEVER_RAN : 0;
}

static const char *get_status_name(uint32_t status, uint32_t flags)
{
    if (status == LG_EXECUTION_NEVER_RAN)
        return lg_is_count_exact(flags) ? "never_ran" : "not_seen";
    return status == LG_EXECUTION_RAN ? "ran" : "skipped";
}

struct lg_error *lg_build_flat_view(struct lg_view_builder *builder)
{
    const struct lg_view_options *options = builder->options;
    if (options->group && strcmp(options->group, "function") != 0)
        return lg_build_groups_view(builder);
    SELECT_FIELDS(builder, FIELD_FUNCTION, FIELD_COSTS, FIELD_TOTAL_PERCENT, FIELD_SELF_PERCENT,
                  FIELD_MEAN, FRAME_FIELDS, FIELD_MEAN_DEPTH, ACCURACY_FIELDS, FIELD_STATUS,
                  FIELD_OBJECT, FIELD_FILE, FIELD_LINE, FIELD_SYMBOL, FIELD_ADDRESS, FIELD_LABEL,
                  FIELD_REMARK);
    lg_builder_hide_field(builder, FIELD_TOTAL_PERCENT);
    if (!options->status_mask)
        lg_builder_hide_field(builder, FIELD_STATUS);
    builder->default_sort = lg_builder_get_sort_column(builder, false);
    LG_AUTO_FREE struct lg_costs *totals = lg_compute_function_totals(&builder->scope);
    LG_AUTO_FREE struct depth_sum *depths = sum_depths(&builder->scope);
    for (uint32_t function = 0; function < builder->profile->functions.count; function++) {
        uint32_t flags = lg_builder_set_function(builder, function);
        uint32_t status = get_execution_status(
            flags, lg_has_costs(totals[function].costs, builder->profile->metrics.count));
        if (!(status & (options->status_mask ? options->status_mask : LG_EXECUTION_RAN)) ||
            !builder->selected[function] ||
            (status == LG_EXECUTION_RAN &&
             !lg_builder_filter_by_costs(builder, totals[function].costs)))
            continue;
        lg_builder_set_costs(builder, totals[function].costs);
        builder->values[FIELD_STATUS].string = get_status_name(status, flags);
        builder->values[FIELD_MEAN_DEPTH].real =
            depths[function].calls ? depths[function].weighted / (double)depths[function].calls
                                   : NAN;
        lg_builder_add_row(
            builder, (struct lg_row){.flags = flags, .hide_zeros = status != LG_EXECUTION_RAN});
    }
    /* Pre-sort by calls, which breaks the ties between untimed functions in the final, stable sort.
     */
    return lg_table_sort(builder->table, "calls", false);
}
