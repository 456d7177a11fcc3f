/* SPDX-License-Identifier: BSD-2-Clause */
#include "symbol_suffix.h"

#include <string.h>

/* Legacy Rust symbols encode "::" in a type as two dots, which do not start a suffix. */
static const char *find_single_dot(const char *string)
{
    while ((string = strchr(string, '.')) && string[1] == '.')
        string += strspn(string, ".");
    return string;
}

static bool is_suffix(const char *dot, const char *suffix)
{
    size_t length = strlen(suffix);
    return strncmp(dot + 1, suffix, length) == 0 && (!dot[length + 1] || dot[length + 1] == '.');
}

size_t lg_symbol_get_stem_length(const char *symbol)
{
    static const char *const suffixes[] = {
        "isra",       "constprop", "part",   "cold",        "lto_priv",
        "localalias", "llvm",      "__uniq", "specialized",
    };
    for (const char *dot = symbol; (dot = find_single_dot(dot)); dot++) {
        bool found = dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
        for (size_t i = 0; !found && i < LG_ARRAY_SIZE(suffixes); i++)
            found = is_suffix(dot, suffixes[i]);
        if (found)
            return (size_t)(dot - symbol);
    }
    return strlen(symbol);
}

bool lg_symbol_is_cold(const char *symbol)
{
    for (const char *dot = symbol; (dot = find_single_dot(dot)); dot++)
        if (is_suffix(dot, "cold"))
            return true;
    return false;
}
