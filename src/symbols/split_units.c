/* SPDX-License-Identifier: BSD-2-Clause */
/* Split DWARF. libdw links a skeleton only to a file that it opens itself, so each split unit gets
 * a separate handle, and what it inherits from its skeleton is supplied here. */
#include <stdlib.h>

#include "debug_files.h"
#include "dwarf_package.h"
#include "dwarf_units.h"

/* Each open file takes two of the 65,530 mappings that Linux allows a process by default. */
static constexpr uint32_t MAX_DWO_FILES = 16384;

struct split_search {
    struct lg_dwarf *dwarf;
    struct lg_dwarf_unit *unit;
    uint64_t unit_id;
};

/* Returns 0 if the attribute is absent. */
static uint64_t read_section_offset(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &offset) == 0 ? offset : 0;
}

static struct lg_dwarf_sections read_split_sections(const struct split_search *search,
                                                    const struct lg_file *file)
{
    static const enum lg_dwarf_section split_ids[] = {LG_DWARF_INFO, LG_DWARF_ABBREV, LG_DWARF_STR,
                                                      LG_DWARF_STR_OFFSETS, LG_DWARF_RNGLISTS};
    struct lg_dwarf_sections sections = {};
    for (size_t i = 0; i < LG_ARRAY_SIZE(split_ids); i++)
        sections.contents[split_ids[i]] =
            lg_file_read_section(file, lg_get_dwarf_section_name(split_ids[i], true));
    /* These two sections need relocation, so they stay in the program, at the skeleton's
     * offsets. */
    Dwarf_Die *skeleton = &search->unit->die;
    unsigned addr_base =
        dwarf_hasattr(skeleton, DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base;
    sections.contents[LG_DWARF_ADDR] =
        cursor_seek(lg_file_read_section(search->dwarf->file, ".debug_addr"),
                    read_section_offset(skeleton, addr_base));
    sections.contents[LG_DWARF_RANGES] =
        cursor_seek(lg_file_read_section(search->dwarf->file, ".debug_ranges"),
                    read_section_offset(skeleton, DW_AT_GNU_ranges_base));
    return sections;
}

static uint64_t get_unit_id(Dwarf_CU *unit)
{
    uint64_t unit_id = 0;
    dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &unit_id, nullptr, nullptr);
    return unit_id;
}

/* Sets search->unit->split if `sections` hold a split unit with the skeleton's id. */
static bool link_split_unit(const struct split_search *search,
                            const struct lg_dwarf_sections *sections)
{
    struct lg_split_unit split = {.handle = lg_dwarf_handle_open(sections, true),
                                  .range_lists = sections->contents[LG_DWARF_RNGLISTS]};
    uint8_t type;
    for (Dwarf_CU *unit = nullptr; dwarf_get_units(split.handle.dwarf, unit, &unit, nullptr, &type,
                                                   &split.die, nullptr) == 0;) {
        if (type != DW_UT_split_compile || get_unit_id(unit) != search->unit_id)
            continue;
        dwarf_lowpc(&search->unit->die, &split.base_vaddr);
        search->unit->split = LG_NEW(struct lg_split_unit, 1);
        *search->unit->split = split;
        return true;
    }
    lg_dwarf_handle_close(split.handle);
    return false;
}

static bool try_dwo_file(struct lg_file *file, void *context)
{
    const struct split_search *search = context;
    struct lg_dwarf_sections sections = read_split_sections(search, file);
    /* With -fdebug-types-section, GCC puts each type unit in another section of this name. */
    const char *name = lg_get_dwarf_section_name(LG_DWARF_INFO, true);
    for (const Elf64_Shdr *info = nullptr;
         !search->unit->split && (info = lg_file_find_section(file, name, info));) {
        sections.contents[LG_DWARF_INFO] = lg_file_decompress_section(file, info);
        link_split_unit(search, &sections);
    }
    search->dwarf->dwo_decompressed_bytes += file->cache->decompressed_bytes;
    if (!search->unit->split) {
        lg_file_destroy(file);
        return false;
    }
    search->unit->split->file = file;
    search->dwarf->dwo_file_count++;
    return true;
}

