/* SPDX-License-Identifier: BSD-2-Clause */
/* Which arm64 instructions the kernel's uprobes emulate, single-step or refuse. The kernel emulates
 * adr, adrp, and the branches and returns that do not authenticate a pointer. */
#include "uprobe_placement.h"

static bool is_emulated(const struct lg_insn *insn)
{
    uint32_t word = insn->encoding.word;
    if (insn->is_indirect || insn->control == LG_CONTROL_RETURN)
        return (word & 0xff9ffc1f) == 0xd61f0000; /* br, blr, ret */
    /* Kernels do not support bc.cond, and an action's condition cannot test the zero register. */
    if (insn->control == LG_CONTROL_BRANCH)
        return word >> 24 == 0x54 ? !(word & 0x10) : (word & 31) != 31;
    return insn->control == LG_CONTROL_CALL || insn->control == LG_CONTROL_JUMP ||
           (word & 0x1f000000) == 0x10000000; /* adr, adrp */
}

/* Of the hints, only bti, paciasp and pacibsp, which start functions, are single-stepped. The
 * kernel refuses those that authenticate, and also literal and exclusive loads. */
static bool can_single_step(struct lg_encoding encoding)
{
    return encoding.is_ordinary || (encoding.word & 0xffffff3f) == 0xd503241f ||
           (encoding.word & 0xffffffbf) == 0xd503233f;
}

static enum lg_probe_kind get_probe_kind(const struct lg_insn *insn)
{
    if (is_emulated(insn))
        return LG_PROBE_EMULATED;
    return can_single_step(insn->encoding) ? LG_PROBE_STEPPED : LG_PROBE_REFUSED;
}

const struct lg_placement_model lg_uprobe_placement = {.get_probe_kind = get_probe_kind};
