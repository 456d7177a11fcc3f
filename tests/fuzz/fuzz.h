/* SPDX-License-Identifier: BSD-2-Clause */
/* Helpers for the fuzzers. Each NAME_fuzz.c is one libFuzzer program. */
#pragma once

#include <stdlib.h>

#include "symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Asserts an invariant that must hold for every input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

[[noreturn]] void fuzz_fail(const char *condition, const char *file, int line);
/* Returns true if `error` is NULL. Otherwise destroys it. */
bool fuzz_check_success(struct lg_error *error);
/* Returns a memfd that contains `data`. The caller closes it. */
int fuzz_create_memfd(const uint8_t *data, size_t size);
/* Returns NULL if lg_elf_open rejects `data`. */
struct lg_elf *fuzz_open_elf(const uint8_t *data, size_t size);
/* Mutates a few bytes of an ELF file in place, usually in one of the sections in the
 * NULL-terminated `names`. An insertion would only invalidate every file offset. */
void fuzz_mutate_sections(uint8_t *data, size_t size, unsigned seed, const char *const *names);
