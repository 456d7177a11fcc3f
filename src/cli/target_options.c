/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of top, record and list that select processes and functions. */
#include <stdlib.h>
#include <string.h>

#include "options.h"

/* Far above practical values, and small enough that no sum of limits overflows. */
static constexpr uint32_t MAX_LIMIT = 1U << 24;
static constexpr int DEFAULT_BUDGET_PERCENT = 10;

enum {
    OPTION_CGROUP = 0x200,
    OPTION_NO_CHILDREN,
    OPTION_AS_ROOT,
    OPTION_WAIT,
    OPTION_BUDGET,
    OPTION_BLOCKS,
    OPTION_PATHS,
    OPTION_VALUES,
    OPTION_LINKS,
    OPTION_MAX_NODES,
    OPTION_MAX_EDGES,
    OPTION_MAX_FRAMES,
    OPTION_MAX_THREADS,
    OPTION_MAX_PROBES,
};

static const struct argp_option options[] = {
    {nullptr, 0, nullptr, 0, "Targets:", 1},
    {"pid", 'p', "PID[,PID]", 0, "running processes, with their threads and descendants", 0},
    {"binary", 'b', "PATH", 0, "this executable or library, in every process that maps it", 0},
    {"cgroup", OPTION_CGROUP, "PATH", 0, "the processes of a service or container", 0},
    {"all", 'a', nullptr, 0, "all processes (with -b, where it is the default, or --sample)", 0},
    {"no-children", OPTION_NO_CHILDREN, nullptr, 0, "do not trace descendants", 0},
    {"as-root", OPTION_AS_ROOT, nullptr, 0, "under sudo, run the command as root", 0},
    {nullptr, 0, nullptr, 0, "Functions:", 2},
    {"function", 'f', "[OBJECT:]GLOB", 0, "select these; @FILE reads patterns (default exe:*)", 0},
    {"exclude", 'x', "[OBJECT:]GLOB", 0, "exclude these", 0},
    {"wait", OPTION_WAIT, nullptr, 0, "allow a pattern that only matches a library loaded later",
     0},
    {"blocks", OPTION_BLOCKS, "GLOB", 0, "select these, and count their blocks and branches", 0},
    {"paths", OPTION_PATHS, "GLOB", 0, "select these, and count their blocks and acyclic paths", 0},
    {"values", OPTION_VALUES, "GLOB:ARG", 0,
     "select these, and count the values of argument 1 to 8, ret, or the targets of their indirect "
     "calls",
     0},
    {"budget", OPTION_BUDGET, "PERCENT|off", 0,
     "mute the most expensive functions to keep the slowdown under this (10; off for a command "
     "with a "
     "selection)",
     0},
    {nullptr, 0, nullptr, 0, "Capacity limits:", 4},
    {"max-nodes", OPTION_MAX_NODES, "N", 0, "calling contexts (98304)", 0},
    {"max-edges", OPTION_MAX_EDGES, "N", 0,
     "edges without context, used when --max-nodes is reached (16384)", 0},
    {"max-frames", OPTION_MAX_FRAMES, "N", 0, "stack frames, summed over all threads (65536)", 0},
    {"max-threads", OPTION_MAX_THREADS, "N", 0, "threads, and 4 times as many fibers (4096)", 0},
    {"max-probes", OPTION_MAX_PROBES, "N", 0,
     "probed instructions (65536, or more for a large program)", 0},
    {nullptr, 0, nullptr, 0, "Diagnosis:", 5},
    {"verbose", 'v', nullptr, 0, "log each step on standard error", 0},
    {"links", OPTION_LINKS, "KIND", 0, "attach as an older kernel would: multi or events", 0},
    {},
};

static uint32_t parse_limit(struct argp_state *state, const char *option, const char *string)
{
    uint32_t value = lg_parse_positive(state, option, string);
    if (value > MAX_LIMIT)
        argp_error(state, "%s can be at most %u", option, MAX_LIMIT);
    return value;
}

