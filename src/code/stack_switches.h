/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of the scan for stack switches that all instruction sets share. */
#pragma once

#include "isa.h"

/* The maximum number of instructions to examine after a stack switch. */
static constexpr int MAX_SWITCH_LOOKAHEAD = 24;

/* Returns the kind of the first control transfer from `vaddr` on; an indirect jump counts as a
 * return. Returns LG_CONTROL_TRAP if sp is restored first, or if there is none. */
static inline enum lg_control_kind find_next_control_transfer(const struct lg_image *image,
                                                              uint64_t vaddr)
{
    struct lg_insn next;
    for (int i = 0; i < MAX_SWITCH_LOOKAHEAD && lg_decode_instruction(image, vaddr, &next);
         i++, vaddr += next.length) {
        if (next.sp.base == LG_BASE_FP)
            break;
        if (next.control != LG_CONTROL_NEXT)
            return next.control == LG_CONTROL_JUMP && next.is_indirect ? LG_CONTROL_RETURN
                                                                       : next.control;
    }
    return LG_CONTROL_TRAP;
}
