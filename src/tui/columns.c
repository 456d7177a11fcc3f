/* SPDX-License-Identifier: BSD-2-Clause */
#include <ctype.h>
#include <math.h>

#include "screen.h"

static double get_cost(struct lg_tui *, const struct lg_screen_line *line, enum lg_metric metric)
{
    return (double)line->costs[metric];
}

static double get_cost_per_second(struct lg_tui *tui, const struct lg_screen_line *line,
                                  enum lg_metric metric)
{
    uint64_t duration_ns = lg_cache_get_duration_ns(&tui->cache);
    return duration_ns ? (double)line->costs[metric] * 1e9 / (double)duration_ns : 0;
}

/* Returns -1, which is displayed as an empty cell, if there are no calls. */
static double get_cost_per_call(struct lg_tui *, const struct lg_screen_line *line,
                                enum lg_metric metric)
{
    return line->costs[LG_CALLS]
               ? floor((double)line->costs[metric] / (double)line->costs[LG_CALLS])
               : -1;
}

double lg_get_line_fraction(struct lg_tui *tui, const struct lg_screen_line *line,
                            enum lg_metric metric)
{
    uint64_t total = lg_cache_get_totals(&tui->cache)[lg_get_displayed_metric(tui)];
    return total ? (double)line->costs[metric] / (double)total : 0;
}

static uint64_t round_saturating(double value)
{
    return value < 0x1p64 ? (uint64_t)round(value) : UINT64_MAX;
}

/* The ratio of two lower bounds is not a bound, so it is marked as an estimate. */
static struct lg_short_string format_mean(enum lg_unit unit, double value, uint32_t flags)
{
    struct lg_short_string mean = {""};
    bool is_exact = lg_is_time_accurate(flags) && unit != LG_UNIT_MICROJOULES;
    bool is_small_count = (unit == LG_UNIT_EVENTS || unit == LG_UNIT_SAMPLES) && value < 100;
    if (value >= 0 && lg_is_timed(flags))
        snprintf(mean.chars, sizeof(mean.chars), "%s%.30s", is_exact ? "" : "~",
                 is_small_count ? lg_format_decimal(round_saturating(value * 100), 2).chars
                                : lg_units[unit].format(round_saturating(value)).chars);
    return mean;
}

struct lg_short_string lg_screen_format_percent(double fraction, uint32_t flags)
{
    struct lg_short_string percent = {""};
    if (lg_is_timed(flags) || fraction > 0)
        snprintf(percent.chars, sizeof(percent.chars), "%.1f%%", fraction * 100);
    return percent;
}

struct lg_short_string lg_screen_format_rate(double per_second, uint32_t flags)
{
    static const char *const prefixes[] = {"", "k", "M", "G"};
    size_t prefix = 0;
    for (; per_second >= 999.5 && prefix + 1 < LG_ARRAY_SIZE(prefixes); prefix++)
        per_second /= 1000;
    int decimals = per_second > 0 ? (per_second < 99.95) + (per_second < 9.995) : 0;
    struct lg_short_string rate;
    snprintf(rate.chars, sizeof(rate.chars), "%s%.*f%s",
             lg_is_count_exact(flags) ? "" : ">=", decimals, per_second, prefixes[prefix]);
    return rate;
}

const struct lg_screen_column lg_screen_columns[] = {
    {"CALLS", LG_CALLS, get_cost, nullptr, 0, "number of calls"},
    {"CALLS/s", LG_CALLS, get_cost_per_second, lg_screen_format_rate, 72,
     "calls per second of the displayed time range"},
    {"SELF%", LG_SELF_NS, lg_get_line_fraction, lg_screen_format_percent, 80,
     "self time, as a share of all traced time"},
    {"SELF", LG_SELF_NS, get_cost, nullptr, 0,
     "wall time outside traced callees, less the probes' cost"},
    {"TOTAL%", LG_TOTAL_NS, lg_get_line_fraction, lg_screen_format_percent, 100,
     "total time, as a share of all traced time"},
    {"TOTAL", LG_TOTAL_NS, get_cost, nullptr, 44,
     "wall time with its callees; an open call counts so far"},
    {"MEAN", LG_TOTAL_NS, get_cost_per_call, nullptr, 60, "total time divided by calls"},
    {"", LG_CALLS, nullptr, nullptr, 0, nullptr},
};

const size_t lg_name_column = LG_ARRAY_SIZE(lg_screen_columns) - 1;

size_t lg_find_metric_column(enum lg_metric metric)
{
    size_t index = 0;
    while (index < lg_name_column && (lg_screen_columns[index].metric != metric ||
                                      lg_screen_columns[index].value != get_cost))
        index++;
    return index;
}

struct lg_short_string lg_format_column_cell(struct lg_tui *tui, const struct lg_screen_line *line,
                                             size_t index)
{
    const struct lg_screen_column *column = &lg_screen_columns[index];
    if (line->hides_costs || (line->shows_only_calls && column->metric != LG_CALLS))
        return (struct lg_short_string){""};
    enum lg_metric metric = lg_get_column_metric(tui, index);
    enum lg_unit unit = tui->cache.profile->metrics.items[metric].unit;
    if (line->flags & LG_FUNCTION_SAMPLED && unit != LG_UNIT_SAMPLES && !line->costs[metric])
        return (struct lg_short_string){""};
    double value = column->value(tui, line, metric);
    if (column->format)
        return column->format(value, line->flags);
    return column->value == get_cost_per_call
               ? format_mean(unit, value, line->flags)
               : lg_format_cost(unit, line->costs[metric], line->flags);
}

enum lg_metric lg_get_displayed_metric(const struct lg_tui *tui)
{
    return tui->metric ? tui->metric : tui->cache.profile->selected_metric;
}

enum lg_metric lg_get_column_metric(const struct lg_tui *tui, size_t index)
{
    enum lg_metric metric = lg_screen_columns[index].metric;
    return metric == LG_CALLS ? metric : lg_get_displayed_metric(tui) + (metric == LG_SELF_NS);
}

/* While samples are the displayed metric, their measure column shows time, so that both are
 * visible. */
static enum lg_metric get_measure_metric(const struct lg_tui *tui, size_t measure)
{
    enum lg_metric metric = (enum lg_metric)(LG_BASE_METRIC_COUNT + 2 * measure);
    bool is_swapped = metric == lg_get_displayed_metric(tui) &&
                      metric == lg_profile_find_samples_metric(tui->cache.profile);
    return is_swapped ? LG_TOTAL_NS : metric;
}

char *lg_format_measure_heading(const struct lg_tui *tui, size_t measure)
{
    if (get_measure_metric(tui, measure) == LG_TOTAL_NS)
        return lg_copy_string("TIME");
    char *heading = lg_copy_string(tui->cache.profile->measures.items[measure].heading);
    for (char *character = heading; *character; character++)
        *character = isascii(*character) ? (char)toupper(*character) : *character;
    return heading;
}

struct lg_short_string lg_format_measure_cell(const struct lg_tui *tui,
                                              const struct lg_screen_line *line, size_t measure)
{
    if (line->hides_costs || line->shows_only_calls)
        return (struct lg_short_string){""};
    enum lg_metric metric = get_measure_metric(tui, measure);
    return lg_format_cost(tui->cache.profile->metrics.items[metric].unit, line->costs[metric],
                          line->flags);
}
