/* SPDX-License-Identifier: BSD-2-Clause */
#include "builder.h"

static const struct lg_column field_columns[FIELD_COUNT] = {
    [FIELD_FUNCTION] = {"function", nullptr, LG_CELL_STRING},
    [FIELD_SYMBOL] = {"symbol", nullptr, LG_CELL_STRING},
    [FIELD_OBJECT] = {"object", "object", LG_CELL_STRING},
    [FIELD_FILE] = {"file", nullptr, LG_CELL_STRING},
    [FIELD_LINE] = {"line", nullptr, LG_CELL_ID},
    [FIELD_ADDRESS] = {"address", nullptr, LG_CELL_ADDRESS},
    [FIELD_OFFSET] = {"offset", "offset", LG_CELL_ADDRESS},
    [FIELD_REMARK] = {"remark", "remark", LG_CELL_STRING},
    [FIELD_LABEL] = {nullptr, "function", LG_CELL_STRING},
    [FIELD_PID] = {"pid", "pid", LG_CELL_ID},
    [FIELD_TID] = {"tid", "tid", LG_CELL_ID},
    [FIELD_PROCESS] = {"process", "process", LG_CELL_STRING},
    [FIELD_THREAD] = {"thread", "thread", LG_CELL_STRING},
    [FIELD_TOTAL_SAMPLES_PERCENT] = {"total_samples_percent", nullptr, LG_CELL_PERCENT},
    [FIELD_SELF_SAMPLES_PERCENT] = {"self_samples_percent", "of samples", LG_CELL_PERCENT},
    [FIELD_LINE_SAMPLES] = {"self_samples", "self samples", LG_CELL_COUNT},
    [FIELD_SOURCE] = {nullptr, "line", LG_CELL_STRING},
    [FIELD_INLINED_IN] = {"inlined_in", "inlined in", LG_CELL_STRING},
    [FIELD_TOTAL_PERCENT] = {"total_percent", "total%", LG_CELL_TIME_PERCENT},
    [FIELD_SELF_PERCENT] = {"self_percent", "self%", LG_CELL_TIME_PERCENT},
    [FIELD_MEAN] = {"mean_ns", "mean", LG_CELL_ESTIMATE},
    [FIELD_CALLS_PER_FRAME] = {"calls_per_frame", "calls/frame", LG_CELL_REAL},
    [FIELD_NS_PER_FRAME] = {"ns_per_frame", "time/frame", LG_CELL_ESTIMATE},
    [FIELD_EXACT] = {"exact", nullptr, LG_CELL_BOOL},
    [FIELD_TIME_EXACT] = {"time_exact", nullptr, LG_CELL_BOOL},
    [FIELD_TIME_ROUGH] = {"time_rough", nullptr, LG_CELL_BOOL},
    [FIELD_TIMED] = {"timed", nullptr, LG_CELL_BOOL},
    [FIELD_STATUS] = {"status", "status", LG_CELL_STRING},
    [FIELD_MEAN_DEPTH] = {"mean_depth", "depth", LG_CELL_REAL},
    [FIELD_GROUP_FILE] = {"file", "file", LG_CELL_STRING},
    [FIELD_FUNCTIONS] = {"functions", "functions", LG_CELL_COUNT},
    [FIELD_THREADS] = {"threads", "threads", LG_CELL_COUNT},
    [FIELD_CALLER] = {"caller", nullptr, LG_CELL_STRING},
    [FIELD_CALLEE] = {"callee", nullptr, LG_CELL_STRING},
    [FIELD_CALLER_OBJECT] = {"caller_object", nullptr, LG_CELL_STRING},
    [FIELD_CALLEE_OBJECT] = {"callee_object", nullptr, LG_CELL_STRING},
    [FIELD_CALLER_LABEL] = {nullptr, "caller", LG_CELL_STRING},
    [FIELD_CALLEE_LABEL] = {nullptr, "callee", LG_CELL_STRING},
    [FIELD_ID] = {"id", "id", LG_CELL_ID},
    [FIELD_PATH] = {"path", nullptr, LG_CELL_PATH},
    [FIELD_CALLER_PATH] = {"path", nullptr, LG_CELL_CALLER_PATH},
    [FIELD_SHOWN_PATH] = {"path", "path", LG_CELL_PATH},
    [FIELD_KIND] = {"kind", nullptr, LG_CELL_STRING},
    [FIELD_PERCENT_OF_PARENT] = {"percent_of_parent", "of parent", LG_CELL_TIME_PERCENT},
    [FIELD_UNACCOUNTED] = {"unaccounted_ns", nullptr, LG_CELL_TIME},
    [FIELD_FINISHED_CALLS] = {"calls", "calls", LG_CELL_CALLS},
    [FIELD_SUM] = {"sum_ns", "sum", LG_CELL_TIME},
    [FIELD_STDDEV] = {"stddev_ns", "stddev", LG_CELL_ESTIMATE},
    [FIELD_MIN] = {"min_ns", "min", LG_CELL_ESTIMATE},
    [FIELD_P50] = {"p50_ns", "p50", LG_CELL_ESTIMATE},
    [FIELD_P90] = {"p90_ns", "p90", LG_CELL_ESTIMATE},
    [FIELD_P99] = {"p99_ns", "p99", LG_CELL_ESTIMATE},
    [FIELD_MAX] = {"max_ns", "max", LG_CELL_TIME},
    [FIELD_START] = {"start_ns", "start", LG_CELL_OFFSET},
    [FIELD_TIME_OF_DAY] = {"start_unix_ns", "time of day", LG_CELL_TIME_OF_DAY},
    [FIELD_DURATION] = {"duration_ns", "duration", LG_CELL_TIME},
    [FIELD_STACK] = {"stack", "stack", LG_CELL_ID},
    [FIELD_DEPTH] = {"depth", nullptr, LG_CELL_ID},
    [FIELD_OPEN] = {"open", nullptr, LG_CELL_BOOL},
};

