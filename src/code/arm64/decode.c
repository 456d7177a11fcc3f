/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding of arm64 instructions. */
#include "arm64.h"

/* The maximum distance, in instructions, from an adrp to the add that completes it. */
static constexpr int MAX_ADRP_DISTANCE = 64;

/* Go's assembler uses it between the instructions of one operation, and preemption clobbers it. */
static constexpr int GO_SCRATCH_REGISTER = 27;

enum hint {
    HINT_NOP = 0,
    HINT_PACIASP = 25,
    HINT_PACIBSP = 27,
};

static bool is_jump_or_call(uint32_t word)
{
    return (word & 0x7c000000) == 0x14000000;
}

static bool is_flags_branch(uint32_t word)
{
    return (word & 0xff000000) == 0x54000000;
}

static bool is_register_branch(uint32_t word)
{
    return (word & 0x7c000000) == 0x34000000;
}

uint64_t get_branch_target(uint32_t word, uint64_t vaddr)
{
    if (is_jump_or_call(word))
        return vaddr + (uint64_t)get_signed_bits(word, 0, 26) * INSTRUCTION_SIZE;
    if (!is_flags_branch(word) && !is_register_branch(word))
        return 0;
    int width = is_register_branch(word) && get_bits(word, 25, 1) ? 14 : 19;
    return vaddr + (uint64_t)get_signed_bits(word, 5, width) * INSTRUCTION_SIZE;
}

uint64_t get_referenced_address(const struct lg_span *span, uint64_t vaddr)
{
    uint32_t word = read_word(span, vaddr);
    if (is_adr(word))
        return get_adr_result(word, vaddr);
    if (!is_add_immediate(word) || RN(word) == SP_NUMBER)
        return 0;
    for (int i = 0; i < MAX_ADRP_DISTANCE; i++) {
        vaddr -= INSTRUCTION_SIZE;
        uint32_t earlier = read_word(span, vaddr);
        if (is_adrp(earlier) && RD(earlier) == RN(word))
            return get_adr_result(earlier, vaddr) + get_bits(word, 10, 12);
    }
    return 0;
}

uint64_t find_last_write(const struct lg_span *span, uint64_t vaddr, uint32_t number)
{
    for (int i = 0; i < MAX_LOOKBEHIND; i++) {
        vaddr -= INSTRUCTION_SIZE;
        if (decode_effects(read_word(span, vaddr)).writes >> number & 1)
            return vaddr;
    }
    return 0;
}

static uint32_t get_flags_condition(uint32_t code)
{
    const uint32_t overflow = 0xaaaa, carry = 0xcccc, zero = 0xf0f0, negative = 0xff00;
    const uint32_t not_less = ~(negative ^ overflow) & 0xffff;
    const uint32_t tests[] = {zero,          carry,    negative,        overflow,
                              carry & ~zero, not_less, not_less & ~zero};
    if (code / 2 == LG_ARRAY_SIZE(tests))
        return LG_ALWAYS;
    return code & 1 ? ~tests[code / 2] : tests[code / 2];
}

static uint32_t get_register_condition(uint32_t word)
{
    uint32_t high_half = get_bits(word, 31, 1) * 32, bit = high_half + get_bits(word, 19, 5);
    uint32_t is_zero = get_bits(word, 25, 1)
                           ? lg_make_bit_test_condition(RD(word), bit, bit)
                           : lg_make_bit_test_condition(RD(word), 0, high_half + 31);
    return get_bits(word, 24, 1) ? ~is_zero : is_zero;
}

static void describe_direct_branch(uint32_t word, struct lg_insn *insn)
{
    insn->target = get_branch_target(word, insn->vaddr);
    if (is_jump_or_call(word)) {
        insn->control = get_bits(word, 31, 1) ? LG_CONTROL_CALL : LG_CONTROL_JUMP;
        return;
    }
    insn->control = LG_CONTROL_BRANCH;
    insn->condition =
        is_flags_branch(word) ? get_flags_condition(word & 15) : get_register_condition(word);
}

static void describe_indirect_branch(uint32_t word, struct lg_insn *insn)
{
    static const enum lg_control_kind controls[] = {LG_CONTROL_JUMP, LG_CONTROL_CALL,
                                                    LG_CONTROL_RETURN};
    uint32_t kind = get_bits(word, 21, 3);
    bool authenticates = (word & 0xff9ffc1f) != 0xd61f0000;
    insn->control = kind < LG_ARRAY_SIZE(controls) ? controls[kind] : LG_CONTROL_TRAP;
    insn->is_indirect = insn->control == LG_CONTROL_JUMP || insn->control == LG_CONTROL_CALL;
    if (insn->is_indirect)
        insn->operand = lg_make_operand((uint8_t)RN(word), 0);
    if (insn->control == LG_CONTROL_RETURN && !authenticates && RN(word) != LG_LR)
        insn->sp.base = LG_BASE_UNKNOWN;
}

static void describe_hint(uint32_t hint, struct lg_insn *insn)
{
    insn->is_padding = hint == HINT_NOP;
    insn->is_prologue = hint == HINT_PACIASP || hint == HINT_PACIBSP;
}

