/* SPDX-License-Identifier: BSD-2-Clause */
/* The options for parallel jobs. */
#include <string.h>

#include "options.h"

enum {
    OPTION_MPI = 0x700,
    OPTION_OMP,
    OPTION_REGION,
};

static const struct argp_option options[] = {
    {"mpi", OPTION_MPI, nullptr, 0, "select MPI's functions, and count bytes and waits by rank", 2},
    {"omp", OPTION_OMP, nullptr, 0, "select OpenMP's parallel regions and barriers", 2},
    {"region", OPTION_REGION, "NAME=START,STOP", 0,
     "time from each call of START until the next call of STOP returns", 2},
    {},
};

/* Returns `pattern` without its OBJECT: prefix. A double colon is not a separator. */
static const char *skip_object_prefix(const char *pattern)
{
    const char *colon = strchr(pattern, ':');
    return colon && colon[1] != ':' ? colon + 1 : pattern;
}

static void parse_region(struct argp_state *state, char *value)
{
    struct lg_target_options *arguments = state->input;
    char *name = strsep(&value, "="), *start = strsep(&value, ",");
    if (!start || !value || !*name || !*start || !*value) {
        argp_error(state, "--region takes a name and two functions, as in halo=MPI_Irecv,MPI_Wait");
        return;
    }
    if (arguments->parallel.regions.count == LG_MAX_REGIONS)
        argp_error(state, "there can be at most %d regions", LG_MAX_REGIONS);
    LG_PUSH(&arguments->parallel.regions,
            (struct lg_region_option){name, skip_object_prefix(start), skip_object_prefix(value)});
    LG_PUSH(&arguments->patterns, (struct lg_pattern_option){.text = start});
    LG_PUSH(&arguments->patterns, (struct lg_pattern_option){.text = value});
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct lg_target_options *arguments = state->input;
    if (key == OPTION_MPI)
        arguments->parallel.mpi = true;
    else if (key == OPTION_OMP)
        arguments->parallel.omp = true;
    else if (key == OPTION_REGION)
        parse_region(state, value);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp lg_parallel_parser = {.options = options, .parser = parse_option};
