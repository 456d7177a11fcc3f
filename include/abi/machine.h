/* SPDX-License-Identifier: BSD-2-Clause */
/* The processor that livegrind is built for. Each header defines the registers, and
 *
 *   LG_UNWOUND_REGISTER    the register that a stack walk restores, besides LG_IP, LG_SP and LG_FP
 *   LG_REGISTER_ARGUMENTS  how many arguments C passes in registers
 *   LG_CALL_LENGTH         the length of a direct call
 *   LG_CALL_PUSHES         the bytes that a call puts on the stack
 *   LG_CODE_ADDRESS_MASK   removes the pointer signature from a return address
 *   LG_SAVED_...           a saved register's offset from a signal trampoline's stack pointer
 *   lg_evaluate_condition  returns true if a branch is taken */
#pragma once

#include "abi/types.h"

#if LG_ARM64
#include "abi/arm64.h"
#else
#include "abi/x86.h"
#endif
