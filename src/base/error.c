/* SPDX-License-Identifier: BSD-2-Clause */
#include "base.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "format.h"

static struct lg_error *allocate_error(enum lg_error_kind kind, char *message)
{
    struct lg_error *error = LG_NEW(struct lg_error, 1);
    error->kind = kind;
    error->message = message;
    return error;
}

struct lg_error *lg_error_create(const char *format, ...)
{
    return allocate_error(LG_ERROR_FAILURE, FORMAT_ARGUMENTS(format));
}

struct lg_error *lg_error_create_usage(const char *format, ...)
{
    return allocate_error(LG_ERROR_USAGE, FORMAT_ARGUMENTS(format));
}

struct lg_error *lg_error_create_errno(int errno_value, const char *format, ...)
{
    LG_AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
    struct lg_error *error = lg_error_create("%s: %s", context, strerror(errno_value));
    error->errno_value = errno_value;
    return error;
}

struct lg_error *lg_error_set_hint(struct lg_error *error, const char *format, ...)
{
    char *hint = FORMAT_ARGUMENTS(format);
    free(error->hint);
    error->hint = hint;
    return error;
}

void lg_error_destroy(struct lg_error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->hint);
    free(error);
}
