/* SPDX-License-Identifier: BSD-2-Clause */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/pattern.h"
#include "test_elf.h"

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* `patterns` are separated by |, and ! excludes. Returns the sorted names, or the error. */
static char *select_functions(const char *name, const char *patterns)
{
    LG_AUTO(lg_elf) elf = test_elf_open(name);
    LG_AUTO(lg_selection) selection = lg_selection_create();
    LG_AUTO_FREE char *copy = lg_copy_string(patterns);
    struct lg_error *error = nullptr;
    for (char *rest = copy, *pattern; !error && (pattern = strsep(&rest, "|"));)
        error = lg_selection_add(selection, pattern + (pattern[0] == '!'), pattern[0] == '!');
    lg_u32_vector functions = {};
    lg_selection_apply(selection, elf, !strstr(name, ".so"), &functions, nullptr);
    if (!error)
        error = lg_selection_check(selection, &elf, 1);
    LG_VECTOR(char *) names = {};
    LG_FOR_EACH (function, &functions)
        LG_PUSH(&names, lg_elf_function_format_name(&lg_elf_get_image(elf)->functions[*function]));
    LG_SORT(&names, compare_strings);
    char *string = error ? lg_format_string("%s; %s", error->message, error->hint) : nullptr;
    LG_FOR_EACH (item, &names) {
        LG_AUTO_FREE char *previous = string, *function_name = *item;
        string = lg_format_string("%s%s%s", previous ? previous : "", previous ? "|" : "",
                                  function_name);
    }
    lg_error_destroy(error);
    free(functions.items);
    free(names.items);
    return string ? string : lg_copy_string("");
}

#define EXPECT(name, patterns, expected)                                                           \
    ({                                                                                             \
        LG_AUTO_FREE char *selected = select_functions(name, patterns);                            \
        ASSERT_STRING(selected, expected);                                                         \
    })
#define EXPECT_SUBSTRING(name, patterns, substring)                                                \
    ({                                                                                             \
        LG_AUTO_FREE char *selected = select_functions(name, patterns);                            \
        ASSERT_STRING(strstr(selected, substring) ? substring : selected, substring);              \
    })

#define C "symbols/names"
#define CLANG "symbols/names-clang"
#define CXX "symbols/overloads"
#define LIBRARY "symbols/libversions.so"

TEST(c_names_match_aliases_clones_and_versions)
{
    EXPECT(C, "original|second_name", "original");
    EXPECT(C, "orig*|!second_name", "");
    EXPECT_SUBSTRING(C, "cloned", "cloned.constprop.0");
    EXPECT(C, "with_cold*", "with_cold_part");
    EXPECT(CLANG, "twin", "twin|twin");
    EXPECT(CLANG, "other.c:twin", "twin");
    EXPECT(CLANG, "tw?n|!names.c:*", "twin");
    EXPECT(LIBRARY, "versioned", "versioned|versioned");
}

TEST(object_prefix_restricts_a_pattern)
{
    EXPECT(C, "exe:main|nam*:original", "main|original");
    EXPECT(LIBRARY, "libvers*:first_edition", "versioned");
    EXPECT(LIBRARY, "!main", "");
    EXPECT_SUBSTRING(LIBRARY, "*", "no function matches");
    EXPECT_SUBSTRING(LIBRARY, "exe:versioned", "did you mean 'libversions.so:versioned'?");
    EXPECT_SUBSTRING(LIBRARY, "libversions:*", "try 'libversions*:*'");
    EXPECT(C, "![!m]*", "main");
    EXPECT_SUBSTRING(C, "exe:", "names no function");
    EXPECT_SUBSTRING(C, ":main", "names no object");
}

TEST(cxx_names_match_with_any_part_of_their_signature)
{
    EXPECT(CXX, "shop::cart::add",
           "shop::cart::add(char const*)|shop::cart::add(char*)|shop::cart::add(int)");
    EXPECT(CXX, "exe:shop::cart::add(int)", "shop::cart::add(int)");
    EXPECT(CXX, "_ZN4shop4cart3addEi", "shop::cart::add(int)");
    EXPECT(CXX, "shop::cart::add(char*)", "shop::cart::add(char*)");
    EXPECT(CXX, "*::add(char*)", "shop::cart::add(char const*)|shop::cart::add(char*)");
    EXPECT(CXX, "shop::cart::operator[]", "shop::cart::operator[](int) const");
    EXPECT(CXX, "shop::cart::operator*", "shop::cart::operator*() const");
    EXPECT(CXX, "shop::twice", "double shop::twice<double>(double)|int shop::twice<int>(int)");
    static const char *const twice[] = {"shop::twice<int>", "shop::twice<int>(int)",
                                        "int shop::twice<int>(int)"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(twice); i++)
        EXPECT(CXX, twice[i], "int shop::twice<int>(int)");
    static const char *const label[] = {"shop::cart::label", "shop::cart::label()",
                                        "shop::cart::label[abi:cxx11]() const"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(label); i++)
        EXPECT(CXX, label[i], "shop::cart::label[abi:cxx11]() const");
    EXPECT_SUBSTRING(CXX, "double*", "no function matches");
}

