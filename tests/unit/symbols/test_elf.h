/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens real ELF files for tests, and runs binutils on them as a reference. */
#pragma once

#include "symbols.h"
#include "unit.h"

#define SYSTEM_LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#define SYSTEM_LIBSTDCXX "/lib/x86_64-linux-gnu/libstdc++.so.6"

/* Resolves a relative `name` against the built fixtures. The caller frees the result. */
char *test_elf_get_path(const char *name);
/* These exit the test program on failure. */
struct lg_elf *test_elf_open(const char *name);
struct lg_elf *test_elf_open_in_root(const char *root, const char *path);
const struct lg_elf_function *test_elf_get_function(const struct lg_elf *elf, const char *symbol);

/* Runs a shell command with $F set to the path of `name`. Returns its standard output, which the
 * caller frees. */
LG_PRINTF(2) char *test_elf_run_command(const char *name, const char *format, ...);

/* A temporary directory. AUTO_DIRECTORY removes it recursively at the end of the scope. */
char *test_directory_create(void);
void test_directory_remove(char **path);
#define AUTO_DIRECTORY LG_CLEANUP(test_directory_remove) char *

#define EACH_LINE(line, text)                                                                      \
    for (char *line##_rest, *line = strtok_r(text, "\n", &line##_rest); line;                      \
         line = strtok_r(nullptr, "\n", &line##_rest))
