/* SPDX-License-Identifier: BSD-2-Clause */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "test_elf.h"

/* Compares the line of every byte of `symbols` with addr2line's output for `reference`. */
static void compare_lines(struct lg_elf *elf, const char *reference, const char *const *symbols)
{
    for (; *symbols; symbols++) {
        const struct lg_elf_function *function = test_elf_get_function(elf, *symbols);
        uint64_t vaddr = function->vaddr;
        LG_AUTO_FREE char *listing = test_elf_run_command(
            reference, "printf '%%x\\n' $(seq %" PRIu64 " %" PRIu64 ") | addr2line -e \"$F\"",
            vaddr, vaddr + function->size - 1);
        EACH_LINE (line, listing) {
            struct lg_source_location location = lg_elf_get_source_location(elf, vaddr++);
            LG_AUTO_FREE char *actual =
                location.line ? lg_format_string("%s:%u", location.file, location.line) : nullptr;
            if (!strstr(line, ":?"))
                ASSERT_STRING(actual, strsep(&line, " "));
        }
        ASSERT_NUMBER(vaddr, function->vaddr + function->size);
    }
}

static const char *const c_symbols[] = {"with_cold_part", "from_other_file", "original", nullptr};

TEST(lines_agree_with_addr2line)
{
    static const char *const pairs[][2] = {
        {"symbols/names", "symbols/names"},
        {"symbols/names-clang", "symbols/names-clang"},
        {"symbols/names-dwz", "symbols/names"},
        {"symbols/names-linked", "symbols/names-noid"},
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(pairs); i++) {
        LG_AUTO(lg_elf) elf = test_elf_open(pairs[i][0]);
        compare_lines(elf, pairs[i][1], c_symbols);
        CU_ASSERT(!lg_elf_get_source_location(elf, lg_elf_get_image(elf)->entry_vaddr).file);
        CU_ASSERT(lg_elf_is_inlined(elf, lg_elf_find_function(elf, "sometimes_inlined")));
        CU_ASSERT(!lg_elf_is_inlined(elf, lg_elf_find_function(elf, "with_cold_part")));
    }
}

TEST(a_stripped_go_program_has_the_lines_that_its_dwarf_had)
{
    LG_AUTO(lg_elf) elf = test_elf_open("symbols/methods-stripped");
    compare_lines(elf, "symbols/methods", (const char *const[]){"main.main", "main.cold", nullptr});
}

TEST(function_location_is_its_opening_brace)
{
    LG_AUTO(lg_elf) elf = test_elf_open("symbols/names");
    struct lg_source_location location =
        lg_elf_get_function_location(elf, lg_elf_find_function(elf, "original"));
    CU_ASSERT_FATAL(location.file != nullptr);
    LG_AUTO_FREE char *source =
        test_elf_run_command(location.file, "sed -n %up \"$F\"", location.line - 1);
    ASSERT_STRING(source, "TRACED long original(long value)\n");
}

TEST(symbol_tables_provide_names_and_files_of_static_functions)
{
    AUTO_DIRECTORY root = test_directory_create();
    free(test_elf_run_command(
        "symbols/names",
        "cp \"$F-mini\" %s/mini && strip -g --keep-file-symbols -o %s/plain \"$F\"", root, root));
    LG_AUTO(lg_elf) mini = test_elf_open_in_root(root, "/mini");
    LG_AUTO(lg_elf) plain = test_elf_open_in_root(root, "/plain");
    ASSERT_NUMBER(test_elf_get_function(mini, "complain")->vaddr,
                  test_elf_get_function(plain, "complain")->vaddr);
    ASSERT_STRING(lg_elf_get_function_location(plain, lg_elf_find_function(plain, "complain")).file,
                  "names.c");
    CU_ASSERT(!lg_elf_get_function_location(plain, lg_elf_find_function(plain, "main")).file);
}

TEST(a_dwz_file_outside_the_root_is_not_read)
{
    static const char *const sections[] = {".gnu_debugaltlink", ".zgnu_debugaltlink"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(sections); i++) {
        AUTO_DIRECTORY outside = test_directory_create();
        free(test_elf_run_command(
            "symbols/names",
            "cd %s && cp \"$F\" one && cp one two && dwz -m \"$PWD/common\" one two && "
            "mkdir root && objcopy --rename-section .gnu_debugaltlink=%s one root/app",
            outside, sections[i]));
        LG_AUTO_FREE char *root = lg_format_string("%s/root", outside);
        LG_AUTO(lg_elf) elf = test_elf_open_in_root(root, "/app");
        ASSERT_NUMBER(lg_elf_get_function_location(elf, lg_elf_find_function(elf, "original")).line,
                      0);
    }
}

static bool has_symbols(const char *root, const char *path)
{
    LG_AUTO(lg_elf) elf = test_elf_open_in_root(root, path);
    return lg_elf_get_image(elf)->has_symtab;
}

TEST(a_build_id_link_resolves_inside_the_root)
{
    AUTO_DIRECTORY root = test_directory_create();
    LG_AUTO(lg_elf) unstripped = test_elf_open("symbols/names");
    const char *id = lg_elf_get_image(unstripped)->build_id;
    LG_AUTO_FREE char *link =
        lg_format_string("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id + 2);
    free(test_elf_run_command(
        "symbols/names",
        "cd %s && mkdir -p $(dirname %s) && cp \"$F-stripped\" app && ln -s \"$F.debug\" %s", root,
        link, link));
    CU_ASSERT(!has_symbols(root, "/app"));
    free(test_elf_run_command("symbols/names", "cd %s && mkfifo inside && ln -sf /inside %s", root,
                              link));
    CU_ASSERT(!has_symbols(root, "/app"));
    free(test_elf_run_command("symbols/names-clang", "cd %s && rm inside && cp \"$F\" inside",
                              root));
    CU_ASSERT(!has_symbols(root, "/app"));
    free(test_elf_run_command("symbols/names.debug", "cp \"$F\" %s/inside", root));
    LG_AUTO(lg_elf) elf = test_elf_open_in_root(root, "/app");
    compare_lines(elf, "symbols/names", c_symbols);
}

TEST(debuglink_resolves_in_each_search_path_if_the_crc_matches)
{
    static const char *const search_paths[] = {"bin", "bin/.debug", "usr/lib/debug/bin"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(search_paths); i++) {
        AUTO_DIRECTORY root = test_directory_create();
        free(test_elf_run_command(
            "symbols/names",
            "cd %s && mkdir -p bin %s && cp \"$F-linked\" bin/app && cp \"$F-noid.debug\" %s", root,
            search_paths[i], search_paths[i]));
        CU_ASSERT(has_symbols(root, "/bin/app"));
        free(test_elf_run_command(root, "echo >>\"$F/%s/names-noid.debug\"", search_paths[i]));
        CU_ASSERT(!has_symbols(root, "/bin/app"));
    }
}
