/* SPDX-License-Identifier: BSD-2-Clause */
#include "base.h"

#include <string.h>

static bool is_printable(uint32_t code_point)
{
    bool is_control = code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
    bool is_layout_control = (code_point >= 0x2028 && code_point <= 0x202e) ||
                             (code_point >= 0x2066 && code_point <= 0x2069);
    bool is_noncharacter = (code_point >= 0xd800 && code_point < 0xe000) || code_point == 0xfffe ||
                           code_point == 0xffff;
    return !is_control && !is_layout_control && !is_noncharacter && code_point <= 0x10ffff;
}

/* Returns the length in bytes of the printable UTF-8 character at `bytes`, or 0. mbrtowc is not
 * used because it depends on the locale, and stored names must not. */
static size_t get_printable_length(const unsigned char *bytes)
{
    static constexpr uint32_t min_code_points[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return is_printable(bytes[0]);
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4)
        return 0;
    uint32_t code_point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code_point = code_point << 6 | (bytes[i] & 0x3fU);
    }
    return code_point >= min_code_points[length] && is_printable(code_point) ? length : 0;
}

char *lg_escape_unprintable(const char *string)
{
    char *result = lg_reallocate(nullptr, strlen(string) + 1, sizeof("\\xNN") - 1);
    char *out = result;
    for (const unsigned char *in = (const unsigned char *)string; *in;) {
        size_t length = get_printable_length(in);
        if (length)
            out = mempcpy(out, in, length);
        else
            out += sprintf(out, "\\x%02x", *in);
        in += LG_MAX(length, 1);
    }
    *out = '\0';
    return result;
}
