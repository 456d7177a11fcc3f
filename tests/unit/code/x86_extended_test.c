/* SPDX-License-Identifier: BSD-2-Clause */
/* Random APX and vector encodings, with LLVM's disassembler as the oracle. */
#ifdef __x86_64__
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "code.h"
#include "symbols/test_elf.h"
#include "uprobe_placement.h"

static constexpr uint64_t CODE_VADDR = 0x400000;
static constexpr uint32_t SAMPLE_COUNT = 100'000;
static constexpr uint32_t SAMPLE_SIZE = 16;

static bool decode_bytes(const void *bytes, size_t size, struct lg_insn *insn)
{
    struct lg_span span = {CODE_VADDR, size, 0, bytes, true};
    return lg_decode_instruction(&(struct lg_image){.spans = &span, .span_count = 1}, CODE_VADDR,
                                 insn);
}

/* Fields that most instructions reserve usually get their neutral value. */
static void generate_sample(uint64_t *seed, uint8_t *bytes)
{
    static const uint8_t evex_maps[] = {1, 2, 3, 4, 4, 4, 4, 5, 6, 7};
    for (uint32_t i = 0; i < SAMPLE_SIZE; i++)
        bytes[i] = (uint8_t)unit_draw_random(seed, 256);
    uint32_t kind = unit_draw_random(seed, 10);
    bytes[0] = kind == 0 ? 0xd5 : kind == 1 ? 0xc4 : 0x62;
    if (bytes[0] == 0xd5)
        return;
    bool uses_vvvv = unit_draw_random(seed, 2);
    bytes[1] &= bytes[0] == 0x62 ? 0xf8 : 0xe0;
    bytes[1] |= evex_maps[unit_draw_random(seed, LG_ARRAY_SIZE(evex_maps))];
    bytes[2] |= uses_vvvv ? 0 : 0x78;
    if (bytes[0] == 0x62 && unit_draw_random(seed, 4))
        bytes[3] = uses_vvvv ? bytes[3] & 0x1c : (bytes[3] & 0x04) | 0x08;
}

/* Each sample has a label, at which the disassembler starts again. */
static char *disassemble_samples(const uint8_t *samples)
{
    AUTO_DIRECTORY directory = test_directory_create();
    LG_AUTO_FREE char *path = lg_format_string("%s/samples", directory);
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    for (uint32_t i = 0; i < SAMPLE_COUNT; i++) {
        uint64_t words[2];
        memcpy(words, samples + (size_t)i * SAMPLE_SIZE, sizeof(words));
        fprintf(file, "s%u: .quad %#lx, %#lx\n", i, words[0], words[1]);
    }
    fclose(file);
    return test_elf_run_command(path, "as $F -o $F.o && llvm-objdump-22 -d -M intel $F.o"
                                      " | sed -n '/>:$/{n;p}'");
}

static bool matches_pattern(const char *pattern, const char *assembly)
{
    return fnmatch(pattern, assembly, FNM_EXTMATCH) == 0;
}

/* Returns whether the instruction `text` names sp or bp, of any width, as a destination. */
static bool writes_register(const char *assembly, const char *name)
{
    if (matches_pattern("@(cmp|ccmp*|test|ctest*|push*|bt|?(i)div|mul|call|jmp|nop|ud*|wr*|inv*|"
                        "enqcmd*|movdir64b|ver[rw]|l@(ldt|tr|msw)|vmwrite)\t*",
                        assembly) ||
        matches_pattern("imul\t+([!,])", assembly))
        return false;
    const char *operands = strchr(assembly, '\t');
    bool writes_two = matches_pattern("@(xchg|xadd|pop2?(p)|mulx|cmp+([a-z])xadd)\t*", assembly);
    LG_AUTO_FREE char *pattern =
        lg_format_string("\t?({*} )%s?([re])%s?(l)?(,*)", writes_two ? "?(+([!,]), )" : "", name);
    return operands && matches_pattern(pattern, operands);
}

static enum lg_control_kind get_expected_control(const char *assembly)
{
    if (matches_pattern("?(l)call\t*", assembly))
        return LG_CONTROL_CALL;
    if (matches_pattern("?(l)jmp?(abs)\t*", assembly))
        return LG_CONTROL_JUMP;
    return matches_pattern("ret?(\t*)", assembly) ? LG_CONTROL_RETURN : LG_CONTROL_NEXT;
}

static bool agrees_with_assembly(const struct lg_insn *insn, const char *assembly)
{
    int32_t pushed_size = matches_pattern("p@(ush|op)2*", assembly) ? 16 : 8;
    int32_t sp_offset = matches_pattern("push?(2)?(p)\t*", assembly)  ? -pushed_size
                        : matches_pattern("pop?(2)?(p)\t*", assembly) ? pushed_size
                                                                      : 0;
    bool has_sp_offset = insn->sp.base == LG_BASE_SP && insn->sp.offset == sp_offset;
    bool keeps_fp = insn->fp.base == LG_BASE_FP && !insn->fp.offset;
    return lg_uprobe_placement.get_probe_kind(insn) == LG_PROBE_REFUSED &&
           insn->control == get_expected_control(assembly) &&
           has_sp_offset != writes_register(assembly, "sp") &&
           keeps_fp != writes_register(assembly, "bp");
}

