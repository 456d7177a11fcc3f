/* SPDX-License-Identifier: BSD-2-Clause */
#include "cell.h"

#include <math.h>
#include <string.h>

enum storage lg_cell_get_storage(enum lg_cell_type type)
{
    switch (type) {
    case LG_CELL_STRING:
        return STORAGE_STRING;
    case LG_CELL_BOOL:
        return STORAGE_BOOL;
    case LG_CELL_REAL:
    case LG_CELL_PERCENT:
    case LG_CELL_TIME_PERCENT:
    case LG_CELL_PERCENT_CHANGE:
        return STORAGE_REAL;
    case LG_CELL_COUNT_CHANGE:
    case LG_CELL_DURATION_CHANGE:
    case LG_CELL_BYTES_CHANGE:
    case LG_CELL_ENERGY_CHANGE:
        return STORAGE_CHANGE;
    case LG_CELL_PATH:
    case LG_CELL_CALLER_PATH:
        return STORAGE_PATH;
    default:
        return STORAGE_NUMBER;
    }
}

struct lg_short_string lg_add_prefix(const char *prefix, struct lg_short_string formatted)
{
    struct lg_short_string result = {};
    size_t length = strlen(prefix);
    memcpy(mempcpy(result.chars, prefix, length), formatted.chars,
           sizeof(result.chars) - length - 1);
    return result;
}

struct lg_short_string lg_format_real(double value, unsigned decimals)
{
    if (!isfinite(value))
        return (struct lg_short_string){""};
    double scaled = fabs(value);
    for (unsigned i = 0; i < decimals; i++)
        scaled *= 10;
    uint64_t rounded = (uint64_t)fmin(scaled + 0.5, 0x1p63);
    return lg_add_prefix(value < 0 && rounded ? "-" : "", lg_format_decimal(rounded, decimals));
}

struct lg_short_string lg_cell_format_scalar(enum storage storage, union lg_cell cell)
{
    if (storage == STORAGE_BOOL)
        return cell.number ? (struct lg_short_string){"true"} : (struct lg_short_string){"false"};
    if (storage == STORAGE_REAL)
        return lg_format_real(cell.real, 4);
    if (storage == STORAGE_CHANGE && cell.change < 0)
        return lg_add_prefix("-", lg_format_decimal(-cell.number, 0));
    return lg_format_decimal(cell.number, 0);
}
