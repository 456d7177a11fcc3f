/* SPDX-License-Identifier: BSD-2-Clause */
/* A libdw handle over sections that the caller supplies. libdw never sees the target's own ELF
 * headers, so it decompresses nothing and finds no .gnu_debugaltlink to open.
 *
 * Never pass `subdie` to dwarf_get_units or dwarf_cu_info: libdw would open the .dwo path that a
 * skeleton unit names, outside the target's root. */
#pragma once

#include <elfutils/libdw.h>

#include "cursor.h"

/* The sections that source lines and inlined calls need. */
enum lg_dwarf_section : uint8_t {
    LG_DWARF_INFO,
    LG_DWARF_ABBREV,
    LG_DWARF_STR,
    LG_DWARF_STR_OFFSETS,
    LG_DWARF_ADDR,
    LG_DWARF_RANGES,
    LG_DWARF_RNGLISTS,
    LG_DWARF_LINE,
    LG_DWARF_LINE_STR,
    LG_DWARF_SECTION_COUNT,
};

struct lg_dwarf_sections {
    struct cursor contents[LG_DWARF_SECTION_COUNT]; /* empty if absent */
};

struct lg_dwarf_handle {
    struct lg_elf_stub *stub;
    Elf *elf;
    Dwarf *dwarf; /* nullptr if libdw rejected the sections */
};

/* With `is_split`, the name ends in ".dwo". */
const char *lg_get_dwarf_section_name(enum lg_dwarf_section id, bool is_split);
/* The sections' bytes are not copied, and must outlive the handle. */
struct lg_dwarf_handle lg_dwarf_handle_open(const struct lg_dwarf_sections *sections,
                                            bool is_split);
void lg_dwarf_handle_close(struct lg_dwarf_handle handle);
