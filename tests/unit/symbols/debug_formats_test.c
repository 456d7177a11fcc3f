/* SPDX-License-Identifier: BSD-2-Clause */
/* Split DWARF and compressed sections, with llvm-symbolizer and the uncompressed file as oracles.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbols/dwarf_units.h"
#include "test_elf.h"

static const char *const function_names[] = {"main", "hash_once", "hash_twice"};

/* The frames at `vaddr`, innermost first, each as "FUNCTION FILE:LINE;". */
static char *format_frames(struct lg_elf *elf, const char *function, uint64_t vaddr)
{
    LG_CLEANUP(lg_inlined_calls_clear) lg_inlined_calls calls = {};
    lg_elf_get_inlined_calls(elf, vaddr, &calls);
    struct lg_source_location location = lg_elf_get_source_location(elf, vaddr);
    char *frames = lg_copy_string("");
    for (uint32_t depth = calls.count;; depth--) {
        const struct lg_inlined_call *call = depth ? &calls.items[depth - 1] : nullptr;
        LG_AUTO_FREE char *inner_frames = frames;
        frames = lg_format_string("%s%s %s:%u;", inner_frames, call ? call->symbol : function,
                                  location.file ? basename(location.file) : "??", location.line);
        if (!call)
            return frames;
        ASSERT_STRING(call->file ? basename(call->file) : nullptr, "inlined.h");
        ASSERT_NUMBER(call->line, strcmp(call->symbol, "mix_bits") == 0 ? 10 : 17);
        location = (struct lg_source_location){call->call_file, call->call_line};
    }
}

/* Compares every byte of the functions in `root`/app with the fixture `reference`. */
static void compare_frames(const char *root, const char *reference)
{
    LG_AUTO(lg_elf) elf = test_elf_open_in_root(root, "/app");
    for (size_t i = 0; i < LG_ARRAY_SIZE(function_names); i++) {
        const struct lg_elf_function *function = test_elf_get_function(elf, function_names[i]);
        uint64_t vaddr = function->vaddr;
        LG_AUTO_FREE char *listing = test_elf_run_command(
            reference,
            "seq %" PRIu64 " %" PRIu64 " | llvm-symbolizer-22 --basenames -e \"$F\" | awk -v RS= "
            "'{ for (i = 1; i < NF; i += 2) { sub(/:[0-9]+$/, \"\", $(i + 1)); "
            "printf \"%%s %%s;\", $i, $(i + 1) } print \"\" }'",
            vaddr, vaddr + function->size - 1);
        CU_ASSERT(strstr(listing, "mix_bits") != nullptr);
        EACH_LINE (expected, listing) {
            LG_AUTO_FREE char *actual = format_frames(elf, function_names[i], vaddr++);
            ASSERT_STRING(actual, expected);
        }
        ASSERT_NUMBER(vaddr, function->vaddr + function->size);
    }
}

/* Copies the build `variant` to a new root directory, and runs `command` there. */
static char *create_root(const char *variant, const char *command)
{
    char *root = test_directory_create();
    LG_AUTO_FREE char *directory = lg_format_string("symbols/split-%s", variant);
    free(test_elf_run_command(directory, "cd %s && cp \"$F\"/app \"$F\"/*.dwo . && %s", root,
                              command));
    return root;
}

static void check_variant(const char *variant, const char *command)
{
    AUTO_DIRECTORY root = create_root(variant, command);
    LG_AUTO_FREE char *reference = lg_format_string("symbols/split-%s/app", variant);
    compare_frames(root, reference);
}

static uint32_t count_inlined_names(const char *root)
{
    LG_AUTO(lg_elf) elf = test_elf_open_in_root(root, "/app");
    struct lg_string_pool names = {};
    lg_elf_get_inlined_names(elf, &names);
    uint32_t name_count = names.strings.count;
    lg_string_pool_clear(&names);
    CU_ASSERT(lg_elf_get_function_location(elf, lg_elf_find_function(elf, "hash_twice")).line > 0);
    return name_count;
}

TEST(dwo_files_agree_with_llvm_symbolizer)
{
    static const char *const variants[] = {"gcc-4", "gcc-5", "gcc-5-types", "clang-4", "clang-5"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(variants); i++)
        check_variant(variants[i], "true");
}

