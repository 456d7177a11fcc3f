/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads an ELF file's code, symbols, unwind tables and source lines, and selects functions by
 * pattern. Every file is untrusted, and all results are checked against its bounds. A `vaddr` is a
 * link-time virtual address. A `function` is an index into lg_image.functions. Returned pointers
 * are owned by the lg_elf unless stated otherwise. */
#pragma once

#include "abi/unwind_rule.h"
#include "base.h"

enum lg_elf_function_flag {
    /* Entered by a jump, not a call: a .cold fragment, a PLT or a signal trampoline. */
    LG_ELF_FUNCTION_FRAGMENT = 1 << 0,
    /* In the dynamic symbol table, so other objects can call it. */
    LG_ELF_FUNCTION_EXPORTED = 1 << 1,
    /* Neither its symbol nor an FDE has a size, so it extends to the next symbol. */
    LG_ELF_FUNCTION_SIZE_ESTIMATED = 1 << 2,
    /* Starts a program or thread, so there is no return address on the stack. */
    LG_ELF_FUNCTION_OUTERMOST = 1 << 3,
    /* The resolver of an indirect function. */
    LG_ELF_FUNCTION_IFUNC = 1 << 4,
    /* Compiled by Go, so it runs on a goroutine's stack. */
    LG_ELF_FUNCTION_GO = 1 << 5,
    /* Go assembly, which need not preserve the g register. Implies LG_ELF_FUNCTION_GO. */
    LG_ELF_FUNCTION_GO_ASSEMBLY = 1 << 6,
};

/* A range of code, from a symbol or an FDE. Aliases share one lg_elf_function. */
struct lg_elf_function {
    uint64_t vaddr;
    uint32_t size;      /* nonzero; the range lies within one code span */
    uint32_t flags;     /* enum lg_elf_function_flag */
    const char *symbol; /* the preferred alias; NULL if unnamed */
};

/* A contiguous range of loaded bytes. Unwind, exception and symbol tables are excluded, because
 * they reference every function without making it callable. Relocation tables are included as
 * data. */
struct lg_span {
    uint64_t vaddr;
    uint64_t size;
    uint64_t file_offset;
    const uint8_t *bytes;
    bool is_code;
};

/* A slot that the dynamic linker fills with a symbol's address. */
struct lg_import {
    uint64_t slot_vaddr;
    const char *name;
    bool defined_here;  /* this object exports the symbol too, but it can be interposed */
    bool address_taken; /* not a PLT slot, so the code may use it as a value */
};

/* A read-only summary of one file. It is all that the planner reads directly. */
struct lg_image {
    const struct lg_span *spans; /* by address */
    uint32_t span_count;
    const struct lg_elf_function *functions; /* by address; each ends at or before the next */
    uint32_t function_count;
    const struct lg_import *imports; /* by slot */
    uint32_t import_count;
    uint64_t entry_vaddr;
    const char *soname;   /* or empty */
    const char *build_id; /* hexadecimal, or empty */
    bool position_independent;
    bool has_interpreter;
    bool has_text_relocations;
    bool has_symtab; /* a full symbol table was found, here or in a debug file */
    bool has_exception_tables;
    bool is_go;
};

struct lg_elf;

/**
 * Maps and parses a native executable or shared library; other files are an error. DWARF is read on
 * first use.
 * @param fd The file. The caller may close it afterwards.
 * @param path The file's path under `root_fd`, for messages and for finding debug files. Copied.
 * @param root_fd The root directory for debug file lookups. The caller may close it afterwards.
 * @param elf Receives the result, which the caller frees with lg_elf_destroy.
 */
[[nodiscard]] struct lg_error *lg_elf_open(int fd, const char *path, int root_fd,
                                           struct lg_elf **elf);
void lg_elf_destroy(struct lg_elf *elf);
LG_DEFINE_GUARD(lg_elf)

const struct lg_image *lg_elf_get_image(const struct lg_elf *elf);
/* Returns an error if a read found the file truncated since lg_elf_open. The removed bytes read as
 * zeros, so every result derived from the file must then be discarded. */
[[nodiscard]] struct lg_error *lg_elf_check_not_truncated(const struct lg_elf *elf);

/* These return the item that contains the address (for an import, starts at it), or else NULL or
 * LG_NONE. */
const struct lg_span *lg_image_find_span(const struct lg_image *image, uint64_t vaddr);
uint32_t lg_image_find_function(const struct lg_image *image, uint64_t vaddr);
const struct lg_import *lg_image_find_import(const struct lg_image *image, uint64_t slot_vaddr);
/* Returns the index of the function that has `name` as an alias, or LG_NONE. A global symbol of
 * the default version takes precedence. */
uint32_t lg_elf_find_function(const struct lg_elf *elf, const char *name);
/* Returns true if the function's preferred symbol has local binding. */
bool lg_elf_is_local(const struct lg_elf *elf, uint32_t function);

/* Converts `file_offset` to `*vaddr`. Returns false if the offset is not in a code span. */
bool lg_image_translate_offset(const struct lg_image *image, uint64_t file_offset, uint64_t *vaddr);
/* Reads the pointer at `vaddr`, after relocation, into `*value`. Returns false unless it points
 * into this file. */
