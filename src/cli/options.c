/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses and validates option values. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"

uint32_t lg_parse_positive(struct argp_state *state, const char *option, const char *string)
{
    char *end;
    unsigned long long number = strtoull(string, &end, 10);
    if (!isdigit((unsigned char)*string) || *end || !number || number >= LG_NONE)
        argp_error(state, "%s needs a positive whole number", option);
    return (uint32_t)number;
}

double lg_parse_percent(struct argp_state *state, const char *option, const char *string)
{
    char *end;
    double percent = strtod(string, &end);
    if (end == string || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        argp_error(state, "%s needs a percentage, such as 5 or 0.5", option);
    return percent;
}

void lg_reject_repeated_option(struct argp_state *state, const struct argp_option *options, int key)
{
    for (const struct argp_option *option = options; option->name; option++) {
        if (option->key != key || !option->arg)
            continue;
        uintptr_t seen_mask = (uintptr_t)state->hook, bit = (uintptr_t)1 << (option - options);
        if (seen_mask & bit)
            argp_error(state, "--%s was given more than once, but takes only one value",
                       option->name);
        state->hook = (void *)(seen_mask | bit); // NOLINT(performance-no-int-to-ptr)
    }
}
