/* SPDX-License-Identifier: BSD-2-Clause */
/* One -f or -x pattern, and the name variants of a symbol that it is matched against. */
#pragma once

#include "demangle.h"
#include "internal.h"

struct lg_pattern {
    char *string;             /* the original argument */
    char *object;             /* NULL for all */
    const char *glob;         /* points into `string` */
    char *required_substring; /* of every matching mangled symbol, or NULL */
    uint64_t vaddr;           /* if it is an address, else 0 */
    enum lg_name_detail detail;
    bool has_wildcard;
    bool exclude;
    bool matched;
};

[[nodiscard]] struct lg_error *lg_pattern_parse(const char *string, struct lg_pattern *pattern);
void lg_pattern_clear(struct lg_pattern *pattern);
bool lg_pattern_matches_object(const struct lg_pattern *pattern, const struct lg_elf *elf,
                               bool is_executable);

struct lg_name_variant {
    char *string;
    enum lg_name_detail detail;
};

struct lg_name_variants {
    struct lg_name_variant items[10]; /* the symbol itself comes first */
    uint32_t count;
    const char *plain; /* demangled, without parameters or suffixes */
};

/* Returns the variants of `symbol` up to `detail`; free them with lg_name_variants_clear. With
 * `is_go`, clone suffixes and mangling do not apply. */
struct lg_name_variants lg_get_name_variants(const char *symbol, bool is_go,
                                             enum lg_name_detail detail);
void lg_name_variants_clear(struct lg_name_variants *variants);
#define AUTO_NAME_VARIANTS LG_CLEANUP(lg_name_variants_clear) struct lg_name_variants

enum lg_match : uint8_t {
    LG_MATCH_NONE,
    LG_MATCH_GLOB,
    LG_MATCH_EXACT,
};

enum lg_match lg_pattern_match(const struct lg_pattern *pattern,
                               const struct lg_name_variants *variants);

/* Returns the error for a pattern that matched nothing in `elf_files`, with the most likely
 * cause. */
LG_NEW_ERROR struct lg_error *lg_pattern_diagnose(const struct lg_pattern *pattern,
                                                  struct lg_elf *const *elf_files, size_t count);
