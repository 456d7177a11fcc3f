/* SPDX-License-Identifier: BSD-2-Clause */
/* Formatting of x86-64 instructions. */
#include <stdio.h>
#include <stdlib.h>

#include "x86.h"

static constexpr int BUFFER_SIZE = 128;

static void format_with_zydis(const struct x86_insn *decoded, uint64_t vaddr, char *buffer)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < LG_ARRAY_SIZE(style); i++)
        ZydisFormatterSetProperty(&formatter, style[i].property, style[i].value);
    ZydisFormatterFormatInstruction(&formatter, &decoded->instruction, decoded->operands,
                                    decoded->instruction.operand_count_visible, buffer, BUFFER_SIZE,
                                    vaddr, nullptr);
}

/* An instruction that Zydis does not support is formatted as an assembler directive. */
static void format_bytes(const struct lg_image *image, const struct lg_insn *insn, char *buffer)
{
    const struct lg_span *span = lg_image_find_span(image, insn->vaddr);
    const uint8_t *bytes = span->bytes + (insn->vaddr - span->vaddr);
    for (size_t i = 0, length = 0; i < insn->length; i++)
        length += (size_t)snprintf(buffer + length, BUFFER_SIZE - length, "%s0x%02x",
                                   i ? ", " : ".byte ", bytes[i]);
}

char *format_instruction(const struct lg_image *image, const struct lg_insn *insn)
{
    struct x86_insn decoded;
    char buffer[BUFFER_SIZE] = "";
    if (x86_decode_fully(image, insn->vaddr, &decoded) && !decoded.is_translated)
        format_with_zydis(&decoded, insn->vaddr, buffer);
    else
        format_bytes(image, insn, buffer);
    return lg_copy_string(buffer);
}
