/* SPDX-License-Identifier: BSD-2-Clause */
#include <argp.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "session.h"

static constexpr int STATUS_USAGE = 2;

const char *argp_program_version = "livegrind " LG_VERSION;

struct command {
    const char *name;
    lg_command_function *run;
    const char *summary;
};

/* The first is the default. */
static const struct command commands[] = {
    {"top", lg_command_top, "watch a program live, or browse a saved profile (the default)"},
    {"record", lg_command_record, "trace a program without a screen"},
    {"list", lg_command_list, "show what would be probed, how, and at what cost"},
    {"names", lg_command_names, "print the function names in a program, process or profile"},
    {"report", lg_command_report, "print a saved profile as a table"},
    {"export", lg_command_export, "convert a profile for other tools"},
    {"merge", lg_command_merge, "sum or average several profiles"},
    {"diff", lg_command_diff, "compare two profiles"},
    {"doctor", lg_command_doctor, "check what this kernel and user can do"},
    {nullptr, nullptr, nullptr},
};

static void print_help(FILE *stream)
{
    fputs("livegrind: callgrind for programs that are already running\n\n"
          "Usage: livegrind [COMMAND] [OPTION...]\n\nCommands:\n",
          stream);
    for (const struct command *command = commands; command->name; command++)
        fprintf(stream, "  %-8s %s\n", command->name, command->summary);
    fputs("\nExamples:\n"
          "  sudo livegrind -p 1234 -f 'sqlite3*'\n"
          "  sudo livegrind record -o app.lgdb -- ./app input.txt\n"
          "  livegrind report app.lgdb --view tree\n\n"
          "`livegrind COMMAND --help` lists a command's options, and `livegrind --version` gives\n"
          "the version.\n",
          stream);
}

static int report_failure(struct lg_error *error)
{
    static const int statuses[] = {
        [LG_ERROR_FAILURE] = 125,
        [LG_ERROR_USAGE] = STATUS_USAGE,
        [LG_ERROR_CANNOT_EXECUTE] = 126,
        [LG_ERROR_COMMAND_NOT_FOUND] = 127,
    };
    int status = statuses[error->kind];
    lg_print_error(error);
    return status;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    LG_AUTO_FREE char *name = lg_format_string("livegrind %s", command->name);
    argv[0] = name;
    argp_err_exit_status = STATUS_USAGE;
    int status = 0;
    struct lg_error *error = command->run(argc, argv, &status);
    lg_progress_end();
    return error ? report_failure(error) : status;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return 0;
    }
    if (argv[1][0] == '-')
        return run_command(&commands[0], argc, argv);
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(argv[1], command->name) == 0)
            return run_command(command, argc - 1, argv + 1);
    return report_failure(
        lg_error_set_hint(lg_error_create_usage("there is no command '%s'", argv[1]),
                          "to trace a program, put -- before it; see livegrind --help"));
}
