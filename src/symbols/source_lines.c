/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines, from DWARF or from Go's own table. */
#include <stdlib.h>

#include "dwarf_units.h"
#include "go_table.h"

static uint64_t get_row_address(Dwarf_Lines *lines, size_t index)
{
    Dwarf_Addr address = UINT64_MAX;
    dwarf_lineaddr(dwarf_onesrcline(lines, index), &address);
    return address;
}

/* Several rows can share a function's entry address. The function's own is first, followed by those
 * of code inlined there. */
static Dwarf_Line *find_entry_row(struct lg_dwarf_unit *unit, uint64_t vaddr)
{
    Dwarf_Lines *lines;
    size_t count, low = 0;
    if (dwarf_getsrclines(&unit->die, &lines, &count) != 0)
        return nullptr;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (get_row_address(lines, middle) < vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && get_row_address(lines, low) == vaddr; low++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, low);
        bool is_end = true, is_statement = false;
        dwarf_lineendsequence(row, &is_end);
        dwarf_linebeginstatement(row, &is_statement);
        if (is_statement && !is_end)
            return row;
    }
    return nullptr;
}

const char *lg_dwarf_unit_resolve_path(struct lg_dwarf *dwarf, struct lg_dwarf_unit *unit,
                                       const char *path)
{
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    if (path[0] == '/' || !directory || !directory[0])
        return path;
    /* Distributions use a relative DW_AT_comp_dir, which libdw may already have prepended. */
    size_t length = strlen(directory);
    if (strncmp(path, directory, length) == 0 && path[length] == '/')
        return path;
    free(dwarf->path);
    return dwarf->path = lg_format_string("%s/%s", directory, path);
}

static struct lg_source_location find_location(struct lg_elf *elf, uint64_t vaddr, bool is_entry)
{
    struct lg_source_location location = lg_go_get_source_location(&elf->go, vaddr);
    struct lg_dwarf_unit *unit = location.file ? nullptr : lg_elf_find_unit(elf, vaddr);
    if (!unit)
        return location;
    Dwarf_Line *row = is_entry ? find_entry_row(unit, vaddr) : nullptr;
    if (!row)
        row = dwarf_getsrc_die(&unit->die, vaddr);
    const char *path = dwarf_linesrc(row, nullptr, nullptr);
    int line;
    if (!path || dwarf_lineno(row, &line) != 0)
        return location;
    return (struct lg_source_location){lg_dwarf_unit_resolve_path(elf->dwarf, unit, path),
                                       (uint32_t)line};
}

struct lg_source_location lg_elf_get_source_location(struct lg_elf *elf, uint64_t vaddr)
{
    return find_location(elf, vaddr, false);
}

struct lg_source_location lg_elf_get_function_location(struct lg_elf *elf, uint32_t function)
{
    struct lg_source_location location =
        find_location(elf, elf->functions.items[function].vaddr, true);
    const struct lg_code_symbol *symbol =
        location.file ? nullptr : lg_elf_get_primary_symbol(elf, function);
    return symbol ? (struct lg_source_location){.file = symbol->source_file} : location;
}
