/* SPDX-License-Identifier: BSD-2-Clause */
/* The argp parsers and value parsers that several commands share. On an invalid value, each prints
 * a usage message and exits. */
#pragma once

#include <argp.h>

#include "report.h"
#include "session.h"

/* These parse `string`, the value of `option`. */
uint32_t lg_parse_positive(struct argp_state *state, const char *option, const char *string);
double lg_parse_percent(struct argp_state *state, const char *option, const char *string);
/* Parses the value of --values, [OBJECT:]GLOB:ARG. The caller frees the result's `pattern`. */
struct lg_profiling_option lg_parse_values_option(struct argp_state *state, const char *string);

/* Call from an argp parser for each key, except those whose values accumulate. Rejects `key` if it
 * is one of `options`, takes a value, and was given before. The state is a bit mask in the parser's
 * `hook`, which limits `options` to 64 entries. */
void lg_reject_repeated_option(struct argp_state *state, const struct argp_option *options,
                               int key);

/* Its input is a zeroed lg_target_options. Parse with ARGP_IN_ORDER, so that the options of a
 * launched command are left to it. */
extern const struct argp lg_target_parser;
/* A child of lg_target_parser, with the same input. */
extern const struct argp lg_parallel_parser;
/* Frees what lg_target_parser allocated. */
void lg_target_options_clear(struct lg_target_options *arguments);

/* Its input is a zeroed lg_session_options. It includes lg_target_parser. */
extern const struct argp lg_session_parser;
/* Frees what lg_session_parser allocated. */
void lg_session_options_clear(struct lg_session_options *arguments);

struct lg_output_options {
    const char **names; /* the caller allocates argc elements */
    size_t count;
    const char *format;
};

/* -o, which is required, and --format. Its input is an lg_output_options. */
extern const struct argp lg_output_parser;

struct lg_table_options {
    const char *format;
    const char **functions; /* the caller allocates argc elements */
    struct lg_view_options view;
};

/* --format, --function, --sort, --reverse, --threshold and --limit. Its input is an
 * lg_table_options. */
extern const struct argp lg_table_parser;
