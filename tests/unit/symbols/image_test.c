/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>
#include <string.h>

#include "test_elf.h"

static const char *const elf_paths[] = {
    "symbols/names",     "symbols/names-clang", "symbols/names-noid", "symbols/libversions.so",
    "symbols/overloads", "symbols/methods",     SYSTEM_LIBC,          SYSTEM_LIBSTDCXX,
};

static const struct lg_elf_function *find_function_by_entry(const struct lg_image *image,
                                                            uint64_t vaddr)
{
    uint32_t function = lg_image_find_function(image, vaddr);
    return function != LG_NONE && image->functions[function].vaddr == vaddr
               ? &image->functions[function]
               : nullptr;
}

TEST(functions_match_readelf_symbols)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(elf_paths); i++) {
        LG_AUTO(lg_elf) elf = test_elf_open(elf_paths[i]);
        const struct lg_image *image = lg_elf_get_image(elf);
        LG_AUTO_FREE char *listing = test_elf_run_command(
            elf_paths[i], "readelf -Ws \"$F\" | awk '!/[{]/ && $4 ~ /FUNC/ && $7 != \"UND\" && "
                          "$3 != 0 { print $2, $3, $8 }'");
        CU_ASSERT(listing[0]);
        EACH_LINE (line, listing) {
            uint64_t vaddr = strtoull(line, &line, 16), size = strtoull(line, &line, 0);
            const struct lg_elf_function *function = find_function_by_entry(image, vaddr);
            CU_ASSERT_FATAL(function && function->symbol);
            ASSERT_NUMBER(function->size, size);
            CU_ASSERT(lg_elf_find_function(elf, strsep(&line, "@") + 1) != LG_NONE);
        }
    }
}

TEST(stripped_functions_and_fragments_match_readelf_fdes)
{
    static const char *const stripped[] = {"symbols/names-stripped", SYSTEM_LIBSTDCXX, "/bin/bash"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(stripped); i++) {
        LG_AUTO(lg_elf) elf = test_elf_open(stripped[i]);
        const struct lg_image *image = lg_elf_get_image(elf);
        /* Each range with its first row. An FDE without rows has the CFA that a call produces. */
        LG_AUTO_FREE char *listing = test_elf_run_command(
            stripped[i], "readelf -wNF \"$F\" | awk '"
                         "/ FDE / { range = substr($NF, 4); row = \"\" } "
                         "range && !row && $2 ~ /^(r..[+-]|exp)/ { row = $2 } "
                         "range && !NF { print range, row ? row : \"rsp+8\"; range = \"\" }'");
        CU_ASSERT(listing[0]);
        EACH_LINE (line, listing) {
            uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 2, &line, 16);
            const struct lg_elf_function *function = find_function_by_entry(image, start);
            CU_ASSERT_FATAL(function != nullptr);
            ASSERT_NUMBER(function->size, end - start);
            bool is_call_frame = strcmp(line, " rsp+8") == 0,
                 is_fragment = function->flags & LG_ELF_FUNCTION_FRAGMENT;
            CU_ASSERT(is_call_frame ? !is_fragment || !(function->flags & LG_ELF_FUNCTION_EXPORTED)
                                    : is_fragment);
        }
    }
}

TEST(stripping_preserves_the_fragment_flag)
{
    LG_AUTO(lg_elf) original = test_elf_open("symbols/names");
    LG_AUTO(lg_elf) stripped = test_elf_open("symbols/names-stripped");
    const struct lg_image *image = lg_elf_get_image(stripped);
    for (uint32_t i = 0; i < image->function_count; i++) {
        const struct lg_elf_function *unstripped =
            find_function_by_entry(lg_elf_get_image(original), image->functions[i].vaddr);
        CU_ASSERT(unstripped &&
                  !((unstripped->flags ^ image->functions[i].flags) & LG_ELF_FUNCTION_FRAGMENT));
    }
}

TEST(imports_are_those_that_readelf_lists)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(elf_paths); i++) {
        LG_AUTO(lg_elf) elf = test_elf_open(elf_paths[i]);
        LG_AUTO_FREE char *listing = test_elf_run_command(
            elf_paths[i], "readelf -Wr \"$F\" | awk '$3 ~ /_(JUMP_SLOT|GLOB_DAT|64)$/ "
                          "{ print $1, $3 != \"R_X86_64_JUMP_SLOT\", $5 }'");
        uint32_t count = 0;
        EACH_LINE (line, listing) {
            const struct lg_import *import =
                lg_image_find_import(lg_elf_get_image(elf), strtoull(line, &line, 16));
            if (!import)
                continue; /* the counts will differ */
            ASSERT_NUMBER(import->address_taken, strtol(line, &line, 10));
            ASSERT_STRING(import->name, strsep(&line, "@") + 1);
            count++;
        }
        ASSERT_NUMBER(lg_elf_get_image(elf)->import_count, count);
    }
}

TEST(pointers_read_as_they_are_after_relocation)
{
    static const char *const programs[] = {"symbols/names", "symbols/names-noid"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(programs); i++) {
        LG_AUTO(lg_elf) elf = test_elf_open(programs[i]);
        LG_AUTO_FREE char *slot =
            test_elf_run_command(programs[i], "nm \"$F\" | grep dummy_init_array");
        uint64_t value = 0;
        CU_ASSERT(lg_elf_read_pointer(elf, strtoull(slot, nullptr, 16), &value));
        ASSERT_NUMBER(value, test_elf_get_function(elf, "frame_dummy")->vaddr);
        CU_ASSERT(!lg_elf_read_pointer(elf, lg_elf_get_image(elf)->imports[0].slot_vaddr, &value));
        CU_ASSERT(!lg_elf_read_pointer(elf, UINT64_MAX - 3, &value));
    }
}

