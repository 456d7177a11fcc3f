/* SPDX-License-Identifier: BSD-2-Clause */
/* Cell values: their representation, and their conversion to strings. */
#pragma once

#include "table.h"

/* The representation of a cell, independent of its unit. */
enum storage : uint8_t {
    STORAGE_STRING,
    STORAGE_BOOL,
    STORAGE_NUMBER,
    STORAGE_CHANGE,
    STORAGE_REAL,
    STORAGE_PATH,
};

enum storage lg_cell_get_storage(enum lg_cell_type type);

static inline const char *lg_cell_get_string(union lg_cell cell)
{
    return cell.string ? cell.string : "";
}

/* Formats a bool or number for the machine-readable formats. Returns "" for a missing value. */
struct lg_short_string lg_cell_format_scalar(enum storage storage, union lg_cell cell);
/* Returns "" if `value` is not finite. */
struct lg_short_string lg_format_real(double value, unsigned decimals);
struct lg_short_string lg_add_prefix(const char *prefix, struct lg_short_string formatted);
