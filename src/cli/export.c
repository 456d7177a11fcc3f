/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind export */
#include "cli.h"
#include "options.h"
#include "store.h"

struct arguments {
    const char *input, *metric;
    struct lg_output_options outputs;
};

enum {
    OPTION_METRIC = 0x400
};

static const struct argp_option options[] = {
    {"metric", OPTION_METRIC, "NAME", 0, "Draw this cost, such as cpu_ns, in place of wall time",
     0},
    {},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    lg_reject_repeated_option(state, options, key);
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->outputs;
    else if (key == OPTION_METRIC)
        arguments->metric = value;
    else if (key == ARGP_KEY_ARG && !arguments->input)
        arguments->input = value;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give a profile, such as livegrind.PID.lgdb");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

struct lg_error *lg_command_export(int argc, char **argv, int *)
{
    LG_AUTO_FREE char *formats = lg_outputs_format_help();
    LG_AUTO_FREE char *help =
        lg_format_string("Convert a profile for other tools.\v%s\n\nExample:\n"
                         "  livegrind export app.lgdb -o app.html -o app.pb.gz",
                         formats);
    const struct argp_child children[] = {{.argp = &lg_output_parser}, {}};
    struct argp parser = {options, parse_option, "FILE -o OUT", help, children, nullptr, nullptr};
    LG_AUTO_FREE const char **names = LG_NEW(const char *, (size_t)argc);
    struct arguments arguments = {.outputs.names = names};
    argp_parse(&parser, argc, argv, 0, nullptr, &arguments);

    LG_AUTO(lg_profile) profile = nullptr;
    LG_AUTO(lg_outputs) outputs = nullptr;
    lg_progress_show("reading %s", arguments.input);
    LG_TRY(lg_store_load(arguments.input, &profile));
    LG_TRY(lg_profile_select_metric(profile, arguments.metric));
    LG_TRY(lg_outputs_create(names, arguments.outputs.count, arguments.outputs.format,
                             profile->run.pid, &outputs));
    lg_progress_show("writing");
    return lg_outputs_write(outputs, profile);
}
