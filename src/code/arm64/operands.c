/* SPDX-License-Identifier: BSD-2-Clause */
/* Calling conventions and data flow of arm64 operands. */
#include "arm64.h"

struct lg_operand lg_get_argument_operand(uint32_t argument, bool is_go)
{
    (void)is_go;
    bool in_register = argument <= LG_REGISTER_ARGUMENTS;
    return lg_make_operand(in_register ? (uint8_t)(argument - 1) : LG_NO_REGISTER, 0);
}

uint8_t lg_find_source_register(const struct lg_image *image, uint64_t vaddr, uint8_t reg)
{
    if (reg >= LG_NO_REGISTER)
        return reg;
    uint32_t word = read_word(lg_image_find_span(image, vaddr), vaddr);
    if (!(decode_effects(word).writes >> reg & 1))
        return reg;
    bool is_move = (word & 0xffe0ffe0) == 0xaa0003e0 && RM(word) != SP_NUMBER;
    bool is_zeroing = (word & 0x7fffffe0) == 0x52800000;
    return is_move ? (uint8_t)RM(word) : is_zeroing ? LG_NO_REGISTER : LG_UNKNOWN_REGISTER;
}

bool lg_is_operand_preserved(const struct lg_image *image, uint64_t vaddr,
                             struct lg_operand operand)
{
    return lg_find_source_register(image, vaddr, operand.base) == operand.base;
}

struct memory_move decode_memory_move(const struct lg_image *image, uint64_t vaddr)
{
    const struct lg_span *span = lg_image_find_span(image, vaddr);
    uint32_t word = read_word(span, vaddr);
    if ((word & 0x3f800000) != 0x39000000) /* ldr or str, with an unsigned offset */
        return (struct memory_move){};
    struct memory_move move = {.reg = (uint8_t)RD(word),
                               .size = (uint8_t)(1 << get_bits(word, 30, 2)),
                               .stores = !get_bits(word, 22, 1)};
    if (RN(word) == SP_NUMBER)
        return move;
    uint64_t base_vaddr = find_last_write(span, vaddr, RN(word));
    uint32_t base = read_word(span, base_vaddr);
    if (is_adrp(base))
        move.fixed_vaddr = get_adr_result(base, base_vaddr) + (uint64_t)decode_effects(word).offset;
    else
        move.offset = decode_effects(word).offset;
    return move;
}
