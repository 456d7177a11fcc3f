/* SPDX-License-Identifier: BSD-2-Clause */
/* How to find a frame's caller: the compact form of one row of an unwind table. */
#pragma once

#include "abi/action.h"

/* The CFA is the caller's stack pointer, with the return address just below it on x86-64. On arm64
 * that is in the unwound register. */
enum lg_rule_kind {
    LG_RULE_UNKNOWN,
    LG_RULE_PLAIN,    /* the CFA is base + offset */
    LG_RULE_INDIRECT, /* it is the word at base + offset, plus addend */
    LG_RULE_GO,       /* as plain; the stack ends where the frame pointer is 0 */
    LG_RULE_SIGNAL,
    LG_RULE_OUTERMOST,
    LG_RULE_REGISTER,    /* as plain, with the return address in `return_register` */
    LG_RULE_INTERRUPTED, /* as plain; the return address is an interrupted instruction */
    /* Go on x86-64, in a function that has switched to the thread's system stack. */
    LG_RULE_GO_SYSTEM_STACK, /* the goroutine's stack pointer is in its g.sched */
    LG_RULE_GO_CGO_CALL,     /* the g is at SP + offset; the addend is the frame's size */
};

struct lg_unwind_rule {
    uint8_t kind;
    uint8_t base; /* an lg_register */
    uint8_t fp_points_to_saved;
    uint8_t return_register;           /* an lg_register */
    int16_t fp_offset, unwound_offset; /* of the saved registers, from the CFA; 0 if unchanged */
    int32_t offset, addend;
};
static_assert(sizeof(struct lg_unwind_rule) == 16, "no hidden padding");

#define LG_FRAME_POINTER_RULE(rule_kind)                                                           \
    ((struct lg_unwind_rule){.kind = (rule_kind),                                                  \
                             .base = LG_FP,                                                        \
                             .offset = 16,                                                         \
                             .fp_offset = -16,                                                     \
                             .unwound_offset = LG_ARM64 ? -8 : 0})
#define LG_FRAMELESS_RULE                                                                          \
    ((struct lg_unwind_rule){.kind = LG_RULE_PLAIN, .base = LG_SP, .offset = LG_CALL_PUSHES})
