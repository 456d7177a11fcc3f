/* SPDX-License-Identifier: BSD-2-Clause */
/* Views: a profile, or the difference of two, as a table (docs/reports.md). */
#pragma once

#include "analysis.h"
#include "table.h"

/* Whether a function or block was executed. */
enum lg_execution_status : uint8_t {
    LG_EXECUTION_RAN = 1 << 0,
    LG_EXECUTION_NEVER_RAN = 1 << 1,
    LG_EXECUTION_SKIPPED = 1 << 2,
};

/* The options of `livegrind report`. Zero-initialized, they select all rows in the default order.
 */
struct lg_view_options {
    uint32_t pid, tid;            /* 0 for all processes or threads */
    const char *const *functions; /* names or globs; if there are any, a row must match one */
    uint32_t function_count;
    bool match_unique_names; /* `functions` holds results of lg_names_get, which are matched
                                literally */
    const char *frame;       /* --frame: the function whose calls count as frames, or NULL */
    const char *group;       /* --group, or NULL; the values depend on the view */
    bool filter_by_rank;
    uint32_t rank;
    const char *metric;        /* --metric, or NULL for time */
    const char *const *labels; /* --label: each is NAME=GLOB[,GLOB] */
    uint32_t label_count;
    const char *sort; /* a column for lg_table_sort, or NULL */
    bool reverse;
    double threshold_percent; /* rows with a smaller share of the total are omitted */
    uint32_t depth, limit;    /* the maximum tree depth and row count; 0 for unlimited */
    uint32_t status_mask;     /* lg_execution_status mask; 0 selects the view's default */
    bool
        is_text_format; /* the output format is text: add text-only rows, and omit hidden columns */
};

struct lg_view_builder;

/* To add a view, write src/report/view_NAME.c, declare its callback in src/report/views.h, and add
 * a row to lg_report_views. */
struct lg_report_view {
    const char *name;
    const char *summary;
    const char *options; /* the view-specific options that it accepts, each followed by a space */
    struct lg_error *(*build)(struct lg_view_builder *builder);
};

/* The first row is the default view. Terminated by a row whose name is NULL. */
extern const struct lg_report_view lg_report_views[];

/**
 * Builds one view of a profile.
 * @param name of a row of lg_report_views, or NULL for the default view
 * @param profile must outlive the table
 * @param table on success, receives the table, which the caller owns
 * @return a usage error if the view is unknown, or an option is invalid for the view or the profile
 */
[[nodiscard]] struct lg_error *lg_report_create(const char *name, const struct lg_profile *profile,
                                                const struct lg_view_options *options,
                                                struct lg_table **table);

/* The growth above which a cost is a regression. */
struct lg_diff_limit {
    double percent;
    /* Each is the name or heading of a metric, or "time" for total_ns. If there are none, no cost
     * is checked. */
    const char *const *metrics;
    uint32_t metric_count;
};

/**
 * Compares the functions of two profiles, matched by name. Both must outlive the table.
 * @param table on success, receives the table, which the caller owns
 * @param regression_count receives the number of costs whose growth exceeds `limit`
 * @return a usage error if a metric, function pattern or sort column is unknown
 */
[[nodiscard]] struct lg_error *lg_diff_create(const struct lg_profile *old,
                                              const struct lg_profile *new,
                                              const struct lg_view_options *options,
                                              struct lg_diff_limit limit, struct lg_table **table,
                                              uint32_t *regression_count);

/**
 * Like lg_diff_create, but compares the counts of one view of the code within functions.
 * @param view "blocks", "branches", "paths" or "values"
 * @return also an error if the profiles were recorded from different builds
 */
[[nodiscard]] struct lg_error *
lg_diff_code_view(const char *view, const struct lg_profile *old, const struct lg_profile *new,
                  const struct lg_view_options *options, struct lg_diff_limit limit,
                  struct lg_table **table, uint32_t *regression_count);
