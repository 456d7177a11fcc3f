/* SPDX-License-Identifier: BSD-2-Clause */
/* D symbols. dlang_demangle has no callback interface: it builds the whole name on the heap, with
 * no size limit. rules.mk redirects its allocations to the fixed-size arena here. */
#include "d_demangle.h"

#include <setjmp.h>
#include <string.h>

#include "libiberty_demangle.h"
#include "symbol_suffix.h"

/* dlang_demangle has no recursion limit, and can recurse once for each byte. */
static constexpr size_t MAX_SYMBOL_BYTES = 4096;
static constexpr size_t ARENA_WORDS = (1 << 20) / sizeof(size_t);

/* Each block follows a word that holds its size in bytes. Blocks are never reused. */
struct arena {
    sigjmp_buf on_exhaustion;
    size_t used_words;
    size_t words[ARENA_WORDS];
};

/* libiberty's allocation functions have no context parameter. */
static thread_local struct arena *current_arena;

/* NOLINTBEGIN(misc-use-internal-linkage): libiberty calls these by their assembler names. */
void *lg_d_allocate(size_t size) __asm__("__wrap_xmalloc");
void *lg_d_reallocate(void *block, size_t size) __asm__("__wrap_xrealloc");
void lg_d_free(void *block) __asm__("__wrap_free");
/* NOLINTEND(misc-use-internal-linkage) */

[[gnu::used]] void *lg_d_allocate(size_t size)
{
    struct arena *arena = current_arena;
    size_t word_count = size / sizeof(size_t) + 2;
    if (word_count > ARENA_WORDS - arena->used_words)
        siglongjmp(arena->on_exhaustion, 1);
    size_t *header = &arena->words[arena->used_words];
    arena->used_words += word_count;
    *header = size;
    return header + 1;
}

[[gnu::used]] void *lg_d_reallocate(void *block, size_t size)
{
    void *copy = lg_d_allocate(size);
    return block ? memcpy(copy, block, LG_MIN(((size_t *)block)[-1], size)) : copy;
}

[[gnu::used]] void lg_d_free(void *)
{
}

const char *lg_skip_d_arguments(const char *opening)
{
    const char *position = opening;
    for (size_t depth = 0; *position; position++) {
        /* The demangler escapes no quote or parenthesis inside a literal. */
        if (position[0] == '\'' && position[1] && position[2] == '\'')
            position += 2;
        else if (*position == '"' && strchr(position + 1, '"'))
            position = strchr(position + 1, '"');
        else if (*position == '(')
            depth++;
        else if (*position == ')' && --depth == 0)
            return position + 1;
    }
    return position;
}

/* The length of `name` without its final parameter list and the qualifiers after that. */
static size_t find_parameter_list(const char *name)
{
    for (const char *opening = name; (opening = strchr(opening, '('));) {
        const char *end = lg_skip_d_arguments(opening);
        if (opening > name && opening[-1] != '!' && !strchr(end, '.'))
            return (size_t)(opening - name);
        opening = end;
    }
    return strlen(name);
}

/* The result is in `arena`. Returns nullptr if `symbol` is invalid or the arena is exhausted. */
static const char *demangle_in_arena(struct arena *arena, const char *symbol)
{
    arena->used_words = 0;
    current_arena = arena;
    if (sigsetjmp(arena->on_exhaustion, false))
        return nullptr;
    return dlang_demangle(symbol, DMGL_DLANG);
}

int lg_demangle_d(const char *symbol, int options, demangle_callbackref append, void *output)
{
    /* dlang_demangle rejects the suffix of a clone. */
    size_t stem_length = lg_symbol_get_stem_length(symbol);
    if (stem_length > MAX_SYMBOL_BYTES)
        return false;
    char stem[MAX_SYMBOL_BYTES + 1];
    *(char *)mempcpy(stem, symbol, stem_length) = '\0';
    struct arena arena;
    const char *name = demangle_in_arena(&arena, stem);
    current_arena = nullptr;
    if (!name)
        return false;
    append(name, options & DMGL_PARAMS ? strlen(name) : find_parameter_list(name), output);
    if (symbol[stem_length]) {
        append(" [clone ", strlen(" [clone "), output);
        append(symbol + stem_length, strlen(symbol + stem_length), output);
        append("]", 1, output);
    }
    return true;
}
