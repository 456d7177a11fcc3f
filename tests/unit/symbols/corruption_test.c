/* SPDX-License-Identifier: BSD-2-Clause */
/* A corrupt file is either rejected or read within bounds, with the lg_image invariants intact. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/internal.h"
#include "test_elf.h"

/* Large files are sampled. */
static constexpr uint32_t MAX_TESTED_FUNCTIONS = 40;

static int copy_to_memory(const struct lg_elf *elf)
{
    int fd = memfd_create("test_elf", MFD_CLOEXEC);
    struct cursor contents = elf->file->contents;
    ASSERT_NUMBER(write(fd, contents.bytes, contents.size), contents.size);
    return fd;
}

static bool check_invariants(const struct lg_elf *elf)
{
    struct cursor contents = elf->file->contents;
    uint64_t end = 0;
    LG_FOR_EACH (span, &elf->spans) {
        if (span->vaddr < end || !span->size || span->bytes != contents.bytes + span->file_offset ||
            cursor_slice(contents, span->file_offset, span->size).failed)
            return false;
        end = span->vaddr + span->size;
    }
    end = 0;
    LG_FOR_EACH (function, &elf->functions) {
        const struct lg_span *span = lg_image_find_span(&elf->image, function->vaddr);
        if (function->vaddr < end || !function->size || !span || !span->is_code)
            return false;
        end = function->vaddr + function->size;
        if (end > span->vaddr + span->size)
            return false;
    }
    return true;
}

/* The sampler requires strictly increasing row addresses, the first at the start of the range. */
static void exercise_sampling(struct lg_elf *elf, const struct lg_elf_function *function)
{
    LG_CLEANUP(lg_inlined_calls_clear) lg_inlined_calls calls = {};
    lg_elf_get_inlined_calls(elf, function->vaddr + function->size / 2, &calls);
    lg_elf_unwind_rows rows = {};
    lg_elf_get_unwind_rows(elf, function->vaddr, function->vaddr + 256, &rows);
    bool in_order = true;
    LG_FOR_EACH (row, &rows)
        in_order &= row == rows.items
                        ? row->vaddr == function->vaddr
                        : row->vaddr > row[-1].vaddr && row->vaddr < function->vaddr + 256;
    CU_ASSERT(in_order);
    free(rows.items);
}

static void exercise_api(struct lg_elf *elf)
{
    lg_u64_vector pads = {};
    for (uint32_t i = 0; i < elf->functions.count;
         i += 1 + elf->functions.count / MAX_TESTED_FUNCTIONS) {
        free(lg_elf_function_format_name(&elf->functions.items[i]));
        lg_elf_get_landing_pads(elf, i, &pads);
        lg_elf_get_function_location(elf, i);
        lg_elf_is_inlined(elf, i);
        exercise_sampling(elf, &elf->functions.items[i]);
    }
    free(pads.items);
    uint64_t value;
    LG_FOR_EACH (import, &elf->imports)
        lg_elf_read_pointer(elf, import->slot_vaddr + strlen(import->name), &value);
    LG_AUTO(lg_selection) selection = lg_selection_create();
    ASSERT_OK(lg_selection_add(selection, "*::absent (*)", false));
    lg_u32_vector functions = {};
    lg_selection_apply(selection, elf, true, &functions, nullptr);
    free(functions.items);
    lg_error_destroy(lg_selection_check(selection, &elf, 1));
}

/* Targets the headers and tables, because most of a file's bytes are never parsed. */
static void corrupt_file(int fd, const struct lg_file *file, uint64_t *seed)
{
    const Elf64_Shdr *section = &file->sections.items[unit_draw_random(seed, file->sections.count)];
    const uint64_t regions[][2] = {
        {0, sizeof(Elf64_Ehdr) + file->segments.count * sizeof(Elf64_Phdr)},
        {file->header.e_shoff, file->sections.count * sizeof(Elf64_Shdr)},
        {section->sh_offset, LG_MIN(section->sh_size, 80)},
        {section->sh_offset, section->sh_size},
    };
    const uint64_t *region = regions[unit_draw_random(seed, LG_ARRAY_SIZE(regions))];
    const uint64_t values[] = {0,
                               UINT64_MAX,
                               INT64_MAX,
                               unit_draw_random(seed, 256),
                               unit_draw_random(seed, UINT32_MAX),
                               file->contents.size - 1};
    size_t size = (size_t)1 << unit_draw_random(seed, 4);
    off_t offset = (off_t)((region[0] + unit_draw_random(seed, (uint32_t)region[1] + 1)) & -size);
    ASSERT_NUMBER(pwrite(fd, &values[unit_draw_random(seed, LG_ARRAY_SIZE(values))], size, offset),
                  size);
}

