/* SPDX-License-Identifier: BSD-2-Clause */
/* Scans arm64 code for stack switches. */
#include "../stack_switches.h"
#include "arm64.h"

static constexpr uint32_t CALLEE_SAVED = 0x1ff80000; /* x19 to x28 */

static bool is_sp_load(uint32_t word)
{
    return is_add_immediate(word) && RD(word) == SP_NUMBER && RN(word) != SP_NUMBER &&
           RN(word) != LG_FP;
}

/* libgcc's unwinder returns with add sp, sp, x4, or with x5 from version 14. */
static bool is_unwinder_return(uint32_t word)
{
    return (word & 0xfffeffff) == 0x8b2463ff;
}

/* The state of a linear sweep of a function. */
struct register_state {
    uint32_t in_own_stack; /* the registers that point into the stack, or were loaded from it */
    bool saved_sp;
};

static void track_instruction(struct register_state *state, uint32_t word)
{
    struct effects effects = decode_effects(word);
    bool copies_sp = effects.is_sum && RN(word) == SP_NUMBER && !is_load_or_store(word);
    bool loads_local = is_load_or_store(word) && RN(word) == SP_NUMBER;
    if (copies_sp || loads_local || effects.reads & state->in_own_stack)
        state->in_own_stack |= effects.writes;
    else /* Code elsewhere in the function often restores a callee-saved register. */
        state->in_own_stack &= ~effects.writes | CALLEE_SAVED;
    state->saved_sp |= copies_sp && RD(word) != LG_FP && RD(word) != SP_NUMBER;
    /* swapcontext saves the stack pointer and calls setcontext, which first sets the signal mask.
     */
    state->saved_sp |= word == 0xd4000001;
}

static void scan_function(const struct lg_image *image, const struct lg_span *span,
                          const struct lg_elf_function *elf_function, lg_stack_switches *switches)
{
    /* A fragment starts in the middle of a function, where registers hold no arguments. */
    struct register_state state = {
        .in_own_stack = elf_function->flags & LG_ELF_FUNCTION_FRAGMENT ? UINT32_MAX : 0};
    EACH_VADDR (vaddr, elf_function) {
        uint32_t word = read_word(span, vaddr);
        struct lg_stack_switch match = {
            vaddr, {.base = LG_SP, .index = (uint8_t)RM(word)}, LG_SWITCH_UNWINDS};
        if (is_unwinder_return(word) &&
            find_next_control_transfer(image, vaddr + INSTRUCTION_SIZE) == LG_CONTROL_RETURN)
            LG_PUSH(switches, match);
        if (is_sp_load(word) && !(state.in_own_stack >> RN(word) & 1)) {
            enum lg_control_kind next_control =
                find_next_control_transfer(image, vaddr + INSTRUCTION_SIZE);
            match.operand = lg_make_operand((uint8_t)RN(word), (int32_t)get_bits(word, 10, 12));
            if (next_control == LG_CONTROL_CALL || next_control == LG_CONTROL_TRAP)
                match.kind = LG_SWITCH_TEMPORARY;
            else if (state.saved_sp)
                match.kind = LG_SWITCH_SAVES_OLD;
            LG_PUSH(switches, match);
        }
        track_instruction(&state, word);
    }
}

void lg_find_stack_switches(const struct lg_image *image, lg_stack_switches *switches)
{
    for (uint32_t index = 0; index < image->function_count; index++) {
        const struct lg_elf_function *elf_function = &image->functions[index];
        const struct lg_span *span = lg_image_find_span(image, elf_function->vaddr);
        bool may_switch = false;
        EACH_VADDR (vaddr, elf_function)
            may_switch |=
                is_sp_load(read_word(span, vaddr)) || is_unwinder_return(read_word(span, vaddr));
        if (may_switch && !(elf_function->flags & LG_ELF_FUNCTION_GO))
            scan_function(image, span, elf_function, switches);
    }
}
