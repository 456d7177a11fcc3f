/* SPDX-License-Identifier: BSD-2-Clause */
/* The ranks view: the cost of each function, compared across ranks, processes or threads. */
#include <stdlib.h>
#include <string.h>

#include "job.h"
#include "views.h"

struct function_costs {
    struct lg_distribution total, self;
    uint64_t calls;
    double depth_sum;
    /* Sums for the current member. */
    uint64_t member_total, member_self;
    uint32_t last_member; /* the last member that had this function, plus 1 */
};

struct rank_comparison {
    struct lg_view_builder *builder;
    struct lg_members members;
    enum lg_metric total, self;
    struct function_costs *functions;
};

static struct lg_error *select_metric(struct rank_comparison *comparison)
{
    const struct lg_profile *profile = comparison->builder->profile;
    const char *name = comparison->builder->options->metric;
    comparison->total = name ? lg_profile_find_metric(profile, name) : LG_TOTAL_NS;
    if (comparison->total == LG_NONE) {
        struct lg_error *error = lg_error_set_hint(
            lg_error_create_usage("the profile has no metric '%s' for --metric", name),
            "choose from:");
        LG_FOR_EACH (metric, &profile->metrics)
            error = lg_error_set_hint(error, "%s %s", error->hint, metric->name);
        return error;
    }
    comparison->self = profile->metrics.items[comparison->total].self;
    /* An inclusive metric comes just before its self metric. */
    comparison->total = comparison->self == LG_CALLS ? LG_CALLS : comparison->self - 1;
    return nullptr;
}

/* Links the nodes of each member into a list, so that memory is O(functions) and not O(functions *
 * members). */
static void add_members(struct rank_comparison *comparison)
{
    const struct lg_profile *profile = comparison->builder->profile;
    const struct lg_members *members = &comparison->members;
    LG_AUTO_FREE uint32_t *last = LG_NEW(uint32_t, members->all.count);
    LG_AUTO_FREE uint32_t *previous = LG_NEW(uint32_t, profile->nodes.count);
    LG_AUTO_FREE uint32_t *depths = LG_NEW(uint32_t, profile->nodes.count);
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint32_t member = members->thread_members[node->thread];
        if (node->kind == LG_NODE_ROOT || member == LG_NONE)
            continue;
        depths[id] = depths[node->parent] + 1;
        previous[id] = last[member];
        last[member] = id;
    }
    LG_AUTO_FREE uint32_t *touched = LG_NEW(uint32_t, profile->functions.count);
    for (uint32_t member = 0; member < members->all.count; member++) {
        uint32_t count = 0;
        uint64_t costs[LG_MAX_METRICS];
        for (uint32_t id = last[member];
             id && lg_scope_read_costs(&comparison->builder->scope, id, costs); id = previous[id]) {
            struct function_costs *function =
                &comparison->functions[profile->nodes.items[id].function];
            if (function->last_member != member + 1)
                touched[count++] = profile->nodes.items[id].function;
            function->last_member = member + 1;
            function->member_total += costs[comparison->total];
            function->member_self += costs[comparison->self];
            function->calls += costs[LG_CALLS];
            function->depth_sum += (double)costs[LG_CALLS] * depths[id];
        }
        while (count--) {
            struct function_costs *function = &comparison->functions[touched[count]];
            lg_distribution_add(&function->total, member, function->member_total);
            lg_distribution_add(&function->self, member, function->member_self);
            function->member_total = function->member_self = 0;
        }
    }
}

/* Adds a column and returns its name: `name`, with the suffix "_ns" if the metric is a time. */
static const char *add_cost_column(struct rank_comparison *comparison, const char *name,
                                   const char *heading)
{
    struct lg_table *table = comparison->builder->table;
    enum lg_unit unit = comparison->builder->profile->metrics.items[comparison->total].unit;
    LG_AUTO_FREE char *full_name = lg_format_string("%s%s", name, unit == LG_UNIT_NS ? "_ns" : "");
    struct lg_column column = {lg_table_intern(table, full_name), heading, lg_units[unit].cell};
    LG_PUSH(&table->columns, column);
    return column.name;
}

