/* SPDX-License-Identifier: BSD-2-Clause */
#include "function_match.h"

#include <fnmatch.h>
#include <string.h>

bool lg_function_matches(const struct lg_function *function, const char *pattern)
{
    size_t length = strlen(pattern);
    bool is_prefix = strncmp(function->name, pattern, length) == 0;
    return (is_prefix && (!function->name[length] || function->name[length] == '(')) ||
           fnmatch(pattern, function->name, 0) == 0 || fnmatch(pattern, function->symbol, 0) == 0;
}

struct lg_error *lg_create_unmatched_pattern_error(const char *pattern)
{
    return lg_error_set_hint(lg_error_create_usage("no recorded function matches '%s'", pattern),
                             "livegrind report --all lists them");
}
