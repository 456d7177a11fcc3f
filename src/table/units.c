/* SPDX-License-Identifier: BSD-2-Clause */
/* Formats costs in any unit, with an accuracy prefix. */
#include "cell.h"

/* Formats `amount` to three significant digits. `unit` is a NULL-terminated list of unit names,
 * each `base` times the previous one. */
static struct lg_short_string format_scaled(uint64_t amount, double base, const char *const *unit)
{
    double value = (double)amount;
    bool is_unscaled = true;
    for (; value >= 999.5 && unit[1]; unit++, is_unscaled = false)
        value /= base;
    struct lg_short_string formatted;
    snprintf(formatted.chars, sizeof(formatted.chars), "%.*f %s",
             is_unscaled ? 0 : (value < 99.95) + (value < 9.995), value, *unit);
    return formatted;
}

static struct lg_short_string format_bytes(uint64_t bytes)
{
    return format_scaled(bytes, 1024,
                         (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", nullptr});
}

static struct lg_short_string format_energy(uint64_t microjoules)
{
    return format_scaled(microjoules, 1000,
                         (const char *const[]){"uJ", "mJ", "J", "kJ", "MJ", nullptr});
}

const struct lg_unit_info lg_units[LG_UNIT_COUNT] = {
    [LG_UNIT_CALLS] = {"count", LG_CELL_CALLS, LG_CELL_COUNT_CHANGE, lg_format_count},
    [LG_UNIT_NS] = {"nanoseconds", LG_CELL_TIME, LG_CELL_DURATION_CHANGE, lg_format_duration},
    [LG_UNIT_EVENTS] = {"count", LG_CELL_EVENTS, LG_CELL_COUNT_CHANGE, lg_format_count},
    [LG_UNIT_BYTES] = {"bytes", LG_CELL_BYTES, LG_CELL_BYTES_CHANGE, format_bytes},
    [LG_UNIT_MICROJOULES] = {"microjoules", LG_CELL_ENERGY, LG_CELL_ENERGY_CHANGE, format_energy},
    [LG_UNIT_SAMPLES] = {"count", LG_CELL_COUNT, LG_CELL_COUNT_CHANGE, lg_format_count},
};

struct lg_short_string lg_format_calls(uint64_t calls, uint32_t flags)
{
    if (flags & LG_FUNCTION_SKIPPED && !calls)
        return (struct lg_short_string){"skipped"};
    if (flags & LG_FUNCTION_SAMPLED && !calls)
        return (struct lg_short_string){""};
    return lg_add_prefix(lg_is_count_exact(flags) ? "" : ">=", lg_format_count(calls));
}

struct lg_short_string lg_format_time(uint64_t ns, uint32_t flags)
{
    if (flags & LG_FUNCTION_SAMPLED && !ns)
        return (struct lg_short_string){""};
    if (!lg_is_timed(flags) && !ns)
        return (struct lg_short_string){"untimed"};
    const char *prefix = lg_is_time_exact(flags) ? "~" : ">=";
    return lg_add_prefix(lg_is_time_accurate(flags) ? "" : prefix, lg_format_duration(ns));
}

struct lg_short_string lg_format_cost(enum lg_unit unit, uint64_t cost, uint32_t flags)
{
    if (unit == LG_UNIT_CALLS)
        return lg_format_calls(cost, flags);
    if (unit == LG_UNIT_NS)
        return lg_format_time(cost, flags);
    if (unit == LG_UNIT_SAMPLES)
        return lg_format_count(cost);
    if (!lg_is_timed(flags) && !cost)
        return (struct lg_short_string){""};
    const char *prefix = unit == LG_UNIT_MICROJOULES ? "~" : lg_is_time_exact(flags) ? "" : ">=";
    return lg_add_prefix(prefix, lg_units[unit].format(cost));
}
