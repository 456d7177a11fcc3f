/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind diff */
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "options.h"
#include "store.h"

static constexpr int STATUS_REGRESSION = 1;

enum {
    OPTION_FAIL_ABOVE = 256,
    OPTION_FAIL_ON,
    OPTION_VIEW
};

struct arguments {
    const char *inputs[2];
    const char *view;
    LG_VECTOR(const char *) metrics;
    bool has_limit;
    struct lg_diff_limit limit;
    struct lg_table_options table;
};

static const struct argp_option options[] = {
    {"view", OPTION_VIEW, "VIEW", 0, "Compare blocks, branches, paths or values, not functions", 0},
    {"fail-above", OPTION_FAIL_ABOVE, "PERCENT", 0,
     "Exit with status 1 if a metric grew by more than this", 0},
    {"fail-on", OPTION_FAIL_ON, "METRIC,...", 0,
     "Check these: calls, time, or any that both profiles recorded (calls,time); repeatable", 0},
    {},
};

static const char help[] =
    "Compare two profiles, matching functions by name.\v"
    "--fail-above checks the whole run, each function's calls, and the other metrics\n"
    "of each function that has 1% of them or that --function names. New functions\n"
    "fail if they add more than PERCENT to the whole run.\n\nExample:\n"
    "  livegrind diff main.lgdb branch.lgdb --fail-above 5 --fail-on calls";

static void finish_arguments(struct arguments *arguments, struct argp_state *state)
{
    if (!arguments->inputs[1])
        argp_error(state, "give two profiles, the old and the new");
    if (arguments->metrics.count && !arguments->has_limit)
        argp_error(state, "--fail-on needs --fail-above");
    if (!arguments->has_limit || arguments->metrics.count)
        return;
    LG_PUSH(&arguments->metrics, "calls");
    if (!arguments->view)
        LG_PUSH(&arguments->metrics, "time");
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key != OPTION_FAIL_ON)
        lg_reject_repeated_option(state, options, key);
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &arguments->table;
    } else if (key == OPTION_FAIL_ABOVE) {
        arguments->limit.percent = lg_parse_percent(state, "--fail-above", value);
        arguments->has_limit = true;
    } else if (key == OPTION_VIEW) {
        arguments->view = strcmp(value, "flat") == 0 ? nullptr : value;
    } else if (key == OPTION_FAIL_ON) {
        for (const char *name; (name = strsep(&value, ","));)
            LG_PUSH(&arguments->metrics, name);
    } else if (key == ARGP_KEY_ARG && state->arg_num < LG_ARRAY_SIZE(arguments->inputs)) {
        arguments->inputs[state->arg_num] = value;
    } else if (key == ARGP_KEY_END) {
        finish_arguments(arguments, state);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

struct lg_error *lg_command_diff(int argc, char **argv, int *status)
{
    const struct argp_child children[] = {{.argp = &lg_table_parser}, {}};
    struct argp parser = {options, parse_option, "OLD NEW", help, children, nullptr, nullptr};
    LG_AUTO_FREE const char **functions = LG_NEW(const char *, (size_t)argc);
    struct arguments arguments = {.table.functions = functions};
    argp_parse(&parser, argc, argv, 0, nullptr, &arguments);
    LG_AUTO_FREE const char **metrics = arguments.metrics.items;
    arguments.limit.metrics = metrics;
    arguments.limit.metric_count = arguments.metrics.count;

    const struct lg_table_format *format;
    LG_AUTO(lg_profile) old = nullptr;
    LG_AUTO(lg_profile) new = nullptr;
    LG_AUTO(lg_table) table = nullptr;
    uint32_t regressions = 0;
    LG_TRY(lg_table_format_find(arguments.table.format, &format));
    lg_progress_show("reading %s", arguments.inputs[0]);
    LG_TRY(lg_store_load(arguments.inputs[0], &old));
    lg_progress_show("reading %s", arguments.inputs[1]);
    LG_TRY(lg_store_load(arguments.inputs[1], &new));
    const struct lg_view_options *view = &arguments.table.view;
    LG_TRY(arguments.view ? lg_diff_code_view(arguments.view, old, new, view, arguments.limit,
                                              &table, &regressions)
                          : lg_diff_create(old, new, view, arguments.limit, &table, &regressions));
    *status = regressions ? STATUS_REGRESSION : 0;
    return lg_print_table(table, format);
}
