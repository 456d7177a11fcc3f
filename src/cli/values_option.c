/* SPDX-License-Identifier: BSD-2-Clause */
/* The value of --values. */
#include <stdlib.h>
#include <string.h>

#include "options.h"

static bool parse_type(const char *string, struct lg_profiling_request *request)
{
    static const char *const widths[] = {"64", "32", "16", "8"};
    request->is_signed = !string || *string == 'i';
    for (uint32_t i = 0; string && (*string == 'i' || *string == 'u') && i < LG_ARRAY_SIZE(widths);
         i++) {
        request->width_shift = i;
        if (strcmp(string + 1, widths[i]) == 0)
            return true;
    }
    return !string;
}

static bool parse_source(char *string, struct lg_profiling_request *request)
{
    const char *name = strsep(&string, ".");
    if (strcmp(name, "targets") == 0) {
        request->kind = LG_REQUEST_TARGETS;
        return !string;
    }
    if (strcmp(name, "ret") == 0 || strcmp(name, "return") == 0) {
        request->kind = LG_REQUEST_RESULT;
        return parse_type(string, request);
    }
    char *end;
    unsigned long number = strtoul(name + (strncmp(name, "arg", 3) == 0 ? 3 : 0), &end, 10);
    request->kind = LG_REQUEST_ARGUMENT;
    request->argument = (uint32_t)number;
    return !*end && number >= 1 && number <= LG_MAX_ARGUMENT && parse_type(string, request);
}

struct lg_profiling_option lg_parse_values_option(struct argp_state *state, const char *string)
{
    struct lg_profiling_option argument = {.pattern = lg_copy_string(string)};
    char *colon = strrchr(argument.pattern, ':');
    if (!colon || !parse_source(colon + 1, &argument.request))
        argp_error(state,
                   "--values takes GLOB:ARG, where ARG is 1 to %d, ret or targets; a type may "
                   "follow, as in 'parse:2.i32' or 'parse:ret.u8'",
                   LG_MAX_ARGUMENT);
    else
        *colon = '\0';
    return argument;
}
