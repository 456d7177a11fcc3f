/* SPDX-License-Identifier: BSD-2-Clause */
/* The registers and constants of arm64. See abi/machine.h. */
#pragma once

#include "abi/types.h"

#define LG_MACHINE_NAME "arm64"

/* Indices into the kernel's saved registers: x0 to x30, then sp, pc and pstate. */
enum lg_register {
    LG_ARGUMENT_0,
    LG_ARGUMENT_1,
    LG_ARGUMENT_2,
    LG_ARGUMENT_3,
    LG_ARGUMENT_4,
    LG_ARGUMENT_5,
    LG_ARGUMENT_6,
    LG_ARGUMENT_7,
    LG_RESULT = 0,
    LG_GOROUTINE_REGISTER = 28,
    LG_FP,
    LG_LR,
    LG_SP,
    LG_IP,
    LG_PSTATE,
    LG_REGISTER_COUNT,
    LG_NO_REGISTER = LG_REGISTER_COUNT, /* reads as 0 */
    LG_UNWOUND_REGISTER = LG_LR,
};

#define LG_REGISTER_ARGUMENTS 8
#define LG_CALL_LENGTH 4
/* A call leaves its return address in the link register. */
#define LG_CALL_PUSHES 0
#define LG_CODE_ALIGNMENT 4
/* With 52 address bits, the kernel's uretprobe trampoline is above this mask, so it is masked too
 * before a comparison. */
#define LG_CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define LG_RED_ZONE 0

#define LG_SAVED_FP 544
#define LG_SAVED_UNWOUND 552
#define LG_SAVED_SP 560
#define LG_SAVED_IP 568

/* A condition is a truth table with a bit for each value of the flags NZCV, or a test of a
 * register. With its top bit set, it is the complement of one of those. */
#define LG_TESTS_REGISTER (1U << 30)

static inline uint32_t lg_make_bit_test_condition(uint32_t register_number, uint32_t lowest,
                                                  uint32_t highest)
{
    return LG_TESTS_REGISTER | highest << 16 | lowest << 8 | register_number;
}

static inline bool lg_evaluate_condition(uint32_t condition, const uint64_t *registers)
{
    uint32_t negated = condition >> 31;
    condition ^= 0 - negated;
    if (!(condition & LG_TESTS_REGISTER))
        return (condition >> (registers[LG_PSTATE] >> 28 & 15) & 1) != negated;
    uint64_t mask = UINT64_MAX << (condition >> 8 & 63) & UINT64_MAX >> (~condition >> 16 & 63);
    return ((registers[condition & 31] & mask) == 0) != negated;
}