bool lg_elf_read_pointer(const struct lg_elf *elf, uint64_t vaddr, uint64_t *value);
/* Returns true if `vaddr` is in the critical section of a restartable sequence (rseq). */
bool lg_elf_is_in_rseq(const struct lg_elf *elf, uint64_t vaddr);
/* Appends the addresses of the function's exception landing pads, sorted and without duplicates. */
void lg_elf_get_landing_pads(const struct lg_elf *elf, uint32_t function, lg_u64_vector *pads);

/* `rule` applies from `vaddr` up to the next row's address. */
struct lg_elf_unwind_row {
    uint64_t vaddr;
    struct lg_unwind_rule rule;
};

typedef LG_VECTOR(struct lg_elf_unwind_row) lg_elf_unwind_rows;

/* Appends the rows for [vaddr, end) in address order; the first starts at `vaddr`. Code without an
 * unwind table gets frame pointer rules. */
void lg_elf_get_unwind_rows(const struct lg_elf *elf, uint64_t vaddr, uint64_t end,
                            lg_elf_unwind_rows *rows);

struct lg_source_location {
    const char *file; /* NULL if unknown; valid until the next lookup */
    uint32_t line;
};

/* Returns the source location of the instruction at `vaddr`. */
struct lg_source_location lg_elf_get_source_location(struct lg_elf *elf, uint64_t vaddr);
/* Returns where a function is defined. Without DWARF, a static function still has a file name. */
struct lg_source_location lg_elf_get_function_location(struct lg_elf *elf, uint32_t function);
/* Returns true if DWARF records an inlined instance of the function in its own compilation unit. */
bool lg_elf_is_inlined(struct lg_elf *elf, uint32_t function);

/* An inlined instance of a function. */
struct lg_inlined_call {
    const char *symbol;     /* the linkage name, or else the source name */
    char *file, *call_file; /* of the definition and the call site; owned; NULL if unknown */
    uint32_t line, call_line;
};

typedef LG_VECTOR(struct lg_inlined_call) lg_inlined_calls;

/* Appends the inlined calls that contain `vaddr`, outermost first. The caller frees them with
 * lg_inlined_calls_clear. */
void lg_elf_get_inlined_calls(struct lg_elf *elf, uint64_t vaddr, lg_inlined_calls *calls);
void lg_inlined_calls_clear(lg_inlined_calls *calls);

/* Demangles a C++, Rust, D or Fortran symbol, and copies any other. The caller frees the result. */
LG_RETURNS_OWNED char *lg_demangle(const char *symbol);
/* Returns the demangled symbol, or an address such as "0x1a2b" for an unnamed function. The caller
 * frees it. */
LG_RETURNS_OWNED char *lg_elf_function_format_name(const struct lg_elf_function *function);
/* Adds every selectable name and alias to `names`, demangled and without parameters. */
void lg_elf_get_plain_names(const struct lg_elf *elf, struct lg_string_pool *names);

/* Selection: the -f and -x patterns. Each records whether it has matched in any file. */

struct lg_selection;

struct lg_selection *lg_selection_create(void);
void lg_selection_destroy(struct lg_selection *selection);
LG_DEFINE_GUARD(lg_selection)

/**
 * Adds patterns to the selection.
 * @param pattern `[OBJECT:]GLOB`, or `@FILE` for a file with one pattern per line. Copied.
 * @param exclude True for -x, false for -f.
 */
[[nodiscard]] struct lg_error *lg_selection_add(struct lg_selection *selection, const char *pattern,
                                                bool exclude);
/**
 * Matches the patterns against `elf`. Fragments are never selected. Without a -f pattern, the
 * default is every function of the main executable.
 * @param is_executable True if `elf` is the process's main executable.
 * @param functions The selected indices are appended, in ascending order.
 * @param exact_matches The indices that a -f pattern names literally are appended. May be NULL.
 */
void lg_selection_apply(struct lg_selection *selection, struct lg_elf *elf, bool is_executable,
                        lg_u32_vector *functions, lg_u32_vector *exact_matches);
/* Returns true if some -f pattern is not restricted to the main executable. */
bool lg_selection_can_match_libraries(const struct lg_selection *selection);
/* Disables the default: without a -f pattern, nothing is selected. For options that select
 * functions themselves. */
void lg_selection_disable_default(struct lg_selection *selection);
/* Adds to `functions` each index in `candidates` that no -x pattern matches. The result is
 * sorted. */
void lg_selection_extend(struct lg_selection *selection, struct lg_elf *elf, bool is_executable,
                         const lg_u32_vector *candidates, lg_u32_vector *functions);
/* Returns an error if a -f pattern has not matched yet. The error reports a function that is only
 * inlined in the `count` files of `elf_files`, or else suggests similar names from them. */
[[nodiscard]] struct lg_error *lg_selection_check(const struct lg_selection *selection,
                                                  struct lg_elf *const *elf_files, size_t count);
