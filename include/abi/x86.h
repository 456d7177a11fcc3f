/* SPDX-License-Identifier: BSD-2-Clause */
/* The registers and constants of x86-64. See abi/machine.h. */
#pragma once

#include "abi/types.h"

#define LG_MACHINE_NAME "x86-64"

/* Indices into the kernel's saved registers. */
enum lg_register {
    LG_R15,
    LG_R14,
    LG_R13,
    LG_R12,
    LG_RBP,
    LG_RBX,
    LG_R11,
    LG_R10,
    LG_R9,
    LG_R8,
    LG_RAX,
    LG_RCX,
    LG_RDX,
    LG_RSI,
    LG_RDI,
    LG_ORIG_RAX,
    LG_RIP,
    LG_CS,
    LG_RFLAGS,
    LG_RSP,
    LG_REGISTER_COUNT,
    LG_NO_REGISTER = LG_REGISTER_COUNT, /* reads as 0 */

    LG_IP = LG_RIP,
    LG_SP = LG_RSP,
    LG_FP = LG_RBP,
    LG_RESULT = LG_RAX,
    LG_ARGUMENT_0 = LG_RDI,
    LG_ARGUMENT_1 = LG_RSI,
    LG_ARGUMENT_2 = LG_RDX,
    LG_ARGUMENT_3 = LG_RCX,
    LG_ARGUMENT_4 = LG_R8,
    LG_ARGUMENT_5 = LG_R9,
    LG_GOROUTINE_REGISTER = LG_R14,
    LG_UNWOUND_REGISTER = LG_RBX,
};

#define LG_REGISTER_ARGUMENTS 6
#define LG_CALL_LENGTH 5
#define LG_CALL_PUSHES 8
#define LG_CODE_ALIGNMENT 1
#define LG_CODE_ADDRESS_MASK UINT64_MAX
#define LG_RED_ZONE 128

#define LG_SAVED_FP 120
#define LG_SAVED_UNWOUND 128
#define LG_SAVED_SP 160
#define LG_SAVED_IP 168

/* Returns the flags that branches test: carry, parity, zero, sign and overflow, from bit 0 up. */
static inline uint32_t lg_pack_condition_flags(uint64_t rflags)
{
    return (uint32_t)((rflags & 1) | (rflags >> 1 & 2) | (rflags >> 4 & 12) | (rflags >> 7 & 16));
}

/* A condition is a truth table, with a bit for each value of lg_pack_condition_flags. */
static inline bool lg_evaluate_condition(uint32_t condition, const uint64_t *registers)
{
    return condition >> lg_pack_condition_flags(registers[LG_RFLAGS]) & 1;
}
