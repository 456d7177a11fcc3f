/* SPDX-License-Identifier: BSD-2-Clause */
/* Translation of APX and recent vector instructions into legacy ones that Zydis can decode. */
#pragma once

#include "x86.h"

struct x86_translation {
    uint8_t bytes[2 * ZYDIS_MAX_INSTRUCTION_LENGTH]; /* begin with the legacy instruction */
    uint8_t size;
    uint8_t opcode;
    uint8_t max_length;     /* of the original instruction */
    int length_difference;  /* original minus translated, up to and including the opcode */
    uint8_t immediate_size; /* of an immediate that the legacy instruction lacks */
    uint8_t vvvv;           /* a register number, from 0 to 31 */
    bool extends_reg, extends_index, extends_base; /* bit 4 of each register number */
    bool writes_vvvv;
    bool replaces_destination; /* with writes_vvvv: the legacy destination is only read */
    bool needs_modrm;
    bool may_store;        /* to its memory operand, even if the legacy instruction does not */
    bool is_pair;          /* push2 or pop2 */
    bool is_absolute_jump; /* jmpabs */
};

/* Returns false unless the `size` bytes at `bytes` begin with a valid REX2, VEX or EVEX prefix. */
bool x86_translate(const uint8_t *bytes, uint64_t size, struct x86_translation *translation);

/* Converts `decoded`, the full decoding of translation->bytes, into the decoding of the original
 * instruction. Returns false if the original is invalid or truncated. */
bool x86_extend(const struct x86_translation *translation, struct x86_insn *decoded);
