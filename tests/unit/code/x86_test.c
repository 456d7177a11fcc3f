/* SPDX-License-Identifier: BSD-2-Clause */
/* Single instructions and short sequences of x86-64 code. */
#ifdef __x86_64__
#include <stdlib.h>
#include <string.h>

#include "code.h"
#include "unit.h"
#include "uprobe_placement.h"

static constexpr uint64_t CODE_VADDR = 0x400000;

static struct lg_insn decode_bytes(const char *bytes, size_t size)
{
    struct lg_span span = {CODE_VADDR, size, 0, (const uint8_t *)bytes, true};
    struct lg_insn insn = {};
    CU_ASSERT(lg_decode_instruction(&(struct lg_image){.spans = &span, .span_count = 1}, CODE_VADDR,
                                    &insn));
    ASSERT_NUMBER(insn.length, size);
    return insn;
}

#define DECODE(bytes) decode_bytes(bytes, sizeof(bytes) - 1)

static enum lg_probe_kind get_uprobe_kind(struct lg_insn insn)
{
    return lg_uprobe_placement.get_probe_kind(&insn);
}

TEST(uprobes_refuse_xchg_with_the_nop_opcode)
{
    ASSERT_NUMBER(get_uprobe_kind(DECODE("\x90")), LG_PROBE_EMULATED);
    ASSERT_NUMBER(get_uprobe_kind(DECODE("\x41\x90")), LG_PROBE_REFUSED);     /* xchg %r8d, %eax */
    ASSERT_NUMBER(get_uprobe_kind(DECODE("\x49\x90")), LG_PROBE_REFUSED);     /* xchg %r8, %rax */
    ASSERT_NUMBER(get_uprobe_kind(DECODE("\x49\x91")), LG_PROBE_STEPPED);     /* xchg %r9, %rax */
    ASSERT_NUMBER(get_uprobe_kind(DECODE("\x0f\x90\xc0")), LG_PROBE_STEPPED); /* seto %al */
}

TEST(thread_local_operand_is_not_readable)
{
    CU_ASSERT(lg_is_operand_readable(DECODE("\xff\x10").operand));      /* call *(%rax) */
    CU_ASSERT(!lg_is_operand_readable(DECODE("\x64\xff\x10").operand)); /* call *%fs:(%rax) */
    CU_ASSERT(!lg_is_operand_readable(DECODE("\x65\xff\x20").operand)); /* jmp *%gs:(%rax) */
}

static constexpr int CODE_SIZE = 700;

static void record_vaddr(void *found, enum lg_reference_kind kind, uint64_t vaddr, uint64_t target)
{
    (void)kind, (void)target;
    *(uint64_t *)found = vaddr;
}

static void check_jump_is_found(uint32_t offset, int32_t distance, uint32_t width)
{
    uint8_t code[CODE_SIZE];
    memset(code, 0x90, sizeof(code));
    code[offset] = width == 1 ? 0xeb : 0xe9;
    memcpy(code + offset + 1, &distance, width);
    uint64_t operand = CODE_VADDR + offset + 1, target = operand + width + (uint64_t)distance;
    LG_CLEANUP(lg_address_set_clear)
    struct lg_address_set set = lg_address_set_create(target, target + 1);
    lg_address_set_add(&set, target);
    uint64_t found = 0;
    lg_scan_references(&(struct lg_span){CODE_VADDR, CODE_SIZE, 0, code, true}, &set, record_vaddr,
                       &found);
    ASSERT_NUMBER(found, operand);
}

TEST(jump_is_found_at_every_offset)
{
    for (uint32_t offset = 0; offset + 5 <= CODE_SIZE; offset++) {
        check_jump_is_found(offset, INT8_MIN, 1);
        check_jump_is_found(offset, INT8_MAX, 1);
        check_jump_is_found(offset, -5000, 4);
        check_jump_is_found(offset, 5000, 4);
    }
}

TEST(stack_switch_is_found_at_every_offset)
{
    /* mov %rdi, %rsp; mov (%rdi), %rsp; xchg %rsp, (%rdi); each with ret */
    static const char forms[][5] = {"\x48\x89\xfc\xc3", "\x48\x8b\x27\xc3", "\x48\x87\x27\xc3"};
    for (uint32_t offset = 0; offset + 4 <= CODE_SIZE; offset++) {
        uint8_t code[CODE_SIZE];
        memset(code, 0x90, sizeof(code));
        memcpy(code + offset, forms[offset % LG_ARRAY_SIZE(forms)], 4);
        struct lg_image image = {
            .spans = &(struct lg_span){CODE_VADDR, CODE_SIZE, 0, code, true},
            .span_count = 1,
            .functions = &(struct lg_elf_function){.vaddr = CODE_VADDR + offset, .size = 4},
            .function_count = 1,
        };
        lg_stack_switches switches = {};
        lg_find_stack_switches(&image, &switches);
        ASSERT_NUMBER(switches.count, 1);
        free(switches.items);
    }
}
#endif
