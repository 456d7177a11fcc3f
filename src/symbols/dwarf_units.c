/* SPDX-License-Identifier: BSD-2-Clause */
#include "dwarf_units.h"

#include <stdlib.h>

static struct lg_dwarf_handle open_file_dwarf(const struct lg_file *file)
{
    struct lg_dwarf_sections sections;
    for (enum lg_dwarf_section id = 0; id < LG_DWARF_SECTION_COUNT; id++)
        sections.contents[id] = lg_file_read_section(file, lg_get_dwarf_section_name(id, false));
    return lg_dwarf_handle_open(&sections, false);
}

/* Reads the unit's own ranges, because clang emits no .debug_aranges. */
static void add_unit(struct lg_elf *elf, Dwarf_Die die)
{
    uint32_t unit = LG_PUSH(&elf->dwarf->units, (struct lg_dwarf_unit){.die = die});
    Dwarf_Addr base, start, stop;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &stop)) > 0;) {
        /* Code that the linker discarded has an address at or near 0. */
        if (lg_image_find_code_span(&elf->image, start) && start < stop)
            LG_PUSH(&elf->dwarf->ranges, (struct lg_dwarf_unit_range){start, stop, unit});
    }
}

static void read_units(struct lg_elf *elf, const struct lg_file *file)
{
    struct lg_dwarf *dwarf = elf->dwarf;
    if (!elf->supplement && lg_file_find_section(file, ".gnu_debugaltlink", nullptr)) {
        lg_log("no source lines for %s: its dwz file is missing", elf->path);
        return;
    }
    dwarf->file = file;
    dwarf->main = open_file_dwarf(file);
    if (!dwarf->main.dwarf)
        return;
    if (elf->supplement)
        dwarf->supplement = open_file_dwarf(elf->supplement);
    if (dwarf->supplement.dwarf)
        dwarf_setalt(dwarf->main.dwarf, dwarf->supplement.dwarf);
    Dwarf_Die die;
    uint8_t type;
    for (Dwarf_CU *unit = nullptr;
         dwarf_get_units(dwarf->main.dwarf, unit, &unit, nullptr, &type, &die, nullptr) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_partial)
            add_unit(elf, die);
    SORT_BY_ADDRESS(&dwarf->ranges);
}

struct lg_dwarf *lg_elf_get_dwarf(struct lg_elf *elf)
{
    if (elf->dwarf)
        return elf->dwarf;
    elf->dwarf = LG_NEW(struct lg_dwarf, 1);
    if (elf->debug && lg_file_has_dwarf(elf->debug))
        read_units(elf, elf->debug);
    else if (lg_file_has_dwarf(elf->file))
        read_units(elf, elf->file);
    return elf->dwarf;
}

struct lg_dwarf_unit *lg_elf_find_unit(struct lg_elf *elf, uint64_t vaddr)
{
    struct lg_dwarf *dwarf = lg_elf_get_dwarf(elf);
    const struct lg_dwarf_unit_range *range = FIND_FLOOR(&dwarf->ranges, vaddr);
    return range && vaddr < range->end ? &dwarf->units.items[range->unit] : nullptr;
}

void lg_dwarf_destroy(struct lg_dwarf *dwarf)
{
    if (!dwarf)
        return;
    lg_dwarf_handle_close(dwarf->main);
    lg_dwarf_handle_close(dwarf->supplement);
    LG_FOR_EACH (unit, &dwarf->units) {
        lg_split_unit_destroy(unit->split);
        free(unit->functions.items);
    }
    lg_file_destroy(dwarf->package);
    free(dwarf->units.items);
    free(dwarf->ranges.items);
    lg_map_clear(&dwarf->origins);
    lg_map_clear(&dwarf->abstract_ids);
    free(dwarf->inlined.items);
    free(dwarf->path);
    free(dwarf);
}
