/* SPDX-License-Identifier: BSD-2-Clause */
#include "base.h"

#include <string.h>
#include <time.h>

struct lg_short_string lg_format_decimal(uint64_t scaled_value, unsigned decimals)
{
    char buffer[2 * sizeof(struct lg_short_string)] = {};
    char *first = buffer + sizeof(struct lg_short_string);
    for (unsigned digits = 0; scaled_value || digits <= decimals; digits++, scaled_value /= 10) {
        if (digits && digits == decimals)
            *--first = '.';
        *--first = (char)('0' + scaled_value % 10);
    }
    struct lg_short_string result;
    memcpy(result.chars, first, sizeof(result.chars));
    return result;
}

struct lg_short_string lg_format_duration(uint64_t ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    /* Drop digits until three remain or the unit is seconds. The last one dropped rounds. */
    unsigned dropped_digits = 0, rounding_digit = 0;
    for (; ns + (rounding_digit >= 5) >= 1000 && dropped_digits < 9; dropped_digits++, ns /= 10)
        rounding_digit = (unsigned)(ns % 10);
    unsigned unit = (dropped_digits + 2) / 3;
    struct lg_short_string result =
        lg_format_decimal(ns + (rounding_digit >= 5), unit * 3 - dropped_digits);
    memcpy(strchr(result.chars, 0), units[unit], strlen(units[unit]));
    return result;
}

struct lg_short_string lg_format_count(uint64_t count)
{
    struct lg_short_string digits = lg_format_decimal(count, 0);
    size_t length = strlen(digits.chars);
    struct lg_short_string result = {};
    char *out = result.chars;
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits.chars[i];
    }
    return result;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * LG_NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t lg_get_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t lg_get_unix_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}
