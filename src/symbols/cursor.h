/* SPDX-License-Identifier: BSD-2-Clause */
/* Bounds-checked reading of untrusted bytes. A read past the end returns zeros and sets `failed`,
 * so a parser checks once after a group of reads. */
#pragma once

#include <string.h>

#include "base.h"

struct cursor {
    const uint8_t *bytes;
    uint64_t size;  /* remaining bytes */
    uint64_t vaddr; /* of the next byte, if it is loaded */
    bool failed;
};

#define FAILED_CURSOR ((struct cursor){.failed = true})

static inline struct cursor cursor_seek(struct cursor parent, uint64_t offset)
{
    if (!parent.bytes || offset > parent.size)
        return FAILED_CURSOR;
    return (struct cursor){parent.bytes + offset, parent.size - offset, parent.vaddr + offset,
                           false};
}

static inline struct cursor cursor_slice(struct cursor parent, uint64_t offset, uint64_t size)
{
    struct cursor slice = cursor_seek(parent, offset);
    if (slice.failed || size > slice.size)
        return FAILED_CURSOR;
    slice.size = size;
    return slice;
}

/* Advances `cursor` by `size` bytes, and returns a cursor over those bytes. */
static inline struct cursor cursor_consume(struct cursor *cursor, uint64_t size)
{
    struct cursor slice = cursor_slice(*cursor, 0, size);
    *cursor = cursor_seek(*cursor, size);
    return slice;
}

static inline bool cursor_read(struct cursor *cursor, void *value, size_t size)
{
    struct cursor slice = cursor_consume(cursor, size);
    if (slice.bytes)
        memcpy(value, slice.bytes, size);
    else
        memset(value, 0, size);
    return slice.bytes;
}

#define CURSOR_READ(cursor, type)                                                                  \
    ({                                                                                             \
        type cursor_value;                                                                         \
        cursor_read(cursor, &cursor_value, sizeof(cursor_value));                                  \
        cursor_value;                                                                              \
    })
/* The item at `index` of `table`; zero if `index` is out of bounds. */
#define CURSOR_GET_ITEM(table, type, index)                                                        \
    ({                                                                                             \
        struct cursor cursor_item = cursor_seek(table, (uint64_t)(index) * sizeof(type));          \
        CURSOR_READ(&cursor_item, type);                                                           \
    })

static inline uint64_t cursor_read_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = CURSOR_READ(cursor, uint8_t);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    *cursor = FAILED_CURSOR;
    return 0;
}

static inline uint64_t cursor_read_uleb128(struct cursor *cursor)
{
    return cursor_read_leb128(cursor, false);
}

/* Returns the string at `offset`, or "" if that is out of bounds. An unterminated string ends at
 * the zero byte that follows every file's contents. */
static inline const char *cursor_get_string(struct cursor table, uint64_t offset)
{
    return table.bytes && offset < table.size ? (const char *)table.bytes + offset : "";
}
