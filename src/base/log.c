/* SPDX-License-Identifier: BSD-2-Clause */
#include "base.h"

#include "format.h"

static uint64_t enabled_at_ns;

void lg_log_enable(void)
{
    enabled_at_ns = lg_get_monotonic_ns();
}

void lg_log(const char *format, ...)
{
    if (!enabled_at_ns)
        return;
    LG_AUTO_FREE char *line = FORMAT_ARGUMENTS(format);
    LG_AUTO_FREE char *escaped = lg_escape_unprintable(line);
    fprintf(stderr, "[%8.3f] %s\n", (double)(lg_get_monotonic_ns() - enabled_at_ns) / 1e9, escaped);
}
