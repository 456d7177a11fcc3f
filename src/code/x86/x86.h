/* SPDX-License-Identifier: BSD-2-Clause */
/* Zydis helpers shared by the x86-64 files. */
#pragma once

#include <Zydis/Zydis.h>

#include "../isa.h"

/* Code is filtered in chunks, by branchless loops that compilers vectorize. */
static constexpr int SCAN_CHUNK_SIZE = 128;

struct x86_insn {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]; /* x86_decode sets the visible ones */
    /* By extended.c: the mnemonic and the opcode are those of a legacy substitute. */
    bool is_translated;
    bool may_store; /* even if no operand is marked as written */
};

/* APX's r16 to r31, of any width, are numbered after Zydis's registers. Probes cannot read them. */
static constexpr unsigned X86_REGISTER_R16 = ZYDIS_REGISTER_MAX_VALUE + 1;
static constexpr unsigned X86_EXTENDED_REGISTER_COUNT = 16;

static inline bool x86_is_extended_register(ZydisRegister reg)
{
    return reg >= X86_REGISTER_R16;
}

static inline bool x86_may_write(const struct x86_insn *decoded, const ZydisDecodedOperand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ||
           (decoded->may_store && operand->type == ZYDIS_OPERAND_TYPE_MEMORY);
}

bool x86_decode(const struct lg_image *image, uint64_t vaddr, struct x86_insn *decoded);
/* Slower than x86_decode, but also decodes implicit operands, such as the outputs of mul. */
bool x86_decode_fully(const struct lg_image *image, uint64_t vaddr, struct x86_insn *decoded);
/* Returns the 64-bit general register that contains `reg`, or LG_NO_REGISTER. */
uint8_t x86_get_general_register(ZydisRegister reg);
/* Converts a register or memory operand to the form that a probe on the instruction evaluates.
 * Check the result with lg_is_operand_readable. */
struct lg_operand x86_convert_operand(const struct x86_insn *decoded,
                                      const ZydisDecodedOperand *operand);
