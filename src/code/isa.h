/* SPDX-License-Identifier: BSD-2-Clause */
/* The private functions that each instruction set's directory implements. It also implements the
 * decoding, operand and scan functions of code.h. */
#pragma once

#include "code.h"

/* Returns the GOT slot that the PLT entry at `vaddr` jumps through, or 0 if it is not one. */
uint64_t get_plt_slot(const struct lg_image *image, uint64_t vaddr);

/* Returns `insn` in assembly syntax. The caller frees the string. */
char *format_instruction(const struct lg_image *image, const struct lg_insn *insn);

/* Returns whether the bytes at `offset` in `span` look like an indirect jump. */
bool may_be_indirect_jump(const struct lg_span *span, uint64_t offset);

/* A jump table whose targets are base + (entry << shift). */
struct offset_table {
    uint64_t vaddr, base;
    uint32_t max_entries;
    uint8_t width, shift; /* `width` is the size of an entry in bytes */
    bool is_signed;
};

/* arm64 only. Finds the table of the indirect jump at `vaddr`, or returns false. */
bool find_offset_table(const struct lg_image *image, uint64_t vaddr, struct offset_table *table);

/* A plain load or store of a general register. */
struct memory_move {
    uint64_t fixed_vaddr; /* if the address is a constant */
    int32_t offset;       /* if the base is a register other than the stack pointer */
    uint8_t reg;
    uint8_t size; /* in bytes; 0 for any other instruction */
    bool stores;
};

struct memory_move decode_memory_move(const struct lg_image *image, uint64_t vaddr);
