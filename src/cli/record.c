/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind record */
#include "cli.h"
#include "options.h"

struct lg_error *lg_command_record(int argc, char **argv, int *status)
{
    const struct argp_child children[] = {{.argp = &lg_session_parser}, {}};
    const struct argp parser = {
        .args_doc = "-p PID\n-- COMMAND [ARGUMENT...]\n-b PATH",
        .doc = "Trace a program until Ctrl-C or its end, and write the profile. SIGUSR1 saves a "
               "snapshot.\vExamples:\n"
               "  sudo livegrind record -p 1234 -f 'sqlite3*' -d 10\n"
               "  sudo livegrind record -o app.lgdb -o app.html -- ./app input.txt\n"
               "  sudo livegrind record -b /usr/sbin/nginx -f 'ngx_http_*'",
        .children = children,
    };
    LG_CLEANUP(lg_session_options_clear) struct lg_session_options arguments = {};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, nullptr, &arguments);
    return lg_session_run(&arguments, false, status);
}
