/* SPDX-License-Identifier: BSD-2-Clause */
/* One function: its callers, callees, durations and source lines. */
#include <stdlib.h>

#include "screen.h"

static constexpr uint32_t MAX_HISTOGRAM_LINES = 12;
static constexpr uint32_t MAX_HOT_LINES = 8;

enum section {
    SECTION_SELF = 1,
    SECTION_CALLERS,
    SECTION_CALLEES,
};

static uint64_t make_line_key(enum section section, uint32_t function)
{
    return (uint64_t)section << 32 | function;
}

static void add_function_summary(struct lg_tui *tui, uint32_t function_id)
{
    const struct lg_profile *profile = tui->cache.profile;
    const struct lg_function *function = &profile->functions.items[function_id];
    uint32_t count;
    const struct lg_costs *totals = lg_cache_get_function_costs(&tui->cache, &count);
    struct lg_screen_line line = lg_make_costs_line(
        tui, make_line_key(SECTION_SELF, function_id), function_id,
        function_id < count ? totals[function_id].costs : (struct lg_costs){}.costs);
    line.style = LG_STYLE_BOLD;
    if (!(function->flags & LG_FUNCTION_PROBED)) {
        line.note = "not probed";
        line.hides_costs = !(function->flags & LG_FUNCTION_SAMPLED);
    }
    LG_PUSH(&tui->lines, line);
    if (lg_get_display_width(function->name) > tui->width / 4)
        lg_add_paragraph(tui, " name    ", LG_STYLE_PLAIN, function->name);
    lg_add_paragraph(tui, " object  ", LG_STYLE_PLAIN,
                     profile->objects.items[function->object].path);
    if (*function->remark)
        lg_add_paragraph(tui, " remark  ", LG_STYLE_MEDIUM, function->remark);
}

static void add_callers_or_callees(struct lg_tui *tui, uint32_t function_id, enum section section)
{
    bool callers = section == SECTION_CALLERS;
    lg_add_section_line(tui, callers ? "Callers" : "Callees");
    uint32_t first = tui->lines.count;
    LG_CLEANUP(lg_map_clear) struct lg_map index = {};
    LG_FOR_EACH (edge, lg_cache_get_edges(&tui->cache)) {
        if ((callers ? edge->callee : edge->caller) != function_id)
            continue;
        uint32_t other = callers ? edge->caller : edge->callee;
        uint32_t *line_index = lg_map_get_or_insert(&index, other);
        if (*line_index != LG_NONE) {
            lg_add_costs(tui->lines.items[*line_index].costs, edge->costs,
                         tui->cache.profile->metrics.count);
            continue;
        }
        struct lg_screen_line line =
            lg_make_costs_line(tui, make_line_key(section, other), other, edge->costs);
        line.flags = lg_propagate_path_flags(lg_screen_get_function_flags(tui, edge->callee),
                                             lg_screen_get_function_flags(tui, edge->caller));
        line.note = other == function_id ? "recursive" : nullptr;
        line.shows_only_calls = other == function_id;
        *line_index = LG_PUSH(&tui->lines, line);
    }
    for (struct lg_screen_line *line = tui->lines.items + first;
         line < tui->lines.items + tui->lines.count; line++)
        line->flags = lg_add_sampled_flag(line->flags, line->costs,
                                          lg_profile_find_samples_metric(tui->cache.profile));
    lg_sort_lines(tui, tui->lines.items + first, tui->lines.count - first);
    if (first == tui->lines.count)
        lg_add_text_line(tui, " ", LG_STYLE_DIM, "none that was traced");
}

static int compare_samples_descending(const void *left, const void *right)
{
    const struct lg_sampled_line *a = left, *b = right;
    return a->samples != b->samples ? LG_COMPARE(b->samples, a->samples)
                                    : LG_COMPARE(a->site, b->site);
}

