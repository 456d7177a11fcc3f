/* SPDX-License-Identifier: BSD-2-Clause */
/* Formatting of arm64 instructions. */
#include <capstone/capstone.h>

#include "arm64.h"

/* An instruction that Capstone does not support is formatted as an assembler directive. */
char *format_instruction(const struct lg_image *image, const struct lg_insn *insn)
{
    uint32_t word = read_word(lg_image_find_span(image, insn->vaddr), insn->vaddr);
    csh capstone;
    cs_insn *decoded;
    if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone) != CS_ERR_OK)
        lg_exit_out_of_memory();
    size_t count =
        cs_disasm(capstone, (const uint8_t *)&word, sizeof(word), insn->vaddr, 1, &decoded);
    char *string = count ? lg_format_string("%s%s%s", decoded->mnemonic,
                                            *decoded->op_str ? " " : "", decoded->op_str)
                         : lg_format_string(".inst 0x%08x", word);
    if (count)
        cs_free(decoded, count);
    cs_close(&capstone);
    return string;
}
