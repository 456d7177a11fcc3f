/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind report */
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "options.h"
#include "store.h"

enum {
    OPTION_VIEW = 256,
    OPTION_FRAME,
    OPTION_THREAD,
    OPTION_GROUP,
    OPTION_DEPTH,
    OPTION_NEVER_RAN,
    OPTION_SKIPPED,
    OPTION_RANK,
    OPTION_METRIC,
    OPTION_LABEL,
};

struct arguments {
    const char *input, *view;
    struct lg_table_options table;
    const char **labels; /* has argc elements */
};

static const struct argp_option options[] = {
    {"view", OPTION_VIEW, "VIEW", 0, "What to show (see below); flat by default", 0},
    {"pid", 'p', "PID", 0, "Only this process", 0},
    {"thread", OPTION_THREAD, "TID", 0, "Only this thread; adds ids and offsets to tree", 0},
    {"rank", OPTION_RANK, "RANK", 0, "Only this MPI rank", 0},
    {"frame", OPTION_FRAME, "FUNC", 0, "Add costs per call of this function", 0},
    {"group", OPTION_GROUP, "KEY", 0,
     "flat: by object or file. threads: by process. ranks: by process or thread. mpi: by function, "
     "caller or site",
     0},
    {"metric", OPTION_METRIC, "NAME", 0, "ranks: compare this cost, in place of time", 0},
    {"label", OPTION_LABEL, "NAME=GLOB[,GLOB]", 0, "summary: add a group of functions", 0},
    {"depth", OPTION_DEPTH, "LEVELS", 0, "Show at most LEVELS levels", 0},
    {"all", 'a', nullptr, 0, "flat: every selected function, whether it ran or not", 0},
    {"never-ran", OPTION_NEVER_RAN, nullptr, 0,
     "flat, blocks: those that were probed and never ran", 0},
    {"skipped", OPTION_SKIPPED, nullptr, 0, "flat: those that could not be probed, and why", 0},
    {},
};

static error_t parse_job_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct lg_view_options *view = &arguments->table.view;
    if (key == OPTION_RANK) {
        view->filter_by_rank = true;
        view->rank = strcmp(value, "0") == 0 ? 0 : lg_parse_positive(state, "--rank", value);
    } else if (key == OPTION_METRIC) {
        view->metric = value;
    } else if (key == OPTION_LABEL) {
        arguments->labels[view->label_count++] = value;
        view->labels = arguments->labels;
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct lg_view_options *view = &arguments->table.view;
    if (key != OPTION_LABEL)
        lg_reject_repeated_option(state, options, key);
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->table;
    else if (key == OPTION_VIEW)
        arguments->view = value;
    else if (key == 'p')
        view->pid = lg_parse_positive(state, "--pid", value);
    else if (key == OPTION_THREAD)
        view->tid = lg_parse_positive(state, "--thread", value);
    else if (key == OPTION_FRAME)
        view->frame = value;
    else if (key == OPTION_GROUP)
        view->group = value;
    else if (key == OPTION_DEPTH)
        view->depth = lg_parse_positive(state, "--depth", value);
    else if (key == 'a')
        view->status_mask = LG_EXECUTION_RAN | LG_EXECUTION_NEVER_RAN | LG_EXECUTION_SKIPPED;
    else if (key == OPTION_NEVER_RAN || key == OPTION_SKIPPED)
        view->status_mask |= key == OPTION_SKIPPED ? LG_EXECUTION_SKIPPED : LG_EXECUTION_NEVER_RAN;
    else if (key == ARGP_KEY_ARG && !arguments->input)
        arguments->input = value;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give a profile, such as livegrind.PID.lgdb");
    else
        return parse_job_option(key, value, state);
    return 0;
}

static char *format_help(void)
{
    char *help = lg_copy_string("Print a saved profile as a table.\vExamples:\n"
                                "  livegrind report app.lgdb --limit 20\n"
                                "  livegrind report app.lgdb --view tree --threshold 1\n"
                                "  livegrind report app.lgdb --view callers -f malloc\n\nViews:");
    for (const struct lg_report_view *view = lg_report_views; view->name; view++) {
        LG_AUTO_FREE char *previous = help;
        help = lg_format_string("%s\n  %-8s %s", previous, view->name, view->summary);
    }
    return help;
}

struct lg_error *lg_command_report(int argc, char **argv, int *)
{
    LG_AUTO_FREE char *help = format_help();
    const struct argp_child children[] = {{.argp = &lg_table_parser}, {}};
    struct argp parser = {options, parse_option, "FILE", help, children, nullptr, nullptr};
    LG_AUTO_FREE const char **labels = LG_NEW(const char *, (size_t)argc);
    LG_AUTO_FREE const char **functions = LG_NEW(const char *, (size_t)argc);
    struct arguments arguments = {.table.functions = functions, .labels = labels};
    argp_parse(&parser, argc, argv, 0, nullptr, &arguments);

    const struct lg_table_format *format;
    LG_AUTO(lg_profile) profile = nullptr;
    LG_AUTO(lg_table) table = nullptr;
    LG_TRY(lg_table_format_find(arguments.table.format, &format));
    lg_progress_show("reading %s", arguments.input);
    LG_TRY(lg_store_load(arguments.input, &profile));
    lg_progress_show("computing totals");
    LG_TRY(lg_report_create(arguments.view, profile, &arguments.table.view, &table));
    return lg_print_table(table, format);
}
