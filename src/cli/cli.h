/* SPDX-License-Identifier: BSD-2-Clause */
/* The commands, and the functions that print their results. */
#pragma once

#include "report.h"

#define LG_VERSION "0.2.0"

/* A command parses its own arguments; argv[0] is "livegrind NAME". It may set the exit status in
 * `*status`, which is initially 0. The caller prints a returned error, and derives the exit status
 * from that instead. */
typedef struct lg_error *lg_command_function(int argc, char **argv, int *status);

lg_command_function lg_command_top;
lg_command_function lg_command_record;
lg_command_function lg_command_list;
lg_command_function lg_command_names;
lg_command_function lg_command_doctor;
lg_command_function lg_command_report;
lg_command_function lg_command_export;
lg_command_function lg_command_merge;
lg_command_function lg_command_diff;

/* Prints the message and hint of `error` on standard error, and destroys it. */
void lg_print_error(struct lg_error *error);
/* Writes `table` to standard output, and flushes that. */
[[nodiscard]] struct lg_error *lg_print_table(const struct lg_table *table,
                                              const struct lg_table_format *format);
/* Fails if any write to standard output has failed. */
[[nodiscard]] struct lg_error *lg_flush_stdout(void);
