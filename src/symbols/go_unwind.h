/* SPDX-License-Identifier: BSD-2-Clause */
/* Unwind rules for Go code, from the runtime's own table. */
#pragma once

#include "internal.h"

/* Returns the rule at `vaddr`, and lowers `*end` to where it may change. */
struct lg_unwind_rule lg_get_go_unwind_rule(const struct lg_elf *elf, uint64_t vaddr,
                                            uint64_t *end);
