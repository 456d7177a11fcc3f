/* SPDX-License-Identifier: BSD-2-Clause */
/* Diagnoses a pattern that matched nothing, and suggests similar names. */
#include <ctype.h>
#include <stdlib.h>

#include "dwarf_units.h"
#include "pattern.h"

static constexpr size_t MAX_SUGGESTIONS = 3;
static constexpr size_t MAX_COMPARED_LENGTH = 128;
static constexpr uint32_t INFINITE_DISTANCE = UINT32_MAX;

struct suggestion {
    char *name;
    uint32_t distance;
};

/* Case-insensitive Levenshtein distance. A * in `glob` matches any substring at no cost. */
static uint32_t compute_edit_distance(const char *glob, size_t glob_length, const char *name)
{
    uint32_t row[MAX_COMPARED_LENGTH + 1];
    size_t length = strlen(name);
    if (length > MAX_COMPARED_LENGTH)
        return INFINITE_DISTANCE;
    for (uint32_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < glob_length; i++) {
        uint32_t diagonal = row[0], cost = glob[i] != '*';
        row[0] += cost;
        for (size_t j = 1; j <= length; j++) {
            bool differs = cost && tolower((uint8_t)glob[i]) != tolower((uint8_t)name[j - 1]);
            uint32_t best = LG_MIN(diagonal + differs, LG_MIN(row[j], row[j - 1]) + cost);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

static uint32_t compute_name_distance(const char *glob, const char *name)
{
    /* Ignores the parameter list. The parenthesis in Go's main.(*T).f does not start one. */
    const char *open = strchr(glob, '(');
    size_t length = open && open > glob && open[-1] != '.' ? (size_t)(open - glob) : strlen(glob);
    uint32_t limit = (uint32_t)LG_MIN(length / 3, 3);
    uint32_t distance = length <= MAX_COMPARED_LENGTH ? compute_edit_distance(glob, length, name)
                                                      : INFINITE_DISTANCE;
    if (distance <= limit)
        return distance;
    /* The glob may lack only the name's namespace or prefix. */
    bool is_substring = length >= 3 && memmem(name, strlen(name), glob, length);
    return is_substring ? limit + (uint32_t)(strlen(name) - length) : INFINITE_DISTANCE;
}

static void add_suggestion(struct suggestion *suggestions, const char *name, uint32_t distance)
{
    size_t index = 0;
    for (; index < MAX_SUGGESTIONS && suggestions[index].name &&
           suggestions[index].distance <= distance;
         index++)
        if (strcmp(suggestions[index].name, name) == 0)
            return;
    if (index == MAX_SUGGESTIONS || distance == INFINITE_DISTANCE)
        return;
    free(suggestions[MAX_SUGGESTIONS - 1].name);
    memmove(suggestions + index + 1, suggestions + index,
            (MAX_SUGGESTIONS - 1 - index) * sizeof(*suggestions));
    suggestions[index] = (struct suggestion){lg_copy_string(name), distance};
}

static void suggest_names(struct suggestion *suggestions, const struct lg_pattern *pattern,
                          const struct lg_elf *elf)
{
    LG_CLEANUP(lg_string_pool_clear) struct lg_string_pool names = {};
    lg_elf_get_plain_names(elf, &names);
    LG_FOR_EACH (name, &names.strings) {
        uint32_t distance = compute_name_distance(pattern->glob, *name);
        if (distance == INFINITE_DISTANCE)
            continue;
        LG_AUTO_FREE char *qualified = lg_format_string("%s:%s", basename(elf->path), *name);
        add_suggestion(suggestions, pattern->object ? qualified : *name, distance);
    }
}

static char *format_suggestions(const struct lg_pattern *pattern, struct lg_elf *const *elf_files,
                                size_t count)
{
    struct suggestion suggestions[MAX_SUGGESTIONS] = {};
    for (size_t i = 0; i < count; i++)
        suggest_names(suggestions, pattern, elf_files[i]);
    char *list = nullptr;
    for (size_t i = 0; i < MAX_SUGGESTIONS && suggestions[i].name; i++) {
        LG_AUTO_FREE char *previous = list;
        list = lg_format_string("%s%s'%s'", previous ? previous : "", previous ? " or " : "",
                                suggestions[i].name);
        free(suggestions[i].name);
    }
    return list;
}

static bool is_inlined_in(const struct lg_pattern *pattern, struct lg_elf *elf)
{
    LG_CLEANUP(lg_string_pool_clear) struct lg_string_pool names = {};
    lg_elf_get_inlined_names(elf, &names);
    /* GCC emits no linkage name for a file-local C++ function, only its unqualified name. */
    const char *scope_end = strrchr(pattern->glob, ':');
    LG_FOR_EACH (name, &names.strings) {
        if (scope_end && strcmp(scope_end + 1, *name) == 0)
            return true;
        if (pattern->required_substring && !strstr(*name, pattern->required_substring))
            continue;
        AUTO_NAME_VARIANTS variants = lg_get_name_variants(*name, false, pattern->detail);
        if (lg_pattern_match(pattern, &variants))
            return true;
    }
    return false;
}

static bool matches_fragment(const struct lg_pattern *pattern, const struct lg_elf *elf)
{
    uint32_t function = lg_elf_find_function(elf, pattern->glob);
    return function != LG_NONE && elf->functions.items[function].flags & LG_ELF_FUNCTION_FRAGMENT;
}

static bool is_program(const struct lg_elf *elf)
{
    return !elf->image.soname[0] && elf->image.entry_vaddr;
}

static struct lg_error *diagnose_in_file(const struct lg_pattern *pattern, struct lg_elf *elf)
{
    if (matches_fragment(pattern, elf))
        return lg_error_set_hint(
            lg_error_create_usage("'%s' is entered by a jump, and not called", pattern->string),
            "it is a fragment: select the function that jumps to it");
    LG_FOR_EACH (label, &elf->untyped_labels)
        if (strcmp(*label, pattern->glob) == 0)
            return lg_error_set_hint(
                lg_error_create_usage("'%s' is a label with no type, so it may be data", *label),
                "if it is a function, add `.type %s, @function` to its source", *label);
    /* Unqualified wildcards skip libraries, where they often match unrelated inlined functions. */
    bool targets_file = !pattern->has_wildcard || pattern->object || is_program(elf);
    if (targets_file && is_inlined_in(pattern, elf))
        return lg_error_set_hint(
            lg_error_create_usage("'%s' is inlined wherever %s uses it, so it is never called",
                                  pattern->string, basename(elf->path)),
            "select its callers, or rebuild with it marked noinline");
    return nullptr;
}

struct lg_error *lg_pattern_diagnose(const struct lg_pattern *pattern,
                                     struct lg_elf *const *elf_files, size_t count)
{
    const struct lg_elf *stripped = nullptr;
    bool has_object = !pattern->object;
    for (size_t i = 0; i < count; i++) {
        if (!lg_pattern_matches_object(pattern, elf_files[i], is_program(elf_files[i])))
            continue;
        has_object = true;
        if (!pattern->vaddr)
            LG_TRY(diagnose_in_file(pattern, elf_files[i]));
        if (!elf_files[i]->image.has_symtab && !elf_files[i]->image.is_go && !stripped &&
            (pattern->object || is_program(elf_files[i])))
            stripped = elf_files[i];
    }
    struct lg_error *error = lg_error_create_usage("no function matches '%s'", pattern->string);
    if (pattern->vaddr)
        return lg_error_set_hint(error,
                                 "give the address at which it starts, as `livegrind list` shows");
    LG_AUTO_FREE char *suggestions = pattern->glob[strspn(pattern->glob, "*")]
                                         ? format_suggestions(pattern, elf_files, count)
                                         : nullptr;
    if (suggestions)
        return lg_error_set_hint(error, "did you mean %s?", suggestions);
    if (!has_object)
        return lg_error_set_hint(error, "no mapped file is named '%s'; try '%s*:%s'",
                                 pattern->object, pattern->object, pattern->glob);
    if (stripped)
        return lg_error_set_hint(error,
                                 "%s is stripped: install its debug symbols, or select by address",
                                 basename(stripped->path));
    return lg_error_set_hint(error,
                             "`livegrind list -f '*:*'` shows the functions of every mapped file");
}
