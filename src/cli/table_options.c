/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of the commands that print a table. */
#include <string.h>

#include "options.h"

enum {
    OPTION_FORMAT = 512
};

static const struct argp_option options[] = {
    {"format", OPTION_FORMAT, "FORMAT", 0, "text (the default), json, csv or xml", 0},
    {"function", 'f', "GLOB", 0, "Only the rows for these functions; repeatable", 0},
    {"sort", 's', "COLUMN", 0, "Sort by this column, in descending order", 0},
    {"reverse", 'r', nullptr, 0, "Reverse the sort order", 0},
    {"threshold", 't', "PERCENT", 0, "Omit rows below PERCENT of the total time", 0},
    {"limit", 'n', "ROWS", 0, "Show at most ROWS rows", 0},
    {},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct lg_table_options *arguments = state->input;
    if (key != 'f')
        lg_reject_repeated_option(state, options, key);
    if (key == OPTION_FORMAT)
        arguments->format = value;
    else if (key == ARGP_KEY_INIT)
        arguments->view.functions = arguments->functions;
    else if (key == 'f')
        arguments->functions[arguments->view.function_count++] = value;
    else if (key == 's')
        arguments->view.sort = value;
    else if (key == 'r')
        arguments->view.reverse = true;
    else if (key == 't')
        arguments->view.threshold_percent = lg_parse_percent(state, "--threshold", value);
    else if (key == 'n')
        arguments->view.limit = lg_parse_positive(state, "--limit", value);
    else if (key == ARGP_KEY_END)
        arguments->view.is_text_format =
            !arguments->format || strcmp(arguments->format, "text") == 0;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp lg_table_parser = {.options = options, .parser = parse_option};
