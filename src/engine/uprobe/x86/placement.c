/* SPDX-License-Identifier: BSD-2-Clause */
/* Which x86-64 instructions the kernel's uprobes emulate, single-step or refuse. */
#include <Zydis/Zydis.h>

#include "uprobe_placement.h"

/* The kernel refuses these prefixes, and one refused probe fails the whole link. */
static bool has_refused_prefix(const struct lg_insn *insn)
{
    return insn->encoding.has_lock_prefix || insn->encoding.has_null_segment_prefix ||
           (insn->control >= LG_CONTROL_CALL && insn->encoding.has_operand_size_prefix);
}

/* An allowlist: the kernel may refuse an uncommon instruction, or single-step it incorrectly. */
static bool can_single_step(const struct lg_insn *insn)
{
    const struct lg_encoding *encoding = &insn->encoding;
    switch (encoding->category) {
    case ZYDIS_CATEGORY_DATAXFER:
        /* 0x8e is a mov to a segment register. */
        return encoding->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || encoding->opcode != 0x8e;
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_SSE:
        return true;
    case ZYDIS_CATEGORY_WIDENOP:
        /* Some kernels turn a probe on a 5-byte nop into a call, which overwrites the red zone. */
        return insn->length != 5 && insn->length != 10;
    default:
        ZydisMnemonic mnemonic = encoding->mnemonic;
        return mnemonic == ZYDIS_MNEMONIC_LEA || mnemonic == ZYDIS_MNEMONIC_LEAVE ||
               mnemonic == ZYDIS_MNEMONIC_ENDBR64 || mnemonic == ZYDIS_MNEMONIC_PUSH ||
               mnemonic == ZYDIS_MNEMONIC_POP;
    }
}

static enum lg_probe_kind get_probe_kind(const struct lg_insn *insn)
{
    const struct lg_encoding *encoding = &insn->encoding;
    /* The kernel's decoder may not support an encoding other than the legacy one. */
    if (!encoding->is_legacy || encoding->is_far_branch || has_refused_prefix(insn))
        return LG_PROBE_REFUSED;
    bool is_map0 = encoding->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    switch (insn->control) {
    case LG_CONTROL_NEXT:
        /* Kernels emulate 0x90 as a nop under any prefix, even where it is xchg %r8, %rax. */
        if (is_map0 && encoding->opcode == 0x90)
            return insn->length == 1 ? LG_PROBE_EMULATED : LG_PROBE_REFUSED;
        /* The kernel emulates a push of a register in its shortest encoding. */
        if (insn->is_prologue)
            return LG_PROBE_EMULATED;
        return can_single_step(insn) ? LG_PROBE_STEPPED : LG_PROBE_REFUSED;
    case LG_CONTROL_CALL:
    case LG_CONTROL_JUMP:
        return insn->is_indirect ? LG_PROBE_STEPPED : LG_PROBE_EMULATED;
    case LG_CONTROL_BRANCH:
        /* Only jcc, not loop or jrcxz. */
        return encoding->opcode >> 4 == (is_map0 ? 7 : 8) ? LG_PROBE_EMULATED : LG_PROBE_REFUSED;
    case LG_CONTROL_RETURN:
        return encoding->mnemonic == ZYDIS_MNEMONIC_RET ? LG_PROBE_STEPPED : LG_PROBE_REFUSED;
    default:
        return LG_PROBE_REFUSED;
    }
}

const struct lg_placement_model lg_uprobe_placement = {.get_probe_kind = get_probe_kind};