/* System instructions, and those with implicit effects on the stack that the oracle cannot see. */
static bool is_out_of_scope(const char *assembly)
{
    return matches_pattern(
               "@(<unknown>|rex*|lock|rep*|[c-gs]s|data16|addr32|xacquire|xrelease|int*|hlt|ud*|"
               "sys*|uwrmsr|cpuid|iret*|retf*|enter|leave|p@(ush|op)f*|xbegin)?([\t ]*)",
               assembly) ||
           matches_pattern("@(ret\t*|*\t[c-gs]s?(,*)|* [cd]r+([0-9])|*\t[cd]r+([0-9]),*)",
                           assembly);
}

/* LLVM 22 accepts REX2 before the opcodes where it is undefined, and misreads a SIB byte without a
 * base as one with r21 or r29. */
static bool is_misread_by_llvm(const uint8_t *bytes, const char *assembly)
{
    bool is_jmpabs = !(bytes[1] & 0x88) && bytes[2] == 0xa1;
    const char *undefined_rows = bytes[1] & 0x80 ? "38" : "47ae";
    bool is_undefined = strchr(undefined_rows, "0123456789abcdef"[bytes[2] >> 4]) ||
                        (!(bytes[1] & 0x80) && bytes[2] == 0x0f);
    return (bytes[0] == 0xd5 && is_undefined && !is_jmpabs) ||
           matches_pattern("*\\[r2[19]*", assembly);
}

TEST(extended_encodings_agree_with_llvm)
{
    LG_AUTO_FREE uint8_t *samples = LG_NEW(uint8_t, (size_t)SAMPLE_COUNT *SAMPLE_SIZE);
    uint64_t seed = 1;
    for (uint32_t i = 0; i < SAMPLE_COUNT; i++)
        generate_sample(&seed, samples + (size_t)i * SAMPLE_SIZE);
    LG_AUTO_FREE char *listing = disassemble_samples(samples);
    uint32_t compared_count = 0;
    EACH_LINE (line, listing) {
        char *hex_bytes, *assembly = strchr(line, '\t') + 1;
        const uint8_t *bytes = samples + strtoul(line, &hex_bytes, 16);
        size_t length = 0;
        for (const char *digit = hex_bytes + 2; digit < assembly - 1 && *digit != ' '; digit += 3)
            length++;
        assembly += matches_pattern("{*}\t*", assembly) ? strcspn(assembly, "\t") + 1
                                                        : 0; /* {nf}, {evex} */
        struct lg_insn insn;
        bool is_decoded = decode_bytes(bytes, SAMPLE_SIZE, &insn);
        if (is_out_of_scope(assembly) || is_misread_by_llvm(bytes, assembly))
            continue;
        compared_count++;
        if (!is_decoded || insn.length != length || !agrees_with_assembly(&insn, assembly) ||
            decode_bytes(bytes, length - 1, &insn))
            ASSERT_STRING(line, is_decoded ? "the same length and effects" : "decodable");
    }
    CU_ASSERT(compared_count > SAMPLE_COUNT / 10);
}

#define DECODE(bytes, insn) CU_ASSERT(decode_bytes(bytes, sizeof(bytes) - 1, insn))

TEST(extended_register_is_not_readable)
{
    struct lg_insn insn;
    DECODE("\xd5\x10\xff\xe0", &insn); /* jmp *%r16 */
    CU_ASSERT(insn.is_indirect && !lg_is_operand_readable(insn.operand));
    DECODE("\xd5\x20\xff\x14\xe0", &insn); /* call *(%rax,%r20,8) */
    CU_ASSERT(insn.is_indirect && !lg_is_operand_readable(insn.operand));
}

TEST(apx_operands_yield_addresses_and_offsets)
{
    struct lg_insn insn;
    DECODE("\xd5\x00\xa1\x78\x56\x34\x12\x01\x00\x00\x00", &insn); /* jmpabs */
    ASSERT_NUMBER(insn.target, 0x112345678);
    DECODE("\xd5\x48\x8d\x05\x00\x01\x00\x00", &insn); /* lea 0x100(%rip), %r16 */
    ASSERT_NUMBER(insn.reference, CODE_VADDR + 8 + 0x100);
    DECODE("\xd5\x19\x8b\x04\xc5\x00\x01\x00\x00", &insn); /* mov 0x100(,%rax,8), %rax */
    ASSERT_NUMBER(insn.reference, 0x100);
    DECODE("\x62\xf4\xdc\x18\x83\xed\x10", &insn); /* sub $16, %rbp, %rsp */
    ASSERT_NUMBER(insn.sp.base, LG_BASE_FP);
    ASSERT_NUMBER(insn.sp.offset, -16);
}
#endif