static void test_corrupted_copies(const char *name, uint32_t iteration_count)
{
    LG_AUTO(lg_elf) original = test_elf_open(name);
    const char *factor = getenv("LIVEGRIND_FUZZ_FACTOR");
    uint32_t opened_count = 0;
    for (uint64_t iteration = 0;
         iteration < iteration_count * (factor ? strtoull(factor, nullptr, 10) : 1); iteration++) {
        uint64_t seed = iteration << 32;
        LG_AUTO_CLOSE int fd = copy_to_memory(original);
        for (uint32_t mutation_count = 1 + unit_draw_random(&seed, 24); mutation_count > 0;
             mutation_count--)
            corrupt_file(fd, original->file, &seed);
        if (!unit_draw_random(&seed, 16))
            CU_ASSERT(
                !ftruncate(fd, unit_draw_random(&seed, (uint32_t)original->file->contents.size)));
        LG_AUTO(lg_elf) elf = nullptr;
        lg_error_destroy(lg_elf_open(fd, name, -1, &elf));
        if (!elf)
            continue;
        opened_count++;
        ASSERT_NUMBER(check_invariants(elf) ? iteration : UINT64_MAX, iteration);
        exercise_api(elf);
    }
    CU_ASSERT(opened_count > iteration_count / 2);
}

TEST(corrupt_files_are_read_within_bounds)
{
    test_corrupted_copies("symbols/names", 400);
    test_corrupted_copies("symbols/names-mini", 100);
    test_corrupted_copies("symbols/libversions.so", 200);
    test_corrupted_copies("symbols/overloads", 200);
    test_corrupted_copies("symbols/methods-stripped", 40);
}

TEST(file_truncated_while_open_reads_as_zeros_and_reports_an_error)
{
    LG_AUTO(lg_elf) original = test_elf_open("symbols/overloads");
    LG_AUTO_CLOSE int fd = copy_to_memory(original);
    LG_AUTO(lg_elf) elf = nullptr;
    ASSERT_OK(lg_elf_open(fd, "truncated", -1, &elf));
    ASSERT_OK(lg_elf_check_not_truncated(elf));
    CU_ASSERT(!ftruncate(fd, 0));
    exercise_api(elf);
    ASSERT_NUMBER(lg_image_find_span(&elf->image, elf->image.entry_vaddr)->bytes[0], 0);
    ASSERT_FAILS(lg_elf_check_not_truncated(elf), "truncated was cut short");
    ASSERT_OK(lg_elf_check_not_truncated(original));
}

TEST(unsupported_file_types_are_rejected_with_a_specific_error)
{
    static const struct {
        off_t offset;
        const char *expected_message;
    } cases[] = {
        {EI_MAG1, "not an ELF file"},
        {EI_CLASS, "not for x86-64"},
        {offsetof(Elf64_Ehdr, e_machine), "not for x86-64"},
        {offsetof(Elf64_Ehdr, e_type), "neither a program nor a shared library"},
    };
    LG_AUTO(lg_elf) original = test_elf_open("symbols/names");
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        LG_AUTO_CLOSE int fd = copy_to_memory(original);
        LG_AUTO(lg_elf) elf = nullptr;
        ASSERT_NUMBER(pwrite(fd, "\1", 1, cases[i].offset), 1);
        ASSERT_FAILS(lg_elf_open(fd, "file", -1, &elf), cases[i].expected_message);
    }
}