static void add_column(struct lg_view_builder *builder, enum field field, struct lg_column column)
{
    /* Otherwise most of a large table's memory would hold values that the text format omits. */
    const struct lg_view_options *options = builder->options;
    if (options->is_text_format && !column.heading && !options->sort)
        return;
    builder->fields[LG_PUSH(&builder->table->columns, column)] = field;
}

static void add_cost_columns(struct lg_view_builder *builder)
{
    for (enum lg_metric metric = 0; metric < builder->profile->metrics.count; metric++) {
        const struct lg_metric_info *info = &builder->profile->metrics.items[metric];
        struct lg_column column = {info->name, info->heading, lg_units[info->unit].cell};
        add_column(builder, (enum field)(FIELD_COSTS + (unsigned)metric), column);
        if (builder->samples_metric != LG_NONE && metric == builder->samples_metric + 1)
            SELECT_FIELDS(builder, FIELD_TOTAL_SAMPLES_PERCENT, FIELD_SELF_SAMPLES_PERCENT);
    }
}

void lg_builder_select_fields(struct lg_view_builder *builder, const enum field *fields)
{
    for (; *fields != FIELD_END; fields++) {
        bool per_frame = *fields == FIELD_CALLS_PER_FRAME || *fields == FIELD_NS_PER_FRAME;
        if (*fields == FIELD_COSTS)
            add_cost_columns(builder);
        else if (!per_frame || builder->frame_count)
            add_column(builder, *fields, field_columns[*fields]);
    }
}

void lg_builder_add_columns(struct lg_view_builder *builder, const struct lg_column *columns,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        LG_PUSH(&builder->table->columns, columns[i]);
}

void lg_builder_hide_field(struct lg_view_builder *builder, enum field field)
{
    for (uint32_t i = 0; i < builder->table->columns.count; i++)
        if (builder->fields[i] == field)
            builder->table->columns.items[i].heading = nullptr;
}

uint32_t lg_builder_set_function(struct lg_view_builder *builder, uint32_t function)
{
    const struct lg_function *source = &builder->profile->functions.items[function];
    union lg_cell *values = builder->values;
    values[FIELD_FUNCTION].string = source->name;
    values[FIELD_SYMBOL].string = source->symbol;
    values[FIELD_OBJECT].string =
        lg_get_base_name(builder->profile->objects.items[source->object].path);
    values[FIELD_FILE].string = source->file;
    values[FIELD_LINE].number = source->line;
    values[FIELD_ADDRESS].number = values[FIELD_OFFSET].number = source->address;
    values[FIELD_REMARK].string = source->remark;
    values[FIELD_LABEL].string = builder->labels[function];
    return source->flags;
}

void lg_builder_set_thread(struct lg_view_builder *builder, uint32_t thread)
{
    const struct lg_thread *source = &builder->profile->threads.items[thread];
    builder->values[FIELD_PID].number = source->pid;
    builder->values[FIELD_TID].number = source->tid;
    builder->values[FIELD_PROCESS].string = source->process_name;
    builder->values[FIELD_THREAD].string = source->name;
}