static enum lg_stack_base get_stack_base(uint32_t number)
{
    if (number == SP_NUMBER)
        return LG_BASE_SP;
    return number == LG_FP ? LG_BASE_FP : LG_BASE_UNKNOWN;
}

static void describe_pointer_effect(uint32_t word, const struct effects *effects, uint32_t number,
                                    struct lg_stack_address *pointer)
{
    if (!(effects->writes >> number & 1))
        return;
    bool is_sum = effects->is_sum && effects->sum_register == number;
    *pointer = (struct lg_stack_address){is_sum ? get_stack_base(RN(word)) : LG_BASE_UNKNOWN,
                                         effects->addend};
}

static void describe_data_instruction(uint32_t word, struct lg_insn *insn)
{
    struct effects effects = decode_effects(word);
    describe_pointer_effect(word, &effects, SP_NUMBER, &insn->sp);
    describe_pointer_effect(word, &effects, LG_FP, &insn->fp);
    bool on_stack = is_load_or_store(word) && RN(word) == SP_NUMBER;
    insn->is_prologue = on_stack && effects.is_sum && effects.addend < 0;
    insn->writes_arguments = effects.writes & 0xff;
    insn->may_restart_in_go = effects.writes >> GO_SCRATCH_REGISTER & 1;
    insn->stores =
        is_load_or_store(word) && !on_stack && !(effects.is_ordinary && get_bits(word, 22, 1));
    insn->writes_link_register = effects.writes >> LG_LR & 1;
    /* An addition of two registers, or Go's load from a table of addresses. */
    insn->suggests_jump_table =
        (word & 0xff000000) == 0x8b000000 || (word & 0xffe0fc1f) == 0xf860781b;
    if ((word & 0x3f800000) == 0x08000000 && (get_bits(word, 31, 1) || !get_bits(word, 21, 1)))
        insn->exclusive_access = get_bits(word, 22, 1) ? LG_EXCLUSIVE_LOAD : LG_EXCLUSIVE_STORE;
    if ((word & 0x3b200c00) == 0x19000400) /* copies or sets memory of any length */
        insn->control = LG_CONTROL_BLOCKING;
    insn->encoding.is_ordinary = effects.is_ordinary;
}

static bool is_unallocated(uint32_t word)
{
    uint32_t group = get_bits(word, 25, 4);
    bool is_control = (word & 0x1c000000) == 0x14000000;
    return group == 1 || group == 3 || (!group && word >> 16 && !(word >> 31)) ||
           (is_control && (word & 0xfc000000) != 0xd4000000);
}

bool lg_decode_instruction(const struct lg_image *image, uint64_t vaddr, struct lg_insn *insn)
{
    const struct lg_span *span = lg_image_find_span(image, vaddr);
    if (!span || !span->is_code || vaddr % INSTRUCTION_SIZE ||
        span->size - (vaddr - span->vaddr) < INSTRUCTION_SIZE)
        return false;
    uint32_t word = read_word(span, vaddr);
    *insn = (struct lg_insn){.vaddr = vaddr,
                             .reference = get_referenced_address(span, vaddr),
                             .encoding.word = word,
                             .length = INSTRUCTION_SIZE,
                             .condition = LG_ALWAYS,
                             .sp = {LG_BASE_SP, 0},
                             .fp = {LG_BASE_FP, 0},
                             .is_padding = !word};
    if (is_jump_or_call(word) || is_flags_branch(word) || is_register_branch(word))
        describe_direct_branch(word, insn);
    else if (is_unallocated(word))
        return false;
    else if ((word & 0xfe000000) == 0xd6000000)
        describe_indirect_branch(word, insn);
    else if ((word & 0xfffff01f) == 0xd503201f)
        describe_hint(get_bits(word, 5, 7), insn);
    else if ((word & 0xffe0001f) == 0xd4000001)
        insn->control = LG_CONTROL_BLOCKING; /* a system call */
    else if (word >> 24 == 0xd4 || !(word >> 16))
        insn->control = LG_CONTROL_TRAP;
    else
        describe_data_instruction(word, insn);
    return true;
}

/* A PLT entry is an optional bti, adrp x16, and then ldr x17 from that page. */
uint64_t get_plt_slot_in_span(const struct lg_span *span, uint64_t vaddr)
{
    const uint32_t bti_c = 0xd503245f;
    vaddr += read_word(span, vaddr) == bti_c ? INSTRUCTION_SIZE : 0;
    uint32_t page = read_word(span, vaddr), load = read_word(span, vaddr + INSTRUCTION_SIZE);
    if (!is_adrp(page) || RD(page) != 16 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    return get_adr_result(page, vaddr) + (uint64_t)decode_effects(load).offset;
}

uint64_t get_plt_slot(const struct lg_image *image, uint64_t vaddr)
{
    const struct lg_span *span = lg_image_find_span(image, vaddr);
    return span && span->is_code ? get_plt_slot_in_span(span, vaddr) : 0;
}
