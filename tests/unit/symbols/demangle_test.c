/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>
#include <string.h>

#include "symbols/symbol_suffix.h"
#include "test_elf.h"

static void compare_with_cxxfilt(const char *path, const char *nm_options, const char *style)
{
    LG_AUTO_FREE char *listing = test_elf_run_command(
        path,
        "symbols=$(nm %s \"$F\" | awk '$2 ~ /^[tTW]$/ && $3 ~ /^_([ZR]|D[^.]*$)/ { print $3 }' "
        "| cut -d@ -f1)\n"
        "echo \"$symbols\"; echo \"$symbols\" | c++filt --no-verbose -s %s",
        nm_options, style);
    LG_VECTOR(char *) lines = {};
    EACH_LINE (line, listing)
        LG_PUSH(&lines, line);
    CU_ASSERT(lines.count > 20);
    for (uint32_t i = 0; i < lines.count / 2; i++) {
        LG_AUTO_FREE char *name = lg_demangle(lines.items[i]);
        ASSERT_STRING(name, lines.items[lines.count / 2 + i]);
    }
    free(lines.items);
}

TEST(names_agree_with_cxxfilt)
{
    compare_with_cxxfilt(SYSTEM_LIBSTDCXX, "-D", "auto");
    compare_with_cxxfilt("symbols/overloads", "", "auto");
    compare_with_cxxfilt("safety/panics", "", "auto");
    compare_with_cxxfilt("symbols/shop", "", "dlang");
}

TEST(each_mangling_scheme_is_demangled_without_hashes)
{
    static const char *const cases[][2] = {
        {"_ZN4shop4cart3add17h0123456789abcdefE", "shop::cart::add"},
        {"_RNvNtCs1a2b3c_4shop4cart3add", "shop::cart::add"},
        {"_RNvCs1_03pay", "::pay"},
        {"_D4shop3payFiZv.part.0", "shop.pay(int) [clone .part.0]"},
        {"_DYNAMIC", "_DYNAMIC"},
        {"__geometry_MOD_area", "geometry::area"},
        {"__HAS_MOD_X", "__HAS_MOD_X"},
        {"_Zbroken", "_Zbroken"},
        {"i", "i"},
        {"_", "_"},
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        LG_AUTO_FREE char *name = lg_demangle(cases[i][0]);
        ASSERT_STRING(name, cases[i][1]);
    }
}

TEST(only_compiler_generated_suffixes_are_stripped)
{
    static const struct {
        const char *symbol, *suffix;
        bool is_cold;
    } cases[] = {
        {"f.isra.0.cold", ".isra.0.cold", true},
        {"f.cold.2", ".cold.2", true},
        {"nested.3", ".3", false},
        {"f.colder", "", false},
        {"_ZN20_$LT$a..cold..b$GT$1fE.llvm.12", ".llvm.12", false},
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        ASSERT_STRING(cases[i].symbol + lg_symbol_get_stem_length(cases[i].symbol),
                      cases[i].suffix);
        ASSERT_NUMBER(lg_symbol_is_cold(cases[i].symbol), cases[i].is_cold);
    }
}

TEST(exponentially_growing_name_is_left_mangled)
{
    char symbol[512] = "_Z1f1pIiiE";
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        sprintf(symbol + strlen(symbol), "S_IS%c_S%c_E", *digit, *digit);
    LG_AUTO_FREE char *name = lg_demangle(symbol);
    ASSERT_STRING(name, symbol);
    symbol[20] = '\0';
    LG_AUTO_FREE char *start = lg_demangle(symbol);
    ASSERT_STRING(start, "f(p<int, int>, p<p<int, int>, p<int, int> >)");
}

TEST(symbol_that_times_out_is_left_mangled)
{
    /* A pack expansion, in which the pack is sought through a type that doubles at every step. */
    char expansion[512] = "_Z1fDp1qI1pIiiE";
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        sprintf(expansion + strlen(expansion), "S0_IS%c_S%c_E", *digit, *digit);
    sprintf(expansion + strlen(expansion), "E");
    const char *const symbols[] = {expansion, "_RMIC1aFGzzzzzzzzzz_EuEu"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(symbols); i++) {
        LG_AUTO_FREE char *name = lg_demangle(symbols[i]);
        ASSERT_STRING(name, symbols[i]);
    }
    LG_AUTO_FREE char *name = lg_demangle("_RNvC5crate4main");
    ASSERT_STRING(name, "crate::main");
}

TEST(a_d_symbol_past_a_size_limit_is_left_mangled)
{
    /* Each parameter is an associative array whose key and value refer back to the previous one. */
    char symbol[8192] = "_D1fFHiiHQeQg";
    for (int parameter_count = 2; parameter_count < 64; parameter_count++) {
        LG_AUTO_FREE char *complete = lg_format_string("%sZv", symbol);
        LG_AUTO_FREE char *name = lg_demangle(complete);
        if (parameter_count == 2)
            ASSERT_STRING(name, "f(int[int], int[int][int[int]])");
        /* The name of n parameters has about 10 * 2^n bytes. */
        ASSERT_NUMBER(strcmp(name, complete) == 0, parameter_count > 10);
        sprintf(symbol + strlen(symbol), "HQgQi");
    }
    /* Each P is a level of recursion. */
    for (size_t depth = 4000; depth <= 8000; depth += 4000) {
        sprintf((char *)memset(symbol + strlen("_D1fF"), 'P', depth) + depth, "iZv");
        LG_AUTO_FREE char *name = lg_demangle(symbol);
        ASSERT_NUMBER(strcmp(name, symbol) == 0, depth == 8000);
    }
}
