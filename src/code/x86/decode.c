/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding of x86-64 instructions. */
#include "extended.h"

static bool decode_with_zydis(const uint8_t *bytes, uint64_t size, bool all_operands,
                              struct x86_insn *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size, &decoded->instruction)))
        return false;
    decoded->is_translated = decoded->may_store = false;
    uint8_t count = all_operands ? decoded->instruction.operand_count
                                 : decoded->instruction.operand_count_visible;
    return !count || ZYAN_SUCCESS(ZydisDecoderDecodeOperands(
                         &decoder, &context, &decoded->instruction, decoded->operands, count));
}

static bool decode_at_address(const struct lg_image *image, uint64_t vaddr, bool all_operands,
                              struct x86_insn *decoded)
{
    const struct lg_span *span = lg_image_find_span(image, vaddr);
    if (!span || !span->is_code)
        return false;
    const uint8_t *bytes = span->bytes + (vaddr - span->vaddr);
    uint64_t size = span->size - (vaddr - span->vaddr);
    /* Zydis misdecodes some extended EVEX prefixes as the Xeon Phi's MVEX. */
    if (decode_with_zydis(bytes, size, all_operands, decoded) &&
        decoded->instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX)
        return true;
    struct x86_translation translation;
    return x86_translate(bytes, size, &translation) &&
           decode_with_zydis(translation.bytes, translation.size, true, decoded) &&
           x86_extend(&translation, decoded);
}

bool x86_decode(const struct lg_image *image, uint64_t vaddr, struct x86_insn *decoded)
{
    return decode_at_address(image, vaddr, false, decoded);
}

bool x86_decode_fully(const struct lg_image *image, uint64_t vaddr, struct x86_insn *decoded)
{
    return decode_at_address(image, vaddr, true, decoded);
}

uint8_t x86_get_general_register(ZydisRegister reg)
{
    static const uint8_t registers[] = {LG_RAX, LG_RCX, LG_RDX, LG_RBX, LG_RSP, LG_RBP,
                                        LG_RSI, LG_RDI, LG_R8,  LG_R9,  LG_R10, LG_R11,
                                        LG_R12, LG_R13, LG_R14, LG_R15};
    if (reg == ZYDIS_REGISTER_RIP)
        return LG_RIP;
    if (reg >= ZYDIS_REGISTER_AL && reg < ZYDIS_REGISTER_RAX)
        reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    bool is_general = reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15;
    return is_general ? registers[reg - ZYDIS_REGISTER_RAX] : LG_NO_REGISTER;
}

struct lg_operand x86_convert_operand(const struct x86_insn *decoded,
                                      const ZydisDecodedOperand *operand)
{
    bool is_extended = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                           ? x86_is_extended_register(operand->reg.value)
                           : x86_is_extended_register(operand->mem.base) ||
                                 x86_is_extended_register(operand->mem.index);
    if (is_extended)
        return lg_make_operand(LG_UNKNOWN_REGISTER, 0);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return lg_make_operand(x86_get_general_register(operand->reg.value), 0);
    bool is_thread_local =
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS;
    uint8_t base =
        is_thread_local ? LG_UNKNOWN_REGISTER : x86_get_general_register(operand->mem.base);
    int64_t displacement =
        operand->mem.disp.value + (base == LG_RIP ? decoded->instruction.length : 0);
    return (struct lg_operand){
        .base = base,
        .index = x86_get_general_register(operand->mem.index),
        .shift = operand->mem.scale ? (uint8_t)__builtin_ctz(operand->mem.scale) : 0,
        .in_memory = true,
        .displacement = (int32_t)displacement,
    };
}

/* Returns the truth table of the condition in a branch's `opcode`. */
static uint32_t get_condition(uint8_t opcode)
{
    const uint32_t carry = 0xaaaaaaaa, parity = 0xcccccccc, zero = 0xf0f0f0f0, sign = 0xff00ff00,
                   overflow = 0xffff0000;
    const uint32_t tests[] = {overflow,
                              carry,
                              zero,
                              carry | zero,
                              sign,
                              parity,
                              sign ^ overflow,
                              (sign ^ overflow) | zero};
    return opcode & 1 ? ~tests[opcode >> 1 & 7] : tests[opcode >> 1 & 7];
}