static void add_columns(struct rank_comparison *comparison)
{
    struct lg_view_builder *builder = comparison->builder;
    const struct lg_column first[] = {{"calls", "calls", LG_CELL_CALLS},
                                      {"mean_depth", "depth", LG_CELL_REAL}};
    lg_builder_add_columns(builder, first, LG_ARRAY_SIZE(first));
    add_cost_column(comparison, "self_mean", "self avg");
    add_cost_column(comparison, "self_min", "min");
    add_cost_column(comparison, "self_max", "max");
    add_cost_column(comparison, "total_mean", "total avg");
    add_cost_column(comparison, "total_min", "min");
    builder->default_sort = add_cost_column(comparison, "total_max", "max");
    add_cost_column(comparison, "imbalance", nullptr);
    LG_AUTO_FREE char *slowest = lg_format_string("slowest_%s", comparison->members.kind);
    const struct lg_column rest[] = {
        {lg_table_intern(builder->table, slowest), "slowest", LG_CELL_ID},
        {"run_percent", "run%", LG_CELL_TIME_PERCENT},
        {"imbalance_percent", "imbalance", LG_CELL_TIME_PERCENT},
        {"self_imbalance_percent", nullptr, LG_CELL_TIME_PERCENT},
        {"exact", nullptr, LG_CELL_BOOL},
        {"time_exact", nullptr, LG_CELL_BOOL},
        {"object", nullptr, LG_CELL_STRING},
        {"function", nullptr, LG_CELL_STRING},
        {nullptr, "function", LG_CELL_STRING},
    };
    lg_builder_add_columns(builder, rest, LG_ARRAY_SIZE(rest));
}

/* Returns the denominator of the percentages: the sum of the members' recorded durations for a time
 * metric, otherwise the total of the metric. */
static uint64_t compute_reference_total(const struct rank_comparison *comparison)
{
    const struct lg_view_builder *builder = comparison->builder;
    if (builder->profile->metrics.items[comparison->total].unit != LG_UNIT_NS)
        return builder->totals.costs[comparison->self];
    uint64_t total_run_ns = 0;
    LG_FOR_EACH (member, &comparison->members.all)
        total_run_ns += member->run_ns;
    return total_run_ns;
}

static void add_row(struct rank_comparison *comparison, uint32_t id, uint64_t reference_total)
{
    struct lg_view_builder *builder = comparison->builder;
    const struct function_costs *function = &comparison->functions[id];
    uint32_t count = comparison->members.all.count, flags = lg_builder_set_function(builder, id);
    union lg_cell *cell = lg_table_add_row(builder->table, (struct lg_row){.flags = flags});
    cell++->number = function->calls;
    cell++->real = function->depth_sum / (double)function->calls;
    cell = lg_distribution_write_cells(&function->self, count, cell);
    cell = lg_distribution_write_cells(&function->total, count, cell);
    cell++->number = lg_distribution_get_imbalance(&function->total, count);
    cell++->number = comparison->members.all.items[function->total.max_member].id;
    cell++->real = lg_compute_percent(function->total.sum, reference_total);
    cell++->real =
        count *
        lg_compute_percent(lg_distribution_get_imbalance(&function->total, count), reference_total);
    cell++->real = count * lg_compute_percent(lg_distribution_get_imbalance(&function->self, count),
                                              reference_total);
    cell++->number = lg_is_count_exact(flags);
    cell++->number = lg_is_time_exact(flags);
    *cell++ = builder->values[FIELD_OBJECT];
    *cell++ = builder->values[FIELD_FUNCTION];
    *cell = builder->values[FIELD_LABEL];
}

struct lg_error *lg_build_ranks_view(struct lg_view_builder *builder)
{
    const struct lg_profile *profile = builder->profile;
    LG_AUTO_FREE struct function_costs *functions =
        LG_NEW(struct function_costs, profile->functions.count);
    struct rank_comparison comparison = {.builder = builder, .functions = functions};
    LG_TRY(select_metric(&comparison));
    LG_TRY(
        lg_members_init(&comparison.members, &builder->scope, builder->options->group, "thread"));
    add_members(&comparison);
    add_columns(&comparison);
    uint64_t reference_total = compute_reference_total(&comparison);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        if (!builder->selected[id] || !(functions[id].calls || functions[id].total.sum))
            continue;
        bool passes = lg_compute_percent(functions[id].total.sum, reference_total) >=
                      builder->options->threshold_percent;
        builder->filtered_count += !passes;
        if (passes)
            add_row(&comparison, id, reference_total);
    }
    const char *summary = profile->metrics.items[comparison.total].summary;
    LG_AUTO_FREE char *title =
        lg_format_string("%s for each %s, over %s", summary, comparison.members.kind,
                         lg_format_count(comparison.members.all.count).chars);
    lg_table_add_title(builder->table, title);
    lg_table_add_property(builder->table, "metric", LG_CELL_STRING,
                          (union lg_cell){.string = profile->metrics.items[comparison.total].name});
    lg_table_add_property(builder->table, "members", LG_CELL_COUNT,
                          (union lg_cell){comparison.members.all.count});
    lg_members_clear(&comparison.members);
    return nullptr;
}
