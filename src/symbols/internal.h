/* SPDX-License-Identifier: BSD-2-Clause */
/* The state that this module's parsers share. lg_elf_open runs them in dependency order. */
#pragma once

#include "address_table.h"
#include "file.h"
#include "symbols.h"

enum lg_code_symbol_attribute {
    LG_SYMBOL_LOCAL = 1 << 0,
    LG_SYMBOL_WEAK = 1 << 1,
    LG_SYMBOL_HIDDEN_VERSION = 1 << 2,
    /* STT_NOTYPE: a label that may refer to either data or code. */
    LG_SYMBOL_UNTYPED = 1 << 3,
    LG_SYMBOL_DATA = 1 << 4,
};

/* A symbol inside a code span. */
struct lg_code_symbol {
    uint64_t vaddr;
    const char *name;        /* without the version suffix */
    const char *source_file; /* the file of a static function, or NULL */
    uint32_t size;
    uint32_t hash;
    uint32_t function_index;
    uint16_t flags; /* enum lg_elf_function_flag */
    uint16_t attributes;
};

/* The address range of an FDE in .eh_frame or .debug_frame. */
struct lg_fde_range {
    uint64_t vaddr;
    uint32_t size;
    uint32_t offset;          /* of the FDE in its section */
    uint32_t previous_offset; /* of the preceding FDE, if that has a higher address; else 0 */
};

/* `value` is 0 if the slot does not point into this file. */
struct lg_relocated_pointer {
    uint64_t slot_vaddr;
    uint64_t value;
};

struct lg_rseq_range {
    uint64_t vaddr, size;
};

struct lg_symbol_table {
    struct cursor symbols, strings, versions;
};

struct lg_go_table {
    struct cursor functions, names, units, files, values;
    uint64_t text_vaddr;
    uint32_t count;
    uint32_t flags_offset; /* within a function's record */
};

struct lg_elf {
    struct lg_image image;
    char *path;
    struct lg_file *file;
    struct lg_file *debug;      /* a separate file of symbols and DWARF, or NULL */
    struct lg_file *supplement; /* DWARF that dwz moved out, or NULL */
    struct lg_file *mini_debug; /* or NULL */
    int root_fd; /* the directory under which split DWARF is opened on demand, or -1 */

    LG_VECTOR(struct lg_span) spans;
    LG_VECTOR(struct lg_elf_function) functions;
    LG_VECTOR(struct lg_import) imports;
    LG_VECTOR(struct lg_code_symbol) symbols;    /* by address; only functions' after opening */
    LG_VECTOR(struct lg_fde_range) fde_ranges;   /* by address */
    LG_VECTOR(const char *) untyped_labels;      /* not treated as functions */
    LG_VECTOR(struct lg_rseq_range) rseq_ranges; /* by address */
    struct lg_string_pool unversioned_names;

    struct lg_symbol_table dynamic;
    struct cursor ordered_relocations; /* the sorted relative ones, searched in place */
    LG_VECTOR(struct lg_relocated_pointer) pointers; /* all others, by slot */
    struct cursor eh_frame, debug_frame;
    LG_VECTOR(struct lg_fde_range) debug_fde_ranges; /* by address; used only for sampling */
    struct lg_go_table go;
    struct lg_dwarf *dwarf; /* created on first use */
};

/* Parsers ---------------------------------------------------------------------------------- */

void lg_read_spans(struct lg_elf *elf);
void lg_read_dynamic(struct lg_elf *elf);
void lg_read_rseq_ranges(struct lg_elf *elf);
[[nodiscard]] struct lg_error *lg_read_symbols(struct lg_elf *elf);
void lg_build_functions(struct lg_elf *elf);

/* Returns the preferred alias of the function at index `function`, or NULL if it is unnamed. */
const struct lg_code_symbol *lg_elf_get_primary_symbol(const struct lg_elf *elf, uint32_t function);

/* Returns the span that contains `vaddr` if it is executable, else NULL. */
const struct lg_span *lg_image_find_code_span(const struct lg_image *image, uint64_t vaddr);
