/* SPDX-License-Identifier: BSD-2-Clause */
/* Unwind and exception tables. Row addresses must increase strictly from the start of the range. */
#include "fuzz.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static const char *const sections[] = {".eh_frame",     ".eh_frame",         ".eh_frame",
                                           ".eh_frame_hdr", ".gcc_except_table", nullptr};
    fuzz_mutate_sections(data, size, seed, sections);
    return LG_MIN(size, max_size);
}

static void check_rules(const struct lg_elf *elf, uint64_t vaddr, uint64_t end)
{
    lg_elf_unwind_rows rows = {};
    lg_elf_get_unwind_rows(elf, vaddr, end, &rows);
    REQUIRE(rows.count && rows.items[0].vaddr == vaddr);
    for (uint32_t i = 1; i < rows.count; i++)
        REQUIRE(rows.items[i].vaddr > rows.items[i - 1].vaddr && rows.items[i].vaddr < end);
    free(rows.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LG_AUTO(lg_elf) elf = fuzz_open_elf(data, size);
    if (!elf)
        return 0;
    const struct lg_image *image = lg_elf_get_image(elf);
    for (uint32_t i = 0; i < image->span_count; i++)
        if (image->spans[i].is_code)
            check_rules(elf, image->spans[i].vaddr, image->spans[i].vaddr + image->spans[i].size);
    lg_u64_vector pads = {};
    for (uint32_t function = 0; function < image->function_count; function++)
        lg_elf_get_landing_pads(elf, function, &pads);
    free(pads.items);
    return 0;
}
