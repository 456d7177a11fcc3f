/* SPDX-License-Identifier: BSD-2-Clause */
/* Calling conventions and data flow of x86-64 operands. */
#include "x86.h"

struct lg_operand lg_get_argument_operand(uint32_t argument, bool is_go)
{
    static const uint8_t system_v[] = {LG_RDI, LG_RSI, LG_RDX, LG_RCX, LG_R8, LG_R9};
    static const uint8_t go[] = {LG_RAX, LG_RBX, LG_RCX, LG_RDI, LG_RSI,
                                 LG_R8,  LG_R9,  LG_R10, LG_R11};
    if (is_go)
        return lg_make_operand(argument <= LG_ARRAY_SIZE(go) ? go[argument - 1] : LG_NO_REGISTER,
                               0);
    if (argument <= LG_ARRAY_SIZE(system_v))
        return lg_make_operand(system_v[argument - 1], 0);
    struct lg_operand slot =
        lg_make_operand(LG_SP, (int32_t)((argument - LG_ARRAY_SIZE(system_v)) * LG_WORD_SIZE));
    slot.in_memory = true;
    return slot;
}

bool lg_is_operand_preserved(const struct lg_image *image, uint64_t vaddr,
                             struct lg_operand operand)
{
    struct x86_insn decoded;
    if (!x86_decode_fully(image, vaddr, &decoded))
        return false;
    for (uint8_t i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *written = &decoded.operands[i];
        bool may_alias = operand.in_memory
                             ? written->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                   decoded.instruction.mnemonic != ZYDIS_MNEMONIC_PUSH
                             : written->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                   x86_get_general_register(written->reg.value) == operand.base;
        if (may_alias && x86_may_write(&decoded, written))
            return false;
    }
    return true;
}

static uint8_t get_whole_register(const ZydisDecodedOperand *operand, uint16_t min_bits)
{
    bool is_wide_enough = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= min_bits;
    uint8_t reg = is_wide_enough ? x86_get_general_register(operand->reg.value) : LG_NO_REGISTER;
    return reg == LG_NO_REGISTER ? LG_UNKNOWN_REGISTER : reg;
}

static uint8_t get_source_register(const struct x86_insn *decoded)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        return get_whole_register(from, 64);
    bool is_zero_idiom = mnemonic == ZYDIS_MNEMONIC_XOR &&
                         decoded->instruction.operand_count_visible == 2 &&
                         get_whole_register(to, 32) != LG_UNKNOWN_REGISTER &&
                         get_whole_register(to, 32) == get_whole_register(from, 32);
    return is_zero_idiom ? LG_NO_REGISTER : LG_UNKNOWN_REGISTER;
}

uint8_t lg_find_source_register(const struct lg_image *image, uint64_t vaddr, uint8_t reg)
{
    if (reg >= LG_NO_REGISTER)
        return reg;
    struct x86_insn decoded;
    if (!x86_decode_fully(image, vaddr, &decoded))
        return LG_UNKNOWN_REGISTER;
    for (uint8_t i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            get_whole_register(operand, 8) == reg)
            return get_source_register(&decoded);
    }
    return reg;
}

struct memory_move decode_memory_move(const struct lg_image *image, uint64_t vaddr)
{
    struct x86_insn decoded;
    if (!x86_decode(image, vaddr, &decoded) || decoded.instruction.mnemonic != ZYDIS_MNEMONIC_MOV)
        return (struct memory_move){};
    bool stores = decoded.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    const ZydisDecodedOperand *memory = &decoded.operands[!stores];
    const ZydisDecodedOperand *moved = &decoded.operands[stores];
    if (memory->type != ZYDIS_OPERAND_TYPE_MEMORY || moved->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return (struct memory_move){};
    struct memory_move move = {.reg = x86_get_general_register(moved->reg.value),
                               .size = (uint8_t)(memory->size / 8),
                               .stores = stores};
    struct lg_operand address = x86_convert_operand(&decoded, memory);
    if (address.base == LG_RIP)
        ZydisCalcAbsoluteAddress(&decoded.instruction, memory, vaddr, &move.fixed_vaddr);
    else if (address.base != LG_RSP && address.base < LG_NO_REGISTER)
        move.offset = address.displacement;
    return move;
}
