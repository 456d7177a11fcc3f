/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind top */
#include "cli.h"
#include "options.h"
#include "store.h"

struct arguments {
    struct lg_session_options session;
    const char *input;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->session;
    else if (key == 'i')
        arguments->input = value;
    else if (key == ARGP_KEY_END && arguments->input && lg_has_target(&arguments->session.targets))
        argp_error(state, "give either -i or something to trace");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option browse_options[] = {
    {"input", 'i', "FILE", 0, "browse this saved profile", 0},
    {"metric", 0x100, "NAME", 0, "show this cost in place of wall time", 0},
    {},
};

static error_t check_browse_option(int key, char *, struct argp_state *state)
{
    lg_reject_repeated_option(state, browse_options, key);
    return 0;
}

/* Ends the process with a usage message for an option that -i would ignore. */
static void check_browse_options(int argc, char **argv)
{
    static char command_name[] = "livegrind top -i";
    const struct argp parser = {.options = browse_options, .parser = check_browse_option};
    argv[0] = command_name;
    argp_parse(&parser, argc, argv, 0, nullptr, nullptr);
}

static struct lg_error *browse_file(const char *path, const char *metric)
{
    LG_AUTO(lg_profile) profile = nullptr;
    lg_progress_show("reading %s", path);
    LG_TRY(lg_store_load(path, &profile));
    LG_TRY(lg_profile_select_metric(profile, metric));
    lg_progress_end();
    return lg_session_browse(profile);
}

struct lg_error *lg_command_top(int argc, char **argv, int *status)
{
    const struct argp_option options[] = {
        {"input", 'i', "FILE", 0, "browse this saved profile", 1},
        {},
    };
    const struct argp_child children[] = {{.argp = &lg_session_parser}, {}};
    const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "-p PID\n-- COMMAND [ARGUMENT...]\n-b PATH\n-i FILE",
        .doc =
            "Show the live call graph, with call counts and times. ? lists the keys; q or Ctrl-C "
            "writes the profile.\vExamples:\n"
            "  sudo livegrind -p 1234 -f 'sqlite3*'\n"
            "  sudo livegrind -f 'libz.so*:*' -- ./app input.txt\n"
            "  livegrind top -i livegrind.1234.lgdb",
        .children = children,
    };
    struct arguments arguments = {};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, nullptr, &arguments);
    if (arguments.input)
        check_browse_options(argc, argv);
    struct lg_error *error = arguments.input
                                 ? browse_file(arguments.input, arguments.session.metric)
                                 : lg_session_run(&arguments.session, true, status);
    lg_session_options_clear(&arguments.session);
    return error;
}