TEST(dwp_files_agree_with_llvm_symbolizer)
{
    /* llvm-dwp 22 does not terminate on the DWARF 5 files of GCC 16. */
    static const char *const variants[] = {"gcc-4", "clang-4", "clang-5"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(variants); i++)
        check_variant(variants[i], "llvm-dwp-22 -o app.dwp *.dwo && rm *.dwo");
    check_variant("gcc-4", "dwp -o app.dwp *.dwo && rm *.dwo");
}

TEST(a_dwo_path_resolves_inside_the_root)
{
    check_variant("gcc-5", "mkdir -p \"./$F\" && mv *.dwo \"./$F\"");
    /* In each case, the right .dwo files exist outside the root, at the recorded path. */
    static const char *const commands[] = {
        "rm *.dwo",
        "ln -sf \"$F\"/*.dwo .",
        "rm *.dwo && mkfifo first_unit.dwo second_unit.dwo app.dwp",
        "cp \"$F\"/../split-clang-5/*.dwo .",
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(commands); i++) {
        AUTO_DIRECTORY root = create_root("gcc-5", commands[i]);
        ASSERT_NUMBER(count_inlined_names(root), 0);
    }
}

TEST(a_corrupt_package_index_is_read_within_bounds)
{
    AUTO_DIRECTORY root = create_root("clang-5", "llvm-dwp-22 -o app.dwp *.dwo && rm *.dwo");
    ASSERT_NUMBER(count_inlined_names(root), 2);
    LG_AUTO_FREE char *path = lg_format_string("%s/app.dwp", root);
    LG_AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    LG_AUTO(lg_file) package = nullptr;
    ASSERT_OK(lg_file_open(fd, path, &package));
    Elf64_Shdr index = *lg_file_find_section(package, ".debug_cu_index", nullptr);
    uint32_t rejected_count = 0;
    for (uint64_t offset = index.sh_offset; offset < index.sh_offset + index.sh_size; offset++) {
        uint8_t original = package->contents.bytes[offset];
        ASSERT_NUMBER(pwrite(fd, "\xff", 1, (off_t)offset), 1);
        rejected_count += count_inlined_names(root) == 0;
        ASSERT_NUMBER(pwrite(fd, &original, 1, (off_t)offset), 1);
    }
    CU_ASSERT(rejected_count >= 16); /* every byte of the header */
}

TEST(compressed_programs_debug_files_and_dwo_files_are_read)
{
    static const char *const formats[] = {"zstd", "zlib", "zlib-gnu"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(formats); i++) {
        LG_AUTO_FREE char *command = lg_format_string(
            "for file in app *.dwo; do objcopy --compress-debug-sections=%s $file && "
            "readelf -tW $file | grep -qE 'COMPRESSED|zdebug' || exit 1; done",
            formats[i]);
        check_variant("gcc-5", command);
    }
    check_variant("gcc-5", "objcopy --only-keep-debug --compress-debug-sections=zstd app app.debug "
                           "&& objcopy --strip-all --add-gnu-debuglink=app.debug app");
}

TEST(a_zstd_dwz_file_is_read)
{
    AUTO_DIRECTORY root = test_directory_create();
    free(test_elf_run_command(
        "symbols/names-dwz",
        "cd %s && objcopy --compress-debug-sections=zstd \"$F\" app && "
        "objcopy --compress-debug-sections=zstd \"$F.common\" names-dwz.common && "
        "readelf -tW names-dwz.common | grep -q ZSTD",
        root));
    LG_AUTO(lg_elf) elf = test_elf_open_in_root(root, "/app");
    struct lg_string_pool names = {};
    lg_elf_get_inlined_names(elf, &names);
    uint32_t name_count = names.strings.count;
    CU_ASSERT(lg_string_pool_intern_id(&names, "always_inlined") < name_count);
    lg_string_pool_clear(&names);
}

TEST(a_section_past_the_decompression_limit_is_not_read)
{
    static const struct {
        uint32_t section_size, expected_size;
    } cases[] = {{1 << 20, 1 << 20}, {32 << 20, 0}};
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        AUTO_DIRECTORY root = test_directory_create();
        free(test_elf_run_command("symbols/names-stripped",
                                  "cd %s && truncate -s %u zeros && "
                                  "objcopy --add-section .debug_frame=zeros \"$F\" app && "
                                  "objcopy --compress-debug-sections=zstd app",
                                  root, cases[i].section_size));
        LG_AUTO(lg_elf) elf = test_elf_open_in_root(root, "/app");
        ASSERT_NUMBER(lg_file_read_section(elf->file, ".debug_frame").size, cases[i].expected_size);
    }
}
