/* SPDX-License-Identifier: BSD-2-Clause */
/* A file's DWARF, by compilation unit. Each unit's line table and DIEs are read on first use. */
#pragma once

#include <dwarf.h>

#include "dwarf_handle.h"
#include "internal.h"

struct lg_dwarf_function_range {
    uint64_t vaddr, end;
    Dwarf_Die die;
};

/* The DIEs of a unit that -gsplit-dwarf moved to a .dwo or .dwp file. */
struct lg_split_unit {
    struct lg_dwarf_handle handle;
    struct lg_file *file; /* nullptr if the unit is in the package */
    Dwarf_Die die;
    Dwarf_Addr base_vaddr; /* the skeleton's DW_AT_low_pc */
    struct cursor range_lists;
};

struct lg_dwarf_unit {
    Dwarf_Die die;               /* of the skeleton, if the unit is split */
    struct lg_split_unit *split; /* or nullptr */
    bool has_searched_for_split;
    LG_VECTOR(struct lg_dwarf_function_range) functions; /* by address */
    bool has_listed_functions;
    bool has_searched_for_inlining;
};

struct lg_dwarf_unit_range {
    uint64_t vaddr, end;
    uint32_t unit;
};

struct lg_dwarf {
    struct lg_dwarf_handle main, supplement;
    const struct lg_file *file; /* that `main` reads */
    struct lg_file *package;    /* the .dwp file, or nullptr */
    bool has_searched_for_package;
    uint32_t dwo_file_count;
    uint64_t dwo_decompressed_bytes;
    LG_VECTOR(struct lg_dwarf_unit) units;
    LG_VECTOR(struct lg_dwarf_unit_range) ranges; /* by address */
    /* The instances of a function share an abstract origin DIE, which gets an id when first
     * seen. */
    struct lg_map abstract_ids; /* by the DIE's address in memory */
    struct lg_map origins;      /* abstract id by out-of-line instance address */
    LG_VECTOR(bool) inlined;    /* by abstract id: has an inlined instance */
    char *path;                 /* last result of lg_dwarf_unit_resolve_path */
};

/* Loads the units on first use. The result has none if the file has no DWARF. */
struct lg_dwarf *lg_elf_get_dwarf(struct lg_elf *elf);
void lg_dwarf_destroy(struct lg_dwarf *dwarf);
/* Adds the linkage name, or else the source name, of each inlined function to `names`. */
void lg_elf_get_inlined_names(struct lg_elf *elf, struct lg_string_pool *names);
/* Returns the unit that covers `vaddr`, or NULL. */
struct lg_dwarf_unit *lg_elf_find_unit(struct lg_elf *elf, uint64_t vaddr);
/* Resolves `path` against the compilation directory. The result is valid until the next call. */
const char *lg_dwarf_unit_resolve_path(struct lg_dwarf *dwarf, struct lg_dwarf_unit *unit,
                                       const char *path);

/* Returns the DIE whose children describe the unit's code. Opens the split unit on first use. */
Dwarf_Die *lg_dwarf_unit_get_root(struct lg_elf *elf, struct lg_dwarf_unit *unit);
void lg_split_unit_destroy(struct lg_split_unit *split);

/* Initialize `unit` and `die`, and call lg_read_next_range until it returns false. */
struct lg_range_iterator {
    const struct lg_dwarf_unit *unit;
    Dwarf_Die *die; /* a descendant of the unit's root */
    Dwarf_Addr start, end, base;
    ptrdiff_t offset;
};

bool lg_read_next_range(struct lg_range_iterator *ranges);
