/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads source files whose paths come from an untrusted binary or profile. Part of `target`. */
#pragma once

#include "base.h"

/* A zero-initialized lg_source is empty. It owns all its fields. */
struct lg_source {
    char *path;
    struct lg_error *error; /* why the file could not be read, or NULL */
    char *contents;
    LG_VECTOR(char *) lines; /* pointers into `contents`; not sanitized by lg_escape_unprintable */
};

/* Reads `path` with the invoking user's UID and primary GID, and sets `lines` or `error`. Does
 * nothing if `source` already holds `path`. */
void lg_source_load(struct lg_source *source, const char *path);
void lg_source_clear(struct lg_source *source);

/* Returns the `length` bytes at `line` as a terminal would display them: tabs are expanded, and
 * escape sequences and everything up to the last carriage return are removed. Other control
 * characters remain, for lg_escape_unprintable. The caller frees the result. */
LG_RETURNS_OWNED char *lg_normalize_line(const char *line, size_t length);