void lg_builder_set_costs(struct lg_view_builder *builder, const uint64_t *costs)
{
    union lg_cell *values = builder->values;
    for (size_t metric = 0; metric < builder->profile->metrics.count; metric++)
        values[FIELD_COSTS + metric].number = costs[metric];
    if (builder->samples_metric != LG_NONE) {
        uint64_t root_samples = builder->totals.costs[builder->samples_metric];
        values[FIELD_TOTAL_SAMPLES_PERCENT].real =
            lg_compute_percent(costs[builder->samples_metric], root_samples);
        values[FIELD_SELF_SAMPLES_PERCENT].real =
            lg_compute_percent(costs[builder->samples_metric + 1], root_samples);
    }
    uint64_t root_ns = builder->totals.costs[LG_TOTAL_NS];
    values[FIELD_TOTAL_PERCENT].real = lg_compute_percent(costs[LG_TOTAL_NS], root_ns);
    values[FIELD_SELF_PERCENT].real = lg_compute_percent(costs[LG_SELF_NS], root_ns);
    values[FIELD_MEAN].number = costs[LG_CALLS] ? costs[LG_TOTAL_NS] / costs[LG_CALLS] : 0;
    if (!builder->frame_count)
        return;
    values[FIELD_CALLS_PER_FRAME].real = (double)costs[LG_CALLS] / (double)builder->frame_count;
    values[FIELD_NS_PER_FRAME].number = costs[LG_TOTAL_NS] / builder->frame_count;
}

bool lg_builder_filter_by_time(struct lg_view_builder *builder, uint64_t total_ns)
{
    bool passes = lg_compute_percent(total_ns, builder->totals.costs[LG_TOTAL_NS]) >=
                  builder->options->threshold_percent;
    builder->filtered_count += !passes;
    return passes;
}

bool lg_builder_filter_by_costs(struct lg_view_builder *builder, const uint64_t *costs)
{
    return (builder->samples_metric != LG_NONE &&
            lg_compute_percent(costs[builder->samples_metric],
                               builder->totals.costs[builder->samples_metric]) >=
                builder->options->threshold_percent) ||
           lg_builder_filter_by_time(builder, costs[LG_TOTAL_NS]);
}

const char *lg_builder_get_sort_column(const struct lg_view_builder *builder, bool inclusive)
{
    enum lg_metric total = builder->profile->selected_metric == builder->samples_metric
                               ? builder->samples_metric
                               : LG_TOTAL_NS;
    return builder->profile->metrics.items[total + !inclusive].name;
}

void lg_builder_add_row(struct lg_view_builder *builder, struct lg_row row)
{
    row.flags = lg_add_sampled_flag(row.flags, &builder->values[FIELD_COSTS].number,
                                    builder->samples_metric);
    builder->values[FIELD_EXACT].number = lg_is_count_exact(row.flags);
    builder->values[FIELD_TIME_EXACT].number = lg_is_time_exact(row.flags);
    builder->values[FIELD_TIME_ROUGH].number = (row.flags & LG_FUNCTION_TIME_ROUGH) != 0;
    builder->values[FIELD_TIMED].number = lg_is_timed(row.flags);
    union lg_cell *cells = lg_table_add_row(builder->table, row);
    for (uint32_t i = 0; i < builder->table->columns.count; i++)
        cells[i] = builder->values[builder->fields[i]];
}

struct lg_error *lg_apply_sort_and_limit(struct lg_table *table,
                                         const struct lg_view_options *options,
                                         const char *default_sort, uint32_t filtered_count)
{
    if (options->sort || default_sort)
        LG_TRY(
            lg_table_sort(table, options->sort ? options->sort : default_sort, options->reverse));
    if (filtered_count) {
        LG_AUTO_FREE char *note = lg_format_string("Rows under the threshold of %g%% are left out.",
                                                   options->threshold_percent);
        lg_table_add_note(table, note);
    }
    if (options->limit && options->limit < table->rows.count) {
        LG_AUTO_FREE char *note = lg_format_string("Only the first %s of %s rows are shown.",
                                                   lg_format_count(options->limit).chars,
                                                   lg_format_count(table->rows.count).chars);
        lg_table_add_note(table, note);
        table->rows.count = options->limit;
    }
    return nullptr;
}
