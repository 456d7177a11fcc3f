/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdarg.h>

__attribute__((format(printf, 1, 0), returns_nonnull)) char *lg_format_va_list(const char *format,
                                                                               va_list arguments);

/* Formats the calling function's variadic arguments into a new string. */
#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = lg_format_va_list(format, arguments);                                    \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })
