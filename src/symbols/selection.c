/* SPDX-License-Identifier: BSD-2-Clause */
/* The list of patterns, and how it is applied to one file. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "d_demangle.h"
#include "pattern.h"

static constexpr size_t MAX_LIST_BYTES = (size_t)64 << 20;
static constexpr uint32_t MAX_PATTERNS = 1000000;
static constexpr size_t MAX_PATTERN_BYTES = 65536;
/* Above this many patterns, demangling a symbol is cheaper than testing each required_substring. */
static constexpr uint32_t MAX_PREFILTER_PATTERNS = 32;

struct lg_selection {
    LG_VECTOR(struct lg_pattern) patterns;
    struct lg_hash_index by_glob;
    uint32_t added_count; /* including duplicates */
    bool has_inclusions;
};

struct match_record {
    uint32_t function, pattern;
    bool is_exact;
};

/* The match state of one pattern in one file. */
struct match_state {
    bool matches_object;
    bool has_exact_match;
};

struct search {
    struct lg_selection *selection;
    const struct lg_elf *elf;
    struct match_state *states;
    lg_u32_vector active;    /* the patterns that can match a name in this file */
    lg_u32_vector wildcards; /* the active ones that by_glob cannot look up */
    enum lg_name_detail detail;
    LG_VECTOR(struct match_record) matches;
};

struct lg_selection *lg_selection_create(void)
{
    return LG_NEW(struct lg_selection, 1);
}

void lg_selection_destroy(struct lg_selection *selection)
{
    if (!selection)
        return;
    LG_FOR_EACH (pattern, &selection->patterns)
        lg_pattern_clear(pattern);
    free(selection->patterns.items);
    lg_hash_index_clear(&selection->by_glob);
    free(selection);
}

/* Duplicates would share a hash, and make insertion into by_glob quadratic. */
static bool is_duplicate(const struct lg_selection *selection, const struct lg_pattern *pattern)
{
    struct lg_hash_lookup lookup =
        lg_hash_index_lookup(&selection->by_glob, lg_hash_string(pattern->glob));
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        const struct lg_pattern *existing = &selection->patterns.items[id];
        if (existing->exclude == pattern->exclude && strcmp(existing->string, pattern->string) == 0)
            return true;
    }
    return false;
}

static struct lg_error *add_pattern(struct lg_selection *selection, const char *string,
                                    bool exclude)
{
    if (strlen(string) > MAX_PATTERN_BYTES)
        return lg_error_set_hint(
            lg_error_create_usage("the pattern '%.40s...' is longer than %s bytes", string,
                                  lg_format_count(MAX_PATTERN_BYTES).chars),
            "write one pattern per line, and shorten a long name with *");
    if (++selection->added_count > MAX_PATTERNS)
        return lg_error_set_hint(lg_error_create_usage("there are more than %s patterns",
                                                       lg_format_count(MAX_PATTERNS).chars),
                                 "combine similar names with *");
    struct lg_pattern pattern;
    LG_TRY(lg_pattern_parse(string, &pattern));
    pattern.exclude = exclude;
    selection->has_inclusions |= !exclude;
    if (is_duplicate(selection, &pattern)) {
        lg_pattern_clear(&pattern);
        return nullptr;
    }
    lg_hash_index_add(&selection->by_glob, lg_hash_string(pattern.glob),
                      LG_PUSH(&selection->patterns, pattern));
    return nullptr;
}

static char *trim_whitespace(char *line)
{
    size_t length = strlen(line);
    while (length && isspace((uint8_t)line[length - 1]))
        line[--length] = '\0';
    return line + strspn(line, " \t");
}

/* Stops at MAX_LIST_BYTES, because the file may be an unbounded pipe. */
static char *read_list(FILE *file, size_t *size)
{
    char *string = nullptr;
    size_t capacity = MAX_LIST_BYTES >> 14;
    do {
        capacity *= 2;
        string = lg_reallocate(string, capacity + 1, 1);
        *size += fread(string + *size, 1, capacity - *size, file);
    } while (*size == capacity && capacity < MAX_LIST_BYTES);
    string[*size] = '\0';
    return string;
}

static struct lg_error *add_list(struct lg_selection *selection, const char *path, bool exclude)
{
    LG_AUTO_FCLOSE FILE *file = fopen(path, "re");
    size_t size = 0;
    LG_AUTO_FREE char *string = file ? read_list(file, &size) : nullptr;
    if (!file || ferror(file))
        return lg_error_set_hint(
            lg_error_create_usage("cannot read the patterns in %s: %s", path, strerror(errno)),
            "after @, name a text file with one pattern per line");
    if (size == MAX_LIST_BYTES || strlen(string) != size)
        return lg_error_set_hint(lg_error_create_usage("%s is not a list of patterns", path),
                                 "save it as UTF-8 text of under 64 MB, with one pattern per line");
    uint32_t initial_count = selection->added_count;
    char *rest = string + (strncmp(string, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    while (rest) {
        char *line = trim_whitespace(strsep(&rest, "\r\n"));
        if (line[0] && line[0] != '#')
            LG_TRY(add_pattern(selection, line, exclude));
    }
    if (!exclude && selection->added_count == initial_count)
        return lg_error_set_hint(lg_error_create_usage("%s holds no patterns", path),
                                 "write one pattern per line");
    return nullptr;
}

struct lg_error *lg_selection_add(struct lg_selection *selection, const char *pattern, bool exclude)
{
    return pattern[0] == '@' ? add_list(selection, pattern + 1, exclude)
                             : add_pattern(selection, pattern, exclude);
}

static void add_match(struct search *search, uint32_t function, uint32_t pattern,
                      enum lg_match match)
{
    if (!match || search->elf->functions.items[function].flags & LG_ELF_FUNCTION_FRAGMENT)
        return;
    LG_PUSH(&search->matches, (struct match_record){function, pattern, match == LG_MATCH_EXACT});
    search->states[pattern].has_exact_match |= match == LG_MATCH_EXACT;
}

/* The OBJECT of a pattern may also be the source file of a static function. */
static bool is_in_scope(const struct search *search, uint32_t id,
                        const struct lg_code_symbol *symbol)
{
    const char *object = search->selection->patterns.items[id].object;
    return search->states[id].matches_object ||
           (symbol->source_file && strcmp(object, basename(symbol->source_file)) == 0);
}

/* D symbols encode keywords and string arguments, so a required substring cannot reject one. */
static bool may_contain(const struct lg_code_symbol *symbol, const char *substring)
{
    return !substring || lg_symbol_is_d(symbol->name) || strstr(symbol->name, substring);
}

static bool may_match(const struct search *search, const struct lg_code_symbol *symbol)
{
    if (search->active.count > MAX_PREFILTER_PATTERNS)
        return true;
    LG_FOR_EACH (id, &search->active) {
        const char *required_substring = search->selection->patterns.items[*id].required_substring;
        if (is_in_scope(search, *id, symbol) && may_contain(symbol, required_substring))
            return true;
    }
    return false;
}

static void match_symbol(struct search *search, const struct lg_code_symbol *symbol)
{
    const struct lg_pattern *patterns = search->selection->patterns.items;
    bool is_go = search->elf->functions.items[symbol->function_index].flags & LG_ELF_FUNCTION_GO;
    AUTO_NAME_VARIANTS variants = lg_get_name_variants(symbol->name, is_go, search->detail);
    for (uint32_t i = 0; i < variants.count; i++) {
        struct lg_hash_lookup lookup = lg_hash_index_lookup(
            &search->selection->by_glob, lg_hash_string(variants.items[i].string));
        for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;)
            if (!patterns[id].has_wildcard && is_in_scope(search, id, symbol))
                add_match(search, symbol->function_index, id,
                          lg_pattern_match(&patterns[id], &variants));
    }
    LG_FOR_EACH (id, &search->wildcards) {
        const char *required_substring = patterns[*id].required_substring;
        if (is_in_scope(search, *id, symbol) && may_contain(symbol, required_substring))
            add_match(search, symbol->function_index, *id,
                      lg_pattern_match(&patterns[*id], &variants));
    }
}

static void match_unnamed_functions(struct search *search, uint32_t id)
{
    for (uint32_t i = 0; i < search->elf->functions.count; i++) {
        if (search->elf->functions.items[i].symbol)
            continue;
        LG_AUTO_FREE char *name = lg_elf_function_format_name(&search->elf->functions.items[i]);
        struct lg_name_variants variants = {.items[0].string = name, .count = 1};
        add_match(search, i, id,
                  lg_pattern_match(&search->selection->patterns.items[id], &variants));
    }
}

/* Evaluates a pattern that needs no symbol names, or else adds it to search->active. */
static void prepare_pattern(struct search *search, uint32_t id, bool is_executable)
{
    const struct lg_pattern *pattern = &search->selection->patterns.items[id];
    const struct lg_image *image = &search->elf->image;
    bool matches_object = lg_pattern_matches_object(pattern, search->elf, is_executable);
    search->states[id].matches_object = matches_object;
    if (matches_object && pattern->vaddr) {
        uint32_t function = lg_image_find_function(image, pattern->vaddr);
        if (function != LG_NONE && image->functions[function].vaddr == pattern->vaddr)
            add_match(search, function, id, LG_MATCH_EXACT);
    } else if (matches_object && strcmp(pattern->glob, "*") == 0) {
        /* In a library, only functions that have a symbol match. */
        for (uint32_t i = 0; i < image->function_count; i++)
            if (is_executable || image->functions[i].symbol)
                add_match(search, i, id, LG_MATCH_GLOB);
    } else if (matches_object && strncmp(pattern->glob, "0x", 2) == 0) {
        match_unnamed_functions(search, id);
    } else if (matches_object || (image->has_symtab && strchr(pattern->object, '.'))) {
        LG_PUSH(&search->active, id);
        if (pattern->has_wildcard)
            LG_PUSH(&search->wildcards, id);
        search->detail = LG_MAX(search->detail, pattern->detail);
    }
}

enum selection_flag : uint8_t {
    INCLUDED = 1,
    EXCLUDED = 2
};

/* Returns the selection_flag bits of each function, in an array that the caller frees. */
static uint8_t *collect_matches(struct search *search, lg_u32_vector *exact_matches)
{
    uint8_t *flags = LG_NEW(uint8_t, search->elf->image.function_count);
    LG_FOR_EACH (match, &search->matches) {
        /* The * in f(char*) or main.(*T).f is literal if the pattern has an exact match. */
        if (!match->is_exact && search->states[match->pattern].has_exact_match)
            continue;
        struct lg_pattern *pattern = &search->selection->patterns.items[match->pattern];
        pattern->matched = true;
        flags[match->function] |= pattern->exclude ? EXCLUDED : INCLUDED;
        if (exact_matches && !pattern->exclude && (match->is_exact || !pattern->has_wildcard))
            LG_PUSH(exact_matches, match->function);
    }
    return flags;
}

static uint8_t *match_functions(struct lg_selection *selection, struct lg_elf *elf,
                                bool is_executable, lg_u32_vector *exact_matches)
{
    LG_AUTO_FREE struct match_state *states = LG_NEW(struct match_state, selection->patterns.count);
    struct search search = {.selection = selection, .elf = elf, .states = states};
    for (uint32_t id = 0; id < selection->patterns.count; id++)
        prepare_pattern(&search, id, is_executable);
    LG_FOR_EACH (symbol, &elf->symbols)
        if (may_match(&search, symbol))
            match_symbol(&search, symbol);
    uint8_t *flags = collect_matches(&search, exact_matches);
    free(search.active.items);
    free(search.wildcards.items);
    free(search.matches.items);
    return flags;
}

void lg_selection_apply(struct lg_selection *selection, struct lg_elf *elf, bool is_executable,
                        lg_u32_vector *functions, lg_u32_vector *exact_matches)
{
    if (!selection->has_inclusions && !is_executable)
        return;
    LG_AUTO_FREE uint8_t *flags = match_functions(selection, elf, is_executable, exact_matches);
    for (uint32_t i = 0; i < elf->image.function_count; i++)
        if ((flags[i] | (selection->has_inclusions ? 0 : INCLUDED)) == INCLUDED &&
            !(elf->image.functions[i].flags & LG_ELF_FUNCTION_FRAGMENT))
            LG_PUSH(functions, i);
}

void lg_selection_disable_default(struct lg_selection *selection)
{
    selection->has_inclusions = true;
}

void lg_selection_extend(struct lg_selection *selection, struct lg_elf *elf, bool is_executable,
                         const lg_u32_vector *candidates, lg_u32_vector *functions)
{
    LG_AUTO_FREE uint8_t *flags = match_functions(selection, elf, is_executable, nullptr);
    LG_AUTO_FREE bool *is_selected = LG_NEW(bool, elf->image.function_count);
    LG_FOR_EACH (function, functions)
        is_selected[*function] = true;
    LG_FOR_EACH (function, candidates)
        is_selected[*function] |= !(flags[*function] & EXCLUDED);
    functions->count = 0;
    for (uint32_t i = 0; i < elf->image.function_count; i++)
        if (is_selected[i])
            LG_PUSH(functions, i);
}

bool lg_selection_can_match_libraries(const struct lg_selection *selection)
{
    LG_FOR_EACH (pattern, &selection->patterns)
        if (!pattern->exclude && !(pattern->object && strcmp(pattern->object, "exe") == 0))
            return true;
    return false;
}

struct lg_error *lg_selection_check(const struct lg_selection *selection,
                                    struct lg_elf *const *elf_files, size_t count)
{
    LG_FOR_EACH (pattern, &selection->patterns)
        if (!pattern->exclude && !pattern->matched)
            return lg_pattern_diagnose(pattern, elf_files, count);
    return nullptr;
}
