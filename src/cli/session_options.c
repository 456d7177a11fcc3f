/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of top and record, other than the target options. */
#include <stdlib.h>

#include "cli.h"
#include "options.h"

static constexpr uint32_t DEFAULT_TRACE_CALLS = 100000;
static constexpr uint32_t MAX_TRACE_CALLS = 50000000;
static constexpr uint32_t MAX_SAMPLE_HZ = 10000;
static constexpr double MIN_SECONDS = 0.001;
static constexpr double MAX_SECONDS = 1e9;

enum {
    OPTION_FORMAT = 0x300,
    OPTION_INTERVAL,
    OPTION_TRACE,
    OPTION_TRACE_LAST,
    OPTION_METRIC,
    OPTION_POWERCAP,
    OPTION_SAMPLE,
    OPTION_NO_PROBES,
};

static const struct argp_option options[] = {
    {nullptr, 0, nullptr, 0, "The run:", 3},
    {"output", 'o', "FILE", 0,
     "write this file, in the format that its name implies; %p is the PID, and %r the rank "
     "(default "
     "callgrind.out.%p and livegrind.%p.lgdb)",
     0},
    {"format", OPTION_FORMAT, "NAME", 0, "use this format, regardless of the file name", 0},
    {"duration", 'd', "SECONDS", 0, "stop after SECONDS", 0},
    {"interval", OPTION_INTERVAL, "SECONDS", 0, "refresh and checkpoint this often (1)", 0},
    {"trace", OPTION_TRACE, "N", OPTION_ARG_OPTIONAL, "keep the first N individual calls (100000)",
     0},
    {"trace-last", OPTION_TRACE_LAST, "N", OPTION_ARG_OPTIONAL, "keep the last N instead", 0},
    {"event", 'e', "EVENT,...", 0,
     "record more costs: cpu, alloc, energy, or perf's page-faults, context-switches, cycles...",
     0},
    {"metric", OPTION_METRIC, "NAME", 0,
     "show and export this cost, such as cpu_ns, in place of wall time", 0},
    {"powercap", OPTION_POWERCAP, "DIR", 0, "read energy counters from DIR (/sys/class/powercap)",
     0},
    {"sample", OPTION_SAMPLE, "HZ", OPTION_ARG_OPTIONAL, "sample the running threads' stacks (199)",
     0},
    {"no-probes", OPTION_NO_PROBES, nullptr, 0, "sample only, with no probes", 0},
    {},
};

static uint64_t parse_seconds(struct argp_state *state, const char *option, const char *string)
{
    char *end;
    double seconds = strtod(string, &end);
    if (*end || !(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
        argp_error(state, "%s takes a number of seconds, %g or more", option, MIN_SECONDS);
    return (uint64_t)(seconds * (double)LG_NS_PER_S);
}

static void append_events(char **events, const char *list)
{
    LG_AUTO_FREE char *previous = *events;
    *events = previous ? lg_format_string("%s,%s", previous, list) : lg_copy_string(list);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct lg_session_options *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->targets;
        arguments->interval_ns = LG_NS_PER_S;
        arguments->report_error = lg_print_error;
        break;
    case 'o':
        LG_PUSH(&arguments->outputs, value);
        break;
    case OPTION_FORMAT:
        arguments->format = value;
        break;
    case 'd':
        arguments->duration_ns = parse_seconds(state, "-d", value);
        break;
    case 'e':
        append_events(&arguments->events, value);
        break;
    case OPTION_METRIC:
        arguments->metric = value;
        break;
    case OPTION_POWERCAP:
        arguments->powercap_path = value;
        break;
    case OPTION_INTERVAL:
        arguments->interval_ns = parse_seconds(state, "--interval", value);
        break;
    case OPTION_SAMPLE:
        arguments->targets.sample_hz =
            value ? lg_parse_positive(state, "--sample", value) : LG_DEFAULT_SAMPLE_HZ;
        if (arguments->targets.sample_hz > MAX_SAMPLE_HZ)
            argp_error(state, "--sample can take at most %u samples a second", MAX_SAMPLE_HZ);
        break;
    case OPTION_NO_PROBES:
        arguments->targets.no_probes = true;
        break;
    case OPTION_TRACE:
    case OPTION_TRACE_LAST:
        arguments->trace_keeps_last = key == OPTION_TRACE_LAST;
        arguments->trace_calls =
            value ? lg_parse_positive(state, "--trace", value) : DEFAULT_TRACE_CALLS;
        if (arguments->trace_calls > MAX_TRACE_CALLS)
            argp_error(state, "--trace can keep at most %u calls", MAX_TRACE_CALLS);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_child children[] = {{.argp = &lg_target_parser}, {}};

const struct argp lg_session_parser = {
    .options = options, .parser = parse_option, .children = children};

void lg_session_options_clear(struct lg_session_options *arguments)
{
    lg_target_options_clear(&arguments->targets);
    free(arguments->events);
    free(arguments->outputs.items);
}
