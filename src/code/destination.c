/* SPDX-License-Identifier: BSD-2-Clause */
/* Resolves the destination of a call or jump, and whether it returns. */
#include <stdlib.h>

#include "cfg.h"

/* A function that only reports a fatal error is small. */
static constexpr int MAX_NORETURN_SIZE = 2048;

enum noreturn_state {
    NOT_COMPUTED,
    MAY_RETURN,
    NEVER_RETURNS,
};

static bool has_exit(const struct lg_image *image, const struct lg_elf_function *elf_function)
{
    bool falls_through = true;
    struct lg_insn insn;
    for (uint64_t vaddr = elf_function->vaddr; vaddr < elf_function->vaddr + elf_function->size;
         vaddr += insn.length) {
        if (!lg_decode_instruction(image, vaddr, &insn) || insn.control == LG_CONTROL_RETURN)
            return true;
        bool jumps = insn.control == LG_CONTROL_JUMP || insn.control == LG_CONTROL_BRANCH;
        if (jumps && (insn.is_indirect || insn.target - elf_function->vaddr >= elf_function->size))
            return true;
        if (!insn.is_padding)
            falls_through = insn.control == LG_CONTROL_NEXT ||
                            insn.control == LG_CONTROL_BLOCKING ||
                            insn.control == LG_CONTROL_BRANCH;
    }
    return falls_through;
}

static bool is_noreturn(struct lg_code *code, uint32_t index)
{
    const struct lg_elf_function *elf_function = &code->image->functions[index];
    uint8_t state = __atomic_load_n(&code->noreturn_cache[index], __ATOMIC_RELAXED);
    if (state == NOT_COMPUTED) {
        /* A function named `err` may be the program's own, so only reserved names are used. */
        bool by_name = elf_function->symbol && elf_function->symbol[0] == '_' &&
                       lg_get_symbol_traits(elf_function->symbol) & LG_TRAIT_NEVER_RETURNS;
        bool by_code = elf_function->size <= MAX_NORETURN_SIZE &&
                       !(elf_function->flags & LG_ELF_FUNCTION_SIZE_ESTIMATED) &&
                       !has_exit(code->image, elf_function);
        state = by_name || by_code ? NEVER_RETURNS : MAY_RETURN;
        __atomic_store_n(&code->noreturn_cache[index], state, __ATOMIC_RELAXED);
    }
    return state == NEVER_RETURNS;
}

static struct lg_destination resolve_slot(const struct lg_code *code, uint64_t slot_vaddr)
{
    const struct lg_import *import = lg_image_find_import(code->image, slot_vaddr);
    uint32_t traits = import ? lg_get_symbol_traits(import->name) : 0;
    /* A function that the object itself defines may share only its name with the C library's. */
    if (import && import->defined_here)
        traits &=
            ~(uint32_t)(LG_TRAIT_ABORTS | (import->name[0] == '_' ? 0 : LG_TRAIT_NEVER_RETURNS));
    return (struct lg_destination){LG_NONE, traits, slot_vaddr};
}

struct lg_code lg_code_create(const struct lg_elf *elf)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    return (struct lg_code){elf, image, LG_NEW(uint8_t, image->function_count)};
}

void lg_code_clear(struct lg_code *code)
{
    free(code->noreturn_cache);
}

struct lg_destination resolve_destination(struct lg_code *code, const struct lg_insn *insn)
{
    const struct lg_destination unknown = {LG_NONE, 0, 0};
    if (insn->is_indirect) {
        bool imported =
            insn->operand.base == LG_IP && lg_image_find_import(code->image, insn->reference);
        return imported ? resolve_slot(code, insn->reference) : unknown;
    }
    uint32_t index = lg_image_find_function(code->image, insn->target);
    const struct lg_elf_function *elf_function =
        index == LG_NONE ? nullptr : &code->image->functions[index];
    if (!elf_function || elf_function->flags & LG_ELF_FUNCTION_FRAGMENT) {
        uint64_t slot_vaddr = get_plt_slot(code->image, insn->target);
        return slot_vaddr ? resolve_slot(code, slot_vaddr) : unknown;
    }
    if (elf_function->vaddr != insn->target)
        return unknown;
    return (struct lg_destination){index, is_noreturn(code, index) ? LG_TRAIT_NEVER_RETURNS : 0, 0};
}
