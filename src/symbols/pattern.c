/* SPDX-License-Identifier: BSD-2-Clause */
#include "pattern.h"

#include <fnmatch.h>
#include <stdlib.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
static constexpr size_t MIN_SUBSTRING_LENGTH = 4;

/* Words that a demangler can output although they do not occur in the mangled symbol. */
static const char generated_words[] =
    "allocator basic_string char_traits basic_istream basic_ostream basic_iostream operator delete "
    "unsigned short long double __float boolean void wchar_t __int decimal half _Float bfloat byte "
    "_Complex _Imaginary __vector decltype nullptr auto volatile restrict noexcept throw sizeof "
    "transaction_safe alignof typeid static_cast dynamic_cast const_cast reinterpret_cast co_await "
    "anonymous namespace lambda unnamed parm this default literal true false virtual thunk return "
    "covariant guard variable initializer wrapper function clone reference temporary hidden alias "
    "global constructors destructors keyed construction vtable typeinfo template parameter object "
    "java resource Class class module requires friend typename closure shim unsafe extern usize "
    "isize";

/* Returns a substring of every mangled symbol that can match `glob`, or NULL. Filtering by it
 * avoids demangling nearly all symbols of a large library. */
static char *find_required_substring(const char *glob)
{
    char *required_substring = nullptr;
    size_t max_length = MIN_SUBSTRING_LENGTH - 1;
    for (const char *position = glob; *position && *position != '[';) {
        size_t length = strspn(position, LETTERS);
        if (length > max_length &&
            !memmem(generated_words, sizeof(generated_words), position, length)) {
            free(required_substring);
            required_substring = lg_format_string("%.*s", (int)length, position);
            max_length = length;
        }
        position += LG_MAX(length, 1);
    }
    return required_substring;
}

/* Returns the colon of OBJECT:GLOB, or NULL. Names contain single colons too, as in f[abi:cxx11]
 * and {shim:vtable}, but only inside brackets. */
static const char *find_object_end(const char *string)
{
    bool in_brackets = false;
    for (const char *position = string; *position && !strchr("(<{", *position); position++) {
        if (*position == '[' || *position == ']')
            in_brackets = *position == '[';
        else if (*position == ':' && !in_brackets)
            return position[1] == ':' ? nullptr : position;
    }
    return nullptr;
}

static uint64_t parse_address(const char *glob)
{
    if (strncmp(glob, "0x", 2) != 0)
        return 0;
    char *end;
    uint64_t vaddr = strtoull(glob, &end, 16);
    return *end ? 0 : vaddr;
}

struct lg_error *lg_pattern_parse(const char *string, struct lg_pattern *pattern)
{
    const char *colon = find_object_end(string), *glob = colon ? colon + 1 : string;
    if (!glob[0] || colon == string)
        return lg_error_set_hint(lg_error_create_usage("the pattern '%s' names no %s", string,
                                                       glob[0] ? "object" : "function"),
                                 "write GLOB or OBJECT:GLOB, as in 'parse_*' or 'libz*:*'");
    *pattern = (struct lg_pattern){
        .string = lg_copy_string(string),
        .required_substring = find_required_substring(glob),
        .vaddr = parse_address(glob),
        .has_wildcard = strpbrk(glob, "*?[\\"),
        .detail = strchr(glob, ' ')     ? LG_DETAIL_RETURN_TYPE
                  : strpbrk(glob, "()") ? LG_DETAIL_PARAMETERS
                                        : LG_DETAIL_NAME,
    };
    pattern->glob = pattern->string + (glob - string);
    if (colon)
        pattern->object = lg_format_string("%.*s", (int)(colon - string), string);
    else if (strcmp(glob, "*") == 0 || strncmp(glob, "0x", 2) == 0)
        pattern->object = lg_copy_string("exe");
    return nullptr;
}

void lg_pattern_clear(struct lg_pattern *pattern)
{
    free(pattern->string);
    free(pattern->object);
    free(pattern->required_substring);
}

bool lg_pattern_matches_object(const struct lg_pattern *pattern, const struct lg_elf *elf,
                               bool is_executable)
{
    if (!pattern->object)
        return true;
    if (strcmp(pattern->object, "exe") == 0)
        return is_executable;
    const char *name = basename(elf->path), *soname = elf->image.soname;
    return strcmp(pattern->object, name) == 0 || fnmatch(pattern->object, name, 0) == 0 ||
           (soname[0] && fnmatch(pattern->object, soname, 0) == 0);
}

enum lg_match lg_pattern_match(const struct lg_pattern *pattern,
                               const struct lg_name_variants *variants)
{
    enum lg_match match = LG_MATCH_NONE;
    for (uint32_t i = 0; i < variants->count; i++) {
        const struct lg_name_variant *variant = &variants->items[i];
        if (variant->detail > pattern->detail)
            continue;
        if (strcmp(pattern->glob, variant->string) == 0)
            return LG_MATCH_EXACT;
        if (!match && pattern->has_wildcard && fnmatch(pattern->glob, variant->string, 0) == 0)
            match = LG_MATCH_GLOB;
    }
    return match;
}
