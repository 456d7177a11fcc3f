/* SPDX-License-Identifier: BSD-2-Clause */
/* Locates separate debug files in the directories that gdb searches. */
#pragma once

#include "internal.h"

/* Sets elf->debug, elf->mini_debug and elf->supplement from files under `root_fd`. */
void lg_find_debug_files(struct lg_elf *elf, int root_fd);

/* Calls `try_file` with each file under the root that may be the .dwo file `name`, compiled in
 * `directory`, until it returns true. `try_file` takes ownership of the file. */
void lg_find_dwo_file(const struct lg_elf *elf, const char *directory, const char *name,
                      bool (*try_file)(struct lg_file *file, void *context), void *context);
/* Opens the program's .dwp file, which the caller owns. Returns nullptr if there is none. */
struct lg_file *lg_find_dwarf_package(const struct lg_elf *elf);

/* Downloads a debug file from the servers in DEBUGINFOD_URLS. Returns a descriptor that the caller
 * owns, or -1. */
int lg_debuginfod_fetch(const char *build_id);
