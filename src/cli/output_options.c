/* SPDX-License-Identifier: BSD-2-Clause */
/* The output options of export and merge. */
#include "options.h"

enum {
    OPTION_FORMAT = 512
};

static const struct argp_option options[] = {
    {"output", 'o', "OUT", 0, "Write this file, in the format that its name implies; repeatable",
     0},
    {"format", OPTION_FORMAT, "FORMAT", 0, "Use this format, regardless of the file name", 0},
    {},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct lg_output_options *arguments = state->input;
    if (key != 'o')
        lg_reject_repeated_option(state, options, key);
    if (key == 'o')
        arguments->names[arguments->count++] = value;
    else if (key == OPTION_FORMAT)
        arguments->format = value;
    else if (key == ARGP_KEY_END && !arguments->count)
        argp_error(state, "give a file to write, with -o");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp lg_output_parser = {.options = options, .parser = parse_option};