static enum lg_control_kind get_control(const ZydisDecodedInstruction *zydis)
{
    switch (zydis->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return LG_CONTROL_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return zydis->mnemonic == ZYDIS_MNEMONIC_JMP ? LG_CONTROL_JUMP : LG_CONTROL_NEXT;
    case ZYDIS_CATEGORY_COND_BR:
        return zydis->operand_count_visible ? LG_CONTROL_BRANCH : LG_CONTROL_NEXT;
    case ZYDIS_CATEGORY_RET:
        return LG_CONTROL_RETURN;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_WAITPKG:
        return LG_CONTROL_BLOCKING;
    case ZYDIS_CATEGORY_STRINGOP:
        return zydis->raw.prefix_count > (zydis->attributes & ZYDIS_ATTRIB_HAS_REX ? 1 : 0)
                   ? LG_CONTROL_BLOCKING
                   : LG_CONTROL_NEXT;
    default:
        break;
    }
    switch (zydis->mnemonic) {
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return LG_CONTROL_TRAP;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_CPUID:
        return LG_CONTROL_BLOCKING;
    default:
        return LG_CONTROL_NEXT;
    }
}

static struct lg_encoding get_encoding(const struct x86_insn *decoded)
{
    const ZydisDecodedInstruction *zydis = &decoded->instruction;
    struct lg_encoding encoding = {
        .mnemonic = (uint16_t)zydis->mnemonic,
        .category = (uint8_t)zydis->meta.category,
        .opcode_map = (uint8_t)zydis->opcode_map,
        .opcode = zydis->opcode,
        .is_legacy =
            !decoded->is_translated && zydis->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY,
        .is_far_branch = zydis->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR,
    };
    for (uint8_t i = 0; i < zydis->raw.prefix_count; i++) {
        uint8_t prefix = zydis->raw.prefixes[i].value;
        encoding.has_lock_prefix |= prefix == 0xf0;
        encoding.has_null_segment_prefix |= (prefix & 0xe7) == 0x26;
        encoding.has_operand_size_prefix |= prefix == 0x66;
    }
    return encoding;
}

static enum lg_stack_base get_stack_base(ZydisRegister reg)
{
    if (reg == ZYDIS_REGISTER_RSP)
        return LG_BASE_SP;
    return reg == ZYDIS_REGISTER_RBP ? LG_BASE_FP : LG_BASE_UNKNOWN;
}

static struct lg_stack_address get_stack_address(const ZydisDecodedOperand *memory)
{
    enum lg_stack_base base =
        memory->mem.index ? LG_BASE_UNKNOWN : get_stack_base(memory->mem.base);
    return (struct lg_stack_address){base, (int32_t)memory->mem.disp.value};
}

/* Returns the value that the instruction writes to its first operand. */
static struct lg_stack_address get_result(const struct x86_insn *decoded)
{
    uint8_t count = decoded->instruction.operand_count_visible;
    if (decoded->operands[0].size != 64 || count < 2)
        return (struct lg_stack_address){LG_BASE_UNKNOWN, 0};
    /* In APX's three-operand forms, the legacy operands follow the new destination. */
    const ZydisDecodedOperand *to = &decoded->operands[count - 2], *from = to + 1;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_LEA)
        return get_stack_address(from);
    if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return (struct lg_stack_address){get_stack_base(from->reg.value), 0};
    bool is_add = mnemonic == ZYDIS_MNEMONIC_ADD;
    if ((is_add || mnemonic == ZYDIS_MNEMONIC_SUB) && to->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct lg_stack_address){
            get_stack_base(to->reg.value),
            (int32_t)(is_add ? from->imm.value.s : -from->imm.value.s)};
    return (struct lg_stack_address){LG_BASE_UNKNOWN, 0};
}

static void describe_stack_effect(const struct x86_insn *decoded, struct lg_insn *insn)
{
    const ZydisDecodedInstruction *zydis = &decoded->instruction;
    int32_t width = zydis->operand_width / 8;
    insn->sp = (struct lg_stack_address){LG_BASE_SP, 0};
    insn->fp = (struct lg_stack_address){LG_BASE_FP, 0};
    if (zydis->meta.category == ZYDIS_CATEGORY_PUSH || zydis->meta.category == ZYDIS_CATEGORY_POP)
        insn->sp.offset = zydis->meta.category == ZYDIS_CATEGORY_PUSH ? -width : width;
    if (zydis->mnemonic == ZYDIS_MNEMONIC_LEAVE || zydis->mnemonic == ZYDIS_MNEMONIC_ENTER) {
        insn->sp = (struct lg_stack_address){zydis->opcode == 0xc9 ? LG_BASE_FP : LG_BASE_UNKNOWN,
                                             LG_WORD_SIZE};
        insn->fp.base = LG_BASE_UNKNOWN;
    }
    for (uint8_t i = 0; i < zydis->operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        uint8_t reg = x86_get_general_register(operand->reg.value);
        if (reg == LG_RSP || reg == LG_RBP)
            *(reg == LG_RSP ? &insn->sp : &insn->fp) =
                i ? (struct lg_stack_address){LG_BASE_UNKNOWN, 0} : get_result(decoded);
    }
}

