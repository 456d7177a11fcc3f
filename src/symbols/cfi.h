/* SPDX-License-Identifier: BSD-2-Clause */
/* Interprets DWARF call frame instructions (CFI), producing the unwind table row by row. */
#pragma once

#include "fde.h"
#include "machine.h"

static constexpr uint64_t NO_COLUMN = UINT64_MAX;

/* The location of one of the caller's registers. */
struct cfi_register_rule {
    uint64_t offset;          /* from the CFA; 0 if unchanged or located otherwise */
    struct cursor expression; /* for its address, or empty */
    bool is_in_register;
    uint64_t column; /* of that register */
};

struct cfi_row {
    uint64_t cfa_column, cfa_offset;
    struct cursor cfa_expression; /* if cfa_column is NO_COLUMN */
    struct cfi_register_rule fp, unwound, return_address;
    bool return_undefined;
};

struct cfi_interpreter {
    const struct lg_cie *cie;
    struct cursor code;
    uint64_t vaddr; /* where the next row starts */
    struct cfi_row row, initial, state_stack[8];
    uint32_t depth, remaining_instructions;
};

/* Runs the CIE's initial instructions. `max_instructions` bounds the time spent on `fde`. Returns
 * false if the instructions are invalid or exceed it. */
bool lg_cfi_start(struct cfi_interpreter *interpreter, const struct lg_fde *fde,
                  uint32_t max_instructions);
/* Advances `row` to the one that covers `vaddr`, which must not decrease between calls. */
bool lg_cfi_run_to(struct cfi_interpreter *interpreter, uint64_t vaddr);
/* Returns 0 if the stack at `vaddr` has the layout that a call produces. Otherwise returns
 * LG_ELF_FUNCTION_FRAGMENT or LG_ELF_FUNCTION_OUTERMOST. */
uint32_t lg_cfi_get_entry_flags(const struct lg_fde *fde, uint64_t vaddr);