static error_t parse_limit_option(int key, const char *value, struct argp_state *state)
{
    struct lg_target_options *arguments = state->input;
    if (key == OPTION_MAX_NODES)
        arguments->limits.nodes = parse_limit(state, "--max-nodes", value);
    else if (key == OPTION_MAX_EDGES)
        arguments->limits.edges = parse_limit(state, "--max-edges", value);
    else if (key == OPTION_MAX_FRAMES)
        arguments->limits.frames = parse_limit(state, "--max-frames", value);
    else if (key == OPTION_MAX_THREADS)
        arguments->limits.threads = parse_limit(state, "--max-threads", value);
    else if (key == OPTION_MAX_PROBES)
        arguments->limits.probes = parse_limit(state, "--max-probes", value);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void parse_pids(struct argp_state *state, const char *list)
{
    struct lg_target_options *arguments = state->input;
    LG_AUTO_FREE char *copy = lg_copy_string(list);
    for (char *rest = copy, *element; (element = strsep(&rest, ","));)
        LG_PUSH(&arguments->pids, (pid_t)parse_limit(state, "-p", element));
}

static void parse_budget(struct argp_state *state, const char *string)
{
    struct lg_target_options *arguments = state->input;
    bool is_off = strcmp(string, "off") == 0;
    arguments->budget_percent = is_off ? 0 : lg_parse_percent(state, "--budget", string);
    if (!is_off && arguments->budget_percent <= 0)
        argp_error(state, "--budget takes a percentage above 0, or off");
}

static void set_default_budget(struct lg_target_options *arguments)
{
    bool has_selection = arguments->parallel.mpi || arguments->parallel.omp;
    LG_FOR_EACH (pattern, &arguments->patterns)
        has_selection |= !pattern->excludes;
    if (arguments->budget_percent < 0)
        arguments->budget_percent = (arguments->command && has_selection) || arguments->no_probes
                                        ? 0
                                        : DEFAULT_BUDGET_PERCENT;
}

/* --blocks, --paths and --values also select their functions. */
static void add_profiling_request(int key, const char *value, struct argp_state *state)
{
    struct lg_target_options *arguments = state->input;
    struct lg_profiling_option option = {.request.kind = key == OPTION_PATHS ? LG_REQUEST_PATHS
                                                                             : LG_REQUEST_BLOCKS};
    if (key == OPTION_VALUES)
        option = lg_parse_values_option(state, value);
    else
        option.pattern = lg_copy_string(value);
    LG_PUSH(&arguments->requests, option);
    LG_PUSH(&arguments->patterns, (struct lg_pattern_option){option.pattern, false});
}

static void check_combination(struct argp_state *state)
{
    struct lg_target_options *arguments = state->input;
    int kinds = (arguments->pids.count > 0) + (arguments->command != nullptr) +
                (arguments->cgroup != nullptr) + arguments->all_processes;
    if (kinds > 1)
        argp_error(state, "give only one of -p, --cgroup, -a and a command");
    if (arguments->no_probes && !arguments->sample_hz)
        arguments->sample_hz = LG_DEFAULT_SAMPLE_HZ;
    if (arguments->all_processes && !arguments->files.count && !arguments->sample_hz)
        argp_error(state, "-a needs -b, to say which file to trace, or --sample");
    arguments->no_probes |= arguments->all_processes && !arguments->files.count;
    if (arguments->no_probes && (arguments->parallel.mpi || arguments->parallel.omp))
        argp_error(state, "--mpi and --omp need probes, and a command, -p, -b or --cgroup");
    if (arguments->no_probes && arguments->requests.count)
        argp_error(state, "--blocks, --paths and --values need probes, and so a process or a file");
    if (arguments->no_probes && (arguments->files.count || arguments->patterns.count))
        argp_error(state, "-b, -f and -x choose probes: with --no-probes, or -a without -b, there "
                          "are none");
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct lg_target_options *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = arguments;
        arguments->limits = LG_DEFAULT_LIMITS;
        arguments->limits.probes = 0;
        arguments->newest_link_kind = LG_LINK_MULTI;
        arguments->budget_percent = -1;
        break;
    case ARGP_KEY_ARG:
        arguments->command = state->argv + state->next - 1;
        state->next = state->argc;
        break;
    case ARGP_KEY_END:
        check_combination(state);
        set_default_budget(arguments);
        break;
    case 'p':
        parse_pids(state, value);
        break;
    case 'b':
        LG_PUSH(&arguments->files, value);
        break;
    case OPTION_CGROUP:
        arguments->cgroup = value;
        break;
    case 'a':
        arguments->all_processes = true;
        break;
    case 'f':
    case 'x':
        LG_PUSH(&arguments->patterns, (struct lg_pattern_option){value, key == 'x'});
        break;
    case OPTION_BLOCKS:
    case OPTION_PATHS:
    case OPTION_VALUES:
        add_profiling_request(key, value, state);
        break;
    case OPTION_NO_CHILDREN:
        arguments->no_children = true;
        break;
    case OPTION_AS_ROOT:
        arguments->as_root = true;
        break;
    case OPTION_WAIT:
        arguments->wait = true;
        break;
    case OPTION_BUDGET:
        parse_budget(state, value);
        break;
    case 'v':
        lg_log_enable();
        break;
    case OPTION_LINKS:
        if (strcmp(value, "multi") != 0 && strcmp(value, "events") != 0)
            argp_error(state, "--links takes multi or events");
        arguments->newest_link_kind = value[0] == 'm' ? LG_LINK_MULTI : LG_LINK_EVENTS;
        break;
    default:
        return parse_limit_option(key, value, state);
    }
    return 0;
}

static const struct argp_child children[] = {{.argp = &lg_parallel_parser}, {}};

const struct argp lg_target_parser = {
    .options = options, .parser = parse_option, .children = children};

void lg_target_options_clear(struct lg_target_options *arguments)
{
    free(arguments->pids.items);
    free(arguments->files.items);
    free(arguments->patterns.items);
    free(arguments->parallel.regions.items);
    LG_FOR_EACH (option, &arguments->requests)
        free(option->pattern);
    free(arguments->requests.items);
}
