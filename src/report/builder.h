/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds the table of a view.
 *
 * Views take their columns from one list of fields, so a column name has the same meaning in each.
 * A view selects its fields, and for each row sets them in `values` and calls lg_builder_add_row.
 * Values of fields that it did not select are ignored. */
#pragma once

#include "report.h"

enum field {
    FIELD_END,
    /* Set by lg_builder_set_function. */
    FIELD_FUNCTION,
    FIELD_SYMBOL,
    FIELD_OBJECT,
    FIELD_FILE,
    FIELD_LINE,
    FIELD_ADDRESS,
    FIELD_OFFSET,
    FIELD_REMARK,
    FIELD_LABEL,
    /* Set by lg_builder_set_thread. */
    FIELD_PID,
    FIELD_TID,
    FIELD_PROCESS,
    FIELD_THREAD,
    /* Set by lg_builder_set_costs. */
    FIELD_COSTS, /* one for each metric */
    FIELD_LAST_COST = FIELD_COSTS + LG_MAX_METRICS - 1,
    FIELD_TOTAL_SAMPLES_PERCENT, /* these two accompany FIELD_COSTS if there are samples */
    FIELD_SELF_SAMPLES_PERCENT,
    FIELD_TOTAL_PERCENT,
    FIELD_SELF_PERCENT,
    FIELD_MEAN,
    FIELD_CALLS_PER_FRAME, /* these two appear only with --frame */
    FIELD_NS_PER_FRAME,
    /* Set by lg_builder_add_row, from the row's flags. */
    FIELD_EXACT,
    FIELD_TIME_EXACT,
    FIELD_TIME_ROUGH,
    FIELD_TIMED,
    /* Set by the views. */
    FIELD_STATUS,
    FIELD_LINE_SAMPLES,
    FIELD_SOURCE,
    FIELD_INLINED_IN,
    FIELD_MEAN_DEPTH,
    FIELD_GROUP_FILE,
    FIELD_FUNCTIONS,
    FIELD_THREADS,
    FIELD_CALLER,
    FIELD_CALLEE,
    FIELD_CALLER_OBJECT,
    FIELD_CALLEE_OBJECT,
    FIELD_CALLER_LABEL,
    FIELD_CALLEE_LABEL,
    FIELD_ID,
    FIELD_PATH,
    FIELD_CALLER_PATH,
    FIELD_SHOWN_PATH,
    FIELD_KIND,
    FIELD_PERCENT_OF_PARENT,
    FIELD_UNACCOUNTED,
    FIELD_FINISHED_CALLS,
    FIELD_SUM,
    FIELD_STDDEV,
    FIELD_MIN,
    FIELD_P50,
    FIELD_P90,
    FIELD_P99,
    FIELD_MAX,
    FIELD_START,
    FIELD_TIME_OF_DAY,
    FIELD_DURATION,
    FIELD_STACK,
    FIELD_DEPTH,
    FIELD_OPEN,
    FIELD_COUNT,
};

struct lg_view_builder {
    const struct lg_profile *profile;
    const struct lg_view_options *options;
    struct lg_scope scope;
    struct lg_costs totals;
    enum lg_metric samples_metric; /* the inclusive metric of samples, or LG_NONE */
    const char **labels;           /* by function: its unique name, valid as long as the table */
    const bool *selected;          /* by function: whether --function matches it */
    uint64_t frame_count;          /* calls of the --frame function, or 0 */
    uint32_t filtered_count;       /* rows omitted by --threshold */
    const char *default_sort; /* the sort column without --sort, or NULL to keep the row order */
    struct lg_table *table;
    enum field fields[FIELD_COUNT];    /* by column */
    union lg_cell values[FIELD_COUNT]; /* by field: the row that is being built */
};

/* Appends a column for each of `fields`, which is terminated by FIELD_END. */
void lg_builder_select_fields(struct lg_view_builder *builder, const enum field *fields);
#define SELECT_FIELDS(builder, ...)                                                                \
    lg_builder_select_fields(builder, (const enum field[]){__VA_ARGS__, FIELD_END})
#define ACCURACY_FIELDS FIELD_EXACT, FIELD_TIME_EXACT, FIELD_TIME_ROUGH, FIELD_TIMED
#define FRAME_FIELDS FIELD_CALLS_PER_FRAME, FIELD_NS_PER_FRAME

/* Appends view-specific columns. A view that uses this fills its cells directly. */
void lg_builder_add_columns(struct lg_view_builder *builder, const struct lg_column *columns,
                            size_t count);
/* Omits a selected field from the text format. */
void lg_builder_hide_field(struct lg_view_builder *builder, enum field field);

/* Sets the fields that describe `function`. Returns its lg_function_flag mask. */
uint32_t lg_builder_set_function(struct lg_view_builder *builder, uint32_t function);
void lg_builder_set_thread(struct lg_view_builder *builder, uint32_t thread);
void lg_builder_set_costs(struct lg_view_builder *builder, const uint64_t *costs);
/* Returns whether a row with `total_ns` reaches --threshold. If it does not, increments
 * `filtered_count`. */
bool lg_builder_filter_by_time(struct lg_view_builder *builder, uint64_t total_ns);
/* Like lg_builder_filter_by_time, but a row also passes if its share of the samples does. */
bool lg_builder_filter_by_costs(struct lg_view_builder *builder, const uint64_t *costs);
/* Returns the name of the inclusive or self column of samples if they are the shown metric,
 * otherwise of time. */
const char *lg_builder_get_sort_column(const struct lg_view_builder *builder, bool inclusive);
/* Appends `row`, with its cells copied from `values`. */
void lg_builder_add_row(struct lg_view_builder *builder, struct lg_row row);

/* Applies --sort (or `default_sort`, which may be NULL) and --limit, and adds notes about omitted
 * rows. `filtered_count` is the number omitted by --threshold. */
[[nodiscard]] struct lg_error *lg_apply_sort_and_limit(struct lg_table *table,
                                                       const struct lg_view_options *options,
                                                       const char *default_sort,
                                                       uint32_t filtered_count);