static bool try_package(const struct lg_elf *elf, const struct split_search *search)
{
    struct lg_dwarf *dwarf = search->dwarf;
    if (!dwarf->has_searched_for_package)
        dwarf->package = lg_find_dwarf_package(elf);
    dwarf->has_searched_for_package = true;
    if (!dwarf->package)
        return false;
    struct lg_dwarf_sections sections = read_split_sections(search, dwarf->package);
    return lg_select_package_unit(dwarf->package, search->unit_id, &sections) &&
           link_split_unit(search, &sections);
}

static const char *read_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static void find_split_unit(const struct lg_elf *elf, struct lg_dwarf_unit *unit)
{
    const char *name = read_string(&unit->die, DW_AT_dwo_name);
    if (!name)
        name = read_string(&unit->die, DW_AT_GNU_dwo_name);
    struct split_search search = {elf->dwarf, unit, get_unit_id(unit->die.cu)};
    if (!name || try_package(elf, &search))
        return;
    if (elf->dwarf->dwo_file_count < MAX_DWO_FILES &&
        elf->dwarf->dwo_decompressed_bytes < LG_MAX_DECOMPRESSED_BYTES)
        lg_find_dwo_file(elf, read_string(&unit->die, DW_AT_comp_dir), name, try_dwo_file, &search);
    else
        lg_log("ignoring %s: the .dwo files of %s exceed the limit on their count or size", name,
               elf->path);
}

Dwarf_Die *lg_dwarf_unit_get_root(struct lg_elf *elf, struct lg_dwarf_unit *unit)
{
    if (!unit->has_searched_for_split)
        find_split_unit(elf, unit);
    unit->has_searched_for_split = true;
    return unit->split ? &unit->split->die : &unit->die;
}

void lg_split_unit_destroy(struct lg_split_unit *split)
{
    if (!split)
        return;
    lg_dwarf_handle_close(split->handle);
    lg_file_destroy(split->file);
    free(split);
}

/* The offset in .debug_rnglists.dwo of the list that the DW_AT_ranges of `die` names. */
static uint64_t find_range_list(const struct lg_split_unit *split, Dwarf_Die *die,
                                uint8_t offset_size)
{
    Dwarf_Attribute attribute;
    uint64_t value = read_section_offset(die, DW_AT_ranges);
    if (!dwarf_hasform(dwarf_attr(die, DW_AT_ranges, &attribute), DW_FORM_rnglistx))
        return value;
    uint64_t header_size = offset_size == 8 ? 20 : 12, offset = 0;
    struct cursor entry = cursor_seek(split->range_lists, header_size + value * offset_size);
    return cursor_read(&entry, &offset, LG_MIN(offset_size, sizeof(offset))) ? header_size + offset
                                                                             : 0;
}

bool lg_read_next_range(struct lg_range_iterator *ranges)
{
    /* libdw takes the base address of a split unit without a linked skeleton to be 0. */
    const struct lg_split_unit *split = ranges->unit->split;
    Dwarf_Half version = 0;
    uint8_t offset_size = 0;
    if (split && dwarf_hasattr(ranges->die, DW_AT_ranges))
        dwarf_cu_info(ranges->die->cu, &version, nullptr, nullptr, nullptr, nullptr, nullptr,
                      &offset_size);
    /* DWARF 5: given a nonzero offset, dwarf_ranges resumes there with the caller's base. */
    if (split && version == 5 && !ranges->offset) {
        ranges->offset = (ptrdiff_t)find_range_list(split, ranges->die, offset_size);
        ranges->base = split->base_vaddr;
    }
    ranges->offset =
        dwarf_ranges(ranges->die, ranges->offset, &ranges->base, &ranges->start, &ranges->end);
    /* DWARF 4: a list can start at offset 0, but every entry is relative to the base. */
    if (split && version && version < 5 && !ranges->base) {
        ranges->start += split->base_vaddr;
        ranges->end += split->base_vaddr;
    }
    return ranges->offset > 0;
}
