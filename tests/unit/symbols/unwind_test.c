/* SPDX-License-Identifier: BSD-2-Clause */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "test_elf.h"

static struct lg_unwind_rule get_rule(const struct lg_elf *elf, uint64_t vaddr)
{
    /* Starts at the page boundary, as the sampler does. */
    lg_elf_unwind_rows rows = {};
    lg_elf_get_unwind_rows(elf, vaddr - vaddr % 4096, vaddr + 1, &rows);
    struct lg_unwind_rule rule =
        rows.items ? rows.items[rows.count - 1].rule : (struct lg_unwind_rule){};
    free(rows.items);
    return rule;
}

static struct lg_short_string format_saved_offset(int offset)
{
    struct lg_short_string text = {"u"};
    if (offset)
        snprintf(text.chars, sizeof(text.chars), "c%+d", offset);
    return text;
}

TEST(rules_agree_with_readelf)
{
    /* Every seventh row of the usual kind, as: address, CFA, rbx, rbp. */
    static const char script[] =
        "/ FDE / { own = 1 } / CIE/ { own = 0 } "
        "$1 == \"LOC\" { delete at; for (i = 1; i <= NF; i++) at[$i] = i; next } "
        "own && $2 ~ /^r[sb]p\\+/ && $NF == \"c-8\" && !/exp|\\(|v[-+]| s / && ++n % 7 == 0 "
        "{ print $1, $2, (\"rbx\" in at) ? $at[\"rbx\"] : \"u\", "
        "(\"rbp\" in at) ? $at[\"rbp\"] : \"u\" }";
    LG_AUTO(lg_elf) elf = test_elf_open(SYSTEM_LIBC);
    LG_AUTO_FREE char *listing =
        test_elf_run_command(SYSTEM_LIBC, "readelf -wN -wF \"$F\" | awk '%s'", script);
    uint32_t row_count = 0;
    EACH_LINE (line, listing) {
        uint64_t vaddr = strtoull(line, nullptr, 16);
        struct lg_unwind_rule rule = get_rule(elf, vaddr);
        LG_AUTO_FREE char *text = lg_format_string("%016" PRIx64 " %s%+d %s %s", vaddr,
                                                   rule.base == LG_SP ? "rsp" : "rbp", rule.offset,
                                                   format_saved_offset(rule.unwound_offset).chars,
                                                   format_saved_offset(rule.fp_offset).chars);
        if (!ASSERT_STRING(text, line) || !ASSERT_NUMBER(rule.kind, LG_RULE_PLAIN))
            return;
        row_count++;
    }
    CU_ASSERT(row_count > 2000);
}

TEST(a_plt_entry_has_pushed_a_word_from_its_eleventh_byte)
{
    LG_AUTO(lg_elf) elf = test_elf_open("symbols/names");
    LG_AUTO_FREE char *address = test_elf_run_command(
        "symbols/names", "objdump -h \"$F\" | awk '$2 == \".plt\" { print $4 }'");
    uint64_t entry = strtoull(address, nullptr, 16) + 16;
    for (uint64_t offset = 0; offset < 32; offset++) {
        struct lg_unwind_rule rule = get_rule(elf, entry + offset);
        ASSERT_NUMBER(rule.offset + rule.addend, offset % 16 < 11 ? 8 : 16);
    }
}

TEST(inlined_calls_agree_with_addr2line)
{
    LG_AUTO(lg_elf) elf = test_elf_open("symbols/names");
    const struct lg_elf_function *function = test_elf_get_function(elf, "main");
    uint32_t inlined_count = 0;
    LG_AUTO_FREE char *listing = test_elf_run_command(
        "symbols/names",
        "printf '%%x\\n' $(seq %" PRIu64 " %" PRIu64 ") | addr2line -aif -e \"$F\" | "
        "awk '/^0x/ { printf \"%%s\\n%%s\", names, $0; names = \"\"; n = 0; next } "
        "n++ %% 2 == 0 { names = \" \" $0 names } END { print names }'",
        function->vaddr, function->vaddr + function->size - 1);
    EACH_LINE (line, listing) {
        char *expected;
        LG_CLEANUP(lg_inlined_calls_clear) lg_inlined_calls calls = {};
        lg_elf_get_inlined_calls(elf, strtoull(line, &expected, 16), &calls);
        LG_AUTO_FREE char *text = lg_copy_string(" main");
        LG_FOR_EACH (call, &calls) {
            LG_AUTO_FREE char *previous = text;
            text = lg_format_string("%s %s", previous, call->symbol);
        }
        ASSERT_STRING(text, expected);
        inlined_count += calls.count;
    }
    CU_ASSERT(inlined_count > 0);
}