TEST(a_template_is_selected_without_its_arguments_whatever_its_name)
{
    static const char *const cases[][2] = {
        {"_ZN4shopeqIiEEbT_S1_", "shop::operator=="},
        {"_ZN4shopltIiEEbT_S1_", "shop::operator<"},
        {"_ZN4shopleIiEEbT_S1_", "shop::operator<="},
        {"_ZN4shoplsIiEEbT_S1_", "shop::operator<<"},
        {"_ZN4shoprsIiEEbT_S1_", "shop::operator>>"},
        {"_ZN4shopmiIiEEbT_S1_", "shop::operator-"},
        {"_ZN4shopplIiEEbT_S1_", "shop::operator+"},
        {"_ZN3boxIiEptEv", "box::operator->"},
        {"_ZN15binary_operatorIiE5applyEv", "binary_operator::apply"},
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        AUTO_NAME_VARIANTS variants = lg_get_name_variants(cases[i][0], false, LG_DETAIL_NAME);
        ASSERT_STRING(variants.items[variants.count - 1].string, cases[i][1]);
    }
}

TEST(go_names_are_taken_literally)
{
    EXPECT("symbols/methods", "main.(*box).add|main.cold", "main.(*box).add|main.cold");
    EXPECT("symbols/methods", "runtime.morestack", "runtime.morestack.abi0");
    EXPECT("symbols/methods-stripped", "main.*.add", "main.(*bigbox).add|main.(*box).add");
}

TEST(a_stripped_function_is_selected_by_address)
{
    LG_AUTO(lg_elf) elf = test_elf_open(C);
    uint64_t vaddr = test_elf_get_function(elf, "original")->vaddr;
    LG_AUTO_FREE char *name = lg_format_string("0x%" PRIx64, vaddr);
    LG_AUTO_FREE char *padded = lg_format_string("exe:0x%016" PRIX64, vaddr);
    LG_AUTO_FREE char *inside = lg_format_string("0x%" PRIx64, vaddr + 1);
    EXPECT(C "-stripped", padded, name);
    EXPECT(C, name, "original");
    EXPECT_SUBSTRING(C "-stripped", "*", name);
    EXPECT_SUBSTRING(C "-stripped", "0x*", name);
    EXPECT_SUBSTRING(C "-stripped", inside, "the address at which it starts");
    EXPECT_SUBSTRING(C "-stripped", "*x*", "names-stripped is stripped");
}

TEST(unmatched_pattern_is_diagnosed)
{
    EXPECT(C, "Orignal", "no function matches 'Orignal'; did you mean 'original'?");
    EXPECT_SUBSTRING(C, "form_other*", "'from_other_file'");
    EXPECT_SUBSTRING(CXX, "refuse", "'shop::refuse'");
    EXPECT_SUBSTRING(CXX, "shop::cart::add(long)", "'shop::cart::add'");
    EXPECT_SUBSTRING(C, "always_inlined", "is inlined wherever names uses it");
    EXPECT_SUBSTRING(CLANG, "always_*", "is inlined");
    EXPECT_SUBSTRING(SYSTEM_LIBC, "first_*", "no function matches");
    EXPECT_SUBSTRING(C, "with_cold_part.cold", "entered by a jump");
    EXPECT_SUBSTRING(C, "untyped", ".type untyped, @function");
}

TEST(pattern_file_accepts_bom_crlf_and_comments)
{
    AUTO_DIRECTORY directory = test_directory_create();
    LG_AUTO_FREE char *list = lg_format_string("@%s/list", directory);
    EXPECT_SUBSTRING(C, list, "cannot read the patterns");
    free(test_elf_run_command(
        list + 1, "printf '\\357\\273\\277main\\r\\n\\r\\n# note\\n  original \\t' >\"$F\""));
    EXPECT(C, list, "main|original");
    free(test_elf_run_command(list + 1, "echo >\"$F\""));
    EXPECT_SUBSTRING(C, list, "holds no patterns");
    EXPECT_SUBSTRING(C, "@/dev/zero", "not a list of patterns");
}

/* Also checks that required_substring occurs in the mangled symbol. */
static void check_names_select_themselves(const char *path)
{
    LG_AUTO(lg_elf) elf = test_elf_open(path);
    LG_FOR_EACH (symbol, &elf->symbols) {
        AUTO_NAME_VARIANTS variants =
            lg_get_name_variants(symbol->name, false, LG_DETAIL_RETURN_TYPE);
        LG_AUTO_FREE char *demangled = lg_demangle(symbol->name);
        struct lg_pattern pattern;
        ASSERT_OK(lg_pattern_parse(demangled, &pattern));
        ASSERT_STRING(lg_pattern_match(&pattern, &variants) == LG_MATCH_EXACT ? demangled : "",
                      demangled);
        ASSERT_STRING(!pattern.required_substring ||
                              strstr(symbol->name, pattern.required_substring)
                          ? demangled
                          : pattern.required_substring,
                      demangled);
        lg_pattern_clear(&pattern);
    }
}

TEST(every_demangled_name_selects_its_function)
{
    check_names_select_themselves(SYSTEM_LIBSTDCXX);
    check_names_select_themselves(CXX);
    check_names_select_themselves("safety/panics");
    check_names_select_themselves("safety/panics-v0");
}
