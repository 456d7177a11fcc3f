/* SPDX-License-Identifier: BSD-2-Clause */
/* Determines whether a return address that is intact on the stack proves that its call is open. */
#include <stdlib.h>

#include "code.h"

static uint32_t find_call(const struct lg_cfg *cfg, uint64_t return_vaddr)
{
    for (uint32_t index = 0; index < cfg->nodes.count; index++) {
        const struct lg_insn *insn = &cfg->nodes.items[index].instruction;
        if (insn->control == LG_CONTROL_CALL && insn->vaddr + insn->length == return_vaddr)
            return index;
    }
    return LG_NONE;
}

/* Checks all code that the caller can execute after `call`: the next call must overwrite the slot
 * with another address, and the caller must not exit undetected, because a larger frame could then
 * cover the slot. */
static bool check_successors(const struct lg_cfg *cfg, uint32_t call, bool is_caller_traced)
{
    const struct lg_cfg_node *nodes = cfg->nodes.items;
    LG_AUTO_FREE bool *is_visited = LG_NEW(bool, cfg->nodes.count);
    lg_u32_vector pending = {};
    /* An untraced caller that runs again could store the same address for an untraced callee. */
    bool may_call_again = nodes[call].instruction.is_indirect && !is_caller_traced;
    bool is_reliable = true;
    for (LG_PUSH(&pending, call); is_reliable && pending.count;) {
        const uint32_t index = pending.items[--pending.count];
        const struct lg_cfg_node *node = &nodes[index];
        if (node->instruction.control == LG_CONTROL_CALL && index != call) {
            is_reliable = node->sp == nodes[call].sp;
            if (!may_call_again)
                continue;
        } else if (node->instruction.control == LG_CONTROL_RETURN || node->may_tail_call) {
            is_reliable = is_caller_traced;
        }
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, index) {
            if (!is_visited[*next])
                LG_PUSH(&pending, *next);
            is_visited[*next] = true;
        }
    }
    free(pending.items);
    return is_reliable;
}

bool lg_is_return_slot_reliable(const struct lg_elf *elf, uint64_t return_vaddr,
                                bool is_caller_traced)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    uint32_t elf_function = lg_image_find_function(image, return_vaddr - 1);
    if (elf_function == LG_NONE)
        return false;
    LG_CLEANUP(lg_code_clear) struct lg_code code = lg_code_create(elf);
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    uint32_t call =
        lg_cfg_init(&cfg, &code, elf_function) ? find_call(&cfg, return_vaddr) : LG_NONE;
    if (call == LG_NONE || cfg.is_incomplete || cfg.nodes.items[call].sp == LG_UNKNOWN_DEPTH)
        return false;
    /* In a loop, an indirect call can store the same address for an untraced callee. */
    if (cfg.nodes.items[call].instruction.is_indirect && cfg.graph.in_cycle[call])
        return false;
    return check_successors(&cfg, call, is_caller_traced);
}
