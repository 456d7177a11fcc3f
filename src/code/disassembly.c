/* SPDX-License-Identifier: BSD-2-Clause */
/* Formats an instruction for a listing. */
#include <stdlib.h>

#include "isa.h"

static constexpr int MAX_NAME_BYTES = 200;

/* Returns the name of the function or import that `insn` calls or jumps to, or null. The caller
 * frees it. */
static char *get_destination_name(const struct lg_image *image, const struct lg_insn *insn)
{
    const struct lg_import *import =
        lg_image_find_import(image, insn->is_indirect ? insn->reference
                                    : insn->target    ? get_plt_slot(image, insn->target)
                                                      : 0);
    if (import)
        return lg_demangle(import->name);
    uint32_t elf_function = insn->target ? lg_image_find_function(image, insn->target) : LG_NONE;
    bool is_named = elf_function != LG_NONE &&
                    image->functions[elf_function].vaddr == insn->target &&
                    image->functions[elf_function].symbol;
    return is_named ? lg_elf_function_format_name(&image->functions[elf_function]) : nullptr;
}

struct lg_disassembly lg_disassemble(const struct lg_image *image, uint64_t vaddr)
{
    struct lg_insn insn;
    if (!lg_decode_instruction(image, vaddr, &insn))
        return (struct lg_disassembly){};
    LG_AUTO_FREE char *assembly = format_instruction(image, &insn);
    LG_AUTO_FREE char *name = get_destination_name(image, &insn);
    return (struct lg_disassembly){
        .text = name ? lg_format_string("%s <%.*s>", assembly, MAX_NAME_BYTES, name)
                     : lg_copy_string(assembly),
        .size = insn.length,
        .is_call = insn.control == LG_CONTROL_CALL,
        .is_return = insn.control == LG_CONTROL_RETURN,
        .target = insn.target,
    };
}