static void describe_operands(const struct x86_insn *decoded, struct lg_insn *insn)
{
    const ZydisDecodedInstruction *zydis = &decoded->instruction;
    uint64_t next = insn->vaddr + zydis->length;
    for (uint8_t i = 0; i < zydis->operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
            insn->target = next + operand->imm.value.u;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                   insn->control == LG_CONTROL_JUMP) {
            insn->target = operand->imm.value.u; /* jmpabs */
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            if (zydis->mnemonic == ZYDIS_MNEMONIC_MOV && !insn->reference)
                insn->reference = operand->imm.value.u;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !insn->is_padding) {
            if (operand->mem.base == ZYDIS_REGISTER_RIP || !operand->mem.base)
                insn->reference =
                    (operand->mem.base ? next : 0) + (uint64_t)operand->mem.disp.value;
        }
    }
}

static void describe_writes(const struct x86_insn *decoded, struct lg_insn *insn)
{
    const ZydisDecodedInstruction *zydis = &decoded->instruction;
    const uint32_t argument_registers =
        1 << LG_RDI | 1 << LG_RSI | 1 << LG_RDX | 1 << LG_RCX | 1 << LG_R8 | 1 << LG_R9;
    /* Other than the flags, a push's implicit operands are on the stack; a division's are
     * registers. */
    insn->writes_arguments = zydis->operand_count > zydis->operand_count_visible + 1 &&
                             zydis->meta.category != ZYDIS_CATEGORY_PUSH;
    insn->writes_arguments |= zydis->meta.category == ZYDIS_CATEGORY_CONVERT;
    for (uint8_t i = 0; i < zydis->operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (!x86_may_write(decoded, operand))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            insn->stores |= operand->mem.base != ZYDIS_REGISTER_RSP;
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            insn->writes_arguments |=
                argument_registers >> x86_get_general_register(operand->reg.value) & 1;
    }
}

/* Returns whether it is a push of a register, in the shortest encoding or in an APX encoding. */
static bool is_register_push(const struct x86_insn *decoded)
{
    const ZydisDecodedInstruction *zydis = &decoded->instruction;
    if (zydis->mnemonic != ZYDIS_MNEMONIC_PUSH)
        return false;
    if (decoded->is_translated)
        return decoded->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER;
    return (zydis->opcode & 0xf8) == 0x50 &&
           (zydis->length == 1 || (zydis->length == 2 && zydis->raw.prefixes[0].value == 0x41));
}

bool lg_decode_instruction(const struct lg_image *image, uint64_t vaddr, struct lg_insn *insn)
{
    struct x86_insn decoded;
    if (!x86_decode(image, vaddr, &decoded))
        return false;
    const ZydisDecodedInstruction *zydis = &decoded.instruction;
    const ZydisDecodedOperand *first = &decoded.operands[0];
    *insn = (struct lg_insn){
        .vaddr = vaddr,
        .length = zydis->length,
        .control = get_control(zydis),
        .encoding = get_encoding(&decoded),
        .condition = LG_ALWAYS,
        .is_padding =
            zydis->mnemonic == ZYDIS_MNEMONIC_NOP || zydis->mnemonic == ZYDIS_MNEMONIC_INT3,
        .is_prologue = is_register_push(&decoded),
    };
    describe_operands(&decoded, insn);
    describe_stack_effect(&decoded, insn);
    describe_writes(&decoded, insn);
    if (insn->control == LG_CONTROL_BRANCH)
        insn->condition = get_condition(zydis->opcode);
    /* `ret N` pops arguments, which no function does in the System V ABI. */
    if (insn->control == LG_CONTROL_RETURN && zydis->operand_count_visible)
        insn->sp.base = LG_BASE_UNKNOWN;
    if ((insn->control == LG_CONTROL_CALL || insn->control == LG_CONTROL_JUMP) &&
        first->type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        insn->is_indirect = true;
        insn->operand = x86_convert_operand(&decoded, first);
        insn->suggests_jump_table =
            zydis->attributes & ZYDIS_ATTRIB_HAS_NOTRACK ||
            (insn->operand.base == LG_NO_REGISTER && insn->operand.shift == 3);
    }
    if (zydis->mnemonic == ZYDIS_MNEMONIC_ADD && first->type == ZYDIS_OPERAND_TYPE_REGISTER)
        insn->suggests_jump_table = decoded.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    return true;
}

uint64_t get_plt_slot(const struct lg_image *image, uint64_t vaddr)
{
    struct lg_insn insn;
    if (!lg_decode_instruction(image, vaddr, &insn))
        return 0;
    if (insn.control == LG_CONTROL_NEXT && !insn.reference &&
        !lg_decode_instruction(image, vaddr + insn.length, &insn))
        return 0;
    return insn.control == LG_CONTROL_JUMP && insn.is_indirect && insn.operand.base == LG_IP
               ? insn.reference
               : 0;
}
