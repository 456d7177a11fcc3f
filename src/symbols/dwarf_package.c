/* SPDX-License-Identifier: BSD-2-Clause */
#include "dwarf_package.h"

#include <dwarf.h>

/* A valid table is at most two thirds full. This bounds the search in a table with no empty slot.
 */
static constexpr uint32_t MAX_HASH_PROBES = 256;

struct index_header {
    uint32_t version, column_count, row_count, slot_count;
};

/* Returns the unit's row, counted from 1, or 0. */
static uint32_t find_row(struct cursor ids, struct cursor rows, uint32_t slot_count,
                         uint64_t unit_id)
{
    uint64_t slot = unit_id, stride = unit_id >> 32 | 1;
    for (uint32_t i = 0; i < MAX_HASH_PROBES; i++, slot += stride) {
        slot &= slot_count - 1;
        uint32_t row = CURSOR_GET_ITEM(rows, uint32_t, slot);
        if (!row || CURSOR_GET_ITEM(ids, uint64_t, slot) == unit_id)
            return row;
    }
    return 0;
}

/* Returns nullptr for a section that is not read. */
static struct cursor *get_column_section(struct lg_dwarf_sections *sections, uint32_t version,
                                         uint32_t column_id)
{
    switch (column_id) {
    case DW_SECT_INFO:
        return &sections->contents[LG_DWARF_INFO];
    case DW_SECT_ABBREV:
        return &sections->contents[LG_DWARF_ABBREV];
    case DW_SECT_STR_OFFSETS:
        return &sections->contents[LG_DWARF_STR_OFFSETS];
    case DW_SECT_RNGLISTS: /* version 2 uses this number for .debug_macro.dwo */
        return version == 5 ? &sections->contents[LG_DWARF_RNGLISTS] : nullptr;
    default:
        return nullptr;
    }
}

bool lg_select_package_unit(const struct lg_file *package, uint64_t unit_id,
                            struct lg_dwarf_sections *sections)
{
    struct cursor index = lg_file_read_section(package, ".debug_cu_index");
    struct index_header header = CURSOR_READ(&index, struct index_header);
    if ((header.version != 2 && header.version != 5) || header.column_count > DW_SECT_RNGLISTS)
        return false;
    uint64_t row_bytes = header.column_count * sizeof(uint32_t);
    struct cursor ids = cursor_consume(&index, header.slot_count * sizeof(uint64_t));
    struct cursor rows = cursor_consume(&index, header.slot_count * sizeof(uint32_t));
    struct cursor column_ids = cursor_consume(&index, row_bytes);
    struct cursor offsets = cursor_consume(&index, header.row_count * row_bytes);
    struct cursor sizes = cursor_consume(&index, header.row_count * row_bytes);
    uint32_t row = find_row(ids, rows, header.slot_count, unit_id);
    if (index.failed || !row || row > header.row_count)
        return false;
    for (uint32_t column = 0; column < header.column_count; column++) {
        uint64_t cell = (uint64_t)(row - 1) * header.column_count + column;
        uint32_t offset = CURSOR_GET_ITEM(offsets, uint32_t, cell);
        uint32_t size = CURSOR_GET_ITEM(sizes, uint32_t, cell);
        struct cursor *section = get_column_section(sections, header.version,
                                                    CURSOR_GET_ITEM(column_ids, uint32_t, column));
        if (section)
            *section = cursor_slice(*section, offset, size);
    }
    return true;
}
