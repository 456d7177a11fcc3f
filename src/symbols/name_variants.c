/* SPDX-License-Identifier: BSD-2-Clause */
/* The name variants of a symbol: mangled or demangled, at each level of detail. */
#include <stdlib.h>

#include "d_demangle.h"
#include "pattern.h"
#include "symbol_suffix.h"

/* Takes ownership of `string`, which may be NULL or a duplicate. Returns the stored copy. */
static const char *add_variant(struct lg_name_variants *variants, char *string,
                               enum lg_name_detail detail)
{
    for (uint32_t i = 0; string && i < variants->count; i++) {
        if (strcmp(variants->items[i].string, string) == 0) {
            free(string);
            variants->items[i].detail = LG_MIN(variants->items[i].detail, detail);
            return variants->items[i].string;
        }
    }
    if (string)
        variants->items[variants->count++] = (struct lg_name_variant){string, detail};
    return string;
}

static char *copy_prefix(const char *string, size_t length)
{
    return memcpy(lg_allocate(length + 1, 1), string, length);
}

static char *strip_abi_tags(const char *name)
{
    char *copy = lg_copy_string(name);
    for (char *tag = copy, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    return copy;
}

/* Returns the length of "operator" at `position`, including operator characters that resemble angle
 * brackets; or 0. In "operator==<int>" and "operator< <int>", the last < opens the template
 * arguments. */
static size_t get_operator_length(const char *name, const char *position)
{
    size_t length = strlen("operator");
    if (strncmp(position, "operator", length) != 0 ||
        (position > name && position[-1] != ':' && position[-1] != ' '))
        return 0;
    length += strspn(position + length, "<");
    return length + strspn(position + length, ">=-");
}

/* Converts "pool<int>::get<char>" to "pool::get". Returns NULL if `name` has no balanced template
 * argument list. */
static char *strip_template_arguments(const char *name)
{
    if (name[0] == '<' || !strchr(name, '<'))
        return nullptr;
    LG_AUTO_FREE char *copy = lg_copy_string(name);
    size_t length = 0, depth = 0;
    for (const char *position = name; *position; position++) {
        size_t operator_length = depth ? 0 : get_operator_length(name, position);
        if (operator_length) {
            memcpy(copy + length, position, operator_length);
            length += operator_length;
            position += operator_length - 1 +
                        (position[operator_length] == ' ' && position[operator_length + 1] == '<');
        } else if (*position == '<') {
            /* Rust writes f::<T>. */
            if (!depth++ && length > 2 && copy[length - 1] == ':')
                length -= 2;
        } else if (*position == '>' && depth) {
            depth -= position[-1] != '-';
        } else if (!depth) {
            copy[length++] = *position;
        }
    }
    copy[length] = '\0';
    return depth ? nullptr : LG_MOVE(copy);
}

/* Turns "pool!(int).pool.get!(char).get" into "pool.get". D repeats a template's name for its
 * eponymous member. The parameters of enclosing functions are removed too. */
static char *strip_d_arguments(const char *name)
{
    char *copy = lg_copy_string(name);
    size_t length = 0, identifier_start = 0;
    for (const char *position = name; *position;) {
        if (*position != '(' && strncmp(position, "!(", 2) != 0) {
            identifier_start = *position == '.' ? length + 1 : identifier_start;
            copy[length++] = *position++;
            continue;
        }
        bool is_template = *position == '!';
        size_t identifier_length = length - identifier_start;
        position = lg_skip_d_arguments(position + is_template);
        position += strcspn(position, "."); /* qualifiers such as " const" */
        if (is_template && *position &&
            strncmp(position + 1, copy + identifier_start, identifier_length) == 0 &&
            strchr(".(", position[1 + identifier_length]))
            position += 1 + identifier_length;
    }
    copy[length] = '\0';
    return copy;
}

static void add_signatures(struct lg_name_variants *variants, const char *stem,
                           enum lg_name_detail detail)
{
    const char *signature = add_variant(
        variants, lg_demangle_with_detail(stem, LG_DETAIL_PARAMETERS), LG_DETAIL_PARAMETERS);
    if (signature && strrchr(signature, ')')) {
        /* Without qualifiers such as const. */
        LG_AUTO_FREE char *unqualified =
            copy_prefix(signature, (size_t)(strrchr(signature, ')') + 1 - signature));
        add_variant(variants, strip_abi_tags(unqualified), LG_DETAIL_PARAMETERS);
    }
    if (detail == LG_DETAIL_RETURN_TYPE)
        add_variant(variants, lg_demangle_with_detail(stem, detail), detail);
}

struct lg_name_variants lg_get_name_variants(const char *symbol, bool is_go,
                                             enum lg_name_detail detail)
{
    struct lg_name_variants variants = {};
    variants.plain = add_variant(&variants, lg_copy_string(symbol), LG_DETAIL_NAME);
    if (is_go) {
        /* .symtab marks the older calling convention with .abi0; the pclntab does not. */
        const char *suffix = strrchr(symbol, '.');
        if (suffix && strcmp(suffix, ".abi0") == 0)
            add_variant(&variants, copy_prefix(symbol, (size_t)(suffix - symbol)), LG_DETAIL_NAME);
        return variants;
    }
    size_t stem_length = lg_symbol_get_stem_length(symbol);
    const char *stem = symbol;
    if (symbol[stem_length]) {
        stem = variants.plain =
            add_variant(&variants, copy_prefix(symbol, stem_length), LG_DETAIL_NAME);
        /* The displayed name, which selects only this clone. */
        add_variant(&variants, lg_demangle_with_detail(symbol, LG_DETAIL_RETURN_TYPE),
                    symbol[1] == 'Z' || lg_symbol_is_d(symbol) ? LG_DETAIL_RETURN_TYPE
                                                               : LG_DETAIL_NAME);
    }
    const char *name =
        add_variant(&variants, lg_demangle_with_detail(stem, LG_DETAIL_NAME), LG_DETAIL_NAME);
    if (!name)
        return variants;
    variants.plain = add_variant(&variants, strip_abi_tags(name), LG_DETAIL_NAME);
    add_variant(&variants,
                lg_symbol_is_d(symbol) ? strip_d_arguments(name)
                                       : strip_template_arguments(variants.plain),
                LG_DETAIL_NAME);
    if (detail > LG_DETAIL_NAME)
        add_signatures(&variants, stem, detail);
    return variants;
}

void lg_name_variants_clear(struct lg_name_variants *variants)
{
    for (uint32_t i = 0; i < variants->count; i++)
        free(variants->items[i].string);
}

void lg_elf_get_plain_names(const struct lg_elf *elf, struct lg_string_pool *names)
{
    LG_FOR_EACH (symbol, &elf->symbols) {
        uint32_t flags = elf->functions.items[symbol->function_index].flags;
        if (flags & LG_ELF_FUNCTION_FRAGMENT)
            continue;
        AUTO_NAME_VARIANTS variants =
            lg_get_name_variants(symbol->name, flags & LG_ELF_FUNCTION_GO, LG_DETAIL_NAME);
        lg_string_pool_intern_id(names, variants.plain);
    }
}