static void add_hot_lines(struct lg_tui *tui, uint32_t function_id)
{
    lg_sampled_lines lines = lg_cache_compute_sampled_lines(&tui->cache);
    LG_SORT(&lines, compare_samples_descending);
    uint64_t max_count = 0, line_count = 0;
    LG_FOR_EACH (line, &lines) {
        const struct lg_site *site = &tui->cache.profile->sites.items[line->site];
        if ((line->function != function_id && site->function != function_id) ||
            line_count++ >= MAX_HOT_LINES)
            continue;
        if (!max_count)
            lg_add_section_line(tui, "Lines with the most samples");
        max_count = LG_MAX(max_count, line->samples);
        LG_AUTO_FREE char *location =
            lg_format_string("%s:%u", lg_get_base_name(site->file), site->line);
        char *label =
            lg_format_string(" %-28s %9s  ", location, lg_format_count(line->samples).chars);
        lg_add_text_line(tui, lg_intern_line_string(tui, label), LG_STYLE_MEDIUM, "")->bar =
            (double)line->samples / (double)max_count;
    }
    free(lines.items);
}

static void add_histogram(struct lg_tui *tui, const struct lg_stats *stats)
{
    uint32_t low = 0, high = LG_BUCKET_COUNT - 1, buckets_per_line = 1;
    while (low < high && !stats->buckets[low])
        low++;
    while (low < high && !stats->buckets[high])
        high--;
    while (high / buckets_per_line - low / buckets_per_line >= MAX_HISTOGRAM_LINES)
        buckets_per_line *= 2;
    uint64_t counts[MAX_HISTOGRAM_LINES] = {}, max_count = 1;
    for (uint32_t bucket = low; bucket <= high; bucket++) {
        uint64_t *count = &counts[bucket / buckets_per_line - low / buckets_per_line];
        *count += stats->buckets[bucket];
        max_count = LG_MAX(max_count, *count);
    }
    for (uint32_t i = 0; i <= high / buckets_per_line - low / buckets_per_line; i++) {
        uint32_t from = (low / buckets_per_line + i) * buckets_per_line,
                 to = from + buckets_per_line;
        char *label = lg_format_string(
            " %8s - %-8s %12s  ", lg_format_duration(lg_get_bucket_floor_ns(from)).chars,
            to < LG_BUCKET_COUNT ? lg_format_duration(lg_get_bucket_floor_ns(to)).chars : "",
            lg_format_count(counts[i]).chars);
        lg_add_text_line(tui, lg_intern_line_string(tui, label), LG_STYLE_LOW, "")->bar =
            (double)counts[i] / (double)max_count;
    }
}

static void add_durations(struct lg_tui *tui, const struct lg_function *function)
{
    if (function->stats == LG_NONE)
        return;
    const struct lg_stats *stats = &tui->cache.profile->stats.items[function->stats];
    if (!stats->calls)
        return;
    lg_add_section_line(tui, "Latency, over the whole run and all threads");
    char *summary = lg_format_string(
        "min %s   median %s   p99 %s   max %s   stddev %s", lg_format_duration(stats->min_ns).chars,
        lg_format_duration(lg_stats_estimate_percentile_ns(stats, 0.5)).chars,
        lg_format_duration(lg_stats_estimate_percentile_ns(stats, 0.99)).chars,
        lg_format_duration(stats->max_ns).chars,
        lg_format_duration(lg_stats_compute_stddev_ns(stats)).chars);
    lg_add_paragraph(tui, " ", LG_STYLE_PLAIN, lg_intern_line_string(tui, summary));
    add_histogram(tui, stats);
}

void lg_build_function_page(struct lg_tui *tui)
{
    uint32_t function_id = lg_get_view_state(tui)->function;
    add_function_summary(tui, function_id);
    add_callers_or_callees(tui, function_id, SECTION_CALLERS);
    add_callers_or_callees(tui, function_id, SECTION_CALLEES);
    add_hot_lines(tui, function_id);
    add_durations(tui, &tui->cache.profile->functions.items[function_id]);
    lg_add_block_sections(tui, function_id);
    if (!lg_profile_get_blocks(tui->cache.profile, function_id).end)
        lg_add_source_section(tui, function_id);
}