TEST(function_flags_reflect_the_entry_kind)
{
    LG_AUTO(lg_elf) elf = test_elf_open("symbols/names");
    ASSERT_NUMBER(test_elf_get_function(elf, "main")->flags, 0);
    ASSERT_NUMBER(test_elf_get_function(elf, "_start")->flags, LG_ELF_FUNCTION_OUTERMOST);
    ASSERT_NUMBER(test_elf_get_function(elf, "with_cold_part.cold")->flags,
                  LG_ELF_FUNCTION_FRAGMENT);
    ASSERT_NUMBER(test_elf_get_function(elf, "indirect")->flags, LG_ELF_FUNCTION_IFUNC);
    ASSERT_STRING(test_elf_get_function(elf, "second_name")->symbol, "original");
    ASSERT_STRING(test_elf_get_function(elf, "resolve")->symbol, "indirect");
    LG_AUTO(lg_elf) libc = test_elf_open(SYSTEM_LIBC);
    ASSERT_STRING(test_elf_get_function(libc, "__libc_free")->symbol, "free");
    ASSERT_NUMBER(test_elf_get_function(libc, "memcpy")->flags,
                  LG_ELF_FUNCTION_IFUNC | LG_ELF_FUNCTION_EXPORTED);
    ASSERT_STRING(lg_elf_get_image(libc)->soname, "libc.so.6");
}

TEST(estimated_size_ends_at_data_but_not_at_a_local_label)
{
    LG_AUTO(lg_elf) elf = test_elf_open("symbols/names");
    const struct lg_elf_function *function = test_elf_get_function(elf, "sizeless");
    ASSERT_NUMBER(function->flags, LG_ELF_FUNCTION_SIZE_ESTIMATED);
    ASSERT_NUMBER(function->size, 4);
    ASSERT_NUMBER(lg_image_find_function(lg_elf_get_image(elf), function->vaddr + 4), LG_NONE);
}

TEST(a_landing_pad_follows_the_code_that_throws)
{
    LG_AUTO(lg_elf) elf = test_elf_open("symbols/overloads");
    /* gcc starts this pad, as it does each, by saving the exception from %rax. */
    LG_AUTO_FREE char *expected = test_elf_run_command(
        "symbols/overloads", "objdump -d --disassemble=_ZN4shop6refuseEv \"$F\" | "
                             "sed -n '/__cxa_throw/,$p' | grep -v endbr64 | sed -n 2p");
    lg_u64_vector pads = {};
    lg_elf_get_landing_pads(elf, lg_elf_find_function(elf, "_ZN4shop5twiceIiEET_S1_"), &pads);
    ASSERT_NUMBER(pads.count, 0);
    lg_elf_get_landing_pads(elf, lg_elf_find_function(elf, "_ZN4shop6refuseEv"), &pads);
    CU_ASSERT_FATAL(pads.count == 1 && strstr(expected, "%rax,"));
    ASSERT_NUMBER(pads.items[0], strtoull(expected, nullptr, 16));
    CU_ASSERT(lg_elf_get_image(elf)->has_exception_tables);
    free(pads.items);
}

TEST(a_file_without_section_headers_keeps_its_exports_and_imports)
{
    AUTO_DIRECTORY directory = test_directory_create();
    free(test_elf_run_command(SYSTEM_LIBSTDCXX,
                              "cd %s && cp \"$F\" bare && head -c 8 /dev/zero | "
                              "dd of=bare bs=1 seek=40 conv=notrunc status=none",
                              directory));
    LG_AUTO(lg_elf) original = test_elf_open(SYSTEM_LIBSTDCXX);
    LG_AUTO(lg_elf) headerless = test_elf_open_in_root(directory, "/bare");
    const struct lg_image *image = lg_elf_get_image(original);
    ASSERT_NUMBER(lg_elf_get_image(headerless)->import_count, image->import_count);
    ASSERT_STRING(lg_elf_get_image(headerless)->build_id, image->build_id);
    for (const struct lg_elf_function *function = image->functions;
         function < image->functions + image->function_count; function++)
        if (function->flags & LG_ELF_FUNCTION_EXPORTED)
            CU_ASSERT(lg_elf_find_function(headerless, function->symbol) != LG_NONE);
}

TEST(stripped_go_program_has_the_same_functions)
{
    LG_AUTO(lg_elf) original = test_elf_open("symbols/methods");
    LG_AUTO(lg_elf) stripped = test_elf_open("symbols/methods-stripped");
    const struct lg_image *image = lg_elf_get_image(original);
    CU_ASSERT(lg_elf_get_image(stripped)->is_go && !lg_elf_get_image(stripped)->has_symtab);
    for (const struct lg_elf_function *function = image->functions;
         function < image->functions + image->function_count; function++) {
        const struct lg_elf_function *other =
            find_function_by_entry(lg_elf_get_image(stripped), function->vaddr);
        if (!(function->flags & LG_ELF_FUNCTION_GO))
            continue;
        CU_ASSERT_FATAL(other != nullptr);
        ASSERT_NUMBER(other->flags, function->flags);
        ASSERT_NUMBER(other->size, function->size);
    }
    ASSERT_NUMBER(test_elf_get_function(stripped, "main.cold")->flags, LG_ELF_FUNCTION_GO);
    ASSERT_NUMBER(test_elf_get_function(stripped, "runtime.memmove")->flags,
                  LG_ELF_FUNCTION_GO | LG_ELF_FUNCTION_GO_ASSEMBLY);
    CU_ASSERT(test_elf_get_function(stripped, "runtime.goexit")->flags & LG_ELF_FUNCTION_OUTERMOST);
}
