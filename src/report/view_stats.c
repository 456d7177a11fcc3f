/* SPDX-License-Identifier: BSD-2-Clause */
/* The stats and slow views. */
#include "views.h"

static const struct lg_stats *get_selected_stats(struct lg_view_builder *builder, uint32_t function)
{
    uint32_t id = builder->profile->functions.items[function].stats;
    if (id == LG_NONE || !builder->selected[function])
        return nullptr;
    const struct lg_stats *stats = &builder->profile->stats.items[id];
    return stats->calls && lg_builder_filter_by_time(builder, stats->sum_ns) ? stats : nullptr;
}

struct lg_error *lg_build_stats_view(struct lg_view_builder *builder)
{
    SELECT_FIELDS(builder, FIELD_FUNCTION, FIELD_FINISHED_CALLS, FIELD_SUM, FIELD_MEAN,
                  FIELD_STDDEV, FIELD_MIN, FIELD_P50, FIELD_P90, FIELD_P99, FIELD_MAX, FIELD_EXACT,
                  FIELD_TIME_EXACT, FIELD_OBJECT, FIELD_LABEL);
    lg_builder_hide_field(builder, FIELD_OBJECT);
    lg_builder_hide_field(builder, FIELD_SUM);
    builder->default_sort = "sum_ns";
    union lg_cell *values = builder->values;
    for (uint32_t function = 0; function < builder->profile->functions.count; function++) {
        const struct lg_stats *stats = get_selected_stats(builder, function);
        if (!stats)
            continue;
        values[FIELD_FINISHED_CALLS].number = stats->calls;
        values[FIELD_SUM].number = stats->sum_ns;
        values[FIELD_MEAN].number = stats->sum_ns / stats->calls;
        values[FIELD_STDDEV].number = lg_stats_compute_stddev_ns(stats);
        values[FIELD_MIN].number = stats->min_ns;
        values[FIELD_P50].number = lg_stats_estimate_percentile_ns(stats, 0.5);
        values[FIELD_P90].number = lg_stats_estimate_percentile_ns(stats, 0.9);
        values[FIELD_P99].number = lg_stats_estimate_percentile_ns(stats, 0.99);
        values[FIELD_MAX].number = stats->max_ns;
        lg_builder_add_row(builder,
                           (struct lg_row){.flags = lg_builder_set_function(builder, function)});
    }
    if (builder->table->rows.count)
        lg_table_add_note(builder->table,
                          "Finished, timed, non-recursive calls only. Percentiles are "
                          "estimates, within 25%.");
    return nullptr;
}

/* Adds one path element for each node, with the same index as the node. */
static void add_path_elements(struct lg_view_builder *builder)
{
    const struct lg_profile *profile = builder->profile;
    LG_FOR_EACH (node, &profile->nodes) {
        bool is_root = node->kind == LG_NODE_ROOT;
        bool outermost = is_root || profile->nodes.items[node->parent].kind == LG_NODE_ROOT;
        lg_table_add_path_element(builder->table, outermost ? LG_NONE : node->parent,
                                  is_root ? LG_ROOT_NAME
                                          : profile->functions.items[node->function].name);
    }
}

static void add_slow_call(struct lg_view_builder *builder, uint32_t function,
                          const struct lg_slow_call *call)
{
    union lg_cell *values = builder->values;
    lg_builder_set_function(builder, function);
    if (call->node == LG_NONE) {
        values[FIELD_SHOWN_PATH].number =
            lg_table_add_path_element(builder->table, LG_NONE, values[FIELD_FUNCTION].string);
        values[FIELD_PID] = values[FIELD_TID] = (union lg_cell){};
        values[FIELD_THREAD].string = "";
    } else {
        values[FIELD_SHOWN_PATH].number = call->node;
        lg_builder_set_thread(builder, builder->profile->nodes.items[call->node].thread);
    }
    values[FIELD_DURATION].number = call->duration_ns;
    values[FIELD_START].number = call->start_ns;
    values[FIELD_TIME_OF_DAY].number = builder->profile->run.start_unix_ns + call->start_ns;
    lg_builder_add_row(builder, (struct lg_row){.hide_zeros = true});
}

struct lg_error *lg_build_slow_view(struct lg_view_builder *builder)
{
    SELECT_FIELDS(builder, FIELD_FUNCTION, FIELD_DURATION, FIELD_TIME_OF_DAY, FIELD_START,
                  FIELD_PID, FIELD_TID, FIELD_THREAD, FIELD_SHOWN_PATH);
    lg_builder_hide_field(builder, FIELD_START);
    lg_builder_hide_field(builder, FIELD_PID);
    builder->default_sort = "duration_ns";
    add_path_elements(builder);
    for (uint32_t function = 0; function < builder->profile->functions.count; function++) {
        const struct lg_stats *stats = get_selected_stats(builder, function);
        for (size_t i = 0; stats && i < LG_MAX_SLOW_CALLS; i++)
            if (stats->slowest[i].duration_ns)
                add_slow_call(builder, function, &stats->slowest[i]);
    }
    return nullptr;
}
