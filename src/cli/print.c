/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints errors and tables. */
#include <errno.h>

#include "cli.h"
#include "session.h"

static void print_error_line(const char *prefix, const char *string)
{
    LG_AUTO_FREE char *printable = lg_escape_unprintable(string);
    fprintf(stderr, "%s%s\n", prefix, printable);
}

void lg_print_error(struct lg_error *error)
{
    lg_progress_end();
    print_error_line("livegrind: ", error->message);
    if (error->hint)
        print_error_line("           ", error->hint);
    lg_error_destroy(error);
}

struct lg_error *lg_print_table(const struct lg_table *table, const struct lg_table_format *format)
{
    lg_progress_end();
    format->write(table, stdout);
    return lg_flush_stdout();
}

struct lg_error *lg_flush_stdout(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return nullptr;
    return lg_error_set_hint(lg_error_create_errno(errno, "cannot write to standard output"),
                             "free some space, or send the output elsewhere");
}
